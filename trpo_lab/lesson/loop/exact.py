"""Your gae and natural_step, on problems in which the truth is known."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trpo_lab.lesson import two_state
from trpo_lab.lesson.two_state import GAMMA, PAY, REWARDS

STAYS = torch.tensor([0.7, 0.9], dtype=torch.float64)  # the policy whose advantages are estimated
STEPS = 10
VALUES = two_state.occupancy(STAYS.logit()) @ (STAYS * PAY)


def learnt_values(fns: Any, limits: Sequence[int], flag: str) -> np.ndarray:
    """One state pays 1 for ever. What is a critic's value of it, if time limits set this flag?"""
    learnt = []
    for limit in limits:
        flags = dict.fromkeys(("terminated", "truncated"), torch.zeros(limit, dtype=torch.bool))
        flags[flag] = torch.arange(limit) == limit - 1
        ones = torch.ones(limit, dtype=torch.float64)
        at_0, at_1 = (
            float(fns.gae(ones, v * ones, v * ones, *flags.values(), GAMMA, 0.95).mean())
            for v in (0, 1)
        )
        learnt.append(at_0 / (at_0 - at_1))  # fitting stops where the mean advantage is 0
    return np.array(learnt)


def bias_and_variance(fns: Any, critic: Tensor, lams: Sequence[float]) -> np.ndarray:
    """The squared bias and the variance of the first step's advantage, (2, lams).

    They are means over the state and the action, from every way in which STEPS steps can go.
    """
    choices = torch.tensor(list(product((0, 1), repeat=STEPS + 1))).T
    states, acts = choices.cumsum(0) % 2, choices[1:]  # the first choice is the state
    chances = two_state.dists(STAYS.logit(), states[:-1]).log_prob(acts).sum(0).exp().view(2, 2, -1)
    rewards, values, never = REWARDS[states[:-1], acts], critic[states], torch.zeros_like(acts) > 0
    true, policy = two_state.advantages(STAYS.logit(), REWARDS).view(2, 2), chances.sum(-1)
    results = []
    for lam in lams:
        advs = fns.gae(rewards, values[:-1], values[1:], never, never, GAMMA, lam)[0].view(2, 2, -1)
        means = (chances * advs).sum(-1) / policy
        # What both actions of a state share is a baseline, which biases no gradient.
        bias = means - (policy * means).sum(-1, keepdim=True) - true
        spread = chances * (advs - means[..., None]) ** 2
        results.append([float((policy * bias**2).sum() / 2), float(spread.sum() / 2)])
    return np.array(results).T


def climb(fns: Any, max_kl: float) -> tuple[np.ndarray, np.ndarray]:
    """The path and the returns of natural_step, on the exact surrogate and KL."""

    def update(theta: Tensor) -> Tensor:
        around = two_state.Around(fns, theta)
        return fns.natural_step(
            fns, lambda x: -around.surrogate(x), around.kl, theta, max_kl=max_kl, damping=1e-8
        ).detach()

    return two_state.climb(update, most=60)
