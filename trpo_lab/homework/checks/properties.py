"""Which property of a result broke, as the stored cases alone show it."""

import re
from collections.abc import Callable

import numpy as np

from trpo_lab.homework.checks import compare
from trpo_lab.homework.checks.compare import Fault
from trpo_lab.homework.exercise import Finding, Value

NO_LEAD = Finding("value", "The values differ, and the experiments did not find out why.")
_EXCEPTIONS = {
    r"name '(cg|linesearch|fvp_autograd|compute_kl|compute_surr_loss)' is not": "If your function "
    "has the argument `fns`, the first lesson's functions are in that, as in `fns.cg`.",
    r"NameError|UnboundLocalError": "The name has no value when that line runs. Is it misspelt, "
    "not imported, or set only further down or in a branch that was not taken?",
    r"EndlessLoop": "Look at what should end the loop, and whether every pass brings it nearer.",
    r"does not require grad": "Autograd finds no way from what you differentiate back to what you "
    "differentiate by: one of them is not tracked, or was made without a graph.",
    r"not have been used in the graph": "You differentiate by a tensor that the result was not "
    "computed from. A copy, or a tensor made later, is another tensor to autograd.",
    r"graph a second time": "A backward pass frees its graph, unless it is told to build on it.",
    r"only for scalar outputs": "You differentiate a vector. Autograd differentiates one number.",
    r"leaf Variable that requires grad": "A tensor that requires grad cannot be changed in place.",
    r"'tuple'|not tuple": "A tuple is used as if it were a tensor. `torch.autograd.grad` and "
    "torch's product helpers return tuples.",
    r"NoneType": "Something in that line is None: an argument left at its default, a `.grad` that "
    "was never filled, or the result of a call that returns nothing.",
    r"'(Independent|Normal|Categorical|Bernoulli)' object has no": "Each family has attributes of "
    "its own, and an Independent has none of its base distribution's. All four must work.",
    r"Boolean value of Tensor|cannot be converted to Scalar": "A whole vector stands where one "
    "number is needed, as by `if` or Python's `min`. Do you want an inner product there, or a "
    "choice for each entry?",
    r"ZeroDivisionError": "A divisor is 0 in this case, and nothing looks at it first.",
    r"must match the size|size mismatch|inconsistent tensor size|cannot be multiplied": "Two "
    "shapes do not fit. Print those of each tensor in that line.",
}


def broken_property(faults: list[Fault]) -> Finding:
    """About the first of the faults."""
    first = faults[0]
    case, actual = first.case, first.actual
    if first.aspect == "value":
        return _wrong_values([fault for fault in faults if fault.aspect == "value"])
    if first.aspect == "changed_input" and ".grad " in actual.changed[0]:
        return Finding(
            "stale_grad",
            f"{actual.changed[0]}. Gradients add up there from one call to the next, on a tensor "
            "that belongs to the caller.",
        )
    if first.aspect == "changed_input" and "requires_grad" in actual.changed[0]:
        return Finding(
            "changed_input",
            f"{actual.changed[0]}, on the caller's own tensor. `requires_grad_()` works in place, "
            "and `a = b` makes no copy.",
        )
    if first.aspect in ("type", "shape", "dtype"):
        return Finding(first.aspect, _wrong_form(first))
    if first.aspect == "wrapped":
        wanted = f"{_in_words(case.expected.kind)} of shape {tuple(case.expected.shape)}"
        name = "shape" if "shape" in actual.wrapped else "type"
        return Finding(name, f"The result comes as {actual.wrapped}. It must be just {wanted}.")
    if first.aspect == "exception" and actual.error.startswith("Refused: "):  # a probe's own words
        return Finding("refused", f'On the case "{case.title}",{actual.error.partition(":")[2]}')
    why = (text for pattern, text in _EXCEPTIONS.items() if re.search(pattern, actual.error))
    messages = {
        "exception": f'On the case "{case.title}" your function raises {actual.error[:200]}'.rstrip(
            "."
        )
        + f". {next(why, '')}".rstrip(),
        "unrepeatable": "Two calls with the same arguments gave different results: something is "
        "drawn at random, or carried over from one call to the next.",
        "gradient": _wrong_gradient(first),
        "calls": f"You take {actual.calls} products with A; the limit here is {case.max_calls}, "
        "which is two for each iteration and two more.",
        "method": " ".join(compare.wrong_signs(case, actual)),
        "changed_input": f"An argument was changed: {'; '.join(actual.changed)}. The caller still "
        "needs it as it was. `+=`, `*=` and the like, and methods that end in `_`, work in place; "
        "`a = b` and `.detach()` make no copy.",
        "defaults": "Keep the stub's default values: "
        f"{', '.join(compare.wrong_defaults(case, actual))}.",
    }
    return Finding(first.aspect, messages[first.aspect])


def _wrong_gradient(fault: Fault) -> str:
    cuts = "Is it unused, or cut off by `.item()`, `.detach()`, NumPy, `no_grad` or `torch.tensor`?"
    cuts += " Is something on the way changed in place?"
    if lost := lost_gradients(fault):
        return f"No gradient flows from your result to {' or '.join(lost)}. {cuts}"
    return (
        "There is a case whose value passes, but whose gradient does not. Autograd misses a part "
        "of the computation: one that is detached, clamped, or done outside torch."
    )


def lost_gradients(fault: Fault) -> list[str]:
    return [
        sign.removeprefix("reaches ")
        for sign, holds in fault.case.expected.signs.items()
        if sign.startswith("reaches ") and holds and not fault.actual.signs.get(sign)
    ]


def _wrong_form(fault: Fault) -> str:
    actual, expected = fault.actual, fault.case.expected
    for path, (ours, right) in compare.paired(actual, expected).items():
        what = f"Item {path} of the result" if path else "The result"
        if fault.aspect == "type" and not compare.same_kind(ours, right):
            hint = ": is a return missing?" if actual.kind == "NoneType" else "."
            return f"{what} must be {_in_words(right.kind)}, but it is {_in_words(ours.kind)}{hint}"
        if fault.aspect == "shape" and ours.shape != right.shape:
            return f"{what} has shape {tuple(ours.shape)}, not {tuple(right.shape)}."
        if fault.aspect == "dtype" and compare.other_dtype(ours, right):
            why = "Look for a cast, or a new tensor or array that is not given the input's dtype."
            return f"{what} is {ours.dtype}, not {right.dtype}. {why}"
    path = min(actual.items.keys() ^ expected.items.keys(), key=lambda path: (len(path), path))
    return f"The result should {'have an' if path in expected.items else 'have no'} item {path}."


def _in_words(kind: str) -> str:
    words = {"Tensor": "a tensor", "ndarray": "a NumPy array", "int": "an int", "NoneType": "None"}
    return words.get(kind, f"a {kind}" if kind.isidentifier() else kind)


def _wrong_values(faults: list[Fault]) -> Finding:
    actual, expected = faults[0].actual.value, faults[0].case.expected.value
    if np.isfinite(expected).all() and not np.isfinite(actual).all():
        return Finding(
            "not_finite",
            f'On the case "{faults[0].case.title}" the result holds NaN or inf. Look there for a '
            "division by 0, an overflow, or a logarithm or root of a number that is not positive.",
        )
    faults = [f for f in faults if f.actual.shape == f.case.expected.shape]
    faults = [f for f in faults if len(f.actual.value) == len(f.case.expected.value)]
    if len(faults) > 2 and len({x for fault in faults for x in fault.actual.value}) == 1:
        return Finding("constant", "The result is the same whatever the inputs are.")
    if sum(len(fault.actual.value) for fault in faults) > 1:
        with np.errstate(all="ignore"):
            if found := _relation(faults):
                return found
    if faults and (wrong := _wrong_items(faults)):
        return Finding("item", f"In every failing case, only item {' and '.join(wrong)} is wrong.")
    if any(fault.actual.signs.get("linear") is False for fault in faults):
        return Finding("linearity", "A product is linear in v, but doubling v did not double it.")
    return NO_LEAD


def _wrong_items(faults: list[Fault]) -> list[str]:
    """Of a nested result of which some items are right."""
    items = [(f, path, x) for f in faults for path, x in f.case.expected.items.items() if x.value]
    wrong = {
        path
        for fault, path, right in items
        if not compare.close(
            fault.actual.items.get(path, Value()).value, right.value, fault.case.tolerance
        )
    }
    return sorted(wrong) if len(wrong) < min(4, len({path for _, path, _ in items})) else []


def _relation(faults: list[Fault]) -> Finding | None:
    """What turns the expected result into the actual one, in every failing case alike."""
    runs = [(np.array(f.actual.value), np.array(f.case.expected.value)) for f in faults]
    tolerance, (yours, right) = faults[0].case.tolerance, runs[0]

    def always(pair: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]) -> bool:
        sides = [pair(*run) for run in runs]
        fits = all(compare.close(a.tolist(), e.tolist(), tolerance) for a, e in sides)
        return fits and sum(len(a) for a, _ in sides) > 1

    c, shift = yours @ right / (right @ right), (yours - right).mean()
    if always(lambda a, e: (a, -e)):
        return Finding("sign", "In every failing case the size is right and the sign is not.")
    if np.isfinite(c) and abs(c - 1) > 1e-3 and always(lambda a, e: (a, c * e)):
        return Finding("factor", f"Every failing result is {c:.4g} times the expected one.")
    if np.isfinite(shift) and shift and always(lambda a, e: (a - e, e * 0 + shift)):
        return Finding("offset", f"Every failing result is off by {shift:.4g}.")
    if not any(len(fault.actual.shape) == 1 for fault in faults):
        return None
    for name, words, pair in (
        ("reversed", "are right, and in reverse order", lambda a, e: (a[::-1], e)),
        ("shifted", "are right, and one place too early", lambda a, e: (a[:-1], e[1:])),
        ("shifted", "are right, and one place too late", lambda a, e: (a[1:], e[:-1])),
        ("first_entry", "are right, all but the first", lambda a, e: (a[1:], e[1:])),
        ("last_entry", "are right, all but the last", lambda a, e: (a[:-1], e[:-1])),
        ("factor", "are divided by their number", lambda a, e: (a * len(a), e)),
        ("factor", "are multiplied by their number", lambda a, e: (a / len(a), e)),
        ("all_but_first", "go wrong after the first", lambda a, e: (a[:1], e[:1])),
        ("all_but_last", "are wrong, but for the last", lambda a, e: (a[-1:], e[-1:])),
    ):
        if always(pair):
            return Finding(name, f"In every failing case, the entries {words}.")
    return None
