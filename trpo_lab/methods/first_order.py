"""Updates without a trust region, to compare TRPO with.

Each reports its step in TRPO's terms: the fall in `compute_surr_loss`, and the KL.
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


class PpoUpdate(FirstOrderUpdate):
    """Epochs of Adam on the clipped surrogate (Schulman et al., 2017). Nothing limits the KL."""

    def is_far_enough(self, fns: Functions, problem: Problem, settings: Settings) -> bool:
        return False

    def gradient(self, fns: Functions, problem: Problem, settings: Settings) -> Tensor:
        old = problem.dists(problem.theta_old, problem.obs).log_prob(problem.acts)

        def loss_and_entropy(theta: Tensor) -> tuple[Tensor, Tensor]:
            new = problem.dists(theta, problem.obs)
            loss = fns.further("ppo_clip_loss")(
                old, new.log_prob(problem.acts), problem.advs, clip_range=settings.clip_range
            )
            entropy = new.entropy().mean()
            return loss - settings.entropy_bonus * entropy, entropy

        measure = problem.share.averaged(loss_and_entropy, len(problem.obs))
        return value_and_grad(lambda theta: measure(theta)[0], self.theta)[1]
