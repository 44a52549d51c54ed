"""From a function to points. The comparison happens here, outside the student's process."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from trpo_lab.homework.assignment import Assignment
from trpo_lab.homework.checks.compare import faults_in
from trpo_lab.homework.checks.verdict import Verdict, judge, not_written
from trpo_lab.homework.exercise import Behaviour, Case, Exercise

from .isolation.runner import Stopped
from .isolation.session import Session, Version
from .replay.held import BROKEN, END, STRICTLY, Held
from .rubric import Rubric


@dataclass(frozen=True)
class Terms:
    """All that grading needs, besides the answers."""

    assignment: Assignment
    rubric: Rubric
    hidden: dict[str, list[Case]] = field(default_factory=dict)  # by exercise; none in a hand-out
    private: tuple[Path, ...] = ()  # what student code must not see
    uid: int | None = None  # whom to run it as, where there is no sandbox


@dataclass(frozen=True)
class Score:
    """One exercise's result. `text` is fit for the student: it holds nothing hidden."""

    exercise: str
    status: str  # passed, wrong, not written, does not load, timed out or crashed
    points: float
    most: float
    text: str
    origin: str = ""
    mistake: str = ""  # the diagnosis's name
    explanation: str = ""  # and its message


@dataclass(frozen=True)
class Trial:
    """How one version of an answer did."""

    score: Score
    version: Version | None = None
    cause: str = ""  # the name, module or file that it lacked, if it did

    @classmethod
    def of(cls, verdict: Verdict, terms: Terms, version: Version | None, cause: str = "") -> Self:
        name, rubric, found = verdict.exercise, terms.rubric, verdict.diagnosis
        ran = verdict.status in ("passed", "wrong")
        points = rubric.earned(name, verdict.failed_parts) if ran else 0
        if verdict.status == "wrong":
            verdict.text += f"\n\n{rubric.explain(name, verdict.failed_parts)}"
        said = verdict.text, verdict.origin, *((found.name, found.message) if found else ())
        return cls(Score(name, verdict.status, points, rubric.most(name), *said), version, cause)

    @classmethod
    def blank(cls, exercise: Exercise, terms: Terms) -> Self:
        return cls.of(not_written(exercise), terms, None)


@dataclass(frozen=True)
class Grader:
    terms: Terms
    session: Session

    def counted(self, wanted: list[tuple[Exercise, int, Held]]) -> dict[tuple[str, int], Trial]:
        """For exercises in documents: the last version, or the last tested if that earns more.

        All share one worker at first. Whatever loses points there is tried again in a worker of
        its own, so neither an accident nor another exercise can be the cause.
        """
        shared = [
            self._try(*one, END, alone=False) if one[2].last == END else None for one in wanted
        ]
        return {
            (exercise.name, document): self._confirmed(exercise, document, held, trial)
            for (exercise, document, held), trial in zip(wanted, shared, strict=True)
        }

    def _confirmed(
        self, exercise: Exercise, document: int, held: Held, last: Trial | None
    ) -> Trial:
        if last and last.score.status == "passed":
            return last
        trials = [self.alone(exercise, document, held, held.tested)] if held.tested else []
        if not any(t.score.status == "passed" or last and t.score == last.score for t in trials):
            trials.insert(0, self.alone(exercise, document, held, held.last))
        if held.guessed and all(trial.score.status != "passed" for trial in trials):
            trials.append(
                self.alone(exercise, document, held, STRICTLY + (held.tested or held.last))
            )
        return max(trials, key=lambda trial: trial.score.points)

    def alone(self, exercise: Exercise, document: int, held: Held, moment: str) -> Trial:
        return self._try(exercise, document, held, moment, alone=True)

    def _try(
        self, exercise: Exercise, document: int, held: Held, moment: str, alone: bool
    ) -> Trial:
        name, origin = exercise.name, held.origins.get(moment.removeprefix(STRICTLY), "")
        version, hidden = Version(document, moment, name), self.terms.hidden.get(name)
        if held.state == BROKEN:
            text = f"{exercise.label} could not be defined: {held.problem}"
            return Trial.of(Verdict(name, "does not load", text, origin), self.terms, version)
        rounds = [exercise.cases, hidden] if hidden else [exercise.cases]
        try:
            seen = self.session.observe(version, list(map(exercise.requests, rounds)), alone)
        except Stopped as stop:
            text = f"{exercise.label} {_TROUBLES[stop.why]} Checked: {origin}."
            return Trial.of(Verdict(name, stop.why, text, origin), self.terms, version)
        verdict = judge(exercise, seen[0], origin)
        if hidden and verdict.status != "not written":
            add_hidden(verdict, hidden, seen[1])
        lacks = (
            "\n".join([x.error, *x.line.split("\n")[1:]]) for x in seen[0] if _LACKS.match(x.error)
        )
        return Trial.of(verdict, self.terms, version, next(lacks, ""))


_LACKS = re.compile(
    r"(Name|Import|ModuleNotFound|FileNotFound|Permission|OS|EOF)Error"
    r"|AttributeError: module |.*Inert"
)
_TROUBLES = {
    "timed out": "ran out of time. Look for a loop that never ends, or a call that waits.",
    "crashed": "ended its process before it had answered: by exiting, or by running out of memory.",
}


def add_hidden(verdict: Verdict, cases: list[Case], behaviours: list[Behaviour]) -> None:
    """Only titles are shown, and those are the public cases' too."""
    faults = [fault for run in zip(cases, behaviours, strict=True) for fault in faults_in(*run)]
    new = [fault for fault in faults if fault.part not in verdict.failed_parts]
    if new:
        titles = "; ".join(dict.fromkeys(fault.case.title for fault in new))
        verdict.status = "wrong"
        verdict.failed_parts |= {fault.part for fault in new}
        verdict.text += f"\n\nWith other numbers than the public ones, it fails on: {titles}."


def table(scores: list[Score]) -> str:
    rows = [(s.exercise, s.points, s.most, f"{s.status:<14}{s.origin}") for s in scores]
    rows.append(("total", sum(s.points for s in scores), sum(s.most for s in scores), ""))
    width = max(16, *(len(row[0]) for row in rows)) + 1
    return "\n".join(
        f"{name:<{width}}{x:>5g} / {most:<5g}{more}".rstrip() for name, x, most, more in rows
    )
