"""The students' hand-out, built from the course's sources."""

import io
import json
import re
import zipfile
from pathlib import Path
from string import Template

import nbformat

from solutions.tasks import TASKS
from trpo_lab import __version__, kit
from trpo_lab.errors import LabError
from trpo_lab.files import require_empty, write_atomic
from trpo_lab.homework.answers.folders import Files
from trpo_lab.homework.checks.plain_probe import PlainProbe

from . import requirements
from .cell_tags import is_model_answer, tags
from .folder import TEMPLATES, Course
from .leaks import leaks
from .notebooks import deadline_and_policy, exercises_file, heading, notebooks, with_stored_outputs
from .stored import data_files

_PAGES = ("students", "trainer", "projects")
_FOR_INSTRUCTORS = (
    "trpo_lab/cli/course.py",
    "autograder/course/",
    *(f"autograder/isolation/{x}" for x in ("strangers", "server", "sandbox", "limits", "seccomp")),
)


def read_files(root: Path, *patterns: str) -> Files:
    paths = sorted(path for pattern in patterns for path in root.glob(pattern) if path.is_file())
    names = {path.relative_to(root).as_posix(): path for path in paths}
    return {name: path.read_bytes() for name, path in names.items() if "/." not in name}


def code_files(course: Course) -> Files:
    """trpo_lab and the autograder, with blank stubs and this course's checks."""
    files = read_files(kit.ROOT, "trpo_lab/**/*.py") | read_files(kit.HOME, "autograder/**/*.py")
    for name, text in data_files(course.assignment).items():
        files[f"trpo_lab/homework/data/{name}"] = text.encode()
    return files | {
        "trpo_lab/exercises.py": exercises_file(course, "blank").encode(),
        "autograder/rubric.toml": course.rubric_text().encode(),
    }


def handout_files(course: Course) -> Files:
    def template(name: str, **values: str) -> bytes:
        return Template((TEMPLATES / name).read_text(encoding="utf-8")).substitute(values).encode()

    files = {n: x for n, x in code_files(course).items() if not n.startswith(_FOR_INSTRUCTORS)}
    if not any(task.probe is PlainProbe for task in course.tasks.values()):
        del files["trpo_lab/homework/checks/plain_probe.py"]
    for chapter in {task.chapter for task in TASKS.values() if task.name not in course.tasks}:
        its_own = re.compile(rf"trpo_lab/(lesson|figures|homework/\w+)/{chapter}\b")
        files = {name: content for name, content in files.items() if not its_own.match(name)}
    books = notebooks(course, "blank")
    files |= {f"lab/{x}.ipynb": f"{nbformat.writes(book)}\n".encode() for x, book in books.items()}
    files["README.md"] = template(
        "student-README.md",
        top="\n\n".join([heading(course), *deadline_and_policy(course)]),
        notebooks="\n".join(_row(course, name, book) for name, book in books.items()),
        first=course.config.chapters[0],
    )
    needs = json.dumps(requirements.for_students())
    files["pyproject.toml"] = template("student-pyproject.toml", version=__version__, needs=needs)
    lines = [*requirements.for_notebooks(), "-e .", ""]
    files |= read_files(kit.HOME, "LICENSE", *(f"docs/{page}.md" for page in _PAGES))
    files["requirements.txt"] = "\n".join(lines).encode()
    if found := list(leaks(files, course)):
        raise LabError(f"Nothing was written, as the hand-out would leak: {'; '.join(found[:5])}.")
    return files


def _row(course: Course, chapter: str, book: nbformat.NotebookNode) -> str:
    """Of the README's table of notebooks."""
    tasks = [task.name for task in course.graded if task.chapter == chapter]
    code = sum(map(course.rubric.most, tasks))
    written = sum(tags(cell)["points"] for cell in book.cells if is_model_answer(cell))
    points = [f"{x:g} for {what}" for x, what in ((code, "code"), (written, "questions")) if x]
    time = re.search(
        r"Allow ((about|less than) \w+ hours)", " ".join(cell.source for cell in book.cells)
    )
    writes = ", ".join(f"`{name}`" for name in tasks)
    cells = [f"`lab/{chapter}.ipynb`", writes, ", ".join(points) or "not graded", time and time[1]]
    return f"| {' | '.join(cell or '' for cell in cells)} |"


def release(course: Course, out: Path, with_solutions: bool = False) -> Path:
    """Write the folder `out`, and a zip of it beside it, which is returned."""
    out = out.resolve()
    archive = out.with_name(out.name + ".zip")
    require_empty(out)
    if archive.exists():
        raise LabError(f"{archive} exists. Choose a new folder.")
    files = handout_files(course) | (_solutions(course) if with_solutions else {})
    for name, content in files.items():
        write_atomic(out / name, content)
    write_atomic(archive, zipped({f"{out.name}/{name}": data for name, data in files.items()}))
    return archive


def _solutions(course: Course) -> Files:
    files = {"solutions/exercises.py": exercises_file(course, "solved")}
    for name, book in notebooks(course, "solved").items():
        for cell in filter(is_model_answer, book.cells):
            cell.source = "*Ask your instructor for the model answer.*"
        files[f"solutions/{name}_solved.ipynb"] = nbformat.writes(with_stored_outputs(name, book))
    return {name: text.encode() for name, text in files.items()}


def zipped(files: Files) -> bytes:
    """The same bytes each time. Files that begin with #! are executable."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in sorted(files.items()):
            info = zipfile.ZipInfo(name, (2026, 1, 1, 0, 0, 0))
            info.create_system = 3
            info.external_attr = (0o100755 if content.startswith(b"#!") else 0o100644) << 16
            archive.writestr(info, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
