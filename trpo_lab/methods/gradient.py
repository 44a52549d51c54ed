"""The plain policy gradient, theta - lr * g. Its step is reported in TRPO's terms."""

import numpy as np
from torch import Tensor

from trpo_lab.functions import Functions
from trpo_lab.settings import Settings
from trpo_lab.step import Problem, Step, loss_and_kl, move_to, unusable, value_and_grad


class Update:
    def __init__(self, theta: Tensor, rng: np.random.Generator, constraint: object) -> None:
        """A plain step keeps nothing from one batch to the next."""

    def __call__(self, fns: Functions, problem: Problem, settings: Settings) -> Step:
        measure = loss_and_kl(fns, problem, settings)
        loss_old, g = value_and_grad(lambda theta: measure(theta)[0], problem.theta_old)
        if reason := unusable(g):
            return Step(problem.theta_old, reason)
        theta = self.descend(fns, problem, g, settings)
        return move_to(theta, Step(problem.theta_old), measure, loss_old, g)

    def descend(self, fns: Functions, problem: Problem, g: Tensor, settings: Settings) -> Tensor:
        return problem.theta_old - settings.lr * g
