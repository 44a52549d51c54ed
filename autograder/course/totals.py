"""From the grader's result, the marks and the adjustments to one student's grade."""

from dataclasses import dataclass, field

from ..assess import GRADED
from ..grading import Score
from . import lateness
from .adjustments import ADD, DAYS_LATE, EXTENSION, NAME, SAME_AS, Adjustment, Adjustments
from .folder import Course
from .hand_set import Memory
from .handed_in import UNREAD, HandedIn
from .lateness import Lateness
from .marks import NBGRADER, Mark, Marks, Timing, slot
from .people import Person
from .results import Result

AWAITING, UNDECIDED, ABSENT = "awaiting marks", "needs a decision", "no submission"


@dataclass
class Item:
    """An exercise or a question."""

    name: str
    label: str
    most: float
    points: float | None = None
    comment: str = ""
    by_hand: bool = False
    score: Score | None = None  # the grader's


@dataclass
class Grade:
    person: Person
    status: str = GRADED
    code: list[Item] = field(default_factory=list)
    written: list[Item] = field(default_factory=list)  # only with marks
    raw: float | None = None
    penalty: float | None = None
    adjustment: float = 0
    late: Lateness = Lateness()
    is_timed: bool = True  # it is known whether it was late
    reason: str = ""  # why the grader has no result
    doubts: list[str] = field(default_factory=list)  # for which a person should look
    remarks: list[str] = field(default_factory=list)  # for the record
    told: list[str] = field(default_factory=list)  # to the student, about the total

    @property
    def total(self) -> float | None:
        if self.status != GRADED or self.raw is None or self.penalty is None:
            return None
        return max(0, round(self.raw - self.penalty + self.adjustment, 6))


def sum_of(items: list[Item]) -> float | None:
    points = [item.points for item in items if item.points is not None]
    return round(sum(points), 6) if len(points) == len(items) else None


@dataclass(frozen=True)
class Rules:
    course: Course
    marks: Marks | None
    adjustments: Adjustments
    memory: Memory

    def grade(self, person: Person, result: Result | None, handed: HandedIn) -> Grade:
        """`result` and `handed` are of the work that counts for them."""
        grade, rubric = Grade(person, doubts=list(person.doubts)), self.course.rubric
        self.memory.note(person, handed.digests)
        scores = {score.exercise: score for score in result.scores} if result else {}
        for name in rubric.points:
            item = Item(name, name, rubric.most(name), score=scores.get(name))
            item.points = item.score.points if item.score else None
            grade.code.append(self._settled(item, grade, handed))
        for question in self.marks.paper.questions.values() if self.marks else ():
            item = Item(question.id, question.label, question.points)
            item.points = 0 if handed.answers[item.name].is_blank else None
            grade.written.append(self._settled(item, grade, handed))
        grade.raw = sum_of(grade.code + grade.written)
        self._take_off_for_lateness(grade)
        self._add(grade)
        self._explain(grade, result, handed)
        return grade

    def _row(self, person: Person, what: str) -> tuple[Person, Adjustment] | None:
        """Their own, or else that of the one whose work counts."""
        rows = ((x, row) for x in person.lineage for row in self.adjustments.get(x, []))
        return next((pair for pair in rows if pair[1].what == what), None)

    def _settled(self, item: Item, grade: Grade, handed: HandedIn) -> Item:
        """An adjustment comes before a mark, and a mark before the grader."""
        answer, work, before = handed.digests[item.name], grade.person.work, item.points
        marks: list[Mark] = []
        if self.marks and work:
            marks = self.marks.standing(slot(work, item.name), answer)
            item.comment = marks[0].comment if len(marks) == 1 else ""
        is_code = item.name in self.course.rubric.points
        if found := self._row(grade.person, item.name):
            owner, row = found
            if self.memory.still_holds(owner, row, answer):
                item.points, item.by_hand = row.value, True
                item.comment = "\n\n".join(filter(None, [item.comment, row.reason]))
            else:
                item.points, grade.status = None, UNDECIDED
                now = "" if before is None else f", and now earns {before:g}"
                grade.doubts.append(
                    f"{item.label} was set by hand to {row.value:g}, but the answer has changed"
                    f"{now}. Delete line {row.line} of {NAME}, or reword its reason to confirm it."
                )
        elif len(marks) > 1:
            item.points = None
            each = "; ".join(f"{mark.points:g} in {mark.source}" for mark in marks)
            grade.doubts.append(f"The marks or comments for {item.label} differ: {each}.")
        elif marks and marks[0].points is not None:
            item.points, item.by_hand = marks[0].points, is_code
        elif self.marks and work and (old := self.marks.outdated(slot(work, item.name), answer)):
            item.points = None if is_code else item.points
            advice = "Collect and autograde it" if old.source == NBGRADER else "Mark it"
            if item.points is None:
                text = f"{item.label} has changed since it got {old.points:g} ({old.source})."
                grade.doubts.append(f"The answer to {text} {advice} again.")
        if item.by_hand:
            was = "" if before is None else f" from {before:g}"
            grade.remarks.append(f"{item.label} was set by hand{was} to {item.points:g}.")
        return item

    def _take_off_for_lateness(self, grade: Grade) -> None:
        person, config = grade.person, self.course.config
        author, rate = person.lineage[-1], config.percent_per_day
        timing = self.marks.timings.get(author.student, Timing()) if self.marks else Timing()
        stated, granted = self._row(person, DAYS_LATE), self._row(person, EXTENSION)
        days = stated[1].value if stated else lateness.days_late(author, config, timing)
        grade.late = Lateness(days, granted[1].value if granted else timing.extension)
        grade.is_timed = bool(stated) or lateness.is_known(author, config, timing)
        begun, raw = grade.late.days_begun, grade.raw or 0
        share = min(1, rate / 100 * (begun or 0))
        for owner, row in filter(None, [stated, granted]):
            what = "Late by" if row.what == DAYS_LATE else "An extension of"
            # A partner's reason may be private.
            reason = row.reason * (owner is person or person.is_member)
            grade.told.append(f"{what} {_days(row.value)}. {reason}".strip())
        if timing.penalty and not ((stated or granted) and (rate or begun == 0)):
            grade.penalty = min(raw, timing.penalty)
            grade.told.append(f"The late penalty is {timing.penalty:g} points.")
            if rate and abs(share * raw - grade.penalty) > 0.005:
                text = f"nbgrader's late penalty counts, not course.toml's {rate:g}% a day."
                grade.doubts.append(f"{text} A {DAYS_LATE} row would reverse that.")
        elif rate and begun is None:
            grade.status = UNDECIDED
            text = f"The download marks it LATE, but not by how much. Give {DAYS_LATE} in {NAME}."
            grade.doubts.append(text)
        else:
            grade.penalty = round(share * raw, 6)
            if share and begun:
                late = f"{_days(begun)} late" + ", after the extension" * bool(grade.late.extension)
                grade.told.append(f"{late}: {100 * share:g}% of the points earned is taken off.")
            elif begun and stated:
                grade.doubts.append(f"{DAYS_LATE} costs nothing, as the course has no [late].")
        if begun is None:
            grade.remarks += ["The download marks it LATE."] * (not rate)

    def _add(self, grade: Grade) -> None:
        """Points that are added are personal, but a group's are each member's."""
        person = grade.person
        for one in person.lineage[: 1 + person.is_member]:
            for row in self.adjustments.get(one, []):
                if row.what == ADD:
                    grade.adjustment = round(grade.adjustment + row.value, 6)
                    grade.told.append(f"An adjustment of {row.value:+g}. {row.reason}".strip())
        if person.partner:
            reasons = [x.reason for x in self.adjustments.get(person, []) if x.what == SAME_AS]
            author = person.lineage[-1]
            text = f"The work of {author.name or author.student} counts."
            grade.told.insert(0, " ".join([text, *reasons]).strip())
            grade.remarks.append(f"Same as {author.student}.")

    def _explain(self, grade: Grade, result: Result | None, handed: HandedIn) -> None:
        """Give it its status, and say what is missing."""
        unset = [item.name for item in grade.code if not item.score and not item.by_hand]
        own = [row.what for row in self.adjustments.get(grade.person, [])]
        grade.doubts += result.doubts if result else []
        if unset and grade.status == GRADED or len(unset) == len(grade.code):
            grade.status, grade.reason = (result.status, result.reason) if result else (ABSENT, "")
            grade.doubts[:0] = filter(None, [grade.reason])
            if ADD in own or any(
                item.by_hand or item.points for item in grade.code + grade.written
            ):
                grade.doubts.append(f"For a total, set these in {NAME}: {', '.join(unset)}.")
        elif grade.raw is None and grade.status == GRADED:
            grade.status = AWAITING
        if waiting := [item.label for item in grade.written if item.points is None]:
            text = f"The written questions are not all marked. To do: {', '.join(waiting)}."
            grade.remarks.insert(0, text)
        if any(
            UNREAD in handed.answers[x.name].elsewhere for x in grade.written if x.points is None
        ):
            grade.doubts.append("A file is damaged or too large, and may hold written answers.")
        blank = [x.label for x in grade.written if handed.answers[x.name].is_blank and not x.points]
        if blank and result:
            grade.remarks.append(f"No answer was found to {', '.join(blank)}.")
        if not self.marks and (idle := [name for name in own if name in handed.answers]):
            grade.doubts.append(f"Questions count only with --marks: {', '.join(idle)}.")


def _days(count: float) -> str:
    return f"{count:g} day{'s' * (count != 1)}"
