"""Adding the assignment and its submissions to an nbgrader course, and reading marks back."""

import json
import re
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import nbformat
from nbgrader.api import Gradebook, MissingEntry

from trpo_lab import kit
from trpo_lab.answers.cells import source_of
from trpo_lab.answers.find import files_under
from trpo_lab.errors import LabError
from trpo_lab.files import require_empty, unused, write_atomic

from ..rubric import read_rubric
from . import release
from .batch import SECRET_FILE, read_secret
from .collect import submissions_in
from .marks import Mark, Marked, Marks
from .nbgrader_hooks import NOTEBOOK, PRIVATE
from .results import file_name, unpack
from .written import students_cells, tags, written_answers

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
    """Bring submitted/ up to date with a platform's download. Returns what should be said."""
    lines, counts = [], Counter({"new": 0, "replaced": 0, "unchanged": 0})
    with submissions_in(download) as submissions:
        for submission in submissions:
            student = file_name(submission.student)
            folder = course / "submitted" / student / name
            with tempfile.TemporaryDirectory(dir=course) as scratch:
                upload = Path(scratch, name)
                try:
                    unpack(submission, upload)
                except LabError as error:
                    lines.append(f"{submission.student} was left out: {error}")
                    continue
                if not any(upload.glob("*.ipynb")):  # or nbgrader would pass the student over
                    write_atomic(upload / NOTEBOOK, nbformat.writes(nbformat.v4.new_notebook()))
                if not folder.exists():
                    counts["new"] += 1
                elif _contents(folder) == _contents(upload):
                    counts["unchanged"] += 1
                    continue
                else:
                    counts["replaced"] += 1
                    lines.append(f"{submission.student}: {_retire(course, name, student, upload)}")
                folder.parent.mkdir(parents=True, exist_ok=True)
                upload.replace(folder)
    return [*lines, f"Collected: {', '.join(f'{n} {kind}' for kind, n in counts.items())}."]


def _contents(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in files_under(folder)}


def _retire(course: Path, name: str, student: str, upload: Path) -> str:
    """Move an earlier upload aside, with the marks that do not hold for the new one."""
    aside = unused(course / PRIVATE / name / "replaced" / student)
    aside.mkdir(parents=True)
    changed, cleared = _changed_answers(course, name, student, upload), []
    if changed is not None:
        with _gradebook(course) as book:
            for grade in _grades(book.find_submission(name, student)):
                affected = grade.name in changed or grade.cell.cell_type == "code"
                if affected and grade.manual_score is not None:
                    cleared.append(f"{grade.name} (was {grade.manual_score:g})")
                    grade.manual_score = None
            write_atomic(aside / "cleared-marks.txt", "".join(f"{line}\n" for line in cleared))
            book.db.commit()
    for stage in ("feedback", "autograded", "submitted"):
        if (folder := course / stage / student / name).exists():
            folder.replace(aside / stage)
    again = f" Mark again: {', '.join(cleared)}." if cleared else ""
    return f"a new upload. The earlier one is in {aside}.{again}"


def _changed_answers(course: Path, name: str, student: str, upload: Path) -> set[str] | None:
    """The questions that `upload` answers otherwise than the notebook that markers see, if any."""
    path = course / "autograded" / student / name / NOTEBOOK
    if not path.exists():
        return None
    shown = json.loads(path.read_bytes())["cells"]
    marked = {tags(cell).get("grade_id"): source_of(cell) for cell in shown}
    answers = written_answers(students_cells(upload), shown)
    return {question for question, text in answers.items() if text != marked[question]}


def read_marks(course: Path, name: str, download: Path, skip: Path) -> Marks:
    """The marks of the students in `download`, by the names that our grades use."""
    with _gradebook(course) as book, submissions_in(download, skip) as submissions:
        try:
            assignment = book.find_assignment(name)
        except MissingEntry:
            raise LabError(f"{course} has no assignment {name!r}. Name it with --name.") from None
        theirs, marks = {work.student.id: work for work in assignment.submissions}, {}
        for submission in submissions:
            ids = submission.student, file_name(submission.student), submission.id
            if student := next((one for one in ids if one in theirs), None):
                with tempfile.TemporaryDirectory() as upload, suppress(LabError):
                    unpack(submission, Path(upload))
                    changed = _changed_answers(course, name, student, Path(upload))
                    marks[submission.student] = _marked(theirs[student], changed != set())
        return Marks(assignment.max_written_score, marks)


def _marked(work: Any, outdated: bool) -> Marked:
    comments = {c.name: c.manual_comment for book in work.notebooks for c in book.comments}
    written, overrides = [], {}
    for grade in sorted(_grades(work), key=lambda grade: grade.name):
        if grade.cell.cell_type == "markdown":
            done = grade.manual_score is not None or grade.auto_score is not None
            points, comment = grade.score if done else None, comments.get(grade.name) or ""
            written.append(Mark(grade.name, points, grade.max_score, comment))
        elif grade.manual_score is not None or grade.extra_credit:
            overrides[grade.name.removeprefix("test_")] = grade.score
    return Marked(written, {} if outdated else overrides, outdated)


def _grades(work: Any) -> list[Any]:
    return [grade for notebook in work.notebooks for grade in notebook.grades]


def _gradebook(course: Path) -> Gradebook:
    database = course / "gradebook.db"
    if not database.is_file():
        raise LabError(f"There is no gradebook.db in {course}.")
    return Gradebook(f"sqlite:///{database.resolve()}")
