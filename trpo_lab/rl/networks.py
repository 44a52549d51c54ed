"""The network that the policy and the critics are made of."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from torch import Tensor, nn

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
