"""Epochs of Adam on L + kl_penalty * D, which stop once the KL has passed the limit."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trpo_lab.functions import Functions
from trpo_lab.methods import gradient
from trpo_lab.rl.optimisers import Adam
from trpo_lab.settings import Settings
from trpo_lab.step import Problem, loss_and_kl, unusable, value_and_grad


class Update(gradient.Update):
    def __init__(self, theta: Tensor, rng: np.random.Generator, constraint: object) -> None:
        self.rng = rng
        self.theta = theta.clone()
        self.adam = Adam(self.theta)

    def descend(self, fns: Functions, problem: Problem, g: Tensor, settings: Settings) -> Tensor:
        self.theta.copy_(problem.theta_old)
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
            if self.is_far_enough(fns, problem, settings):
                break
        return self.theta.clone()

    @torch.no_grad()
    def is_far_enough(self, fns: Functions, problem: Problem, settings: Settings) -> bool:
        kl = loss_and_kl(fns, problem, settings)(self.theta)[1]
        return not kl <= settings.kl_slack * settings.max_kl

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
