"""Putting a platform's download into an nbgrader course, so that no upload or mark is lost."""

import tempfile
from collections import Counter
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path

import nbformat

from trpo_lab.errors import LabError
from trpo_lab.files import unused, write_atomic
from trpo_lab.homework.answers.folders import files_under, path_in
from trpo_lab.homework.answers.work import NOT_CODE

from ..archives import Unpacker
from .collect import TIMESTAMP, submissions_in
from .folder import Course
from .nbgrader_marks import Book
from .results import file_name
from .submission import Submission


def add_submissions(root: Path, name: str, download: Path) -> list[str]:
    """Bring submitted/ up to date with a platform's download. Returns what should be said."""
    book, lines, counts = Book(root, name), [], Counter({"new": 0, "replaced": 0, "unchanged": 0})
    with submissions_in(download) as submissions:
        for submission in submissions:
            student = file_name(submission.student)
            folder = root / "submitted" / student / name
            with tempfile.TemporaryDirectory(dir=root) as scratch:
                upload = Path(scratch, name)
                try:
                    _unpack(submission, upload)
                except LabError as error:
                    lines.append(f"{submission.student} was left out: {error}")
                    continue
                kind = "new" if not folder.exists() else "replaced"
                kind = "unchanged" if folder.exists() and _is_same(folder, upload) else kind
                counts[kind] += 1
                stamp = _timestamp(submission, book.course)
                if stamp and not (kind == "unchanged" and (folder / TIMESTAMP).exists()):
                    write_atomic((folder if kind == "unchanged" else upload) / TIMESTAMP, stamp)
                if kind == "replaced":
                    lines.append(f"{submission.student}: {_retire(book, student, upload)}")
                if kind != "unchanged":
                    folder.parent.mkdir(parents=True, exist_ok=True)
                    upload.replace(folder)
    late = [submission.student for submission in submissions if submission.is_late]
    if late or (book.private / "late.txt").exists():
        write_atomic(book.private / "late.txt", "".join(f"{student}\n" for student in late))
    if late:
        lines.append(
            f"The download marks these LATE, with no time, so nbgrader charges nothing: "
            f"{', '.join(late)}. The list is kept in {book.private / 'late.txt'}."
        )
    return [*lines, f"Collected: {', '.join(f'{n} {kind}' for kind, n in counts.items())}."]


def _unpack(submission: Submission, folder: Path) -> None:
    for name, data in Unpacker(submission.entries).files.items():
        if name == TIMESTAMP and submission.platform:  # a student's own would set their lateness
            continue
        with suppress(FileExistsError, NotADirectoryError):  # a file and a folder of one name
            write_atomic(path_in(folder, name), data)
    if not any(folder.glob("*.ipynb")):  # or nbgrader would pass the student over
        write_atomic(folder / "trpo.ipynb", nbformat.writes(nbformat.v4.new_notebook()))


def _timestamp(submission: Submission, course: Course) -> str:
    """A time without a zone is taken to be in the deadline's."""
    when, due = submission.when, course.config.due
    if when and not when.tzinfo and isinstance(due, datetime):
        when = when.replace(tzinfo=due.tzinfo)
    return f"{when.astimezone(timezone.utc):%Y-%m-%d %H:%M:%S.%f} UTC" if when else ""


def _is_same(folder: Path, upload: Path) -> bool:
    old, new = (
        {x.relative_to(root): x.read_bytes() for x in files_under(root) if x.name != TIMESTAMP}
        for root in (folder, upload)
    )
    # Release 0.1.0 collected no data files, and their arrival is no new upload.
    return old == {n: x for n, x in new.items() if n in old or n.suffix.lower() not in NOT_CODE}


def _retire(book: Book, student: str, upload: Path) -> str:
    """Move an earlier upload aside, with the marks that do not hold for the new one."""
    aside = unused(book.private / "replaced" / student)
    aside.mkdir(parents=True)
    text = f"a new upload. The earlier one is in {aside}."
    stamp = book.root / "submitted" / student / book.name / TIMESTAMP
    if stamp.exists() and not (upload / TIMESTAMP).exists():
        write_atomic(upload / TIMESTAMP, stamp.read_bytes())
        text += f" The download has no time, so its {TIMESTAMP} is kept: check it."
    cleared = book.replace_answers(student, book.handed_in(upload).digests)
    for stage in ("feedback", "autograded", "submitted"):
        if (folder := book.root / stage / student / book.name).exists():
            folder.replace(aside / stage)
    return text + f" Mark again: {', '.join(cleared)}." * bool(cleared)
