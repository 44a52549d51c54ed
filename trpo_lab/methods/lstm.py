"""A regressor with memory: stacked LSTM layers and a linear one, fitted by L-BFGS in float64."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from trpo_lab.errors import LabError
from trpo_lab.rl.optimisers import lbfgs
from trpo_lab.rl.shares import WHOLE, Share
from trpo_lab.rl.torch_state import seeded


class LstmRegressor(nn.Module):
    """Learns y_t from x_0 .. x_t. Time comes first: (T, D) is one sequence, and (T, B, D) is B.

    A state is (2, B, sum of `hidden`): each layer's output h, and its cell c.
    """

    x_units: Tensor  # (2, D): the mean and the std by which inputs are scaled
    y_units: Tensor

    def __init__(
        self,
        n_inputs: int,
        n_outputs: int,
        hidden: int | Sequence[int] = (32,),
        l2: float = 0.0,
        seed: int = 0,
    ) -> None:
        super().__init__()
        hidden = [hidden] if isinstance(hidden, int) else hidden
        if not hidden or min(n_inputs, n_outputs, *hidden) < 1 or not l2 >= 0:
            raise LabError("An LSTM needs a hidden layer, sizes above 0, and an l2 of 0 or more.")
        self.n_inputs, self.n_outputs, self.hidden, self.l2 = n_inputs, n_outputs, list(hidden), l2
        with seeded(seed):
            sizes = pairwise([n_inputs, *hidden])
            self.cells = nn.ModuleList(nn.LSTMCell(*size, dtype=torch.float64) for size in sizes)
            self.last = nn.Linear(hidden[-1], n_outputs, dtype=torch.float64)
        for name, n in (("x_units", n_inputs), ("y_units", n_outputs)):
            self.register_buffer(name, torch.stack([torch.zeros(n), torch.ones(n)]).double())
        self.reset()

    def forward(
        self, x: Tensor, state: Tensor | None = None, starts: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The outputs (T, B, O), and the last state. It forgets where `starts`, (T, B), holds."""
        x = (x - self.x_units[0]) / self.x_units[1]
        state = x.new_zeros(2, x.shape[1], sum(self.hidden)) if state is None else state
        keeps = [1] * len(x) if starts is None else (~starts[..., None]).to(x)
        last = []
        for cell, (h, c) in zip(self.cells, state.split(self.hidden, dim=2), strict=True):
            outputs = []
            for x_t, keep in zip(x, keeps, strict=True):
                h, c = cell(x_t, (h * keep, c * keep))
                outputs.append(h)
            x = torch.stack(outputs)
            last.append(torch.stack([h, c]))
        return self.y_units[0] + self.y_units[1] * self.last(x), torch.cat(last, dim=2)

    def fit(
        self,
        x: ArrayLike,
        y: ArrayLike,
        steps: int = 100,
        *,
        state: Tensor | None = None,
        starts: Tensor | None = None,
        valid: Tensor | None = None,
        share: Share = WHOLE,
    ) -> "LstmRegressor":
        """`steps` iterations of L-BFGS from the present weights, on the `valid` (T, B) targets."""
        xs, ys = self._sequences(x, self.n_inputs), self._sequences(y, self.n_outputs)
        if xs.shape[:2] != ys.shape[:2]:
            raise LabError(f"x is {tuple(xs.shape)} and y {tuple(ys.shape)}: each step needs a y.")
        valid = xs.new_ones(xs.shape[:2], dtype=torch.bool) if valid is None else valid
        targets = ys[valid]
        self.x_units, self.y_units = _units(xs[valid], share), _units(targets, share)

        def error() -> Tensor:
            return ((self(xs, state, starts)[0][valid] - targets) / self.y_units[1]).square().mean()

        with torch.enable_grad():
            lbfgs(list(self.parameters()), error, len(targets), steps, self.l2, share)
        self.reset()
        return self

    def reset(self) -> None:
        """Let `predict` begin a new sequence."""
        self.state: Tensor | None = None

    @torch.no_grad()
    def predict(self, x: ArrayLike) -> np.ndarray:
        """One step, from (D,) to (O,) or from (B, D) to (B, O). The state carries on."""
        step = self._sequences(np.asarray(x)[None], self.n_inputs)
        if self.state is not None and self.state.shape[1] != step.shape[1]:
            raise LabError("The number of sequences has changed. Call reset() between sequences.")
        y, self.state = self(step, self.state)
        return y.numpy(force=True).reshape(*np.shape(x)[:-1], self.n_outputs)

    @torch.no_grad()
    def forecast(self, observed: ArrayLike, steps: int) -> np.ndarray:
        """The `steps` that follow all of `observed`, if it was fitted to predict x_{t+1}."""
        if self.n_inputs != self.n_outputs or steps < 1:
            raise LabError("A forecast needs a step or more, and outputs that can be fed back in.")
        y, state, future = self._sequences(observed, self.n_inputs), None, []
        for _ in range(steps):
            y, state = self(y, state)
            future.append(y := y[-1:])
        return torch.cat(future).numpy(force=True).reshape(steps, *np.shape(observed)[1:])

    def _sequences(self, data: ArrayLike, width: int) -> Tensor:
        x = data if isinstance(data, Tensor) else torch.tensor(np.array(data, dtype=float))
        shape = tuple(x.shape)
        x = x[:, None] if x.ndim == 1 and width == 1 else x
        x = x[:, None] if x.ndim == 2 else x
        if x.ndim != 3 or x.shape[2] != width or not x.numel():
            raise LabError(f"Sequences must be (T, {width}) or (T, B, {width}), not {shape}.")
        if not x.isfinite().all():
            raise LabError("A sequence holds a number that is NaN or infinite.")
        return x.detach().to(self.x_units)


def _units(x: Tensor, share: Share) -> Tensor:
    """A column that is constant keeps its scale."""
    mean, var = share.moments(x)
    return torch.stack([mean, torch.where(var.sqrt() > 1e-7 * mean.abs(), var.sqrt(), 1.0)])
