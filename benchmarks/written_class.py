"""The model-written class in written_class.toml, as the notebooks that its students would hand in.

A student with `copy_of` has copied that one. All others were written as working alone.
"""

import json
import re
from functools import cache
from pathlib import Path

import nbformat

from autograder.course.folder import open_course
from autograder.course.notebooks import notebooks
from autograder.rubric import tomllib

Student = dict[str, str]


def read_class() -> list[Student]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))["student"]


@cache
def _blank() -> str:
    return nbformat.writes(notebooks(open_course(), "blank")["trpo"])


def notebook_of(student: Student) -> bytes:
    """A function keeps the stub's signature and docstring, if it is indented as they are."""
    book = json.loads(_blank())
    for cell in (cell for cell in book["cells"] if cell["id"] in student):
        text = student[cell["id"]].strip("\n")
        if cell["cell_type"] == "code":
            head = "".join(cell["source"]).partition("    # YOUR CODE HERE")[0]
            own = re.search(rf"def {cell['id']}\([^:]*\):\n(?=\n*    \S)", text)
            text = text.replace(own[0], head) if own else text
        cell["source"] = text
    return json.dumps(book).encode()


def write_class(students: list[Student], folder: Path) -> Path:
    for student in students:
        (folder / student["name"]).mkdir(parents=True)
        (folder / student["name"] / "trpo.ipynb").write_bytes(notebook_of(student))
    return folder
