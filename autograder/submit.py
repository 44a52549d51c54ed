"""`trpo-lab submit`: the work as one file, graded as the instructor will grade it."""

import io
import re
import sys
import time
import zipfile
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from trpo_lab.errors import LabError
from trpo_lab.files import decode, write_atomic
from trpo_lab.homework.answers import notebook
from trpo_lab.homework.answers.cells import NOTEBOOK
from trpo_lab.homework.answers.choose import SUBMISSION_FILE, found_at, notebooks, own_files
from trpo_lab.homework.answers.find import find_in
from trpo_lab.homework.answers.work import ROOM, Files, Work, name_in, path_in
from trpo_lab.homework.assignment import Assignment

from . import colab
from .archives import SUBMISSION, SUBMISSION_VERSION, is_submission
from .grading import Terms, table
from .one_submission import graded, work_for

# What the grader is sure to have, besides Python's own.
_LIBRARIES = {"torch", "numpy", "gymnasium", "matplotlib", "tqdm", "IPython", "PIL", "trpo_lab"}


def submit(terms: Terms, chosen: list[Path], out: Path | None) -> None:
    """`chosen` are notebooks to take in place of the usual ones."""
    assignment, home = terms.assignment, terms.assignment.home.resolve()
    if colab.in_notebook() and not chosen:
        chosen = _with_other_chapters(colab.fetch_notebook(home / "lab"), assignment)
    out, chosen = out or home / SUBMISSION_FILE, [path.resolve() for path in chosen]
    if strays := [path for path in chosen if not (path.is_file() and path.is_relative_to(home))]:
        raise LabError(f"There is no file {strays[0].name} in {home}. Put it beside the lesson.")
    if out.exists() and not is_submission(out):
        raise LabError(f"{out} exists, and is not from `submit`. Move it, or use --out.")
    too_much: list[str] = []
    files = own_files(assignment, chosen, too_much)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        writer.comment = SUBMISSION + str(SUBMISSION_VERSION).encode()
        for name, data in files.items():
            writer.writestr(name, data)
    write_atomic(out, archive.getvalue())
    print(f"Gathered in {out}:")
    for name in files:
        print(f"  {name}  (saved {_ago(path_in(home, name))})")
    work = work_for(terms, out)
    with graded(terms, work) as (result, _):
        print("", table(result.scores), "", sep="\n")
    remarks = [*result.doubts, *work.repairs, *remarks_on(files, assignment)]
    remarks += [f"{name} is left out: {ROOM}." for name in too_much[:5]]
    remarks += [*_unusual_imports(work, assignment), *_unsaved(work, assignment)]
    print(
        *remarks, f"Hand in {out.name}. If you change anything, save, and do this again.", sep="\n"
    )
    if colab.in_notebook():
        colab.download(out)


def _with_other_chapters(book: Path, assignment: Assignment) -> list[Path]:
    """This notebook, and the saved ones that answer only exercises for which it has no cell."""
    here = found_at(book, assignment.exercises).seen
    others = {p: found_at(p, assignment.exercises).attempts for p in notebooks(assignment)}
    return [book, *(path for path, found in others.items() if found and not found.keys() & here)]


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
            paths = {book: path_in(assignment.home, book) for book in books}
            here = {book: found_at(paths[book], assignment.exercises).seen for book in books}
            wanted = [*(book for book in books if not found.keys() & here[book]), name]
            command = " ".join(f'"{book}"' for book in wanted)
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


def _unusual_imports(work: Work, assignment: Assignment) -> Iterator[str]:
    for name, (answer, *_) in find_in(work, assignment.exercises).attempts.items():
        imported = re.findall(r"(?m)^\s*(?:from|import) (\w+)", "\n".join(answer.texts))
        for module in sorted(set(imported) - _LIBRARIES - sys.stdlib_module_names):
            if not any(module in re.split(r"[/.]", document.name) for document in work.documents):
                yield f"{name} uses {module}, which your instructor may not have installed."


def _unsaved(work: Work, assignment: Assignment) -> Iterator[str]:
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


def _ago(path: Path) -> str:
    minutes = round((time.time() - path.stat().st_mtime) / 60)
    return (
        time.strftime("%d %b, %H:%M", time.localtime(path.stat().st_mtime))
        if minutes > 59
        else f"{minutes} min ago"
    )
