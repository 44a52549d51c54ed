"""The optimisers of the critics, and of the methods without a trust region."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from trpo_lab.rl.shares import Share

BETA1, BETA2, EPS = 0.9, 0.999, 1e-8


class Adam:
    """Adam (Kingma and Ba, 2015) on one flat vector, which it changes in place.

    Building `torch.optim.Adam` imports torch's compiler, which takes longer than training CartPole.
    """

    def __init__(self, theta: Tensor) -> None:
        self.theta, self.count = theta, 0
        self.mean, self.square = torch.zeros_like(theta), torch.zeros_like(theta)

    def step(self, g: Tensor, lr: float) -> None:
        self.count += 1
        self.mean.lerp_(g, 1 - BETA1)
        self.square.lerp_(g * g, 1 - BETA2)
        bias1, bias2 = 1 - BETA1**self.count, math.sqrt(1 - BETA2**self.count)
        self.theta.addcdiv_(self.mean, self.square.sqrt() + EPS * bias2, value=-lr * bias2 / bias1)

    def state_dict(self) -> dict[str, Any]:
        return {"0": self.mean, "1": self.square, "2": torch.tensor(self.count)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        # Checkpoints of version 1 have each of the three in pieces, one for each layer's tensor.
        saved, pieces = list(state.values()), len(state) // 3
        self.mean.copy_(parameters_to_vector(saved[:pieces]))
        self.square.copy_(parameters_to_vector(saved[pieces : 2 * pieces]))
        self.count = int(saved[-1])


def lbfgs(
    params: list[Tensor], error: Callable[[], Tensor], n: int, steps: int, l2: float, share: Share
) -> None:
    """Lower error() + l2 |params|^2, where `error` is a mean over the n samples here."""
    optimiser = torch.optim.LBFGS(params, max_iter=steps, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        total = error() + l2 * parameters_to_vector(params).square().sum()
        for p, grad in zip(params, torch.autograd.grad(total, params), strict=True):
            p.grad = share.mean(grad.contiguous(), n)
        return share.mean(total.detach(), n)

    optimiser.step(loss)
