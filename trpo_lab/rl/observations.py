"""From Gymnasium's observations to a network's inputs."""

import math
from collections.abc import Callable
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from trpo_lab.rl.checked_env import parts_of
from trpo_lab.rl.shares import WHOLE, Share


class Encoder:
    """Makes one float32 array of a batch of observations.

    A Box keeps its shape. Anything else becomes a vector, with choices one-hot. With `images`,
    bytes are scaled to [0, 1], channels come first, and a network of your own gets the parts of a
    Dict or Tuple that holds an image by name, each in its shape.
    """

    def __init__(self, space: spaces.Space, images: bool = True) -> None:
        self.images, self.parts = images, dict(parts_of(space))
        samples = {keys: self._part(part, _zeros(part)) for keys, part in self.parts.items()}
        self.shapes = {"/".join(map(str, keys)): x.shape[1:] for keys, x in samples.items()}
        self.whole = () in self.parts
        self.size = sum(map(math.prod, self.shapes.values()))
        self.shape: tuple[int, ...] = self.shapes[""] if self.whole else (self.size,)
        self.by_name = images and not self.whole and any(map(_is_image, self.parts.values()))
        self.network_shape = self.shapes if self.by_name else self.shape

    def __call__(self, batch: Any) -> np.ndarray:
        """(E, *shape), from a vector environment's E observations."""
        if self.whole:
            return self._part(self.parts[()], batch)
        return np.hstack([x.reshape(len(x), -1) for x in self.each(batch).values()])

    def each(self, batch: Any) -> dict[str, np.ndarray]:
        parts = [self._part(x, reduce(getitem, keys, batch)) for keys, x in self.parts.items()]
        return dict(zip(self.shapes, parts, strict=True))

    def for_network(self, obs: Tensor) -> Tensor | dict[str, Tensor]:
        if not self.by_name:
            return obs
        pieces = obs.split([math.prod(shape) for shape in self.shapes.values()], dim=1)
        pairs = zip(self.shapes.items(), pieces, strict=True)
        return {name: piece.reshape(-1, *shape) for (name, shape), piece in pairs}

    def _part(self, space: spaces.Space, batch: Any) -> np.ndarray:
        if not isinstance(space, spaces.Box):
            return np.array([spaces.flatten(space, one) for one in batch], dtype=np.float32)
        x = np.array(batch, dtype=np.float32).reshape(-1, *space.shape or (1,))
        if self.images and _is_image(space):
            if space.dtype == np.uint8:
                x /= max(1, space.high.max())
            if x.ndim > 3 and x.shape[-1] < min(5, *x.shape[-3:-1]):
                x = np.ascontiguousarray(np.moveaxis(x, -1, -3))
        return x


def _is_image(space: Any) -> bool:
    return isinstance(space, spaces.Box) and len(space.shape) >= (2 if space.dtype == "u1" else 3)


def _zeros(space: Any) -> np.ndarray:
    """A batch of one observation."""
    return np.zeros((1, *space.shape), space.dtype) + getattr(space, "start", 0)


class Normalizer(nn.Module):
    """Scales by the running mean and variance. They are buffers, so are saved with the policy."""

    count: Tensor
    mean: Tensor
    var: Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros(()))
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("var", torch.ones(shape))
        self.float()

    def frozen(self) -> Callable[[np.ndarray], np.ndarray]:
        """The scaling as it is now, in NumPy."""
        mean, scale = self.mean.numpy(force=True), (self.var + 1e-8).rsqrt().numpy(force=True)
        return lambda obs: np.minimum(np.maximum((obs - mean) * scale, -10), 10)

    def update(self, obs: Tensor, share: Share = WHOLE) -> None:
        """Pool the statistics so far with those of obs, (N, *shape)."""
        (mean, var), n = share.moments(obs), share.count(len(obs))
        self.count += n
        weight, shift = n / self.count, mean - self.mean
        self.var = torch.lerp(self.var, var, weight) + weight * (1 - weight) * shift**2
        self.mean = self.mean + weight * shift
