"""Comparing what a function did with what the reference did."""

from dataclasses import dataclass

import numpy as np

from trpo_lab.checks.suite import Behaviour, Case

CONVENTIONS = ("dtype", "changed_input", "defaults")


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


def faults_in(case: Case, actual: Behaviour) -> list[Fault]:
    expected = case.expected
    if actual.error:
        return [Fault(case, actual, "exception")]
    right = same_result(case, actual, expected)
    broken = {
        "type": actual.kind != "Tensor",
        "shape": actual.shape != expected.shape,
        "unrepeatable": not actual.repeatable,
        "value": not right,
        "gradient": bool(expected.grad) and not same_gradient(case, actual, expected),
        "calls": case.max_calls is not None and actual.calls > case.max_calls,
        "method": bool(wrong_signs(case, actual)),
        "dtype": actual.kind == "Tensor" and actual.dtype != expected.dtype,
        "changed_input": bool(actual.changed),
        "defaults": bool(wrong_defaults(case, actual)),
    }
    return [Fault(case, actual, aspect) for aspect, is_broken in broken.items() if is_broken]


def same_result(case: Case, actual: Behaviour, other: Behaviour) -> bool:
    # float32 in place of float64 is a fault of dtype, and should not cost the value as well.
    tolerance = max(case.tolerance, 1e-5 if actual.dtype == "float32" else 0)
    return actual.shape == other.shape and close(actual.value, other.value, tolerance)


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
