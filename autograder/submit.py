"""`trpo-lab submit`: the work as one file, graded as the instructor will grade it."""

import io
import time
import zipfile
from pathlib import Path

from trpo_lab.errors import LabError
from trpo_lab.files import write_atomic
from trpo_lab.homework.answers.choose import SUBMISSION_FILE, found_at, notebooks, own_files
from trpo_lab.homework.answers.folders import path_in
from trpo_lab.homework.answers.work import ROOM
from trpo_lab.homework.assignment import Assignment

from . import colab
from .archives import SUBMISSION, SUBMISSION_VERSION, is_submission
from .grading import Terms, table
from .one_submission import graded, work_for
from .remarks import remarks_on, unsaved, unusual_imports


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
    remarks += [*unusual_imports(work, assignment), *unsaved(work, assignment)]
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


def _ago(path: Path) -> str:
    minutes = round((time.time() - path.stat().st_mtime) / 60)
    return (
        time.strftime("%d %b, %H:%M", time.localtime(path.stat().st_mtime))
        if minutes > 59
        else f"{minutes} min ago"
    )
