"""Your clipped loss and your estimates of the KL, with nothing left to chance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Categorical

from trpo_lab.lesson import two_state
from trpo_lab.lesson.two_state import ACTIONS, STATES
from trpo_lab.rl.optimisers import Adam
from trpo_lab.step import value_and_grad


class Clipped(two_state.Around):
    """The two-state problem, near the old policy with these probabilities of staying."""

    def __init__(self, fns: Any, stays: Sequence[float], clip_range: float = 0.2) -> None:
        super().__init__(fns, torch.tensor(stays, dtype=torch.float64).logit())
        self.clip_range, self.old = clip_range, self.log_probs(self.theta_old)

    def log_probs(self, theta: Tensor) -> Tensor:
        return two_state.dists(theta, STATES).log_prob(ACTIONS)

    def loss(self, theta: Tensor) -> Tensor:
        clip = self.fns.further("ppo_clip_loss")
        return clip(self.old, self.log_probs(theta), self.problem.advs, self.clip_range)

    def picture(self, steps: int = 1000, lr: float = 0.02) -> dict[str, Any]:
        """The objective on a grid of both probabilities, and Adam's climb of it."""
        line = torch.linspace(0.005, 0.995, 100, dtype=torch.float64)
        # Each probability belongs to one state, so the objective is a sum of two curves.
        first, second = (
            np.array(
                [-float(self.loss(torch.where(axis, x, self.theta_old))) for x in line.logit()]
            )
            for axis in torch.eye(2, dtype=torch.bool)
        )
        adam, path = Adam(self.theta_old.clone()), [self.theta_old]
        for _ in range(steps):
            adam.step(value_and_grad(self.loss, adam.theta)[1], lr)
            path.append(adam.theta.clone())
        return {
            "line": line.numpy(),
            "objective": first[None, :] + second[:, None],
            "path": torch.stack(path).sigmoid().numpy(),
            "kls": np.array([float(self.kl(theta)) for theta in path]),
        }


def one_sample(fns: Any, ratios: np.ndarray, adv: float) -> np.ndarray:
    """The objective of a single sample, at each ratio."""
    old, advs = torch.full((1,), -3.0), torch.tensor([adv])
    return np.array(
        [-float(fns.ppo_clip_loss(old, old + np.log(w), advs)) for w in ratios.tolist()]
    )


def estimators(fns: Any, shifts: Sequence[float]) -> dict[str, np.ndarray]:
    """p is a bell over 41 tokens, and q the same bell, moved by each of these many stds.

    Returns your exact KL, and the exact mean and std of one sample's k1 and k3.
    """
    tokens, rows = torch.linspace(-8, 8, 41, dtype=torch.float64), []
    for shift in shifts:
        p, q = (Categorical(logits=-((tokens[None] - x) ** 2) / 2) for x in (0, shift))
        estimates = torch.stack(tuple(fns.sampled_kl(p.logits[0], q.logits[0])))
        means = estimates @ p.probs[0]
        stds = ((estimates - means[:, None]) ** 2 @ p.probs[0]).sqrt()
        rows.append([float(fns.compute_kl(p, q)), *means.tolist(), *stds.tolist()])
    names = ("kl", "k1 mean", "k3 mean", "k1 std", "k3 std")
    return dict(zip(names, np.array(rows).T, strict=True))
