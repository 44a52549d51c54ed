"""The outcome of checking one exercise, and its wording for a terminal or a notebook."""

import math
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from trpo_lab.homework.checks.compare import CONVENTIONS, Fault, all_faults, wrong_signs
from trpo_lab.homework.checks.diagnose import Diagnosis, diagnose
from trpo_lab.homework.exercise import Behaviour, Case, Exercise, Finding, Value

WIDTH = 88
_OTHER_INPUTS = "(Those numbers come from experiments on your function, not from the case below.)"


@dataclass
class Verdict:
    exercise: str
    status: str  # passed, wrong or not written; the grader adds its own
    text: str  # for the student
    origin: str = ""
    diagnoses: list[Diagnosis] = field(default_factory=list)  # the main one first
    faults: list[Fault] = field(default_factory=list)
    sketch: dict[str, Any] = field(default_factory=dict)  # for figures/diagnosis.py


def not_written(exercise: Exercise, origin: str = "", line: str = "") -> Verdict:
    advice = f"It is in {exercise.lesson}."
    if line:
        advice = f"Finish it, or if you have, delete this line. Checked: {origin}.\n  {line}"
    text = f"{exercise.label} is not written yet. {advice}"
    return Verdict(exercise.name, "not written", text, origin)


def check(exercise: Exercise, fn: Callable[..., Any], origin: str) -> Verdict:
    """Check a function in this process, and experiment on it if it is wrong."""
    from trpo_lab.homework.checks.observe import observe  # the grader judges without torch
    from trpo_lab.homework.experiments.run import investigate

    behaviours = observe(fn, exercise.requests())
    verdict = judge(exercise, behaviours, origin)
    if verdict.status != "wrong":
        return verdict
    measured, sketch = investigate(fn, **exercise.investigation)
    return replace(judge(exercise, behaviours, origin, measured), sketch=sketch)


def judge(
    exercise: Exercise, behaviours: list[Behaviour], origin: str, measured: Sequence[Finding] = ()
) -> Verdict:
    """The verdict on what a function did with the public cases, and in the experiments."""
    if behaviours[0].unfinished and behaviours[0].error.startswith("NotImplementedError"):
        return not_written(exercise, origin, behaviours[0].line)
    faults = all_faults(exercise.cases, behaviours)
    total = len(exercise.cases)
    if not faults:
        cases = f"all {total} cases" if total > 1 else "its one case"
        text = f"{exercise.label} passed {cases}. Checked: {origin}."
        return Verdict(exercise.name, "passed", text, origin)

    faults.sort(key=lambda fault: fault.aspect in CONVENTIONS)  # wrong results come first
    first, *others = diagnoses = diagnose(exercise, behaviours, faults, list(measured))
    failing = {fault.case.title for fault in faults}
    lines = [
        f"{exercise.label} failed {len(failing)} of {total} cases. Checked: {origin}.",
        "",
        _wrap(("Likely mistake: " if first.known else "What broke: ") + first.message),
        *("\n" + _wrap(f"Also: {other.message}") for other in others),
        *[f"\n{_OTHER_INPUTS}"] * _has_other_numbers(diagnoses, measured),
        "",
        *_show(faults[0]),
    ]
    if raised := next((f.actual.line for f in faults if f.aspect == "exception"), ""):
        lines += ["", f"The exception is at {raised}"] * (faults[0].aspect != "exception")
    if all(fault.aspect in CONVENTIONS for fault in faults):
        lines += ["", "Your values are right apart from this."]
    elif not first.known and 1 < len(failing) <= 6:
        titles = [case.title for case in exercise.cases if case.title in failing]
        rest = " The other cases pass." * (len(failing) < total)
        lines += ["", _wrap(f"It fails on: {'; '.join(titles)}.{rest}")]
    lines += ["", f"Reread {exercise.lesson}, and the function's docstring."]
    return Verdict(exercise.name, "wrong", "\n".join(lines), origin, diagnoses, faults)


def _has_other_numbers(diagnoses: list[Diagnosis], measured: Sequence[Finding]) -> bool:
    said = " ".join(diagnosis.message for diagnosis in diagnoses)
    shown = [f.message for f in measured if f.message in said and f.name != "reads_a_global"]
    return any(re.search(r"\d\.\d", message) for message in shown)


def _show(fault: Fault) -> Iterator[str]:
    case, actual = fault.case, fault.actual
    yield f"Smallest failing case: {case.title}"
    rows = list(_inputs(case))
    if fault.aspect == "gradient":
        leaves = [x.removeprefix("reaches ") for x in case.expected.signs if "reaches " in x]
        rows += [("gradients are in", ", then ".join(leaves))] * (len(leaves) > 1)
        rows += [("expected gradient", case.expected.grad), ("your gradient", actual.grad or None)]
    else:
        rows += _results("expected result", case.expected)
        rows += [("you raised", actual.error)] if actual.error else _results("your result", actual)
    if fault.aspect in ("calls", "method"):
        rows.append(
            ("but", " ".join(wrong_signs(case, actual)) or f"it took {actual.calls} products")
        )
    if actual.tried:
        rows.append(("fractions of dx you tried", actual.tried))
    rows += [
        (name, text) for name, text in [("at", actual.line), ("printed", actual.printed)] if text
    ]
    width = max(len(name) for name, _ in rows)
    for name, value in rows:
        yield f"  {name:<{width}}  " + _format(value).strip().replace(
            "\n", "\n" + " " * (width + 4)
        )


def _inputs(case: Case) -> Iterator[tuple[str, Any]]:
    for name, value in case.inputs.items():
        if name in case.shown or name == "options":
            yield from case.shown.get(name, value).items()
        elif isinstance(value, dict):
            yield from ((f"{name} {key}", x) for key, x in value.items())
        else:
            yield name, value


def _results(name: str, result: Behaviour) -> list[tuple[str, str]]:
    items = sorted(result.items.items()) or [("", result)]
    rows = [(name + path, _describe(x)) for path, x in items if x.value or len(items) < 9]
    return rows if len(rows) < 9 else [(name, f"{_format(result.value)}  ({result.kind})")]


def _describe(x: Value) -> str:
    value: list[Any] = [*map(bool, x.value)] if "bool" in (x.kind, x.dtype) else x.value
    if len(x.shape) == 2 and len(value) == math.prod(x.shape) > 0:
        value = [value[i : i + x.shape[1]] for i in range(0, len(value), x.shape[1])]
    shown = _format(value if x.shape else next(iter(value), ""))
    return f"{shown}  ({x.dtype}, shape {tuple(x.shape)})" if x.dtype else f"{shown}  ({x.kind})"


def _format(value: Any) -> str:
    if isinstance(value, list):
        most = 3 if value and isinstance(value[0], list) else 8
        items = [_format(x) for x in value[:most]] + ["..."] * (len(value) > most)
        text = f"[{', '.join(items)}]"
        return text if len(text) < 120 else f"({len(value)} rows, too many to show)"
    return f"{value + 0.0:.6g}" if isinstance(value, float) and math.isfinite(value) else str(value)


def _wrap(text: str) -> str:
    return textwrap.fill(text, WIDTH)
