"""From a course's sources to its notebooks and its exercises.py, blank or solved."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Literal

from nbformat import NotebookNode, from_dict
from nbformat.v4 import new_code_cell, new_markdown_cell

from solutions.task import ANSWERS, MARKER, Task
from trpo_lab.files import decode
from trpo_lab.homework.answers.notebook import UNANSWERED, UNNAMED, digest_of, notebook_cells

from .cell_tags import QUESTION, STUDENT_CELL, is_model_answer, name_of, tags
from .chapters import read_chapters
from .folder import CHAPTERS, Course
from .wording import fill_in

# "source" is what nbgrader strips to "blank". "solved" adds the helpers that an answer needs.
Form = Literal["blank", "source", "solved"]
VERSION = 1
KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}


def notebooks(course: Course, form: Form, handed_in: bool = True) -> dict[str, NotebookNode]:
    """By chapter."""
    chapters = read_chapters(course)
    for chapter, notebook in chapters.items():
        tasks = [task for task in course.tasks.values() if task.chapter == chapter]
        cells = _with_questions(notebook.cells, course.config.skip_questions, form)
        cells = list(_with_exercises(_with_places(cells, tasks, course.config.given), course, form))
        if form == "solved" or not handed_in:
            cells = [cell for cell in cells if "submit" not in cell.metadata.get("tags", ())]
        fill_in(cells, chapter, course)
        if handed_in and (code := [cell for cell in cells if cell.cell_type == "code"]):
            code[0].source += f"\n\n{_stamp(course)}"
        notebook.cells = [*_front_page(course), *cells]
        _finish(notebook, form)
    return chapters


def exercises_file(course: Course, form: Form) -> str:
    """The kit's answers file, with the course's exercises in place of its functions and imports."""
    head = ANSWERS.read_text(encoding="utf-8").partition("\n\n\ndef ")[0]
    code = "".join(task.definition for task in course.tasks.values() if not task.is_own)
    words = set(re.findall(r"\w+", code))
    head = re.sub(r"\n(from|import) .*?(\w+)(?=\n|$)", lambda m: m[0] * (m[2] in words), head)
    codes = [_code(task, course, form) for task in course.tasks.values()]
    return "\n\n\n".join([f"{head}\n\n{_stamp(course)}", *codes]) + "\n"


def deadline_and_policy(course: Course) -> list[str]:
    """Paragraphs of Markdown."""
    config, said = course.config, []
    if due := config.due:
        time = f", {due:%H:%M} {due.tzname() or ''}" if isinstance(due, datetime) else ""
        said.append(f"**Due:** {due:%A} {due.day} {due:%B %Y}{time}".strip() + ".")
    if config.percent_per_day:
        said.append(
            f"Late work loses {config.percent_per_day:g}% of its points for each day begun."
        )
    return [text for text in (" ".join(said), config.policy.strip()) if text]


def heading(course: Course) -> str:
    return "# " + " ".join(course.title.split()).replace("<", "&lt;")


def stored_outputs(chapter: str, course: Path | None = None) -> dict[str, list[NotebookNode]]:
    """By a cell's code: from the kit's solved notebook, and from a course's if it has been run."""
    outputs: dict[str, list[NotebookNode]] = {}
    for folder in (CHAPTERS.parent, *([course / "lab"] if course else [])):
        if (path := folder / f"{chapter}_solved.ipynb").exists():
            cells = notebook_cells(decode(path.read_bytes()), str(path), [])
            outputs |= {x["source"]: x["outputs"] for x in cells if x.get("execution_count")}
    return outputs


def with_stored_outputs(chapter: str, notebook: NotebookNode) -> NotebookNode:
    outputs = stored_outputs(chapter)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = outputs.get(cell.source, [])
    return notebook


def _front_page(course: Course) -> list[NotebookNode]:
    if course.folder is None:
        return []
    top = "\n\n".join([heading(course), *deadline_and_policy(course)])
    who = f"**Name:** {UNNAMED}\n\n**Collaborators:** none"
    return [new_markdown_cell(top), new_markdown_cell(who, metadata={"tags": [STUDENT_CELL]})]


def _with_questions(source: list[NotebookNode], skip: list[str], form: Form) -> list[NotebookNode]:
    """A question is the end of the cell above its model answer. Those that stay are numbered."""
    cells: list[NotebookNode] = []
    for cell in source:
        if is_model_answer(cell) and name_of(cell) in skip:
            cells[-1].source = QUESTION.split(cells[-1].source)[0].rstrip()
            continue
        if is_model_answer(cell):
            number, points = 1 + sum(map(is_model_answer, cells)), tags(cell)["points"]
            label = f"**Question {number}** ({points:g} point{'s' * (points != 1)})."
            cells[-1].source = QUESTION.sub(label, cells[-1].source)
            cell.metadata.nbgrader.update(grade=True, solution=True)
            cell.source = UNANSWERED if form == "blank" else cell.source
        cells.append(cell)
    return [cell for cell in cells if cell.source or name_of(cell) or cell.cell_type == "code"]


def _with_places(
    cells: list[NotebookNode], tasks: list[Task], given: list[str]
) -> list[NotebookNode]:
    """An exercise for which the chapter has no cell goes before its ending."""
    placed = set(map(name_of, cells))
    added = [
        new_code_cell(metadata={"nbgrader": {"grade_id": task.name}})
        for task in tasks
        if task.name not in placed
    ]
    ends = [i for i, cell in enumerate(cells) if "ending" in cell.metadata.get("tags", ())]
    end = min(ends, default=len(cells))
    names = ", ".join(f"`{name}`" for name in map(name_of, added) if name not in given)
    if names and end and cells[0].cell_type == "markdown":  # its overview does not list them
        cells[0].source += f"\n\n**There is more to do at the end of this notebook:** {names}."
    title = [new_markdown_cell(f"## Further exercise{'s' * (len(added) > 1)}")] if added else []
    return [*cells[:end], *title, *added, *cells[end:]]


def _with_exercises(
    cells: list[NotebookNode], course: Course, form: Form
) -> Iterator[NotebookNode]:
    for cell in cells:
        name = name_of(cell)
        if name not in course.tasks:
            yield cell
            continue
        task = course.tasks[name]
        if task.is_own:
            number = course.assignment.exercises[name].number
            yield new_markdown_cell(f"### Exercise {number}: `{name}`\n\n{task.text}".strip())
        kind = "locked" if name in course.config.given else "solution"
        metadata = {"nbgrader": {"grade_id": name, kind: True}}
        yield new_code_cell(_code(task, course, form), metadata=metadata)
        if name not in course.config.given:
            test = {"grade_id": f"test_{name}", "grade": True, "locked": True}
            metadata = {"nbgrader": test | {"points": course.rubric.most(name)}}
            yield new_code_cell(f"test_once({name})", metadata=metadata)


def _code(task: Task, course: Course, form: Form) -> str:
    given = task.name in course.config.given
    text = task.stub if form == "blank" and not given else task.definition
    # The lesson imports what the kit's own exercises use.
    needs = task.needs(text if given or form == "solved" else task.stub) if task.is_own else []
    return "\n\n\n".join([*needs, MARKER.sub("", text).rstrip() if given else text])


def _stamp(course: Course) -> str:
    """In a comment, as that survives editors and exports that drop a notebook's metadata."""
    return f"# Released with rubric {course.rubric.stamp} points for the code."


def _finish(notebook: NotebookNode, form: Form) -> None:
    notebook.metadata = from_dict({"kernelspec": KERNEL, "trpo_lab": {"version": VERSION}})
    notebook.nbformat_minor = 5
    for number, cell in enumerate(notebook.cells):
        cell.metadata.pop("lines_to_next_cell", None)
        cell.id = name_of(cell) or f"cell-{number:03}"
        if name_of(cell):
            usual = {"schema_version": 3, "grade": False, "solution": False, "locked": False}
            cell.metadata.nbgrader = usual | cell.metadata.nbgrader
        if not (tags(cell).get("solution") or tags(cell).get("grade")):
            cell.metadata.trpo_lab = {"digest": digest_of(cell)}  # the grader need not run it
        if name_of(cell) and form == "blank":
            cell.metadata.deletable = False
            if not tags(cell)["solution"]:
                cell.metadata.editable = False
