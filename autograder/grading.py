"""From answers to points. The comparison happens here, outside the student's process."""

from dataclasses import dataclass, field
from pathlib import Path

from trpo_lab.homework.answers.find import Answer
from trpo_lab.homework.assignment import Assignment
from trpo_lab.homework.checks.compare import faults_in
from trpo_lab.homework.checks.verdict import Verdict, judge, not_written
from trpo_lab.homework.exercise import Behaviour, Case, Exercise

from .isolation.runner import Runner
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
class Grader:
    terms: Terms
    runner: Runner

    def score(self, exercise: Exercise, answer: Answer | None) -> Score:
        verdict = self._verdict(exercise, answer) if answer else not_written(exercise)
        rubric = self.terms.rubric
        ran = verdict.status in ("passed", "wrong")
        points = rubric.earned(exercise.name, verdict.failed_parts) if ran else 0
        if verdict.status == "wrong":
            verdict.text += f"\n\n{rubric.explain(exercise.name, verdict.failed_parts)}"
        found = verdict.diagnosis
        return Score(
            exercise.name,
            verdict.status,
            points,
            rubric.most(exercise.name),
            verdict.text,
            verdict.origin,
            *((found.name, found.message) if found else ()),
        )

    def _verdict(self, exercise: Exercise, answer: Answer) -> Verdict:
        name, origin = answer.exercise, answer.origin
        hidden = self.terms.hidden.get(name)
        rounds = [exercise.cases, hidden] if hidden else [exercise.cases]
        outcome = self.runner.run(answer, list(map(exercise.requests, rounds)))
        if outcome.trouble in _TROUBLES:
            text = f"{exercise.label} {_TROUBLES[outcome.trouble]} Checked: {origin}."
            return Verdict(name, outcome.trouble, text, origin)
        if outcome.trouble:
            return Verdict(name, "does not load", outcome.trouble, origin)
        verdict = judge(exercise, outcome.rounds[0], origin)
        if hidden and verdict.status != "not written":
            add_hidden(verdict, hidden, outcome.rounds[1])
        return verdict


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
