"""The network that the policy and the critics are made of."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

# observations (N, ...) -> outputs (N, size), and the features (N, H) that the last layer read
Frozen = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class MLP(nn.Module):
    """Layers with orthogonal weights; `out_gain` scales the last layer's."""

    def __init__(
        self, sizes: Sequence[int], activation: Callable[[Tensor], Tensor], out_gain: float
    ) -> None:
        super().__init__()
        self.activation, self.n_features = activation, sizes[-2]
        layers = [nn.Linear(n_in, n_out, dtype=torch.float32) for n_in, n_out in pairwise(sizes)]
        for layer in layers:
            nn.init.orthogonal_(layer.weight, out_gain if layer is layers[-1] else 1.0)
            nn.init.zeros_(layer.bias)
        self.layers = nn.ModuleList(layers)

    def forward(self, x: Tensor) -> Tensor:
        return self.at(list(self.parameters()), x)[0]

    def at(self, weights: Sequence[Tensor], x: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs and the features with these weights, W1, b1, W2, ..., in place of its own."""
        *_, features, out = self.activations(weights, x)
        return out.T, features.T

    def activations(self, weights: Sequence[Tensor], x: Tensor) -> list[Tensor]:
        """The input and each layer's output, as (width, N): narrow layers run faster that way."""
        hs = [x.flatten(1).T]
        for W, b in zip(weights[::2], weights[1::2], strict=True):
            z = torch.addmm(b.unsqueeze(1), W, hs[-1])
            hs.append(z if b is weights[-1] else self.activation(z))
        return hs

    def frozen(self) -> Frozen:
        """A tanh network as it is now, in NumPy, which is far quicker on a few rows at a time."""
        weights = [p.numpy(force=True) for p in self.parameters()]
        *hidden, (W_out, b_out) = zip(weights[::2], weights[1::2], strict=True)

        def outputs(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            h = x.reshape(len(x), -1)
            for W, b in hidden:
                h = np.tanh(h @ W.T + b)
            return h @ W_out.T + b_out, h

        return outputs
