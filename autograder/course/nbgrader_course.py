"""Adding the assignment and its submissions to an nbgrader course, and reading marks back."""

import re
from pathlib import Path

import nbformat
from nbgrader.api import Gradebook, MissingEntry

from trpo_lab import kit
from trpo_lab.errors import LabError
from trpo_lab.files import require_empty, write_atomic

from ..rubric import read_rubric
from . import release
from .batch import SECRET_FILE, read_secret
from .collect import submissions_in
from .nbgrader_hooks import NOTEBOOK, PRIVATE
from .reports import Marks
from .results import file_name, unpack

CONFIGURATION = """
# The TRPO lab's assignments are graded by its own grader. Others are left as they were.
from trpo_lab import kit  # noqa: E402

kit.load("autograder.course.nbgrader_hooks").configure(get_config())  # noqa: F821
"""


def add_assignment(course: Path, name: str, rubric: Path | None, secret_file: Path | None) -> None:
    if not re.fullmatch(r"[\w-]+", name):
        raise LabError("An assignment's name may have letters, digits, - and _ only.")
    source, private = course / "source" / name, course / PRIVATE / name
    require_empty(source)
    files, points = release.handout_files(rubric), read_rubric(rubric)
    secret = read_secret(secret_file)
    notebook = kit.load("solutions.generate").source_notebook(points)
    # nbgrader looks for notebooks at the top of an assignment only.
    del files["lab/trpo.ipynb"]
    files[NOTEBOOK] = nbformat.writes(notebook).encode()
    files["README.md"] = re.sub(rb"lab[/\\]trpo.ipynb", NOTEBOOK.encode(), files["README.md"])
    for path, content in files.items():
        write_atomic(source / path, content)
    write_atomic(private / "rubric.toml", files["autograder/rubric.toml"])
    write_atomic(private / SECRET_FILE, secret + "\n")
    config = course / "nbgrader_config.py"
    before = config.read_bytes() if config.exists() else b"c = get_config()  # noqa: F821\n"
    if b"nbgrader_hooks" not in before:
        write_atomic(config, before + b"\n" + CONFIGURATION.encode())


def add_submissions(course: Path, name: str, download: Path) -> list[str]:
    """Copy a platform's download into submitted/. Returns a line for each one left out."""
    left_out = []
    with submissions_in(download) as submissions:
        for submission in submissions:
            folder = course / "submitted" / file_name(submission.student) / name
            try:
                require_empty(folder)
                unpack(submission, folder)
            except LabError as error:
                left_out.append(f"{submission.student}: {error}")
                continue
            if not any(folder.glob("*.ipynb")):  # or nbgrader would pass the student over
                write_atomic(folder / NOTEBOOK, nbformat.writes(nbformat.v4.new_notebook()))
    return left_out


def written_marks(course: Path, name: str) -> Marks:
    database = course / "gradebook.db"
    if not database.is_file():
        raise LabError(f"There is no gradebook.db in {course}.")
    with Gradebook(f"sqlite:///{database.resolve()}") as book:
        try:
            assignment = book.find_assignment(name)
        except MissingEntry:
            raise LabError(f"{course} has no assignment {name!r}. Name it with --name.") from None
        marks = {}
        for submission in assignment.submissions:
            grades = [g for notebook in submission.notebooks for g in notebook.grades]
            written = [grade for grade in grades if grade.cell.cell_type == "markdown"]
            done = all(g.manual_score is not None or g.auto_score is not None for g in written)
            marks[submission.student.id] = sum(g.score for g in written) if done else None
        return Marks(assignment.max_written_score, marks)
