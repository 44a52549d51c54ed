"""A problem so small that everything about it is exact, and can be drawn in the plane.

Two states, 1 and 2; two actions, stay and switch. Staying pays the state's number, and switching
pays 0. theta, (2,), holds the logit of staying in each state.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Categorical

from trpo_lab.functions import Functions
from trpo_lab.settings import Settings
from trpo_lab.step import Problem, trpo_step, value_and_grad

GAMMA = 0.9
FIRST_STATE = torch.tensor([0.8, 0.2], dtype=torch.float64)
PAY = torch.tensor([1.0, 2.0], dtype=torch.float64)
REWARDS = torch.stack([PAY, 0 * PAY], -1)  # [state, action]
START = torch.tensor([0.9, 0.1], dtype=torch.float64).logit()
BEST_RETURN = 18.4  # switch in 1, stay in 2
STATES, ACTIONS = torch.tensor([0, 0, 1, 1]), torch.tensor([0, 1, 0, 1])  # action 0 is stay


def dists(theta: Tensor, states: Tensor) -> Categorical:
    stay = theta[states]
    return Categorical(logits=torch.stack([stay, torch.zeros_like(stay)], -1), validate_args=False)


def occupancy(theta: Tensor) -> Tensor:
    """(I - gamma P)^-1, (..., 2, 2): discounted visits to each state from each state."""
    a, b = theta.sigmoid().unbind(-1)
    moves = torch.stack([a, 1 - a, 1 - b, b], -1).unflatten(-1, (2, 2))
    return torch.linalg.inv(torch.eye(2) - GAMMA * moves)


def true_return(theta: Tensor) -> Tensor:
    """eta(theta), for parameters (..., 2)."""
    return (FIRST_STATE @ occupancy(theta) * theta.sigmoid() * PAY).sum(-1)


def advantages(theta: Tensor, rewards: Tensor) -> Tensor:
    """Of the four (state, action) pairs, for a table of rewards like REWARDS."""
    values = occupancy(theta) @ (dists(theta, torch.arange(2)).probs * rewards).sum(-1)
    q = rewards + GAMMA * torch.stack([values, values.flip(0)], -1)
    return (q - values[:, None]).flatten()


def landscape(size: float = 10) -> tuple[np.ndarray, np.ndarray]:
    """Grid lines, (n,), and the true return over them, indexed [theta_2, theta_1]."""
    line = torch.linspace(-size, size, 121, dtype=torch.float64)
    grid = torch.stack(torch.meshgrid(line, line, indexing="xy"), -1)
    return line.numpy(), true_return(grid).numpy()


class Around:
    """The surrogate and the KL near one old policy, computed by your functions."""

    names = "1", "2"  # of the parameters
    features = torch.eye(2, dtype=torch.float64)  # logits = features @ parameters

    def __init__(self, fns: Functions, theta_old: Tensor = START) -> None:
        self.fns, self.theta_old = fns, theta_old
        self.advantages = advantages(theta_old, REWARDS)
        self.visits = FIRST_STATE @ occupancy(theta_old)  # rho(s), which adds up to 1 / (1 - gamma)
        # A batch of the four (state, action) pairs, each weighted as an endless batch would.
        chances = self.visits[STATES] * dists(theta_old, STATES).log_prob(ACTIONS).exp()
        self.weights = 4 * chances
        self.problem = Problem(dists, theta_old, STATES, ACTIONS, self.weights * self.advantages)

    def surrogate(self, theta: Tensor) -> Tensor:
        """The surrogate's prediction of the return."""
        old, new = dists(self.theta_old, STATES), dists(theta, STATES)
        loss = self.fns.compute_surr_loss(old, new, ACTIONS, self.problem.advs)
        return true_return(self.theta_old) - loss

    def lower_bound(self, theta: Tensor) -> Tensor:
        """Theorem 1 of the paper."""
        tau = (theta.sigmoid() - self.theta_old.sigmoid()).abs().max()
        epsilon = self.advantages.abs().max()
        return self.surrogate(theta) - 4 * epsilon * GAMMA / (1 - GAMMA) ** 2 * tau**2

    def kl(self, theta: Tensor) -> Tensor:
        return self._weighted_kl(dists(self.theta_old, STATES), dists(theta, STATES))

    def _weighted_kl(self, old: Categorical, new: Categorical) -> Tensor:
        """The mean over states, each counted as often as the old policy visits it."""
        each = [
            self.fns.compute_kl(*(Categorical(logits=d.logits[[row]]) for d in (old, new)))
            for row in (0, 2)
        ]
        return (1 - GAMMA) * self.visits @ torch.stack(each)

    def gradient(self) -> Tensor:
        """Of the true return, at the old policy."""
        return value_and_grad(true_return, self.theta_old)[1]

    def fisher(self) -> Tensor:
        return torch.autograd.functional.hessian(self.kl, self.theta_old)

    def along(self, direction: Tensor, distances: np.ndarray, *curves: Callable) -> np.ndarray:
        """Each curve's values on a line through the old policy, (curves, distances)."""
        points = [self.theta_old + t * direction / direction.norm() for t in distances]
        return np.array([[float(curve(theta)) for theta in points] for curve in curves])

    def region(self) -> dict[str, Any]:
        """All that `figures.trust_region` draws, in the parameters that `features` stands for."""
        offsets = 12 * np.linspace(-1, 1, 121) ** 3  # dense where the small regions are
        logits = self.theta_old + torch.tensor(np.stack(np.meshgrid(offsets, offsets), -1))
        # Each logit belongs to one state, so the KL on a grid is a sum of two curves.
        first, second = (self.along(axis, offsets, self.kl)[0] for axis in torch.eye(2))
        features, inverse = self.features, self.features.inverse()
        return {
            "names": self.names,
            "centre": (inverse @ self.theta_old).numpy(),
            "grid": (logits @ inverse.T).numpy(),
            "kls": first[None, :] + second[:, None],
            "return_at": lambda thetas: true_return(torch.tensor(thetas) @ features.T).numpy(),
            "fisher": (features.T @ self.fisher() @ features).numpy(),
            "gradient": (features.T @ self.gradient()).numpy(),
        }

    def trpo(self, max_kl: float) -> Tensor:
        fns, settings = self.exactly(max_kl)
        return trpo_step(fns, self.problem, settings).theta

    def exactly(self, max_kl: float) -> tuple[Functions, Settings]:
        """What the trainer's updates need to treat `problem` as an endless batch."""
        settings = Settings(max_kl=max_kl, damping=1e-8, fisher_fraction=1)
        return replace(self.fns, compute_kl=self._weighted_kl), settings


class Neuron(Around):
    """The smallest network: in state s, the logit of staying is bias + weight * s."""

    names = "bias", "weight"
    features = torch.tensor([[1.0, 1], [1, 2]], dtype=torch.float64)

    def __init__(self, fns: Functions, stays: tuple[float, float] = (0.8, 0.9)) -> None:
        super().__init__(fns, torch.tensor(stays, dtype=torch.float64).logit())

    def along_bias(self, changes: np.ndarray) -> np.ndarray:
        """The true return and the surrogate's prediction, (2, changes)."""
        thetas = [self.theta_old + change for change in changes]
        return np.array([[float(f(x)) for x in thetas] for f in (true_return, self.surrogate)])


def climb(update: Callable[[Tensor], Tensor], most: int = 600) -> tuple[np.ndarray, np.ndarray]:
    """Parameters and returns from START on, until 95% of the best return or `most` updates."""
    path = [START]
    while len(path) <= most and true_return(path[-1]) < 0.95 * BEST_RETURN:
        path.append(update(path[-1]))
    return torch.stack(path).numpy(), true_return(torch.stack(path)).numpy()


@cache
def plain_gradient(rate: float) -> tuple[np.ndarray, np.ndarray]:
    return climb(lambda theta: theta + rate * value_and_grad(true_return, theta)[1])


def trpo(fns: Functions, max_kl: float) -> tuple[np.ndarray, np.ndarray]:
    return climb(lambda theta: Around(fns, theta).trpo(max_kl))
