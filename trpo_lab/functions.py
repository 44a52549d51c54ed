"""The record in which the six exercises are handed to the trainer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Functions:
    """The six functions, whoever wrote them. `exercises.py` states their contracts."""

    compute_surr_loss: Callable[..., Tensor]
    compute_kl: Callable[..., Tensor]
    fvp_finite_diff: Callable[..., Tensor]
    fvp_autograd: Callable[..., Tensor]
    cg: Callable[..., Tensor]
    linesearch: Callable[..., Tensor]


EXERCISES = tuple(field.name for field in fields(Functions))


def label(name: str) -> str:
    """How messages name an exercise, as in "Exercise 5 (cg)"."""
    return f"Exercise {EXERCISES.index(name) + 1} ({name})"
