"""Adding the assignment to an nbgrader course, and changing how it is graded there."""

import re
from contextlib import suppress
from pathlib import Path

import nbformat
from nbgrader.api import MissingEntry
from nbgrader.utils import compute_checksum

from trpo_lab.errors import LabError
from trpo_lab.files import require_empty, unused, write_atomic

from . import release
from .batch import SECRET_FILE, read_secret
from .cell_tags import name_of
from .folder import Course, read_course
from .nbgrader_marks import PRIVATE, Book
from .notebooks import notebooks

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
