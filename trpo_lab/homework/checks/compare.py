"""Comparing what a function did with what the reference did."""

import math
from dataclasses import dataclass

import numpy as np

from trpo_lab.homework.exercise import Behaviour, Case, Value

CONVENTIONS = ("wrapped", "dtype", "changed_input", "defaults")


@dataclass(frozen=True)
class Fault:
    """One way in which one case went wrong."""

    case: Case
    actual: Behaviour
    aspect: str

    @property
    def part(self) -> str:
        """The line of the rubric that it costs."""
        if self.aspect in CONVENTIONS:
            return "conventions"
        return "gradient" if self.aspect == "gradient" else self.case.part


def all_faults(cases: list[Case], behaviours: list[Behaviour]) -> list[Fault]:
    return [fault for run in zip(cases, behaviours, strict=True) for fault in faults_in(*run)]


def faults_in(case: Case, actual: Behaviour) -> list[Fault]:
    expected = case.expected
    if actual.error:
        return [Fault(case, actual, "exception")]
    pairs = paired(actual, expected).values()
    broken = {
        "type": not all(same_kind(*pair) for pair in pairs),
        "shape": actual.items.keys() != expected.items.keys()
        or any(ours.shape != right.shape for ours, right in pairs),
        "unrepeatable": not actual.repeatable,
        "value": not same_result(case, actual, expected),
        "gradient": bool(expected.grad) and not same_gradient(case, actual, expected),
        "calls": case.max_calls is not None and actual.calls > case.max_calls,
        "method": bool(wrong_signs(case, actual)),
        "wrapped": bool(actual.wrapped),
        "dtype": not actual.wrapped and any(other_dtype(*pair) for pair in pairs),
        "changed_input": bool(actual.changed),
        "defaults": bool(wrong_defaults(case, actual)),
    }
    return [Fault(case, actual, aspect) for aspect, is_broken in broken.items() if is_broken]


def paired(actual: Behaviour, other: Behaviour) -> dict[str, tuple[Value, Value]]:
    """The two results, under "", and the items that both have."""
    shared = [path for path in other.items if path in actual.items]
    return {"": (actual, other)} | {p: (actual.items[p], other.items[p]) for p in shared}


def same_kind(actual: Value, right: Value) -> bool:
    """A list will do for a tuple, and any single number for a Python number."""
    if right.kind in ("float", "int", "bool"):
        return actual.kind in ("float", "int", "bool", "Tensor")
    if right.kind.startswith(("'", '"')):  # text: that it differs is a matter of value
        return actual.kind.startswith(("'", '"'))
    return actual.kind == right.kind or _both_lists(actual, right)


def _both_lists(one: Value, other: Value) -> bool:
    return {one.kind, other.kind} <= {"tuple", "list"}


def other_dtype(actual: Value, right: Value) -> bool:
    return (actual.kind, actual.shape) == (right.kind, right.shape) and actual.dtype != right.dtype


def same_result(case: Case, actual: Behaviour, other: Behaviour) -> bool:
    """Each item of a nested result is held to its own size."""
    return actual.items.keys() == other.items.keys() and all(
        _same_value(ours, theirs, case.tolerance, strict=other is case.expected)
        for path, (ours, theirs) in paired(actual, other).items()
        if path or not other.items
    )


def _same_value(actual: Value, other: Value, tolerance: float, strict: bool) -> bool:
    if not other.value:  # text, None, or an empty container
        return actual.shape == other.shape and (
            actual.kind == other.kind or _both_lists(actual, other)
        )
    if strict and _not_finite(actual) != _not_finite(other):
        return False
    if any(whole in (other.dtype or other.kind) for whole in ("int", "bool")):
        tolerance = 0
    elif actual.dtype == "float32":  # a fault of dtype should not cost the value as well
        tolerance = max(tolerance, 1e-5)
    return actual.shape == other.shape and close(actual.value, other.value, tolerance)


def _not_finite(result: Value) -> list[str]:
    return [str(x) for x in result.value if not math.isfinite(x)]


def same_gradient(case: Case, actual: Behaviour, other: Behaviour) -> bool:
    # No gradient and a zero one are the same fault, but only the second is right where 0 is.
    if not actual.grad or not other.grad:
        return not any(actual.grad + other.grad) and other is not case.expected
    return close(actual.grad, other.grad, case.tolerance)


def close(actual: list[float], expected: list[float], tolerance: float) -> bool:
    """Equal up to `tolerance` times the largest expected entry. Nothing is broadcast."""
    a, e = np.array(actual), np.array(expected)
    finite = np.isfinite(e)
    if a.shape != e.shape or (np.isfinite(a) != finite).any():
        return False
    scale = np.abs(e[finite]).max(initial=0.0)
    # Where the answer is 0, the inputs are of size 1, and that is the scale of rounding.
    bound = tolerance * (scale if scale > 1e-9 else 1e-2)
    with np.errstate(over="ignore"):
        return bool((np.abs(a[finite] - e[finite]) <= bound).all())


def wrong_signs(case: Case, actual: Behaviour) -> list[str]:
    right = case.expected.signs
    return [
        text for sign, text in case.signs.items() if actual.signs.get(sign) == (not right[sign])
    ]


def wrong_defaults(case: Case, actual: Behaviour) -> list[str]:
    right = case.expected.defaults
    return [f"{name}={x:g}" for name, x in right.items() if actual.defaults.get(name, x) != x]
