"""Finding the written answers in a student's notebook."""

import re
from itertools import pairwise
from pathlib import Path
from typing import Any

from trpo_lab.errors import LabError
from trpo_lab.files import decode
from trpo_lab.homework.answers.cells import MAX_FILE_BYTES
from trpo_lab.homework.answers.notebook import UNANSWERED, Cells, notebook_cells, source_of
from trpo_lab.homework.answers.work import files_under

STUDENT_CELL = "student"  # the tag of the cell for a name and collaborators


def written_answers(cells: Cells, assignment: Cells) -> dict[str, str]:
    """From the id of each of the assignment's questions to the answer in `cells`."""
    given = {source_of(cell).strip() for cell in assignment if not tags(cell).get("solution")}
    answers = {}
    for above, cell in pairwise(assignment):
        if cell["cell_type"] == "markdown" and tags(cell).get("solution"):
            name = tags(cell)["grade_id"]
            answers[name] = _answer(cells, name, source_of(above), given) or UNANSWERED
    return answers


def tags(cell: dict[str, Any]) -> dict[str, Any]:
    metadata = cell.get("metadata")
    tags = metadata.get("nbgrader") if isinstance(metadata, dict) else None
    return tags if isinstance(tags, dict) else {}


def students_cells(folder: Path, assignment: Cells) -> Cells:
    """Of the notebook that answers the most of this one's questions, or else is most like it."""
    notebooks, ours = [], set(map(source_of, assignment))
    for path in files_under(folder):
        if ".ipynb" in path.name and path.stat().st_size <= MAX_FILE_BYTES:
            try:
                cells = notebook_cells(decode(path.read_bytes()), path.name, [])
            except LabError:
                continue
            answered = sum(x != UNANSWERED for x in written_answers(cells, assignment).values())
            notebooks.append(((answered, len(ours & set(map(source_of, cells)))), cells))
    return max(notebooks, key=lambda pair: pair[0])[1] if notebooks else []


def _answer(cells: Cells, name: str, question: str, given: set[str]) -> str:
    """The cell with that id, or else the one after the question; and any that were split off it."""
    texts = [source_of(cell).strip() for cell in cells]
    starts = [i + 1 for i, text in enumerate(texts) if text == question.strip()]
    starts += [i for i, cell in enumerate(cells) if tags(cell).get("grade_id") == name]
    parts = []
    for cell, text in list(zip(cells, texts, strict=True))[starts[0] :] if starts else []:
        own = tags(cell).get("grade_id")
        if own != name and (own or text in given or text.startswith("##")):
            break
        if text not in ("", UNANSWERED):
            parts.append(text if cell["cell_type"] == "markdown" else f"```\n{text}\n```")
    return harmless("\n\n".join(parts))


def is_students_own(cell: dict[str, Any]) -> bool:
    metadata = cell.get("metadata")
    return isinstance(metadata, dict) and metadata.get("tags") == [STUDENT_CELL]


def harmless(text: str) -> str:
    """Formgrader renders Markdown as HTML, in the marker's own browser."""
    return re.sub(r"<(?=[a-zA-Z/!?])", "< ", text).replace("](", "] (").replace("]:", "] :")
