"""From a network's outputs to a distribution over actions: one head for each action space.

Every distribution has batch shape (N,), so `log_prob` and KL give one number a state.
Rollouts sample in NumPy, which is several times faster than building a distribution each step.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.distributions import Bernoulli, Categorical, Distribution, Independent, Normal

from trpo_lab.errors import LabError

IMPOSSIBLE = -1e9  # the logit of padding; -inf would put NaN into gradients


class Head(nn.Module):
    """Maps outputs (N, size) to a Distribution."""

    size: int
    reads_features = False  # the inputs of the network's last layer, (N, H)

    def forward(self, out: Tensor, features: Tensor, *params: Tensor) -> Distribution:
        """`params` stand in for the head's trained parameters, if it has any."""
        raise NotImplementedError

    def noises(self, rng: np.random.Generator, n: int) -> Iterator[np.ndarray]:
        """The noise of n environments, (n, ...), for one step after another."""
        raise NotImplementedError

    def choose(self, out: np.ndarray, features: np.ndarray, noise: Any) -> np.ndarray:
        """The actions that this noise gives. With a noise of None, the most likely ones."""
        raise NotImplementedError

    def to_env(self, acts: np.ndarray) -> np.ndarray:
        """Actions as the environment wants them. The batch keeps them as they were sampled."""
        raise NotImplementedError


class GaussianHead(Head):
    """Box: the network gives the mean; the log std is a parameter of its own."""

    def __init__(self, space: spaces.Box, init_log_std: float) -> None:
        super().__init__()
        self.space, self.size = space, int(np.prod(space.shape))
        self.log_std = nn.Parameter(torch.full((self.size,), init_log_std, dtype=torch.float32))

    def forward(self, out: Tensor, features: Tensor, *params: Tensor) -> Distribution:
        log_std = params[0] if params else self.log_std.to(out.dtype)
        normal = Normal(out, self.std(log_std, features), validate_args=False)
        return Independent(normal, 1, validate_args=False)

    def std(self, log_std: Tensor, features: Tensor) -> Tensor:
        return log_std.exp()

    def noises(self, rng: np.random.Generator, n: int) -> Iterator[np.ndarray]:
        std = np.exp(self.log_std.numpy(force=True))
        while True:
            yield std * rng.standard_normal((n, *std.shape), dtype=np.float32)

    def choose(self, out: np.ndarray, features: np.ndarray, noise: Any) -> np.ndarray:
        return out if noise is None else out + noise

    def to_env(self, acts: np.ndarray) -> np.ndarray:
        shaped = acts.reshape(-1, *self.space.shape).astype(self.space.dtype)
        return np.minimum(np.maximum(shaped, self.space.low), self.space.high)


class CategoricalHead(Head):
    """Discrete: one logit an action."""

    def __init__(self, space: spaces.Discrete) -> None:
        super().__init__()
        self.start, self.size = space.start, int(space.n)

    def forward(self, out: Tensor, features: Tensor, *params: Tensor) -> Distribution:
        return _categorical(out)

    def noises(self, rng: np.random.Generator, n: int) -> Iterator[np.ndarray]:
        while True:
            yield rng.gumbel(size=(n, self.size))

    def choose(self, out: np.ndarray, features: np.ndarray, noise: Any) -> np.ndarray:
        return _pick(out, noise)

    def to_env(self, acts: np.ndarray) -> np.ndarray:
        return acts + self.start


class MultiCategoricalHead(Head):
    """MultiDiscrete: D independent choices, padded to the widest."""

    def __init__(self, space: spaces.MultiDiscrete) -> None:
        super().__init__()
        self.space = space
        counts = space.nvec.reshape(-1, 1)
        self.padding = np.arange(counts.max()) >= counts  # (D, widest)
        self.size = self.padding.size

    def forward(self, out: Tensor, features: Tensor, *params: Tensor) -> Distribution:
        padding = torch.as_tensor(self.padding, device=out.device)
        logits = out.reshape(-1, *padding.shape).masked_fill(padding, IMPOSSIBLE)
        return Independent(_categorical(logits), 1, validate_args=False)

    def noises(self, rng: np.random.Generator, n: int) -> Iterator[np.ndarray]:
        while True:
            yield rng.gumbel(size=(n, *self.padding.shape))

    def choose(self, out: np.ndarray, features: np.ndarray, noise: Any) -> np.ndarray:
        logits = out.reshape(-1, *self.padding.shape)
        return _pick(np.where(self.padding, IMPOSSIBLE, logits), noise)

    def to_env(self, acts: np.ndarray) -> np.ndarray:
        return (acts.reshape(-1, *self.space.shape) + self.space.start).astype(self.space.dtype)


class BernoulliHead(Head):
    """MultiBinary: one logit a switch."""

    def __init__(self, space: spaces.MultiBinary) -> None:
        super().__init__()
        self.space, self.size = space, int(np.prod(space.shape))

    def forward(self, out: Tensor, features: Tensor, *params: Tensor) -> Distribution:
        return Independent(Bernoulli(logits=out, validate_args=False), 1, validate_args=False)

    def noises(self, rng: np.random.Generator, n: int) -> Iterator[np.ndarray]:
        while True:
            yield rng.logistic(size=(n, self.size))

    def choose(self, out: np.ndarray, features: np.ndarray, noise: Any) -> np.ndarray:
        return (out > (0 if noise is None else noise)).astype(np.float32)

    def to_env(self, acts: np.ndarray) -> np.ndarray:
        return acts.reshape(-1, *self.space.shape).astype(self.space.dtype)


def _categorical(logits: Tensor) -> Categorical:
    dists = Categorical(logits=logits, validate_args=False)
    vars(dists)["probs"] = dists.logits.exp()  # a softmax over so few actions is ten times slower
    return dists


def _pick(logits: np.ndarray, noise: np.ndarray | None) -> np.ndarray:
    # The largest of logits plus Gumbel noise is a sample from their softmax.
    return (logits if noise is None else logits + noise).argmax(-1)


def make_head(space: Any, init_log_std: float) -> Head:
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return GaussianHead(space, init_log_std)
    if isinstance(space, spaces.Discrete):
        return CategoricalHead(space)
    if isinstance(space, spaces.MultiDiscrete):
        return MultiCategoricalHead(space)
    if isinstance(space, spaces.MultiBinary):
        return BernoulliHead(space)
    raise LabError(
        f"The action space {space} is not supported. "
        "Use a Box of floats, Discrete, MultiDiscrete or MultiBinary."
    )
