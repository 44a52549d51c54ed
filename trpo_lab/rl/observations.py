"""From Gymnasium's observations to a network's inputs."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from trpo_lab.errors import LabError


def encoded_shape(space: spaces.Space) -> tuple[int, ...]:
    """A Box keeps its shape, for the sake of images. Anything else becomes one vector."""
    if isinstance(space, spaces.Box):
        return space.shape or (1,)
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for part in space.values() if isinstance(space, spaces.Dict) else space:
            encoded_shape(part)
    elif not isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        raise LabError(
            f"The observation space {space} is not supported. Use Box, Discrete, MultiDiscrete, "
            "MultiBinary, or a Dict or Tuple of those."
        )
    return (spaces.flatdim(space),)


def encode(space: spaces.Space, batch: Any) -> np.ndarray:
    """A vector environment's E observations as float32 (E, *shape); choices become one-hot."""
    if isinstance(space, spaces.Box):
        return np.array(batch, dtype=np.float32).reshape(-1, *encoded_shape(space))
    if isinstance(space, spaces.Dict):
        parts = [encode(part, batch[key]) for key, part in space.items()]
    elif isinstance(space, spaces.Tuple):
        parts = [encode(part, values) for part, values in zip(space, batch, strict=True)]
    else:
        parts = [np.array([spaces.flatten(space, one) for one in batch], dtype=np.float32)]
    return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)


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

    def forward(self, obs: Tensor) -> Tensor:
        return ((obs - self.mean) * (self.var + 1e-8).rsqrt()).clamp(-10, 10)

    def update(self, obs: Tensor) -> None:
        """Pool the statistics so far with those of obs, (N, *shape)."""
        self.count += len(obs)
        share = len(obs) / self.count
        shift = obs.mean(0) - self.mean
        self.var = torch.lerp(self.var, obs.var(0, correction=0), share)
        self.var += share * (1 - share) * shift**2
        self.mean += share * shift
