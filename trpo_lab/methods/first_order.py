"""Updates without a trust region, to compare TRPO with.

They descend the same surrogate, through the same `compute_surr_loss`.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trpo_lab.functions import Functions
from trpo_lab.rl.optimisers import Adam
from trpo_lab.settings import Settings
from trpo_lab.step import Problem, Step, loss_and_kl, move_to, unusable, value_and_grad


class GradientUpdate:
    """theta - lr * g: the plain policy gradient."""

    def __init__(self, theta: Tensor, rng: np.random.Generator) -> None:
        self.rng = rng

    def __call__(self, fns: Functions, problem: Problem, settings: Settings) -> Step:
        measure = loss_and_kl(fns, problem, settings)
        loss_old, g = value_and_grad(lambda theta: measure(theta)[0], problem.theta_old)
        if reason := unusable(g):
            return Step(problem.theta_old, reason)
        theta = self.descend(fns, problem, g, settings)
        return move_to(theta, Step(problem.theta_old), measure, loss_old, g)

    def descend(self, fns: Functions, problem: Problem, g: Tensor, settings: Settings) -> Tensor:
        return problem.theta_old - settings.lr * g


class FirstOrderUpdate(GradientUpdate):
    """Epochs of Adam on L + kl_penalty * D, which stop once the KL has passed the limit."""

    def __init__(self, theta: Tensor, rng: np.random.Generator) -> None:
        super().__init__(theta, rng)
        self.theta = theta.clone()
        self.adam = Adam(self.theta)

    def descend(self, fns: Functions, problem: Problem, g: Tensor, settings: Settings) -> Tensor:
        self.theta.copy_(problem.theta_old)
        whole = loss_and_kl(fns, problem, settings)
        for _ in range(settings.epochs):
            for rows, share in problem.share.minibatches(
                len(problem.obs), settings.minibatch, self.rng
            ):
                obs, acts, advs = problem.obs[rows], problem.acts[rows], problem.advs[rows]
                part = replace(problem, obs=obs, acts=acts, advs=advs, share=share)
                g = self.gradient(fns, part, settings)
                if not unusable(g):
                    self.adam.step(
                        g * (settings.max_grad_norm / g.norm()).clamp(max=1), settings.lr
                    )
            with torch.no_grad():
                if not whole(self.theta)[1] <= settings.kl_slack * settings.max_kl:
                    break
        return self.theta.clone()

    def gradient(self, fns: Functions, problem: Problem, settings: Settings) -> Tensor:
        measure = loss_and_kl(fns, problem, settings)

        def penalised(theta: Tensor) -> Tensor:
            loss, kl = measure(theta)
            return loss + settings.kl_penalty * kl if settings.kl_penalty else loss

        return value_and_grad(penalised, self.theta)[1]

    def state_dict(self) -> dict[str, Any]:
        return self.adam.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.adam.load_state_dict(state)
