"""Naming the mistakes behind a failed check, from behaviour alone. No cause is guessed.

An exercise stores what each known mistake does on its cases, and a function that does the same is
told so. The experiments add what they measure, and the cases which property broke.
"""

from dataclasses import dataclass

import numpy as np

from trpo_lab.homework.checks import compare
from trpo_lab.homework.checks.compare import CONVENTIONS, Fault
from trpo_lab.homework.checks.properties import broken_property, lost_gradients
from trpo_lab.homework.exercise import Behaviour, Case, Exercise, Finding, Fingerprint

MAX_MEASURED = 4


@dataclass(frozen=True)
class Diagnosis(Finding):
    known: bool = False  # a recognised mistake, not just a measurement


def diagnose(
    exercise: Exercise, behaviours: list[Behaviour], faults: list[Fault], measured: list[Finding]
) -> list[Diagnosis]:
    """The main cause first. `faults[0]` is the fault that the student will be shown."""
    known = _recognised(exercise, behaviours, faults, measured)
    wording = {mistake.name: mistake.message for mistake in exercise.mistakes}
    said = {f.name: f"{f.message} {wording.get(f.name, '')}".strip() for f in measured}
    named = [known] if known else []
    named += [m for m in _signalled(exercise, faults) if m is not known]
    found = [Diagnosis(m.name, m.message or said[m.name], known=True) for m in named]
    for fault in _leading(faults) if not (known and known.behaviours) else ():
        if fault.aspect == "value" and fault.case.meaning and not _signalled(exercise, [fault]):
            found.append(Diagnosis(fault.case.title, fault.case.meaning))
    explained = {name for mistake in named for name in (mistake.name, *mistake.findings)}
    found += [Diagnosis(name, said[name]) for name in said if name not in explained][:MAX_MEASURED]
    for aspect in dict.fromkeys(fault.aspect for fault in faults):
        alike = [fault for fault in faults if fault.aspect == aspect]
        if _adds_to(alike[0], faults, found, known):
            found.append(Diagnosis(**vars(broken_property(alike))))
    return found


def _adds_to(
    fault: Fault, faults: list[Fault], found: list[Diagnosis], known: Fingerprint | None
) -> bool:
    """Whether a fault says more than what is found already, and than the others of its case."""
    beside = {other.aspect for other in faults if other.actual is fault.actual}
    if fault.aspect in CONVENTIONS:
        return fault.aspect != "wrapped" or all(other.aspect != "shape" for other in faults)
    if fault.aspect == "gradient":
        is_new = bool(lost_gradients(fault)) or "value" not in beside
        return is_new and "type" not in beside and not (known and known.name == "graph_cut")
    if fault.aspect == "exception":
        is_named = known and any(seen.error for seen in known.behaviours.values())
        return not is_named and not fault.actual.error.startswith("TooCostly")
    if fault.aspect in ("value", "method"):
        return not found and not (fault.aspect == "value" and beside & {"type", "shape"})
    return not known and not (fault.aspect == "shape" and "type" in beside)


def acting_alike(
    exercise: Exercise, behaviours: list[Behaviour], faults: list[Fault], part: str = ""
) -> list[Fingerprint]:
    """The known mistakes that do what this function did, on every case or on those of a part."""
    failing = {fault.case.title for fault in faults if fault.aspect not in CONVENTIONS}
    runs = zip(exercise.cases, behaviours, strict=True)
    seen = {c.title: (c, b) for c, b in runs if c.telling and part in ("", c.part)}
    return [
        mistake
        for mistake in exercise.mistakes
        if mistake.behaviours.keys() & seen == failing & seen.keys() != set()
        and all(_acts_like(mistake.behaviours[t], *seen[t]) for t in failing & seen.keys())
        and (not part or any(_is_distinctive(mistake, case) for case, _ in seen.values()))
    ]


def _leading(faults: list[Fault]) -> list[Fault]:
    """The wrong results of those cases that rest on no other that failed."""
    wrong = [fault for fault in faults if fault.aspect not in CONVENTIONS]
    return [f for f in wrong if not any(other.case.title in f.case.rests_on for other in wrong)]


def _signalled(exercise: Exercise, faults: list[Fault]) -> list[Fingerprint]:
    shown = [fault.actual.signs for fault in _leading(faults)]
    return [m for m in exercise.mistakes if any(signs.get(m.sign) for signs in shown)]


def _recognised(
    exercise: Exercise, behaviours: list[Behaviour], faults: list[Fault], measured: list[Finding]
) -> Fingerprint | None:
    matches = _signalled(exercise, faults[:1]) or acting_alike(exercise, behaviours, faults)
    if not matches and exercise.continuous:
        # A second mistake may show in other parts. Real numbers do not agree by chance.
        part = next((f.case.part for f in faults if f.case.telling), "")
        matches = acting_alike(exercise, behaviours, faults, part)
    # Two mistakes may agree on the cases. The experiments must see in this one what they see there.
    matches = [m for m in matches if set(m.findings) <= {finding.name for finding in measured}]
    return matches[0] if len({mistake.name for mistake in matches}) == 1 else None


def _acts_like(model: Behaviour, case: Case, actual: Behaviour) -> bool:
    if any(actual.signs.get(sign) == (not value) for sign, value in model.signs.items()):
        return False
    if model.error or actual.error:
        return model.error[:60] == actual.error[:60]
    return (
        actual.repeatable
        and compare.close(actual.tried, model.tried, 1e-4)
        and compare.same_result(case, actual, model)
        and compare.same_gradient(case, actual, model)
    )


def _is_distinctive(mistake: Fingerprint, case: Case) -> bool:
    model = mistake.behaviours.get(case.title)
    if model is None or compare.same_result(case, model, case.expected):
        return False
    return bool(np.isfinite(model.value).all() and np.any(model.value))
