"""What a student should hear before they hand in, besides their score."""

import re
import sys
from collections.abc import Iterator
from itertools import takewhile

from trpo_lab.errors import LabError
from trpo_lab.files import decode
from trpo_lab.homework.answers import notebook
from trpo_lab.homework.answers.cells import NOTEBOOK
from trpo_lab.homework.answers.choose import found_at, notebooks
from trpo_lab.homework.answers.find import find_in
from trpo_lab.homework.answers.folders import Files, name_in, path_in
from trpo_lab.homework.answers.work import Work
from trpo_lab.homework.assignment import Assignment

# What the grader is sure to have, besides Python's own.
_LIBRARIES = {"torch", "numpy", "gymnasium", "matplotlib", "tqdm", "IPython", "PIL", "trpo_lab"}


def remarks_on(files: Files, assignment: Assignment) -> Iterator[str]:
    """On the written questions, and on what is not among these files."""
    blank = blank_questions(files)
    yield f"That is for the code. Written questions still blank: {blank or 'none'}."
    books = [name for name in files if name.endswith(".ipynb")]
    if books and all(notebook.UNNAMED.encode() in files[name] for name in books):
        yield "Your name is not filled in, at the top of the notebook."
    for path in notebooks(assignment):
        name = name_in(assignment.home, path)
        if name not in files and (found := found_at(path, assignment.exercises).attempts):
            # Naming one notebook leaves out the rest, so name the other chapters too.
            seen = (found_at(path_in(assignment.home, x), assignment.exercises).seen for x in books)
            wanted = [x for x, there in zip(books, seen, strict=True) if not found.keys() & there]
            command = " ".join(f'"{book}"' for book in [*wanted, name])
            yield f"{name} has answers too, and is left out. To use it: trpo-lab submit {command}"


def blank_questions(files: Files) -> str:
    """Their numbers. An answer may be in its own cell, or in a new one below."""
    labels, answered = {}, set()
    books = {name: data for name, data in files.items() if name.endswith(".ipynb")}
    for name, data in books.items():
        try:
            cells = notebook.notebook_cells(decode(data), name, [])
        except LabError:
            continue
        reach = len(cells) if any(map(notebook.is_as_handed_out, cells)) else 1
        for index, cell in enumerate(cells):
            if asked := re.search(r"\*\*Question (\d+)\*\*.*", notebook.source_of(cell)):
                labels[asked[0]] = name, asked[1]
                below = cells[index + 1 : index + 1 + reach]
                own = takewhile(lambda cell: not notebook.is_as_handed_out(cell), below)
                texts = (notebook.source_of(x) for x in own if x["cell_type"] != "code")
                if "".join(texts).replace(notebook.UNANSWERED, "").strip():
                    answered.add(asked[0])
    blank: dict[str, list[str]] = {name: [] for name, _ in labels.values()}
    for question, (name, number) in labels.items():
        blank[name] += [number] * (question not in answered)
    numbers = {name: ", ".join(blank[name]) for name in blank if blank[name]}
    return "; ".join(f"in {name}, " * (len(blank) > 1) + numbers[name] for name in numbers)


def unusual_imports(work: Work, assignment: Assignment) -> Iterator[str]:
    for name, (answer, *_) in find_in(work, assignment.exercises).attempts.items():
        imported = re.findall(r"(?m)^\s*(?:from|import) (\w+)", "\n".join(answer.texts))
        for module in sorted(set(imported) - _LIBRARIES - sys.stdlib_module_names):
            if not any(module in re.split(r"[/.]", document.name) for document in work.documents):
                yield f"{name} uses {module}, which your instructor may not have installed."


def unsaved(work: Work, assignment: Assignment) -> Iterator[str]:
    """The signs that a saved notebook is behind the one on the screen."""
    books = [document for document in work.documents if document.kind == NOTEBOOK]
    saved = "".join("".join(book.text for book in books).split())
    last = {
        name: cell
        for cell in notebook.cells_run()
        for name in assignment.exercises
        if f"def {name}(" in cell
    }
    if newer := [name for name, cell in last.items() if "".join(cell.split()) not in saved]:
        yield f"The notebook seems UNSAVED: the {newer[0]} that you last ran is not in the file."
    for book in books:
        path = path_in(assignment.home.resolve(), book.name)
        copy = path.parent / ".ipynb_checkpoints" / f"{path.stem}-checkpoint.ipynb"
        if not path.exists() or newer:
            continue
        found = found_at(path, [exercise.name for exercise in assignment.graded])
        is_run = re.search(rb'"execution_count": \d', path.read_bytes())
        if found.seen and not (is_run or found.attempts):
            yield f"{book.name} is not begun, or is UNSAVED: it has no answer and no cell run."
        elif copy.exists() and copy.stat().st_mtime > path.stat().st_mtime + 2:
            yield f"{book.name} seems UNSAVED: Jupyter's checkpoint of it is newer than it is."
