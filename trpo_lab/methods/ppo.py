"""Epochs of Adam on the clipped surrogate (Schulman et al., 2017). Nothing limits the KL."""

from torch import Tensor

from trpo_lab.functions import Functions
from trpo_lab.methods import first_order
from trpo_lab.settings import Settings
from trpo_lab.step import Problem, value_and_grad


class Update(first_order.Update):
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
