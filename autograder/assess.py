"""From a student's files to scores, with the doubts that a person should settle."""

import errno
import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from trpo_lab.homework.answers.cells import NOTEBOOK, STAND_IN
from trpo_lab.homework.answers.choose import why_nothing
from trpo_lab.homework.answers.statements import NOT_RUN
from trpo_lab.homework.answers.work import Work
from trpo_lab.homework.exercise import Exercise

from .grading import Grader, Score, Terms, Trial
from .isolation.runner import CRASHED, TIMED_OUT, Runner
from .isolation.session import Session, Survey, Unsure, Version
from .replay.held import ABSENT, BLANK, STANDBY, STATES, WRITTEN, Held

GRADED, UNGRADABLE, AMBIGUOUS = "graded", "could not grade", "ambiguous"
MAX_DOCUMENTS = 20  # that mention an exercise, and so are run


@dataclass
class Assessment:
    status: str = GRADED
    reason: str = ""  # why there is no grade
    scores: list[Score] = field(default_factory=list)
    repairs: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # why a person should look, grade or no grade


class Assessor:
    def __init__(self, work: Work, terms: Terms, runner: Runner) -> None:
        self.work, self.terms = work, terms
        self.session = Session(runner, work, terms.assignment)
        self.grader = Grader(terms, self.session)
        self.surveys: dict[int, Survey] = {}  # by document
        self.versions: dict[str, Version] = {}  # that were graded, by exercise
        self.is_final = True  # False if another try, on a better day, might go otherwise

    def assess(self) -> Assessment:
        try:
            return self._assess()
        except Unsure as error:
            self.is_final = False
            return Assessment(UNGRADABLE, str(error), repairs=self.work.repairs)
        finally:
            self.session.restart()

    def _assess(self) -> Assessment:
        exercises, unread = self.terms.assignment.graded, self._survey()
        result = Assessment(repairs=list(dict.fromkeys(self._repairs()))[:100])
        damage = self.work.unreadable[:3] + [x for x in result.repairs if "damaged" in x]
        # The files whose answer to an exercise comes first. They must agree.
        first = {e.name: self._holders(e.name, only_first=True) for e in exercises}
        states = {name: self._state(name) for name in first}
        if not any(first.values()) and not unread and (damage or set(states.values()) == {ABSENT}):
            return Assessment(UNGRADABLE, why_nothing(damage), repairs=result.repairs)

        wanted = [(e, d, self._held(d, e.name)) for e in exercises for d in first[e.name]]
        trials = self.grader.counted(wanted)
        chosen = [
            trials[e.name, first[e.name][0]] if first[e.name] else Trial.blank(e, self.terms)
            for e in exercises
        ]
        if unread and any(trial.score.status != "passed" for trial in chosen):
            raise Unsure(unread[0])
        if disputed := [n for n in first if len({trials[n, d].score.points for d in first[n]}) > 1]:
            result.status, result.reason = AMBIGUOUS, self._dispute(disputed, first, trials)
            return result

        # Other points concern the whole class, and the report says so once. Other exercises do not.
        rubric = self.terms.rubric
        doubts = rubric.differences([s for s in self.work.stamps if not rubric.same_exercises(s)])
        for exercise, trial in zip(exercises, chosen, strict=True):
            result.scores.append(trial.score)
            if trial.version:
                self.versions[exercise.name] = trial.version
                result.repairs += self._how_it_was_chosen(trial.version, trial.score.origin)
            if trial.score.status != "passed":
                doubts += self._doubts(exercise, trial)
        if any(score.status != "passed" for score in result.scores):
            lacks = any(trial.cause or trial.score.status == "does not load" for trial in chosen)
            doubts += self._left_out(lacks)
        if BLANK in states.values() or ABSENT in states.values():
            doubts += [*damage, *self._whats_missing(states, result.repairs)]
        said = " ".join([*doubts, *(score.text for score in result.scores)])
        if os.strerror(errno.ENOSPC) in said:
            raise Unsure("The grader's temporary folder was full, or this code has filled it.")
        result.doubts = list(dict.fromkeys(doubts))
        return result

    def _survey(self) -> list[str]:
        """Replay each file that may hold an answer. Returns why some could not be."""
        candidates = sorted(self.work.candidates, key=lambda d: self._kind(d) != NOTEBOOK)
        unread = []
        if len(candidates) > MAX_DOCUMENTS:
            unread.append(f"Over {MAX_DOCUMENTS} files mention an exercise.")
        for document in candidates[:MAX_DOCUMENTS]:
            try:
                self.surveys[document] = self.session.survey(document)
            except Unsure as error:
                unread.append(str(error))
        return unread

    def _repairs(self) -> Iterator[str]:
        yield from self.work.repairs
        for document, survey in self.surveys.items():
            if any(held.state != ABSENT for held in survey.held.values()):
                yield from self.work.documents[document].repairs + survey.repairs
            yield from (
                f"{at}: left out; it hung or crashed" for at in self.session.skipped[document]
            )

    def _kind(self, document: int) -> str:
        return self.work.documents[document].kind

    def _held(self, document: int, name: str) -> Held:
        return self.surveys[document].held.get(name, Held())

    def _state(self, name: str) -> str:
        return min(
            (self._held(d, name).state for d in self.surveys), key=STATES.index, default=ABSENT
        )

    def _holders(self, name: str, only_first: bool) -> list[int]:
        """The files with an answer. A notebook's comes before a script's, if it is as complete."""
        ranks = {
            d: (self._kind(d) == STAND_IN, STATES.index(state), self._kind(d) != NOTEBOOK)
            for d in self.surveys
            if (state := self._held(d, name).state) not in (BLANK, ABSENT)
        }
        ranked = sorted(ranks, key=ranks.__getitem__)
        return [d for d in ranked if ranks[d] == ranks[ranked[0]] or not only_first]

    def _dispute(
        self, names: list[str], first: dict[str, list[int]], trials: dict[tuple[str, int], Trial]
    ) -> str:
        """Each file's total is the grade that there would be if its rivals were taken away."""
        rivals, totals = sorted({document for name in names for document in first[name]}), []
        for kept in rivals:
            total = 0.0
            for exercise in self.terms.assignment.graded:
                name = exercise.name
                left = [
                    d for d in self._holders(name, only_first=False) if d == kept or d not in rivals
                ]
                if left and (name, left[0]) not in trials:
                    trials |= self.grader.counted([(exercise, left[0], self._held(left[0], name))])
                total += trials[name, left[0]].score.points if left else 0
            totals.append(f"{self.work.documents[kept].name} earns {round(total, 6):g}")
        return f"Several files hold answers, and differ on {', '.join(names)}: {'; '.join(totals)}."

    def _how_it_was_chosen(self, version: Version, origin: str) -> Iterator[str]:
        held = self._held(version.document, version.exercise)
        if held.state == STANDBY:
            yield f"{origin}: {version.exercise} was taken from a cell that does not run it"
        elif (count := len(set(held.origins.values()))) > 1:
            yield f"{version.exercise}: {count} versions; {origin} was graded"

    def _doubts(self, exercise: Exercise, trial: Trial) -> Iterator[str]:
        """About an exercise that has lost points."""
        name, score, version = exercise.name, trial.score, trial.version
        if score.status in (TIMED_OUT, CRASHED):
            self.is_final = False
            yield f"{name}: {score.status}."
        elif trial.cause:
            yield f"{name} fails on {_one_line(trial.cause)}"
        elif score.status == "wrong" and not score.mistake:
            yield f"{name} passes the public cases, and fails hidden ones."
        problem = self._held(version.document, name).problem if version else ""
        if problem:
            what = score.status if score.status == "does not load" else "has a version that failed"
            yield f"{name} {what}: {_one_line(problem)}"
        shown = [self.work.documents[d] for d in self.surveys]
        if shown := [document for document in shown if name in document.shown_passed]:
            why = f"run from the top it earns {score.points:g} ({score.mistake or score.status})"
            yield f"The saved output of {shown[0].name} shows {name} passing, but {why}."
        for other in self._others(exercise):
            if other.points > score.points:
                yield (
                    f"{name} has another version, which does not count: {score.origin} earns "
                    f"{score.points:g}; {other.origin} earns {other.points:g}."
                )
                break

    def _others(self, exercise: Exercise) -> Iterator[Score]:
        """Versions that were replaced, or that are in a file which comes second."""
        name, first = exercise.name, self._holders(exercise.name, only_first=True)
        for document in self._holders(name, only_first=False)[:3]:
            held = self._held(document, name)
            moments = held.earlier if document in first else [held.last]
            if held.state in (WRITTEN, STANDBY) and self._kind(document) != STAND_IN:
                yield from (self.grader.alone(exercise, document, held, m).score for m in moments)

    def _left_out(self, lacks_something: bool) -> Iterator[str]:
        """What did not run, and may be why points were lost."""
        for document, survey in self.surveys.items():
            yield from (f"It could not run {_one_line(text)}" for text in survey.problems)
            if lacks_something:
                yield from [f"{text}." for text in survey.repairs if text.endswith(NOT_RUN)][:1]
            if skipped := self.session.skipped[document]:
                self.is_final = False
                yield f"Left out, as it hung or crashed: {'; '.join(skipped)}."

    def _whats_missing(self, states: dict[str, str], repairs: list[str]) -> Iterator[str]:
        if lost := [name for name, state in states.items() if state == ABSENT]:
            yield f"Not found, even as a stub: {', '.join(lost)}."
        elif set(states.values()) == {BLANK}:
            yield "All exercises are blank: this may be the wrong file."
            yield from (f"{note}." for note in repairs if "earlier upload" in note)


def _one_line(failure: str) -> str:
    """For a note, without the line of code that it quotes."""
    return " ".join(f"{x.rstrip('.')}." for x in failure.split("\n") if not x.startswith("    "))
