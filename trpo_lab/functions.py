"""The record in which the exercises are handed to the trainer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, make_dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Functions:
    """The six functions of TRPO, whoever wrote them. `exercises.py` states their contracts."""

    compute_surr_loss: Callable[..., Tensor]
    compute_kl: Callable[..., Tensor]
    fvp_finite_diff: Callable[..., Tensor]
    fvp_autograd: Callable[..., Tensor]
    cg: Callable[..., Tensor]
    linesearch: Callable[..., Tensor]


TRPO_NEEDS = tuple(field.name for field in fields(Functions))


def record_of(functions: Mapping[str, Callable[..., Any]]) -> Functions:
    """A `Functions` with a further field for each exercise that is not one of TRPO's."""
    more = [name for name in functions if name not in TRPO_NEEDS]
    kind = make_dataclass("Functions", more, bases=(Functions,), frozen=True) if more else Functions
    return kind(**functions)
