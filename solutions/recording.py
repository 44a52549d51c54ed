"""From a task to its check: run the answer and each mistake on the cases, and keep what they do."""

import hashlib
import math

import numpy as np

from solutions.task import BEGIN, Mistake, Task
from trpo_lab.errors import LabError
from trpo_lab.homework.answers.load import load
from trpo_lab.homework.checks.compare import CONVENTIONS, faults_in
from trpo_lab.homework.checks.excuses import defaults_of
from trpo_lab.homework.checks.observe import observe, undisturbed
from trpo_lab.homework.exercise import MAX_NUMBERS, Behaviour, Case, Exercise, Fingerprint
from trpo_lab.homework.experiments.general import responses
from trpo_lab.homework.experiments.run import investigate

_COMPARABLE = {"Tensor", "ndarray", "float", "int", "bool", "tuple", "list", "dict", "NoneType"}


def draw_cases(task: Task, secret: str) -> list[Case]:
    """Cases that depend on the secret alone, with the reference's behaviour on each."""
    seed = int.from_bytes(hashlib.sha256(f"{task.name}:{secret}".encode()).digest(), "big")
    cases = list(task.cases(np.random.default_rng(seed)))
    if task.trains:
        cases[0].expected.defaults = defaults_of(load(task.answer()))
        return cases
    requests = Exercise(task.name, 0, "", _probe(task), {}, cases).requests()
    requests = [request | {"form": None} for request in requests]  # the reference sets the form
    for case, seen in zip(cases, observe(load(task.answer()), requests), strict=True):
        if flaw := _flaw(seen):
            raise LabError(f"{task.file}: on the case {case.title!r}, {task.name} {flaw}")
        seen.tried, seen.calls, seen.printed = [], 0, ""  # how it got there is no part of it
        case.expected = seen
    return cases


def _probe(task: Task) -> str:
    return f"{task.probe.__module__}:{task.probe.__name__}"


def _flaw(seen: Behaviour) -> str:
    """Why no answer could fairly be compared with this behaviour of the reference."""
    if seen.error:
        return f"raises {seen.error}"
    if seen.changed:
        return f"changes an argument, which no answer may: {seen.changed[0]}."
    if not seen.repeatable:
        return "gives another result each time. Pass random numbers in as an argument."
    if max(len(seen.value), len(seen.items)) > MAX_NUMBERS:
        return f"returns more than {MAX_NUMBERS:,} numbers. Make the case smaller."
    for item in (seen, *seen.items.values()):
        if item.kind.isidentifier() and item.kind not in _COMPARABLE:
            return (
                f"returns a {item.kind}. Return tensors, arrays, numbers or text, nested at will."
            )
    return ""


def record(task: Task, number: int) -> Exercise:
    """The public half of a task: all that students get, and no code of the answer."""
    part = task.lesson or f'the section "Exercise {number}"'
    lesson = f"{part} of {task.chapter}.ipynb"
    cases = draw_cases(task, "public")
    probe = _probe(task)
    exercise = Exercise(task.name, number, lesson, probe, task.parts, cases, [], task.continuous)
    exercise.experiments, exercise.trains = task.experiments, task.trains
    with undisturbed():
        exercise.responses = responses(load(task.answer()), exercise.requests())
    for mistake in task.mistakes:
        found = fingerprints(task, mistake, exercise, cases)
        if not all(form.behaviours for form in found):
            raise LabError(
                f"{task.file}: no case of {task.name} catches the mistake {mistake.name}."
            )
        exercise.mistakes += found
    exercise.mistakes += [
        Fingerprint(m.name, m.message, {}, m.sign) for m in task.mistakes if m.sign
    ]
    return exercise


def fingerprints(
    task: Task, mistake: Mistake, exercise: Exercise, cases: list[Case]
) -> list[Fingerprint]:
    """What each form of a mistake does on these cases, public or hidden."""
    found = []
    for form in mistake.forms:
        wrong = form if callable(form) else load(task.answer(edited(task, mistake.name, form)))
        behaviours, results = {}, observe(wrong, exercise.requests(cases))
        for case, seen in zip(cases, results, strict=True):
            if case.telling and any(f.aspect not in CONVENTIONS for f in faults_in(case, seen)):
                seen.line, seen.calls = "", 0  # the line is code
                seen.defaults, seen.printed = {}, ""
                behaviours[case.title] = seen
        varies = len({x for seen in results for x in seen.value}) > 1
        near = mistake.near and varies and not any(seen.error for seen in results)
        one = Fingerprint(mistake.name, mistake.message, behaviours, "", mistake.part, near)
        if cases is exercise.cases:
            measured = investigate(wrong, **exercise.investigation, seconds=math.inf)[0]
            one.findings = sorted({finding.name for finding in measured} - {"reads_a_global"})
        found.append(one)
    return found


def edited(task: Task, mistake: str, edits: dict[str, str]) -> str:
    head, marker, body = task.definition.partition(BEGIN)
    for old, new in edits.items():
        if old not in body:
            raise LabError(f"{task.name}, mistake {mistake}: the reference has no {old!r}.")
        body = body.replace(old, new)
    return head + marker + body
