"""Descent on minibatches."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """torch's Adam, called as a function: building `torch.optim.Adam` imports torch's compiler,
    which takes longer than training CartPole does."""

    def __init__(self, params: list[Tensor]) -> None:
        self.params = params
        self.means = [torch.zeros_like(p) for p in params]
        self.squares = [torch.zeros_like(p) for p in params]
        self.counts = [torch.zeros((), device=p.device) for p in params]

    @torch.no_grad()
    def step(self, grads: Sequence[Tensor], lr: float, weight_decay: float = 0.0) -> None:
        adam(
            *(self.params, list(grads), self.means, self.squares, [], self.counts),
            fused=torch.__version__ >= "2.4",  # before that, only on a GPU
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=lr,
            weight_decay=weight_decay,
            eps=1e-8,
            maximize=False,
        )

    def state_dict(self) -> dict[str, Any]:
        return {str(i): x for i, x in enumerate(self.means + self.squares + self.counts)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for key, tensor in self.state_dict().items():
            tensor.copy_(state[key])


def minibatches(n: int, size: int, rng: np.random.Generator) -> tuple[Tensor, ...]:
    """The rows 0 .. n - 1, shuffled, in nearly equal parts of at most `size`."""
    return torch.from_numpy(rng.permutation(n)).tensor_split(-(-n // size))
