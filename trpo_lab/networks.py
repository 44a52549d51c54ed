"""Small pieces of torch that the policy and the critics share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from trpo_lab.errors import LabError

# (observation shape, number of outputs) -> a module from (N, *shape) to (N, outputs)
Network = Callable[[tuple[int, ...], int], nn.Module]


class MLP(nn.Module):
    """Layers with orthogonal weights; `out_gain` scales the last layer's."""

    def __init__(
        self, sizes: Sequence[int], activation: Callable[[Tensor], Tensor], out_gain: float
    ) -> None:
        super().__init__()
        self.activation = activation
        layers = [nn.Linear(n_in, n_out) for n_in, n_out in pairwise(sizes)]
        for layer in layers:
            nn.init.orthogonal_(layer.weight, out_gain if layer is layers[-1] else 1.0)
            nn.init.zeros_(layer.bias)
        self.layers = nn.ModuleList(layers)

    def forward(self, x: Tensor) -> Tensor:
        *hidden, last = self.layers
        x = x.flatten(1)
        for layer in hidden:
            x = self.activation(layer(x))
        return last(x)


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
            fused=True,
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


def torch_device(name: str) -> torch.device:
    try:
        return torch.ones(1, device=name).add(1).cpu().sum().to(name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise LabError(f"The device {name!r} cannot be used: {reason}") from error


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch inside the block, and leave the caller's random state alone."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
