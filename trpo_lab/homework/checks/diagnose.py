"""Naming the mistake behind a failed check, from behaviour alone.

An exercise stores what each known mistake does on its cases. A function that does the same is told
so. Otherwise it is told which property broke, and no cause is guessed.
"""

from dataclasses import dataclass

import numpy as np

from trpo_lab.homework.checks import compare
from trpo_lab.homework.checks.compare import CONVENTIONS, Fault
from trpo_lab.homework.exercise import Behaviour, Case, Exercise, Fingerprint


@dataclass(frozen=True)
class Diagnosis:
    name: str
    message: str
    known: bool = False  # a recognised mistake, not just a broken property


def diagnose(exercise: Exercise, behaviours: list[Behaviour], faults: list[Fault]) -> Diagnosis:
    """`faults[0]` is the fault that the student will be shown."""
    runs = [(c, b) for c, b in zip(exercise.cases, behaviours, strict=True) if c.telling]
    recorded = [m for m in exercise.mistakes if m.behaviours]
    shown = faults[0].actual.signs if faults[0].aspect not in CONVENTIONS else {}
    matches = [m for m in exercise.mistakes if shown.get(m.sign)]
    matches = matches or [m for m in recorded if all(_acts_like(m, *run) for run in runs)]
    if not matches and exercise.continuous:
        # A second mistake may show in other parts. Real numbers do not agree by chance.
        part = next((f.case.part for f in faults if f.case.telling), None)
        own = [(case, actual) for case, actual in runs if case.part == part]
        matches = [
            mistake
            for mistake in recorded
            if all(_acts_like(mistake, *run) for run in own)
            and any(_is_distinctive(mistake, case) for case, _ in own)
        ]
    if len({mistake.name for mistake in matches}) == 1:
        return Diagnosis(matches[0].name, matches[0].message, known=True)
    return broken_property(faults)


def _acts_like(mistake: Fingerprint, case: Case, actual: Behaviour) -> bool:
    passes = all(fault.aspect in CONVENTIONS for fault in compare.faults_in(case, actual))
    model = mistake.behaviours.get(case.title)
    if model is None or passes:
        return model is None and passes
    if any(actual.signs.get(sign) == (not value) for sign, value in model.signs.items()):
        return False
    if model.error or actual.error:
        return model.error[:60] == actual.error[:60]
    return (
        actual.repeatable
        and compare.same_result(case, actual, model)
        and compare.same_gradient(case, actual, model)
    )


def _is_distinctive(mistake: Fingerprint, case: Case) -> bool:
    model = mistake.behaviours.get(case.title)
    if model is None or compare.same_result(case, model, case.expected):
        return False
    return bool(np.isfinite(model.value).all() and np.any(model.value))


def broken_property(faults: list[Fault]) -> Diagnosis:
    first = faults[0]
    case, actual = first.case, first.actual
    if first.aspect == "value":
        return _wrong_values([fault for fault in faults if fault.aspect == "value"])
    if first.aspect == "changed_input" and ".grad " in actual.changed[0]:
        return Diagnosis(
            "stale_grad",
            f"{actual.changed[0]}. Gradients add up there from one call to the next, on a tensor "
            "that belongs to the caller.",
        )
    if first.aspect in ("type", "shape", "dtype"):
        return Diagnosis(first.aspect, _wrong_form(first))
    messages = {
        "exception": "Your function raised an exception. The end of the notebook has help for the "
        "common ones.",
        "unrepeatable": "Two calls with the same arguments gave different results: something is "
        "drawn at random, or carried over from one call to the next.",
        "gradient": "The value is right, but its gradient is "
        + ("wrong." if actual.grad else "missing."),
        "calls": f"The result is right, but took {actual.calls} products; "
        f"the limit here is {case.max_calls}.",
        "method": " ".join(compare.wrong_signs(case, actual)),
        "changed_input": f"An argument was changed: {'; '.join(actual.changed)}. The caller still "
        "needs it as it was. `+=`, `-=` and methods that end in `_` work in place, and "
        "`a = b` makes no copy.",
        "defaults": "Keep the stub's default values: "
        f"{', '.join(compare.wrong_defaults(case, actual))}.",
    }
    return Diagnosis(first.aspect, messages[first.aspect])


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
            return (
                f"{what} is {ours.dtype}, not {right.dtype}. A new tensor is float32 unless it is "
                "told otherwise, and a cast is kept."
            )
    path = min(actual.items.keys() ^ expected.items.keys(), key=lambda path: (len(path), path))
    return f"The result should {'have an' if path in expected.items else 'have no'} item {path}."


def _in_words(kind: str) -> str:
    words = {"Tensor": "a tensor", "ndarray": "a NumPy array", "int": "an int", "NoneType": "None"}
    return words.get(kind, f"a {kind}" if kind.isidentifier() else kind)


def _wrong_values(faults: list[Fault]) -> Diagnosis:
    actual, expected = faults[0].actual.value, faults[0].case.expected.value
    if np.isfinite(expected).all() and not np.isfinite(actual).all():
        return Diagnosis("not_finite", "The result holds NaN or inf.")
    faults = [f for f in faults if f.actual.shape == f.case.expected.shape]
    faults = [f for f in faults if len(f.actual.value) == len(f.case.expected.value)]
    if len(faults) > 2 and len({x for fault in faults for x in fault.actual.value}) == 1:
        return Diagnosis("constant", "The result is the same whatever the inputs are.")
    factor = _common_factor(faults)
    if factor and abs(factor + 1) < 1e-3:
        return Diagnosis("sign", "In every failing case the size is right and the sign is not.")
    if factor:
        return Diagnosis("factor", f"Every failing result is {factor:.4g} times the expected one.")
    if any(fault.actual.signs.get("linear") is False for fault in faults):
        return Diagnosis("linearity", "A product is linear in v, but doubling v did not double it.")
    return Diagnosis("value", "The values differ, and not as in any mistake that this check knows.")


def _common_factor(faults: list[Fault]) -> float | None:
    """The c for which actual = c * expected in every failing case, if that says something."""
    if sum(len(fault.actual.value) for fault in faults) < 2:
        return None
    actual, expected = np.array(faults[0].actual.value), np.array(faults[0].case.expected.value)
    with np.errstate(all="ignore"):
        c = float(actual @ expected / (expected @ expected))
    fits = np.isfinite(c) and all(
        compare.close(f.actual.value, [c * x for x in f.case.expected.value], f.case.tolerance)
        for f in faults
    )
    return c if fits and abs(c - 1) > 1e-3 else None
