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
from nbgrader.utils import compute_checksum

from trpo_lab.errors import LabError
from trpo_lab.files import require_empty, unused, write_atomic
from trpo_lab.homework.answers.notebook import source_of
from trpo_lab.homework.answers.work import NOT_CODE, files_under, path_in

from ..archives import Unpacker
from . import release
from .batch import SECRET_FILE, read_secret
from .chapters import is_model_answer, name_of
from .collect import Submission, submissions_in
from .folder import Course, read_course
from .marks import Mark, Marked, Marks
from .nbgrader_hooks import PRIVATE
from .notebooks import notebooks
from .results import file_name
from .written import students_cells, written_answers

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
            with _gradebook(root) as book, suppress(MissingEntry):
                for test, points in tests.items():
                    book.find_grade_cell(test, path.stem, name).max_score = points
                    known = book.find_source_cell(test, path.stem, name)
                    known.checksum = compute_checksum(cells[test])
                book.db.commit()


def add_submissions(root: Path, name: str, download: Path) -> list[str]:
    """Bring submitted/ up to date with a platform's download. Returns what should be said."""
    lines, counts = [], Counter({"new": 0, "replaced": 0, "unchanged": 0})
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
                if not any(upload.glob("*.ipynb")):  # or nbgrader would pass the student over
                    write_atomic(upload / "trpo.ipynb", nbformat.writes(nbformat.v4.new_notebook()))
                if not folder.exists():
                    counts["new"] += 1
                elif _is_same(folder, upload):
                    counts["unchanged"] += 1
                    continue
                else:
                    counts["replaced"] += 1
                    lines.append(f"{submission.student}: {_retire(root, name, student, upload)}")
                folder.parent.mkdir(parents=True, exist_ok=True)
                upload.replace(folder)
    return [*lines, f"Collected: {', '.join(f'{n} {kind}' for kind, n in counts.items())}."]


def _unpack(submission: Submission, folder: Path) -> None:
    for name, data in Unpacker(submission.entries).files.items():
        with suppress(FileExistsError, NotADirectoryError):  # a file and a folder of one name
            write_atomic(path_in(folder, name), data)


def _is_same(folder: Path, upload: Path) -> bool:
    old, new = (
        {path.relative_to(root): path.read_bytes() for path in files_under(root)}
        for root in (folder, upload)
    )
    # Release 0.1.0 collected no data files, and their arrival is no new upload.
    return old == {n: x for n, x in new.items() if n in old or n.suffix.lower() not in NOT_CODE}


def _retire(root: Path, name: str, student: str, upload: Path) -> str:
    """Move an earlier upload aside, with the marks that do not hold for the new one."""
    aside = unused(root / PRIVATE / name / "replaced" / student)
    aside.mkdir(parents=True)
    changed, cleared = _changed_answers(root, name, student, upload), []
    if changed is not None:
        with _gradebook(root) as book:
            for grade in _grades(book.find_submission(name, student)):
                affected = grade.name in changed or grade.cell.cell_type == "code"
                if affected and grade.manual_score is not None:
                    cleared.append(f"{grade.name} (was {grade.manual_score:g})")
                    grade.manual_score = None
            write_atomic(aside / "cleared-marks.txt", "".join(f"{line}\n" for line in cleared))
            book.db.commit()
    for stage in ("feedback", "autograded", "submitted"):
        if (folder := root / stage / student / name).exists():
            folder.replace(aside / stage)
    again = f" Mark again: {', '.join(cleared)}." if cleared else ""
    return f"a new upload. The earlier one is in {aside}.{again}"


def _changed_answers(root: Path, name: str, student: str, upload: Path) -> set[str] | None:
    """The questions that `upload` answers otherwise than the notebook that markers see, if any."""
    changed, paths = set(), list((root / "autograded" / student / name).glob("*.ipynb"))
    for path in (path for path in paths if (root / "source" / name / path.name).exists()):
        shown = json.loads(path.read_bytes())["cells"]
        marked = {name_of(cell): source_of(cell) for cell in shown}
        answers = written_answers(students_cells(upload, shown), shown)
        changed |= {question for question, text in answers.items() if text != marked[question]}
    return changed if paths else None


def read_marks(root: Path, name: str, download: Path, skip: Path) -> Marks:
    """The marks of the students in `download`, by the names that our grades use."""
    with _gradebook(root) as book, submissions_in(download, skip) as submissions:
        try:
            assignment = book.find_assignment(name)
        except MissingEntry:
            raise LabError(f"{root} has no assignment {name!r}. Name it with --name.") from None
        theirs, marks = {work.student.id: work for work in assignment.submissions}, {}
        labels = _question_labels(root / "source" / name)
        for submission in submissions:
            ids = submission.student, file_name(submission.student), submission.id
            if student := next((one for one in ids if one in theirs), None):
                with tempfile.TemporaryDirectory() as upload, suppress(LabError):
                    _unpack(submission, Path(upload))
                    changed = _changed_answers(root, name, student, Path(upload))
                    marks[submission.student] = _marked(theirs[student], labels, changed != set())
        private = root / PRIVATE / name
        stamp = read_course(private).rubric.stamp if private.is_dir() else ""
        return Marks(assignment.max_written_score, marks, stamp)


def _question_labels(source: Path) -> dict[str, str]:
    """From a question's id to what students know it as. They differ once one is skipped."""
    labels, paths = {}, sorted(source.glob("*.ipynb"))
    for path in paths:
        cells = filter(is_model_answer, json.loads(path.read_bytes())["cells"])
        for number, cell in enumerate(cells, start=1):
            labels[name_of(cell)] = f"{path.stem}, " * (len(paths) > 1) + f"question {number}"
    return labels


def _marked(work: Any, labels: dict[str, str], outdated: bool) -> Marked:
    comments = {c.name: c.manual_comment for book in work.notebooks for c in book.comments}
    written, overrides = [], {}
    order = {name: place for place, name in enumerate(labels)}
    for grade in sorted(_grades(work), key=lambda grade: order.get(grade.name, len(order))):
        if grade.cell.cell_type == "markdown":
            done = grade.manual_score is not None or grade.auto_score is not None
            points, comment = grade.score if done else None, comments.get(grade.name) or ""
            written.append(
                Mark(labels.get(grade.name, grade.name), points, grade.max_score, comment)
            )
        elif grade.manual_score is not None or grade.extra_credit:
            overrides[grade.name.removeprefix("test_")] = grade.score
    return Marked(written, {} if outdated else overrides, outdated)


def _grades(work: Any) -> list[Any]:
    return [grade for notebook in work.notebooks for grade in notebook.grades]


def _gradebook(root: Path) -> Gradebook:
    database = root / "gradebook.db"
    if not database.is_file():
        raise LabError(f"There is no gradebook.db in {root}.")
    return Gradebook(f"sqlite:///{database.resolve()}")
