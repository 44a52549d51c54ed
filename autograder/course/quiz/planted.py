"""Planting a mistake in a student's own function, and having the checker confirm it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from random import Random

from solutions.by_hand import quiz_part
from solutions.tasks import TASKS
from trpo_lab.homework.answers.cells import UNPARSABLE, parses
from trpo_lab.homework.answers.find import Answer, find_in
from trpo_lab.homework.answers.work import Work, read_work
from trpo_lab.homework.checks.verdict import judge
from trpo_lab.homework.exercise import Exercise

from ...assess import Assessor
from ...grading import Terms, score_of
from ...isolation.runner import Stopped
from ...isolation.session import Observed, Session, Unsure, Version
from ...replay.held import END
from ..batch import runner_for
from .changes import Change, as_printed, changes

MAX_ROWS, ROW = 26, 100  # what fits on the page: rows of code, and characters in one
TRIES = 12  # changes of one function
_IMPORT = re.compile(r"(import|from) ")


@dataclass(frozen=True)
class Planted:
    exercise: str
    right: str  # the student's code, as it is printed
    change: Change
    diagnosis: str
    in_training: str  # empty if the kit does not know

    @property
    def lines(self) -> list[str]:
        return self.change.applied_to(self.right).split("\n")

    @property
    def original(self) -> str:
        return self.right.split("\n")[self.change.line - 1]


@dataclass(frozen=True)
class Examined:
    solved: tuple[str, ...] = ()
    planted: Planted | None = None
    trouble: str = ""  # why the work could not be graded


def examine(terms: Terms, work: Work, seed: str) -> Examined:
    """One job. A change whose effect on training is known comes before any other."""
    result, rng = Assessor(work, terms, runner_for(terms)).assess(), Random(seed)
    solved = tuple(score.exercise for score in result.scores if score.status == "passed")
    attempts, functions = find_in(work, terms.assignment.exercises).attempts, []
    for name in solved:
        others = {*terms.assignment.exercises} - {name, *solved, *terms.assignment.given}
        for imports, code in filter(None, map(_printable, attempts.get(name, [])[:1])):
            if not any(f"def {other}(" in code for other in others):
                functions.append((terms.assignment.exercises[name], imports, code))
    rng.shuffle(functions)
    functions.sort(key=lambda function: function[2].count("\n") < 4)  # too easy to guess
    best = None
    for exercise, imports, code in (x for x in functions if not x[0].trains):
        for planted in _mistakes(terms, exercise, imports, code, rng):
            if planted.in_training or not _in_training(exercise):
                return Examined(solved, planted)
            best = best or planted
    return Examined(solved, best, result.reason)


def _printable(answer: Answer) -> tuple[str, str] | None:
    """Its imports, and the rest, if that is in one file and fits on the page."""
    if len(answer.modules) > 1 or answer.syntax_error:
        return None
    with suppress(*UNPARSABLE):
        code = "\n".join(as_printed(text) for text in answer.texts if not _IMPORT.match(text))
        rows = sum(1 + len(line) // ROW for line in code.split("\n"))
        if code.count("\n") >= 2 and rows <= MAX_ROWS and parses(code):
            return "\n".join(filter(_IMPORT.match, answer.texts)), code
    return None


def _mistakes(
    terms: Terms, exercise: Exercise, imports: str, code: str, rng: Random
) -> Iterator[Planted]:
    """Only if the code passes just as it is printed: then the change alone is the cause."""
    seen = _observed(terms, exercise, f"{imports}\n{code}")
    if not seen or score_of(exercise, seen, terms).status != "passed":
        return
    for change in changes(code, rng)[:TRIES]:
        seen = _observed(terms, exercise, f"{imports}\n{change.applied_to(code)}")
        if not seen or any(behaviour.error for behaviour in seen.public):
            continue  # a crash asks for no understanding
        verdict = judge(exercise, seen.public, "", seen.measured)
        if any(fault.aspect == "value" and not fault.case.edge for fault in verdict.faults):
            said = " ".join(diagnosis.message for diagnosis in verdict.diagnoses)
            effect = _in_training(exercise).get(verdict.diagnoses[0].name, "")
            yield Planted(exercise.name, code, change, said, effect)


def _in_training(exercise: Exercise) -> dict[str, str]:
    return exercise.name in TASKS and quiz_part(TASKS[exercise.name], "IN_TRAINING") or {}


def _observed(terms: Terms, exercise: Exercise, script: str) -> Observed | None:
    """In a worker of its own. None if it hangs or crashes."""
    work = read_work({"quiz.py": script.encode()}, terms.assignment.exercises)
    session = Session(runner_for(terms), work, terms.assignment)
    try:
        version, hidden = Version(0, END, exercise.name), terms.hidden[exercise.name].cases
        return session.observe(version, exercise, hidden, alone=True) if work.documents else None
    except (Stopped, Unsure):
        return None
    finally:
        session.restart()
