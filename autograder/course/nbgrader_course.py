"""Adding the assignment and its submissions to an nbgrader course."""

import re
import tempfile
from collections import Counter
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path

import nbformat
from nbgrader.api import MissingEntry
from nbgrader.utils import compute_checksum

from trpo_lab.errors import LabError
from trpo_lab.files import require_empty, unused, write_atomic
from trpo_lab.homework.answers.work import NOT_CODE, files_under, path_in

from ..archives import Unpacker
from . import release
from .batch import SECRET_FILE, read_secret
from .collect import TIMESTAMP, submissions_in
from .folder import Course, read_course
from .nbgrader_marks import PRIVATE, Book
from .notebooks import notebooks
from .results import file_name
from .submission import Submission
from .written import name_of

CONFIGURATION = """
# The TRPO lab's assignments are graded by its own grader. Others are left as they were.
from trpo_lab import kit  # noqa: E402

kit.load("autograder.course.nbgrader_hooks").configure(get_config())  # noqa: F821
"""


def add_assignment(root: Path, name: str, course: Course, secret_file: Path | None) -> None:
    if not re.fullmatch(r"[\w-]+", name):
        raise LabError("An assignment's name may have letters, digits, - and _ only.")
    source, private = root / "source" / name, root / PRIVATE / name
    require_empty(source)
    files, secret = release.handout_files(course), read_secret(secret_file)
    for chapter, notebook in notebooks(course, "source").items():
        del files[f"lab/{chapter}.ipynb"]  # nbgrader looks at the top of an assignment only
        files[f"{chapter}.ipynb"] = nbformat.writes(notebook).encode()
    files["README.md"] = re.sub(rb"lab[/\\]([\w-]+\.ipynb)", rb"\1", files["README.md"])
    for path, content in files.items():
        write_atomic(source / path, content)
    _store(course.grading_files(), private)
    write_atomic(private / SECRET_FILE, secret + "\n")
    config = root / "nbgrader_config.py"
    before = config.read_bytes() if config.exists() else b"c = get_config()  # noqa: F821\n"
    if b"nbgrader_hooks" not in before:
        write_atomic(config, before + b"\n" + CONFIGURATION.encode())


def _store(files: dict[str, bytes], private: Path) -> None:
    """Keep a copy of the course for grading. What it replaces is moved aside."""
    aside = unused(private / "replaced" / "_course")
    for old in (private / name for name in ("course.toml", "rubric.toml", "exercises")):
        if old.exists():
            aside.mkdir(parents=True, exist_ok=True)
            old.replace(aside / old.name)
    for path, content in files.items():
        write_atomic(private / path, content)


def update_assignment(
    root: Path, name: str, course: Course | None, rubric: Path | None, secret_file: Path | None
) -> list[str]:
    """Grade from now on as these say; None leaves a thing as it is. Returns what has changed."""
    private, changed = root / PRIVATE / name, []
    stored = read_course(private)
    course = course or read_course(private, rubric)
    if list(course.rubric.points) != list(stored.rubric.points):
        raise LabError(
            f"{name} was released with other exercises: {', '.join(stored.rubric.points)}. "
            "Give the course that it was made from, or add this one under another --name."
        )
    if secret_file and read_secret(secret_file) != read_secret(private / SECRET_FILE):
        write_atomic(private / SECRET_FILE, read_secret(secret_file) + "\n")
        changed.append("The hidden cases now come from your secret.")
    if course.rubric != stored.rubric:
        _set_points(root, name, course)
        before, now = stored.rubric.most(), course.rubric.most()
        changed.append(f"The rubric is changed: it had {before:g} points, and now has {now:g}.")
    if course.assignment.graded != stored.assignment.graded:
        changed.append("The exercises' cases are changed.")
    if changed:
        _store(course.grading_files(), private)
    return changed


def _set_points(root: Path, name: str, course: Course) -> None:
    """In the source, and in the gradebook, whose points and checksums nbgrader goes by."""
    for path in (root / "source" / name).glob("*.ipynb"):
        notebook = nbformat.read(path, 4)
        cells = {name_of(cell): cell for cell in notebook.cells}
        tests = {f"test_{e}": course.rubric.most(e) for e in course.rubric.points}
        tests = {test: points for test, points in tests.items() if test in cells}
        for test, points in tests.items():
            cells[test].metadata.nbgrader["points"] = points
        write_atomic(path, nbformat.writes(notebook))
        if (root / "gradebook.db").exists():
            with Book(root, name).open() as book, suppress(MissingEntry):
                for test, points in tests.items():
                    book.find_grade_cell(test, path.stem, name).max_score = points
                    known = book.find_source_cell(test, path.stem, name)
                    known.checksum = compute_checksum(cells[test])
                book.db.commit()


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
