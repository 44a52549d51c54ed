"""What markers have given, on the marking pages or in nbgrader, and whether it still holds."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from trpo_lab.errors import LabError
from trpo_lab.files import check_version

from .handed_in import digest
from .submission import Submission
from .tables import NoHeader, Table, folded, nearest, unguarded
from .written import Paper

VERSION = 1
NBGRADER = "nbgrader"


@dataclass(frozen=True)
class Mark:
    points: float | None  # None for a comment alone
    comment: str
    digest: str  # of the answer that it was given to
    source: str
    browser: str = ""  # of one browser's saves, the last counts
    save: int = 0


@dataclass(frozen=True)
class Timing:
    """What nbgrader knows of a submission's lateness."""

    when: datetime | None = None
    due: datetime | None = None
    extension: float = 0  # days
    penalty: float = 0  # points


@dataclass
class Marks:
    paper: Paper
    given: dict[str, list[Mark]] = field(default_factory=dict)  # by slot
    timings: dict[str, Timing] = field(default_factory=dict)  # by student
    rubric_stamp: str = ""  # of the rubric that nbgrader grades the code with
    notices: list[str] = field(default_factory=list)

    def add(self, place: str, mark: Mark) -> None:
        self.given.setdefault(place, []).append(mark)

    def standing(self, place: str, answer: str) -> list[Mark]:
        """The marks for the answer with this digest. There are several only if they disagree."""
        marks = [mark for mark in self.given.get(place, []) if mark.digest == answer]
        last = {m.browser: m.save for m in sorted(marks, key=lambda mark: mark.save)}
        marks = [mark for mark in marks if mark.save == last[mark.browser]]
        chosen = [m for m in marks if m.points is not None] or [m for m in marks if m.comment][:1]
        return list({(m.points, m.comment): m for m in chosen}.values())

    def outdated(self, place: str, answer: str) -> Mark | None:
        marks = self.given.get(place, [])
        return next((m for m in marks if m.digest != answer and m.points is not None), None)

    def read_saved(self, path: Path) -> None:
        """A file that a marking page has saved, or a folder of them."""
        if not path.is_dir():
            return self._read(path)
        files, count = sorted(x for x in path.iterdir() if x.suffix.lower() == ".csv"), 0
        for file in (file for file in files if not file.name.startswith(".")):
            try:
                self._read(file)
                count += 1
            except NoHeader:
                self.notices.append(f"{file} holds no marks, and was passed over.")
        if not count:
            raise LabError(f"{path} has no CSV from a marking page, and no nbgrader gradebook.db.")

    def _read(self, path: Path) -> None:
        table = Table.with_columns(path, "question", "answer", "points")
        columns = list(map(table.column, ("question", "answer", "points", "comment", "saved")))
        questions = {folded(name): question for name, question in self.paper.questions.items()}
        for row in table.rows:
            name, answer, text, comment, saved = (row[column] for column in columns)
            version = table.number(row[table.column("version")])
            check_version({"version": int(version or VERSION)}, VERSION, path)
            if not (question := questions.get(folded(name))):
                advice = nearest(name, self.paper.questions) + " Is this the right --course?"
                raise table.error(row, f"there is no question {name!r}.{advice}")
            if not (code := re.fullmatch(r"(s[\da-f]{10})-([\da-f]{10})", answer.lower())):
                raise table.error(row, f"{answer!r} is not an answer's code from a marking page.")
            if any(row.texts[len(table.header.fields) :]):
                raise table.error(row, "it has more cells than the header. Quote what has a comma.")
            points = table.number(text)
            if text and (points is None or not 0 <= points <= question.points):
                raise table.error(row, f"{text!r} is not a number from 0 to {question.points:g}.")
            origin = re.fullmatch(r"(\w+)-(\d{1,15})", saved.lower())
            browser, save = (origin[1], int(origin[2])) if origin else (str(path), 0)
            source = f"{path.name}, line {row.line}"
            self.add(code[1], Mark(points, unguarded(comment), code[2], source, browser, save))


def slot(work: Submission, what: str) -> str:
    """Stands for a student's answer without naming them. A spreadsheet takes it for text."""
    return "s" + digest(work.id, what)
