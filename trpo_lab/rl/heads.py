"""From a network's outputs to a distribution over actions: one head for each action space.

Every distribution has batch shape (N,), so `log_prob` and KL give one number a state.
Rollouts sample in NumPy, which is several times faster than building a distribution each step.
"""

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

    def choose(self, out: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        """Sampled actions, or without `rng` the most likely ones."""
        raise NotImplementedError

    def to_env(self, acts: np.ndarray) -> np.ndarray:
        """Actions as the environment wants them. The batch keeps them as they were sampled."""
        raise NotImplementedError


class GaussianHead(Head):
    """Box: the network gives the mean; the log std is a parameter of its own."""

    def __init__(self, space: spaces.Box, init_log_std: float) -> None:
        super().__init__()
        self.space, self.size = space, int(np.prod(space.shape))
        self.log_std = nn.Parameter(torch.full((self.size,), init_log_std))

    def forward(self, out: Tensor) -> Distribution:
        normal = Normal(out, self.log_std.exp(), validate_args=False)
        return Independent(normal, 1, validate_args=False)

    def choose(self, out: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        if rng is None:
            return out
        std = np.exp(self.log_std.numpy(force=True))
        return out + std * rng.standard_normal(out.shape, dtype=np.float32)

    def to_env(self, acts: np.ndarray) -> np.ndarray:
        shaped = acts.reshape(-1, *self.space.shape).astype(self.space.dtype)
        return shaped.clip(self.space.low, self.space.high)


class CategoricalHead(Head):
    """Discrete: one logit an action."""

    def __init__(self, space: spaces.Discrete) -> None:
        super().__init__()
        self.start, self.size = space.start, int(space.n)

    def forward(self, out: Tensor) -> Distribution:
        return Categorical(logits=out, validate_args=False)

    def choose(self, out: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        return _pick(out, rng)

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

    def forward(self, out: Tensor) -> Distribution:
        padding = torch.as_tensor(self.padding, device=out.device)
        logits = out.reshape(-1, *padding.shape).masked_fill(padding, IMPOSSIBLE)
        return Independent(Categorical(logits=logits, validate_args=False), 1, validate_args=False)

    def choose(self, out: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        return _pick(np.where(self.padding, IMPOSSIBLE, out.reshape(-1, *self.padding.shape)), rng)

    def to_env(self, acts: np.ndarray) -> np.ndarray:
        return (acts.reshape(-1, *self.space.shape) + self.space.start).astype(self.space.dtype)


class BernoulliHead(Head):
    """MultiBinary: one logit a switch."""

    def __init__(self, space: spaces.MultiBinary) -> None:
        super().__init__()
        self.space, self.size = space, int(np.prod(space.shape))

    def forward(self, out: Tensor) -> Distribution:
        return Independent(Bernoulli(logits=out, validate_args=False), 1, validate_args=False)

    def choose(self, out: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        threshold = 0 if rng is None else rng.logistic(size=out.shape)
        return (out > threshold).astype(np.float32)

    def to_env(self, acts: np.ndarray) -> np.ndarray:
        return acts.reshape(-1, *self.space.shape).astype(self.space.dtype)


def _pick(logits: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
    # The largest of logits plus Gumbel noise is a sample from their softmax.
    return (logits if rng is None else logits + rng.gumbel(size=logits.shape)).argmax(-1)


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
