"""Data-parallel training: under `torchrun`, each rank steps and keeps some of the environments.

All ranks draw the same random numbers, and every mean over samples is weighted by their counts. So
they take the same steps as each other, and up to rounding, as one process with the whole batch.
"""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from trpo_lab.errors import LabError
from trpo_lab.rl.shares import Measure, Share, T

NO_BATCH = torch.zeros(0, dtype=torch.bool)


def join() -> Share:
    """Join the ranks that torchrun has started. They stay joined, for the script's next run."""
    if not dist.is_initialized():
        with _contact():
            dist.init_process_group("gloo")
        atexit.register(lambda: dist.is_initialized() and dist.destroy_process_group())
    return RankShare(NO_BATCH)


@contextmanager
def _contact() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise LabError(
            f"Rank {os.environ.get('RANK')} has lost contact with another rank, so the run stops. "
            "If it was being saved, start it again with --resume."
        ) from error


class RankShare(Share):
    def __init__(self, mine: Tensor) -> None:
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self.mine = mine  # (N,), whether each row of the whole batch is here

    def envs(self, n_envs: int) -> slice:
        if n_envs < self.size:
            raise LabError(f"Each of the {self.size} ranks needs an environment: raise n_envs.")
        return slice(n_envs * self.rank // self.size, n_envs * (self.rank + 1) // self.size)

    def gather(self, item: T) -> list[T]:
        items: list[Any] = [None] * self.size
        with _contact():
            dist.all_gather_object(items, item)
        return items

    def mean(self, x: Tensor, n: int) -> Tensor:
        n = n if self.mine is NO_BATCH or self.mine.any() else 0  # see `pick`
        sums = torch.cat([n * x.detach().flatten().cpu().double(), torch.tensor([n]).double()])
        with _contact():
            dist.all_reduce(sums)
        return (sums[:-1] / sums[-1]).view(x.shape).to(x)

    def averaged(self, measure: Measure, n: int) -> Measure:
        def of_all(theta: Tensor) -> tuple[Tensor, Tensor]:
            theta = theta.clone()
            if theta.requires_grad:
                theta.register_hook(lambda g: self.mean(g, n))
            here = torch.stack(measure(theta))
            loss, kl = self.mean(here, n) + (here - here.detach())  # everyone's value, our gradient
            return loss, kl

        return of_all

    def count(self, n: int) -> int:
        return sum(self.gather(n)) if self.mine is NO_BATCH else len(self.mine)

    def shuffled(self, valid: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, Share]:
        whole = np.hstack(self.gather(valid))
        t, env = np.divmod(rng.permutation(np.flatnonzero(whole)), whole.shape[1])
        ours = self.envs(whole.shape[1])
        mine = (ours.start <= env) & (env < ours.stop)
        return (t * valid.shape[1] + env - ours.start)[mine], RankShare(torch.from_numpy(mine))

    def locate(self, rows: Tensor) -> tuple[Tensor, Share]:
        mine = self.mine[rows]
        # With none of the rows, a rank still takes part: with one sample that has no weight.
        return self.places[rows[mine]] if mine.any() else rows[:1] * 0, RankShare(mine)

    @cached_property
    def places(self) -> Tensor:
        return self.mine.cumsum(0) - 1
