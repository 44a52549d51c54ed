"""The two-state problem with a cost: each step in state 2 costs 1, discounted as rewards are."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trpo_lab.errors import LabError
from trpo_lab.functions import Functions
from trpo_lab.lesson import two_state
from trpo_lab.lesson.two_state import FIRST_STATE, GAMMA, REWARDS, START, Around, true_return
from trpo_lab.methods.cpo import cpo_update
from trpo_lab.step import trpo_step, value_and_grad

COSTS = torch.tensor([[0.0, 0], [1, 1]], dtype=torch.float64)  # [state, action]


def true_cost(theta: Tensor) -> Tensor:
    """J(theta), for parameters (..., 2)."""
    return (FIRST_STATE @ two_state.occupancy(theta))[..., 1]


def corners() -> np.ndarray:
    """The cost and the return of the four deterministic policies, (4, 2). Others lie between."""
    thetas = torch.tensor([[0.0, 0], [1, 0], [1, 1], [0, 1]], dtype=torch.float64).logit()
    return torch.stack([true_cost(thetas), true_return(thetas)], 1).numpy()


@dataclass(frozen=True)
class Optimum:
    stays: np.ndarray  # (2,), the probability of staying in each state
    value: float  # its return
    limit: float
    price: float  # what one more unit of the limit would add to the return


def optimum(limit: float) -> Optimum:
    """The best policy within the limit, from a linear program in the visits n(s, a).

    Maximise rewards.n over n >= 0, where what leaves each state is what starts there or flows in,
    and costs.n + slack = limit. The best is at a vertex, and there are few enough to try them all.
    """
    leaves, enters = np.eye(2)[two_state.STATES].T, np.eye(2)[[0, 1, 1, 0]].T
    A = np.block([[leaves - GAMMA * enters, np.zeros((2, 1))], [COSTS.numpy().ravel(), np.ones(1)]])
    totals, pay = np.append(FIRST_STATE.numpy(), limit), np.append(REWARDS.numpy().ravel(), 0)
    vertices = []
    for basis in map(list, combinations(range(5), 3)):
        if abs(np.linalg.det(A[:, basis])) > 1e-9:
            n = np.zeros(5)
            n[basis] = np.linalg.solve(A[:, basis], totals)
            if n.min() > -1e-9:
                vertices.append((pay @ n, n, np.linalg.solve(A[:, basis].T, pay[basis])[-1]))
    if not vertices:
        raise LabError(
            f"No policy costs as little as {limit}: a fifth of episodes start in state 2."
        )
    value, n, price = max(vertices, key=lambda vertex: vertex[0])
    visits = n[:4].reshape(2, 2)
    return Optimum(visits[:, 0] / visits.sum(1), value, limit, price)


class Costly(Around):
    """The models of the return, the cost and the KL near one policy, from your functions."""

    def __init__(self, fns: Functions, theta_old: Tensor = START) -> None:
        super().__init__(fns, theta_old)
        self.cost = float(true_cost(theta_old))
        self.cost_advs = self.weights * two_state.advantages(theta_old, COSTS)

    def penalised(self, multiplier: float, max_kl: float) -> Tensor:
        fns, settings = self.exactly(max_kl)
        problem = replace(self.problem, advs=self.problem.advs - multiplier * self.cost_advs)
        # At a probability of 0 or 1 the gradient vanishes, and no change of price could undo it.
        return trpo_step(fns, problem, settings).theta.clamp(-7, 7)

    def cpo(self, limit: float, max_kl: float) -> Tensor:
        fns, settings = self.exactly(max_kl)
        return cpo_update(fns, self.problem, self.cost_advs, self.cost - limit, settings)[0].theta

    def cut(self, limit: float, delta: float, stepping: bool = True) -> dict[str, Any]:
        """All that `figures.constraints.cases` draws for one limit."""
        F, g, b = self.fisher(), -self.gradient(), value_and_grad(true_cost, self.theta_old)[1]
        x, y, c = torch.linalg.solve(F, g), torch.linalg.solve(F, b), self.cost - limit
        d = self.fns.further("cpo_step")(g, b, x, y, c, delta).numpy() if stepping else None
        return {"F": F.numpy(), "g": g.numpy(), "b": b.numpy(), "c": c, "delta": delta, "d": d}


@dataclass(frozen=True)
class Path:
    returns: np.ndarray  # (updates + 1,)
    costs: np.ndarray
    multipliers: list[float]

    @property
    def ending(self) -> list[float]:
        return [self.returns[-1], self.costs[-1]]


def _path(fns: Functions, update: Callable[[Costly], Tensor], updates: int) -> Path:
    path = [START]
    for _ in range(updates):
        path.append(update(Costly(fns, path[-1])))
    thetas = torch.stack(path)
    return Path(true_return(thetas).numpy(), true_cost(thetas).numpy(), [])


def penalty(fns: Functions, price: float, max_kl: float = 0.005, updates: int = 60) -> Path:
    """TRPO on the reward less `price` times the cost. With 0, that is plain TRPO."""
    return _path(fns, lambda around: around.penalised(price, max_kl), updates)


def lagrangian(
    fns: Functions, limit: float, lr: float, max_kl: float = 0.005, updates: int = 60
) -> Path:
    multipliers = [0.0]

    def update(around: Costly) -> Tensor:
        step = fns.further("lagrange_update")
        multipliers.append(float(step(multipliers[-1], around.cost, limit, lr=lr)))
        return around.penalised(multipliers[-1], max_kl)

    return replace(_path(fns, update, updates), multipliers=multipliers)


def cpo(fns: Functions, limit: float, max_kl: float = 0.005, updates: int = 60) -> Path:
    return _path(fns, lambda around: around.cpo(limit, max_kl), updates)
