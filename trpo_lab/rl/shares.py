"""Averages over a batch's samples. They all pass through here, so that processes can share one.

A `Share` is the part of a batch that this process holds. In an ordinary run that is all of it, and
there is little to do. Under `torchrun`, `methods/ranks.py` takes its place.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

T = TypeVar("T")
Measure = Callable[[Tensor], tuple[Tensor, Tensor]]  # theta -> (loss, KL)


class Share:
    rank = 0  # only rank 0 writes files

    def envs(self, n_envs: int) -> slice:
        """Which of the run's environments this process steps."""
        return slice(0, n_envs)

    def gather(self, item: T) -> list[T]:
        """Every process's item."""
        return [item]

    def mean(self, x: Tensor, n: int) -> Tensor:
        """The whole batch's mean, from x, the mean of the n samples here."""
        return x

    def averaged(self, measure: Measure, n: int) -> Measure:
        """Like `mean`, for a function of theta and for its gradient."""
        return measure

    def count(self, n: int) -> int:
        """The size of the whole batch, of which n samples are here."""
        return n

    def shuffled(self, valid: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, "Share"]:
        """The flat places of the samples in `valid`, (T, E), in random order; and their share."""
        return rng.permutation(np.flatnonzero(valid)), self

    def locate(self, rows: Tensor) -> tuple[Tensor, "Share"]:
        """Where these rows of the whole batch are here, and our share of them."""
        return rows, self

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The whole batch's mean and variance, for x of shape (n, ...)."""
        mean = self.mean(x.mean(0), len(x))
        return mean, self.mean((x - mean).square().mean(0), len(x))

    def minibatches(
        self, n: int, size: int, rng: np.random.Generator
    ) -> list[tuple[Tensor, "Share"]]:
        """The whole batch, shuffled, in nearly equal parts of at most `size`."""
        total = self.count(n)
        parts = torch.from_numpy(rng.permutation(total)).tensor_split(-(-total // size))
        return [self.locate(rows) for rows in parts]


WHOLE = Share()
