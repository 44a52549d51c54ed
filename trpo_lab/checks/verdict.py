"""The outcome of checking one exercise, and its wording for a terminal or a notebook."""

import math
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from trpo_lab.checks.compare import CONVENTIONS, Fault, faults_in
from trpo_lab.checks.diagnose import Diagnosis, broken_property, diagnose
from trpo_lab.checks.suite import Behaviour, public_suite
from trpo_lab.functions import label

WIDTH = 88


@dataclass
class Verdict:
    exercise: str
    status: str  # passed, wrong or not written; the grader adds its own
    text: str  # for the student
    origin: str = ""
    diagnosis: Diagnosis | None = None
    failed_parts: set[str] = field(default_factory=set)


def not_written(exercise: str, origin: str = "", line: str = "") -> Verdict:
    advice = f"It is in {public_suite(exercise).lesson} of the lesson."
    if line:
        advice = f"Finish it, or if you have, delete this line. Checked: {origin}.\n  {line}"
    text = f"{label(exercise)} is not written yet. {advice}"
    return Verdict(exercise, "not written", text, origin)


def check(exercise: str, fn: Callable[..., Any], origin: str) -> Verdict:
    """Check a function in this process."""
    from trpo_lab.checks.observe import observe  # the grader judges without importing torch

    requests = [case.request() for case in public_suite(exercise).cases]
    return judge(exercise, observe(exercise, fn, requests), origin)


def judge(exercise: str, behaviours: list[Behaviour], origin: str) -> Verdict:
    """The verdict on what a function did with the public cases."""
    suite = public_suite(exercise)
    if all(b.error.startswith("NotImplementedError") and "raise" in b.line for b in behaviours):
        return not_written(exercise, origin, behaviours[0].line)
    faults = [f for run in zip(suite.cases, behaviours, strict=True) for f in faults_in(*run)]
    total = len(suite.cases)
    if not faults:
        text = f"{label(exercise)} passed all {total} cases. Checked: {origin}."
        return Verdict(exercise, "passed", text, origin)

    faults.sort(key=lambda fault: fault.aspect in CONVENTIONS)  # wrong results come first
    diagnosis = diagnose(suite, behaviours, faults)
    failing = {fault.case.title for fault in faults}
    lines = [
        f"{label(exercise)} failed {len(failing)} of {total} cases. Checked: {origin}.",
        "",
        _wrap(("Likely mistake: " if diagnosis.known else "What broke: ") + diagnosis.message),
        "",
        *_show(faults[0]),
    ]
    others = [fault for fault in faults if fault.aspect in CONVENTIONS]
    if len(others) == len(faults):
        lines += ["", "Your values are right in every case. That is all there is to mend."]
    elif others:
        lines += ["", _wrap("Also: " + broken_property(others).message)]
    if not diagnosis.known and 1 < len(failing) <= 6:
        titles = [case.title for case in suite.cases if case.title in failing]
        lines += ["", _wrap(f"It fails on: {'; '.join(titles)}. The other cases pass.")]
    lines += ["", f"Reread {suite.lesson}, and the function's docstring."]
    parts = {fault.part for fault in faults}
    return Verdict(exercise, "wrong", "\n".join(lines), origin, diagnosis, parts)


def _show(fault: Fault) -> Iterator[str]:
    case, actual = fault.case, fault.actual
    yield f"Smallest failing case: {case.title}"
    rows = list(_inputs(case.inputs))
    if fault.aspect == "gradient":
        rows += [("expected gradient", case.expected.grad), ("your gradient", actual.grad or None)]
    else:
        rows.append(("expected result", _result(case.expected)))
        rows.append(
            ("you raised", actual.error) if actual.error else ("your result", _result(actual))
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


def _inputs(inputs: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in inputs.items():
        if name == "options":
            yield from value.items()
        elif name == "f_kl":
            quadratic = "H" in value
            yield name, "theta.H.theta / 2 + c.theta" if quadratic else "a softmax policy's KL"
            yield from value.items() if quadratic else ()
        elif name == "shares":
            yield "actual / expected gain", _by_trial(value)
        elif isinstance(value, dict):
            yield from ((f"{name} {key}", x) for key, x in value.items())
        elif name != "examine":
            yield name, value


def _by_trial(shares: list[Any]) -> str:
    """Such as "0.04 for k = 0 to 2, and 0.8 for every later k"."""
    starts = [k for k, share in enumerate(shares) if k == 0 or share != shares[k - 1]]
    spans = [
        f"{shares[k]} for k = {k}" + (f" to {end - 1}" if end > k + 1 else "")
        for k, end in pairwise(starts)
    ]
    last = f"and {shares[-1]} for every later k" if spans else f"{shares[0]} for every k"
    return ", ".join([*spans, last])


def _result(behaviour: Behaviour) -> str:
    shown = _format(behaviour.value if behaviour.shape else next(iter(behaviour.value), ""))
    return f"{shown}  ({behaviour.dtype or behaviour.kind}, shape {tuple(behaviour.shape)})"


def _format(value: Any) -> str:
    if isinstance(value, list):
        most = 3 if value and isinstance(value[0], list) else 8
        items = [_format(x) for x in value[:most]] + ["..."] * (len(value) > most)
        text = f"[{', '.join(items)}]"
        return text if len(text) < 120 else f"({len(value)} rows, too many to show)"
    return f"{value + 0.0:.6g}" if isinstance(value, float) and math.isfinite(value) else str(value)


def _wrap(text: str) -> str:
    return textwrap.fill(text, WIDTH)
