"""`trpo-lab generate`: the copies that one reads and lectures from. No hand-out is made of them.

In a clone: lab/, trpo_lab/exercises.py and the checks' data. In a course: lab/.
"""

import hashlib
import json
import math
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import nbformat

from solutions.recording import record
from solutions.tasks import TASKS
from trpo_lab import kit
from trpo_lab.errors import LabError
from trpo_lab.files import read_json, write_atomic, write_json
from trpo_lab.homework import toggle
from trpo_lab.homework.answers.choose import PACKAGE_FILE
from trpo_lab.homework.answers.notebook import source_of
from trpo_lab.homework.assignment import DATA, LECTURE_DATA, Assignment

from .folder import CHAPTERS, Course
from .notebooks import Form, exercises_file, notebooks, with_stored_outputs
from .stored import data_files

VERSION = 1  # of generated.json


class Ledger:
    """Digests of the copies as they were generated, so that none with work in it is replaced."""

    def __init__(self, course: Course) -> None:
        self.root = course.folder or kit.ROOT
        folder = course.folder / "lab" / LECTURE_DATA if course.folder else CHAPTERS.parent
        self.path = folder / "generated.json"
        self.digests = read_json(self.path, VERSION)["files"] if self.path.exists() else {}

    def holds_work(self, path: Path) -> bool:
        return path.exists() and _digest(path) != self.digests.get(self._key(path))

    def typed_in(self) -> list[Path]:
        return list(filter(self.holds_work, (self.root / name for name in self.digests)))

    def write(self, path: Path, text: str) -> None:
        write_atomic(path, text)
        self.digests[self._key(path)] = _digest(path)
        write_json(self.path, {"version": VERSION, "files": self.digests})

    def _key(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()


def _digest(path: Path) -> str:
    """Of what can be typed. Outputs are not work."""
    texts = [path.read_text(encoding="utf-8", errors="replace")]
    with suppress(ValueError, KeyError):  # it is no notebook
        texts = [source_of(cell) for cell in json.loads(texts[0])["cells"] if source_of(cell)]
    return hashlib.sha256(ascii(texts).encode()).hexdigest()[:16]


def generate(course: Course, run: bool = False, check: bool = False) -> tuple[list[Path], ...]:
    """Write what is out of date, unless `check`. Returns those files, and the ones with work.

    With `run`, the solved notebooks are run in a real kernel.
    """
    if course.folder is None and not (kit.ROOT / "lab").is_dir():
        raise LabError("This needs a course: give --course, or make one with `trpo-lab init`.")
    stale = []
    for path, text in (_course_data if course.folder else _kit_data)(course).items():
        if _differs(path, text):
            stale.append(path)
            if not check:
                write_atomic(path, text)
    ledger, kept = Ledger(course), []
    for path, text in _copies(course, run).items():
        if ledger.holds_work(path) and _differs(path, text):
            kept.append(path)
        elif _differs(path, text) or ledger.holds_work(path):
            stale.append(path)
            if not check:
                ledger.write(path, text)
    return stale, kept


def _differs(path: Path, text: str) -> bool:
    return not path.exists() or path.read_text(encoding="utf-8", errors="replace") != text


def _copies(course: Course, run: bool) -> dict[Path, str]:
    lab = (course.folder or kit.ROOT) / "lab"
    books = {lab / f"{name}.ipynb": book for name, book in _shown(course, "blank").items()}
    for name, book in _shown(course, "solved").items() if run or course.folder else ():
        path = (lab if course.folder else CHAPTERS.parent) / f"{name}_solved.ipynb"
        books[path] = (
            _executed(book, lab, name != "trpo") if run else with_stored_outputs(name, book)
        )
    files = {path: nbformat.writes(book) + "\n" for path, book in books.items()}
    return files if course.folder else files | {PACKAGE_FILE: exercises_file(course, "blank")}


def _shown(course: Course, form: Form) -> dict[str, nbformat.NotebookNode]:
    """The kit also shows each chapter that a course may opt in to. Nobody hands those in."""
    if course.folder:
        return notebooks(course, form)
    return notebooks(course.whole(), form, handed_in=False) | notebooks(course, form)


def _executed(notebook: nbformat.NotebookNode, folder: Path, later: bool) -> nbformat.NotebookNode:
    """A `later` chapter runs on the reference answers to the first."""
    from nbclient import NotebookClient
    from nbclient.exceptions import CellExecutionError

    try:
        NotebookClient(notebook, coalesce_streams=True, record_timing=False).execute(
            cwd=str(folder), env=os.environ | ({toggle.VARIABLE: "1"} if later else {})
        )
    except CellExecutionError as error:
        raise LabError(re.sub(r"\x1b\[[\d;]*m", "", str(error))) from error
    notebook.metadata.pop("language_info", None)
    return notebook


def _course_data(course: Course) -> dict[Path, str]:
    assert course.folder
    own = [f"../../exercises/{file.name}" for file in course.assignment.references]
    files = data_files(course.assignment, own)
    return {course.folder / "lab" / LECTURE_DATA / name: text for name, text in files.items()}


def _kit_data(course: Course) -> dict[Path, str]:
    """A check for each of the kit's exercises, so that any chapter can be worked in a clone."""
    exercises = {name: record(task, number) for number, (name, task) in enumerate(TASKS.items(), 1)}
    files = {}
    for name, text in data_files(Assignment(course.config.chapters, exercises)).items():
        new = re.sub(r"\d+\.\d{9,}(e[-+]\d+)?", _shortened, text)
        old = (DATA / name).read_text(encoding="utf-8") if (DATA / name).exists() else "0"
        # The last digits depend on the processor: numbers that still hold are left as they are.
        files[DATA / name] = old if _alike(json.loads(old), json.loads(new)) else new
    return files


def _shortened(number: re.Match[str]) -> str:
    return repr(float(f"{float(number[0]):.9g}"))


def _alike(old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_alike(old[k], new[k]) for k in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_alike, old, new))
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, rel_tol=1e-4, abs_tol=1e-5) or str(old) == str(new)
    return old == new
