"""Reading a chapter's source, and refusing one that would leak or lose something."""

import ast
import re
from contextlib import suppress
from pathlib import Path

import jupytext
from nbformat import NotebookNode

from trpo_lab.errors import LabError
from trpo_lab.homework.answers.cells import python_text
from trpo_lab.homework.answers.names import names_in

from .cell_tags import QUESTION, is_model_answer, name_of, tags
from .folder import Course

_ANSWER_CELL = '# %% [markdown] nbgrader={"grade_id": "q8", "points": 2}'


def read_chapters(course: Course) -> dict[str, NotebookNode]:
    config, files = course.config, course.chapter_files()
    if not config.chapters:
        raise config.error("chapters", "chapters is empty.")
    config.require_known(config.chapters, files, "chapter")
    chapters = {name: _Source(files[name], course).notebook for name in config.chapters}
    cells = [cell for notebook in chapters.values() for cell in notebook.cells]
    ids = [name_of(cell) for cell in cells if name_of(cell) not in ("", "setup", "imports")]
    if twice := [name for name in ids if ids.count(name) > 1]:
        raise LabError(f"Two cells of the chapters have the grade_id {twice[0]}. Change one.")
    questions = [name_of(cell) for cell in cells if is_model_answer(cell)]
    config.require_known(config.skip_questions, questions, "question")
    for name, notebook in chapters.items():
        here = set(map(name_of, notebook.cells))
        for task in course.tasks.values():
            if task.name in here and task.chapter != name:
                raise LabError(f"{files[name]} has {task.name}, whose chapter is {task.chapter}.")
            if task.chapter == name and not task.is_own and task.name not in here:
                advice = (
                    "To leave an exercise out of the work, keep its cell, and list it as given."
                )
                raise LabError(f"{files[name]} has no cell for {task.name}. {advice}")
    return chapters


class _Source:
    def __init__(self, file: Path, course: Course) -> None:
        self.file, self.course = file, course
        self.lines = python_text(file.read_bytes()).splitlines()
        try:
            self.notebook = jupytext.reads("\n".join(self.lines), fmt="py:percent")
        except Exception as error:  # jupytext has no error of its own
            raise LabError(f"{file} cannot be read as a jupytext script: {error}") from error
        cells = self.notebook.cells
        for above, cell, below in zip([None, *cells], cells, [*cells[1:], None], strict=False):
            if "incorrectly_encoded_metadata" in cell.metadata or cell.metadata.get("title"):
                self.check_heading(cell)
            if cell.cell_type == "code":
                self.check_code(cell)
            elif is_model_answer(cell):
                self.check_answer(cell, above)
            elif (asked := len(QUESTION.findall(cell.source))) and not (
                asked == 1 and below and is_model_answer(below)
            ):
                word = QUESTION.split(cell.source)[-1]
                raise self.error(word, f"each question needs a cell below it, like {_ANSWER_CELL}")

    def error(self, text: str, message: str) -> LabError:
        """An error at the first line that holds the start of `text`."""
        start = text.strip().partition("\n")[0]
        numbers = (n for n, line in enumerate(self.lines, start=1) if start in line)
        return LabError(f"{self.file}, line {next(numbers, 1)}: {message}")

    def check_heading(self, cell: NotebookNode) -> None:
        heading = cell.metadata.get("incorrectly_encoded_metadata") or cell.metadata["title"]
        if "nbgrader" in heading or "grade_id" in heading:
            raise self.error(heading, f"this heading cannot be read. A right one is {_ANSWER_CELL}")

    def check_answer(self, cell: NotebookNode, above: NotebookNode | None) -> None:
        name, points = tags(cell).get("grade_id", ""), tags(cell).get("points")
        named = isinstance(name, str) and re.fullmatch(r"[\w-]{1,40}", name, re.ASCII)
        if not named or type(points) not in (int, float) or not 0 <= points < 1e6:  # type: ignore[operator]
            raise self.error(cell.source, f"a model answer needs a heading like {_ANSWER_CELL}")
        if name.removeprefix("test_") in self.course.tasks:
            raise self.error(f'"{name}"', f"{name} is the id of an exercise's cell.")
        if not above or is_model_answer(above) or not QUESTION.search(above.source):
            raise self.error(
                f'"{name}"', "the cell above must end with **Question.** and its text."
            )

    def check_code(self, cell: NotebookNode) -> None:
        name = name_of(cell)
        if name in self.course.tasks:
            if re.sub(rf"#.*|from \S+ import {name}\b", "", cell.source).strip():
                task = self.course.tasks[name]
                raise self.error(f'"{name}"', f"this cell is filled from {task.file.name}.")
        elif any(tags(cell).get(key) for key in ("grade", "solution", "points")):
            advice = (
                "A graded code cell needs its file in exercises/; its test cell is made for you."
            )
            raise self.error(f'"{name}"', f"{name} is no exercise. {advice}")
        else:
            own = {task.name for task in self.course.tasks.values() if task.is_own}
            for taken in own & _bound_by(cell.source):
                raise self.error(cell.source, f"this cell sets {taken}. Rename that exercise.")


def _bound_by(code: str) -> set[str]:
    names: set[str] = set()
    with suppress(SyntaxError):  # a cell may well have magics
        for node in ast.parse(code).body:
            names |= names_in(node, ast.unparse(node), ()).binds
    return names
