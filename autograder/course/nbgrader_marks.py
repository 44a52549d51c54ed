"""The marks in an nbgrader gradebook: which answers they were given to, and reading them back."""

import json
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

from nbgrader.api import Gradebook, MissingEntry

from trpo_lab.errors import LabError
from trpo_lab.files import read_json, write_atomic, write_json

from ..archives import entries_under
from .folder import read_course
from .handed_in import HandedIn, read_handed_in
from .marks import NBGRADER, Mark, Marks, Timing, slot
from .results import file_name
from .submission import Submission
from .written import Paper

PRIVATE = "trpo-lab"  # for each of our assignments: its rubric, its secret, and a course's files
VERSION = 1  # of answers/<student>.json


class Book:
    """One of our assignments in an nbgrader course."""

    def __init__(self, root: Path, name: str) -> None:
        self.root, self.name, self.private = root, name, root / PRIVATE / name
        sources = sorted((root / "source" / name).glob("*.ipynb"))
        self.paper = Paper({x.stem: json.loads(x.read_bytes())["cells"] for x in sources})
        self.course = read_course(self.private)

    def open(self) -> Gradebook:
        return Gradebook(f"sqlite:///{(self.root / 'gradebook.db').resolve()}")

    def handed_in(self, folder: Path) -> HandedIn:
        return read_handed_in(entries_under(folder), self.paper, self.course.rubric.points)

    def marked_answers(self, student: str) -> dict[str, str]:
        """The digests of what markers see. Release 0.1.0 kept no record of them."""
        if (record := self.private / "answers" / f"{student}.json").exists():
            return read_json(record, VERSION)["answers"]
        return self.handed_in(self.root / "submitted" / student / self.name).digests

    def replace_answers(self, student: str, digests: dict[str, str]) -> list[str]:
        """Clear the marks and comments on answers that have changed. Returns what they were."""
        before, cleared = self.marked_answers(student), []
        changed = {name for name in digests if before.get(name) != digests[name]}
        if changed and (self.root / "gradebook.db").exists():
            with self.open() as book, suppress(MissingEntry):
                work = book.find_submission(self.name, student)
                for grade in _of_cells(work, "grades", changed):
                    if grade.manual_score is not None or grade.extra_credit:
                        cleared.append(f"{grade.name} (was {grade.score:g})")
                        grade.manual_score = grade.extra_credit = None
                for comment in _of_cells(work, "comments", changed):
                    if comment.manual_comment:
                        cleared.append(f"the comment on {comment.name} ({comment.manual_comment})")
                        comment.manual_comment = None
                log = self.private / "replaced" / "cleared-marks.txt"
                lines = "".join(f"{student}: {line}\n" for line in cleared).encode()
                write_atomic(log, (log.read_bytes() if log.exists() else b"") + lines)
                book.db.commit()
        record = {"version": VERSION, "answers": digests}
        write_json(self.private / "answers" / f"{student}.json", record)
        return cleared


def read_gradebook(root: Path, name: str, submissions: list[Submission]) -> Marks:
    if not (root / "source" / name).is_dir():
        raise LabError(f"{root} has no assignment {name!r}. Name it with --name.")
    ours = Book(root, name)
    marks = Marks(ours.paper, rubric_stamp=ours.course.rubric.stamp)
    with ours.open() as book:
        try:
            assignment = book.find_assignment(name)
        except MissingEntry:
            raise LabError(f"In {root}, run: nbgrader generate_assignment {name}") from None
        theirs = {work.student.id: work for work in assignment.submissions}
        for one in submissions:
            ids = one.student, file_name(one.student), one.id
            if not (student := next((x for x in ids if x in theirs), None)):
                continue
            work, answers = theirs[student], ours.marked_answers(student)
            points = {
                _answer_of(grade): grade.score
                for grade in _of_cells(work, "grades", answers)
                if grade.manual_score is not None or grade.extra_credit
            }
            comments = {
                _answer_of(comment): comment.manual_comment
                for comment in _of_cells(work, "comments", answers)
                if comment.manual_comment
            }
            for what in points | comments:
                mark = Mark(points.get(what), comments.get(what, ""), answers[what], NBGRADER)
                marks.add(slot(one, what), mark)
            extension = (work.extension or timedelta()) / timedelta(days=1)
            when, due = _in_utc(work.timestamp), _in_utc(assignment.duedate)
            marks.timings[one.student] = Timing(when, due, extension, work.late_submission_penalty)
    return marks


def _of_cells(work: Any, kind: str, answers: Iterable[str]) -> list[Any]:
    """A submission's grades or comments on these questions and exercises."""
    every = (thing for notebook in work.notebooks for thing in getattr(notebook, kind))
    return [thing for thing in every if _answer_of(thing) in answers]


def _answer_of(thing: Any) -> str:
    return thing.name.removeprefix("test_")


def _in_utc(when: datetime | None) -> datetime | None:
    return when and when.replace(tzinfo=timezone.utc)
