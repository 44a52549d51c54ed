"""Generalised advantage estimation (Schulman et al., 2016)."""

import numpy as np
from torch import Tensor

from trpo_lab.rl.rollouts import Rollout
from trpo_lab.rl.shares import WHOLE, Share
from trpo_lab.settings import Settings


def gae(rollout: Rollout, values: np.ndarray, gamma: float, lam: float) -> np.ndarray:
    """A_t = delta_t + gamma lam A_{t+1}, where delta_t = r_t + gamma V(s_{t+1}) - V(s_t).

    `values` is (T + 1, E) and the result (T, E). A terminal state is worth 0. A time limit is
    not terminal: it stops the sum, but the last observation keeps its value. That is in
    values[t + 1] even where an episode ends, as a `Rollout` resets one step later.
    """
    deltas = rollout.rewards + gamma * values[1:] * ~rollout.terminated - values[:-1]
    carry = gamma * lam * ~(rollout.terminated | rollout.truncated)
    advs = np.zeros_like(deltas)
    later = np.zeros(deltas.shape[1])
    for t in reversed(range(len(deltas))):
        advs[t] = later = deltas[t] + carry[t] * later
    return advs


def advantages_and_targets(
    rollout: Rollout, values: np.ndarray, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """The advantages, and the returns that the critic should learn, each (T, E)."""
    advs = gae(rollout, values, settings.gamma, settings.gae_lambda)
    # With lambda = 1, the value plus the advantage is the sum of the discounted rewards.
    gains = advs if settings.critic_target == "gae" else gae(rollout, values, settings.gamma, 1)
    return advs, values[:-1] + gains


def standardise(advs: Tensor, share: Share = WHOLE) -> Tensor:
    """Mean 0 and std 1. Equal advantages favour no action, and become exact zeros."""
    mean, var = share.moments(advs)
    # Dividing by a std that is only rounding error would turn that error into a full step.
    return (advs - mean) / var.sqrt() if var.sqrt() > 1e-6 * mean.abs() else advs * 0
