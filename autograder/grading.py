"""From a function to points. The comparison happens here, outside the student's process."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from trpo_lab.homework.assignment import Assignment
from trpo_lab.homework.checks.charges import charges
from trpo_lab.homework.checks.compare import all_faults
from trpo_lab.homework.checks.diagnose import acting_alike
from trpo_lab.homework.checks.verdict import Verdict, judge, not_written
from trpo_lab.homework.exercise import Exercise

from .isolation.runner import Stopped
from .isolation.session import Observed, Session, Version
from .replay.held import BROKEN, END, STRICTLY, Held
from .rubric import Rubric


@dataclass(frozen=True)
class Terms:
    """All that grading needs, besides the answers."""

    assignment: Assignment
    rubric: Rubric
    hidden: dict[str, Exercise] = field(default_factory=dict)  # with other numbers; not handed out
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
    also: dict[str, str] = field(default_factory=dict)  # further diagnoses


@dataclass(frozen=True)
class Trial:
    """How one version of an answer did."""

    score: Score
    version: Version | None = None
    cause: str = ""  # the name, module or file that it lacked, if it did

    @classmethod
    def without_points(
        cls, verdict: Verdict, terms: Terms, version: Version | None = None
    ) -> "Trial":
        name, most = verdict.exercise, terms.rubric.most(verdict.exercise)
        return cls(Score(name, verdict.status, 0, most, verdict.text, verdict.origin), version)

    @classmethod
    def blank(cls, exercise: Exercise, terms: Terms) -> "Trial":
        return cls.without_points(not_written(exercise), terms)


def score_of(exercise: Exercise, seen: Observed, terms: Terms, origin: str = "") -> Score:
    name, rubric, hidden = exercise.name, terms.rubric, terms.hidden.get(exercise.name)
    verdict = judge(exercise, seen.public, origin, seen.measured)
    if verdict.status == "not written":
        return Trial.without_points(verdict, terms).score
    faults, text = verdict.faults, verdict.text
    alike = acting_alike(exercise, seen.public, faults)
    if hidden and seen.hidden:
        more, lost = all_faults(hidden.cases, seen.hidden), charges(faults)
        faults = faults + more
        confirmed = {mistake.name for mistake in acting_alike(hidden, seen.hidden, more)}
        alike = [mistake for mistake in alike if mistake.name in confirmed]
        if new := [t for p, c in charges(faults).items() if p not in lost for t in c.titles]:
            titles = "; ".join(dict.fromkeys(new))  # the public cases have the same titles
            text += f"\n\nWith other numbers than the public ones, it fails on: {titles}."
    lost = charges(faults, next((mistake.part for mistake in alike if mistake.part), ""))
    is_near = any(mistake.near for mistake in alike)
    text += f"\n\n{rubric.explain(exercise, lost, is_near)}" if lost else ""
    said = {diagnosis.name: diagnosis.message for diagnosis in verdict.diagnoses}
    main = next(iter(said), "")
    points = rubric.earned(name, lost, is_near), rubric.most(name)
    status = "wrong" if lost else "passed"
    return Score(name, status, *points, text, origin, main, said.pop(main, ""), said)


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
        if not any(t.score.status == "passed" or last and _agree(t, last) for t in trials):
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
            verdict = Verdict(name, "does not load", text, origin)
            return Trial.without_points(verdict, self.terms, version)
        try:
            seen = self.session.observe(version, exercise, hidden.cases if hidden else [], alone)
        except Stopped as stop:
            text = f"{exercise.label} {_TROUBLES[stop.why]} Checked: {origin}."
            return Trial.without_points(Verdict(name, stop.why, text, origin), self.terms, version)
        failures = (x for x in seen.public if _LACKS.match(x.error))
        lacks = ("\n".join([x.error, *x.line.split("\n")[1:]]) for x in failures)
        return Trial(score_of(exercise, seen, self.terms, origin), version, next(lacks, ""))


def _agree(one: Trial, other: Trial) -> bool:
    """Their texts may differ, as only a worker of its own runs the experiments."""
    return len({(t.score.status, t.score.points, t.score.origin) for t in (one, other)}) == 1


_LACKS = re.compile(
    r"(Name|Import|ModuleNotFound|FileNotFound|Permission|OS|EOF)Error"
    r"|AttributeError: module |.*Inert"
)
_TROUBLES = {
    "timed out": "ran out of time. Look for a loop that never ends, or a call that waits.",
    "crashed": "ended its process before it had answered: by exiting, or by running out of memory.",
}


def table(scores: list[Score]) -> str:
    rows = [(s.exercise, s.points, s.most, f"{s.status:<14}{s.origin}") for s in scores]
    rows.append(("total", sum(s.points for s in scores), sum(s.most for s in scores), ""))
    width = max(16, *(len(row[0]) for row in rows)) + 1
    return "\n".join(
        f"{name:<{width}}{x:>5g} / {most:<5g}{more}".rstrip() for name, x, most, more in rows
    )
