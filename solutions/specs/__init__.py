"""One module an exercise: its part of the lesson, its cases, and its known mistakes.

Public and hidden cases come from the same `cases(rng)`, so they differ only in their numbers.
"""

import hashlib
from importlib import import_module
from types import ModuleType

import numpy as np

from trpo_lab.answers.load import load, reference_answers
from trpo_lab.checks.compare import CONVENTIONS, faults_in
from trpo_lab.checks.observe import observe
from trpo_lab.checks.suite import Case, Mistake, Suite
from trpo_lab.errors import LabError

from .. import exercises
from .tools import Slip


def spec(exercise: str) -> ModuleType:
    return import_module(f".{exercise}", __name__)


def draw_cases(exercise: str, secret: str) -> list[Case]:
    """Cases that depend on the secret alone, with the reference's behaviour on each."""
    seed = int.from_bytes(hashlib.sha256(f"{exercise}:{secret}".encode()).digest())
    cases = list(spec(exercise).cases(np.random.default_rng(seed)))
    requests = [case.request() for case in cases]
    for case, seen in zip(
        cases, observe(exercise, getattr(exercises, exercise), requests), strict=True
    ):
        if seen.error:
            raise LabError(f"The reference {exercise} fails on {case.title!r}: {seen.error}")
        seen.tried, seen.calls = [], 0  # how it got there is no part of the contract
        case.expected = seen
    return cases


def build_suite(exercise: str) -> Suite:
    module, cases = spec(exercise), draw_cases(exercise, "public")
    mistakes = [
        _record(exercise, slip, edits, cases) for slip in module.SLIPS for edits in slip.forms
    ]
    mistakes += [Mistake(s.name, s.message, {}, s.sign) for s in module.SLIPS if s.sign]
    return Suite(exercise, module.LESSON, cases, mistakes, getattr(module, "CONTINUOUS", True))


def _record(exercise: str, slip: Slip, edits: dict[str, str], cases: list[Case]) -> Mistake:
    """Make the mistake in a copy of the reference, and keep only what that copy does."""
    answer = reference_answers()[exercise]
    where, line, text = answer.modules[""].pop()
    head, marker, body = text.partition("### BEGIN SOLUTION")
    for old, new in edits.items():
        if old not in body:
            raise LabError(f"{exercise}, mistake {slip.name}: the reference has no {old!r}.")
        body = body.replace(old, new)
    answer.modules[""].append((where, line, head + marker + body))
    behaviours = {}
    seen = observe(exercise, load(answer), [case.request() for case in cases])
    for case, behaviour in zip(cases, seen, strict=True):
        if case.telling and any(f.aspect not in CONVENTIONS for f in faults_in(case, behaviour)):
            behaviour.line, behaviour.tried, behaviour.calls = "", [], 0  # the line is code
            behaviour.defaults = {}
            behaviours[case.title] = behaviour
    if not behaviours:
        raise LabError(f"{exercise}, mistake {slip.name}: no case catches it.")
    return Mistake(slip.name, slip.message, behaviours)
