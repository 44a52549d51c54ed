"""Reading the submissions of earlier years. None of their code is run."""

from pathlib import Path

from trpo_lab.errors import LabError

from ..collect import submissions_in
from ..folder import Course
from ..handed_in import read_handed_in
from ..written import Paper
from .writing import Writing, writing_of


def read_earlier(path: Path, current: Path, course: Course, paper: Paper) -> list[Writing]:
    if path.resolve() == current.resolve():
        raise LabError(f"--against is for another year's submissions, and {path} is this year's.")
    if (path / "grading.json").is_file():
        raise LabError(f"{path} holds grades. Give --against the submissions that they came from.")
    with submissions_in(path) as submissions:
        handed = ((x, read_handed_in(x.entries, paper, course.rubric.points)) for x in submissions)
        writings = [writing_of(x.student, work, paper, source=str(path)) for x, work in handed]
    if not any(writing.code or writing.answers for writing in writings):
        raise LabError(f"No answer to this homework was found in {path}.")
    return writings
