"""What may be wrong with the grades of a whole class, for the screen and the report."""

from collections.abc import Iterator

from .folder import Course
from .marks import Marks, slot
from .submission import Submission
from .totals import Grade


def on_rubrics(course: Course, other_rubrics: dict[str, list[str]]) -> Iterator[str]:
    for text, students in other_rubrics.items():
        who = ", ".join(students[:3]) + f" and {len(students) - 3} more" * (len(students) > 3)
        advice = "Unless you mean it, grade again with the --course or --rubric of the release."
        graded = ", ".join(course.rubric.points)
        yield f"{text} That concerns {who}. Graded here: {graded}. {advice}"


def on_marks(course: Course, marks: Marks | None, submissions: list[Submission]) -> Iterator[str]:
    if marks:
        yield from marks.notices
        if marks.rubric_stamp not in ("", course.rubric.stamp):
            yield "nbgrader has another rubric for this assignment. Give its --course or --rubric."
        names = [*marks.paper.questions, *course.rubric.points]
        if others := marks.given.keys() - {slot(one, x) for one in submissions for x in names}:
            yield f"Marks for answers of nobody in this download: {len(others)}."


def on_lateness(course: Course, grades: list[Grade]) -> Iterator[str]:
    untimed = sum(bool(grade.person.work) and not grade.is_timed for grade in grades)
    if course.config.percent_per_day and untimed:
        due = "" if course.config.due else " course.toml has no due date."
        yield (
            f"For {untimed} students nothing says whether they were late, so none is charged. Give "
            f"days_late in adjustments.csv; or Moodle's worksheet, in English, with --sheet.{due}"
        )
