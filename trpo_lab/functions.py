"""The record in which the exercises are handed to the trainer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import InitVar, dataclass, fields, make_dataclass
from typing import TYPE_CHECKING, Any

from trpo_lab.errors import LabError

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

    # Those of later chapters are optional, and no fields: `fields` and `asdict` give the six.
    lagrange_update: InitVar[Callable[..., float] | None] = None
    cpo_step: InitVar[Callable[..., Tensor] | None] = None

    def __post_init__(self, *further: Any) -> None:
        vars(self).update({name: fn for name, fn in zip(FURTHER, further, strict=True) if fn})

    def further(self, name: str) -> Callable[..., Any]:
        if (function := getattr(self, name)) is None:
            raise LabError(
                f"This method needs {name}, an exercise of the chapter {FURTHER[name]}. It is not "
                "written yet, or is not among the functions that you gave."
            )
        return function


TRPO_NEEDS = tuple(field.name for field in fields(Functions))
FURTHER = {"lagrange_update": "constraints", "cpo_step": "constraints"}  # with their chapters
ALSO_NEEDS = {"lagrangian": ("lagrange_update",), "cpo": ("cpo_step",)}


def needs_of(method: str) -> tuple[str, ...]:
    return (*TRPO_NEEDS, *ALSO_NEEDS.get(method, ()))


def record_of(functions: Mapping[str, Callable[..., Any]]) -> Functions:
    """A `Functions` with a further field for each exercise that the trainer does not know."""
    more = [name for name in functions if name not in (*TRPO_NEEDS, *FURTHER)]
    kind = make_dataclass("Functions", more, bases=(Functions,), frozen=True) if more else Functions
    return kind(**functions)
