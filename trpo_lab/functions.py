"""The record in which the exercises are handed to the trainer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import InitVar, dataclass, field, fields, make_dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from trpo_lab.errors import LabError

if TYPE_CHECKING:
    from torch import Tensor

# The exercises of later chapters that a method calls, and their chapters.
FURTHER = {"lagrange_update": "constraints", "cpo_step": "constraints", "ppo_clip_loss": "ppo"}


class _Further:
    """Where the functions of later chapters are kept, so that `vars` and `fields` give the six."""

    __slots__ = tuple(FURTHER)


@dataclass(frozen=True)
class Functions(_Further):
    """The six functions of TRPO, whoever wrote them. `exercises.py` states their contracts."""

    compute_surr_loss: Callable[..., Tensor]
    compute_kl: Callable[..., Tensor]
    fvp_finite_diff: Callable[..., Tensor]
    fvp_autograd: Callable[..., Tensor]
    cg: Callable[..., Tensor]
    linesearch: Callable[..., Tensor]

    lagrange_update: InitVar[Callable[..., float] | None] = None
    cpo_step: InitVar[Callable[..., Tensor] | None] = None
    ppo_clip_loss: InitVar[Callable[..., Tensor] | None] = None

    def __post_init__(self, *further: Any) -> None:
        for name, function in zip(FURTHER, further, strict=True):
            object.__setattr__(self, name, function)

    def __reduce__(self) -> tuple[Any, ...]:  # `copy` cannot fill a frozen record's slots
        return partial(type(self), **vars(self), **{x: getattr(self, x) for x in FURTHER}), ()

    def further(self, name: str) -> Callable[..., Any]:
        if (function := getattr(self, name)) is None:
            raise LabError(
                f"This method needs {name}, an exercise of the chapter {FURTHER[name]}. It is not "
                "written yet, or is not among the functions that you gave."
            )
        return function


TRPO_NEEDS = tuple(x.name for x in fields(Functions))
for _name in FURTHER:
    delattr(Functions, _name)  # its default would hide its slot


def record_of(functions: Mapping[str, Callable[..., Any]]) -> Functions:
    """A `Functions` with a further field for each exercise that the trainer does not know."""
    more = [(x, Any, field(default=None)) for x in functions if x not in (*TRPO_NEEDS, *FURTHER)]
    kind = make_dataclass("Functions", more, bases=(Functions,), frozen=True) if more else Functions
    return kind(**functions)
