"""Reading a notebook or a script, however it was saved, as cells of code."""

import ast
import re
import textwrap
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from importlib.util import decode_source

from trpo_lab.errors import LabError
from trpo_lab.files import decode
from trpo_lab.homework.answers import notebook

MAX_FILE_BYTES = 30_000_000  # a notebook full of pictures
MAX_CODE_CHARS = 500_000
UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
# A cell is the student's; or the lesson's, unchanged; or code that it only shows or writes out.
OWN, LESSON, STANDBY = "own", "lesson", "standby"
NOTEBOOK, SCRIPT, STAND_IN = "notebook", "script", "stand-in"
# The comment by which a hand-out's files say what they were released for.
STAMP = re.compile(r"^# Released with rubric ([0-9a-f]{4}-[0-9a-f]{6}: [\d.]{1,12}) points", re.M)
_COMMENTED_CELL = re.compile(r"^# Commented out IPython magic.*\n(# %%.*\n(?:#.*\n)*)", re.M)


@dataclass(frozen=True)
class Cell:
    where: str  # "trpo.ipynb, cell 12", or a script's name
    text: str
    kind: str = OWN


@dataclass
class Document:
    """One file's code."""

    name: str
    cells: list[Cell]
    kind: str = SCRIPT
    repairs: list[str] = field(default_factory=list)
    shown_passed: list[str] = field(default_factory=list)  # exercises, by its saved output

    @property
    def text(self) -> str:
        return "\n".join(cell.text for cell in self.cells)


def read_documents(name: str, data: bytes, exercises: Collection[str]) -> list[Document]:
    """One; or one for each side, if a merge conflict in the file touches its code."""
    text = decode(data)
    if not text.strip():
        raise LabError(f"{name} is empty.")
    if text.startswith("%PDF") or "\0" in text.rstrip("\0"):
        raise LabError(f"{name} is not a notebook or a Python file.")
    if not re.match(r"\s*\{", text):
        text = python_text(data)
    text = re.sub(r"\r+\n?", "\n", text) if "\r" in text else text
    if "\n>>>>>>> " not in text:
        return [_document(name, text, exercises)]
    ours, theirs = (_document(name, _side(text, side), exercises) for side in "<=")
    if ours.text == theirs.text:
        return [replace(ours, repairs=[f"{name}: git's conflict markers were left out"])]
    sides = {"first": "<", "second": "="}.items()
    return [
        _document(f"{name} ({nth} side of a merge conflict)", _side(text, side), exercises)
        for nth, side in sides
    ]


def python_text(data: bytes) -> str:
    """As Python reads it, by its coding line. A file that Python would refuse is read as text."""
    try:
        return decode_source(data)
    except (SyntaxError, ValueError, LookupError):
        return decode(data)


def _side(text: str, side: str) -> str:
    kept, inside = [], ">"
    for line in text.split("\n"):
        if re.match(r"(<{7} |>{7} |\|{7})" if inside == ">" else r"([<>|=])\1{6}( |$)", line):
            inside = line[0]
        elif inside in (">", side):
            kept.append(line)
    return "\n".join(kept)


def _document(name: str, text: str, exercises: Collection[str]) -> Document:
    """A notebook is told from a script by its content, not by its name."""
    document = Document(name, [])
    if re.match(r'\s*\{\s*"', text):
        saved = notebook.notebook_cells(text.rstrip("\0"), name, document.repairs)
        document.kind, document.shown_passed = NOTEBOOK, notebook.passes_shown(saved)
        document.cells = list(_code_cells(saved, name, exercises))
    elif re.match(r"\s*(<|\{\\rtf)", text):
        raise LabError(f"{name} is a web page or a document, not a notebook or a Python file.")
    else:
        document.cells = [Cell(name, _COMMENTED_CELL.sub(_uncommented, text.rstrip("\0") + "\n"))]
    if len(document.text) > MAX_CODE_CHARS:
        raise LabError(f"{name} holds more than {MAX_CODE_CHARS:,} characters of code.")
    document.cells = list(_mend_splits(document.cells, exercises, document.repairs))
    return document


def _code_cells(saved: notebook.Cells, name: str, exercises: Collection[str]) -> Iterator[Cell]:
    definition = re.compile(rf"^def ({'|'.join(exercises)})\(", re.MULTILINE)
    for number, cell in enumerate(saved, start=1):
        where, text = f"{name}, cell {number}", re.sub(r"\r+\n?", "\n", notebook.source_of(cell))
        is_code = cell["cell_type"] == "code"
        if is_code and text.strip():
            yield Cell(where, text, LESSON if notebook.is_as_handed_out(cell) else OWN)
        writes = re.match(r"\s*%%(writefile|file) .*\.py\b.*", text)
        if writes or (not is_code and definition.search(text)):
            yield Cell(where, text[writes.end() :] if writes else text, STANDBY)


def _uncommented(cell: re.Match[str]) -> str:
    """Colab exports a cell that starts with a magic as a comment. Jupyter exports it as a call."""
    return as_call(re.sub(r"(?m)^# ?", "", cell[1])) + "\n" * cell[0].count("\n")


def as_call(cell_magic: str) -> str:
    first, _, body = cell_magic.lstrip().partition("\n")
    name, _, options = first.removeprefix("%%").partition(" ")
    return f"get_ipython().run_cell_magic({name!r}, {options!r}, {body + chr(10)!r})"


def _mend_splits(
    cells: list[Cell], exercises: Collection[str], repairs: list[str]
) -> Iterator[Cell]:
    """Join the parts of a function that was cut in two or more. Other cells lose their indent."""
    runs: list[list[Cell]] = []
    for cell in cells:
        first = re.search(r"^([ \t]*)(?:def (\w+)|([^\s#]))", cell.text, re.MULTILINE)
        if runs and first and (first[1] or first[3] == ")") and first[2] not in exercises:
            runs[-1].append(cell)
        else:
            runs.append([cell])
    for head, *rest in runs:
        # The last part is the last cell that Python cannot run alone, as it holds a `return`.
        alone = [parses(textwrap.dedent(cell.text)) for cell in rest]
        count = max((i + 1 for i, fine in enumerate(alone) if not fine), default=0)
        joined = "\n".join(cell.text.rstrip("\n") for cell in (head, *rest[:count]))
        if count and (parses(joined) or ("def " in head.text and not parses(head.text))):
            repairs += [f"{cell.where}: joined to the cell above" for cell in rest[:count]]
            head, rest = Cell(head.where, joined), rest[count:]
        yield from (replace(cell, text=textwrap.dedent(cell.text)) for cell in (head, *rest))


def parses(text: str) -> bool:
    try:
        with warnings.catch_warnings():  # the parser's remarks on style
            warnings.simplefilter("ignore")
            compile(text, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    except UNPARSABLE:
        return False
    return True
