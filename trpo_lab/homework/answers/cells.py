"""Reading a notebook or a script, however it was saved, as cells of code."""

import ast
import codecs
import json
import re
import textwrap
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trpo_lab.errors import LabError

MAX_FILE_BYTES = 30_000_000  # a notebook full of pictures
MAX_CODE_CHARS = 500_000
UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
_PYTHON_CELL_MAGICS = ("%%time", "%%capture", "%%writefile", "%%file", "%%prun")


@dataclass(frozen=True)
class Cell:
    where: str  # "trpo.ipynb, cell 12", or a script's name
    text: str


def decode(data: bytes) -> tuple[str, str]:
    """The text, and the encoding that it turned out to have."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace"), "utf-16"
    encoding = "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace"), "cp1252"


def read_cells(
    path: Path, name: str, exercises: Collection[str], repairs: list[str]
) -> tuple[list[Cell], bool]:
    """The file's code, and whether it is a notebook: that is told by content, not by name."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise LabError(f"{name} is larger than {MAX_FILE_BYTES // 10**6} MB.")
    text, encoding = decode(path.read_bytes())
    if encoding != "utf-8":
        repairs.append(f"{name}: read as {encoding}")
    if not text.strip():
        raise LabError(f"{name} is empty.")
    if text.startswith("%PDF") or "\0" in text.rstrip("\0"):
        raise LabError(f"{name} is not a notebook or a Python file.")
    is_notebook = bool(re.match(r'\s*\{\s*"', text))
    if is_notebook:
        cells = [
            Cell(f"{name}, cell {number}", _tidy(source_of(cell)))
            for number, cell in enumerate(notebook_cells(text, name, repairs), start=1)
            if cell.get("cell_type") == "code"
        ]
    elif re.match(r"\s*(<|\{\\rtf)", text):
        raise LabError(f"{name} is a web page or a document, not a notebook or a Python file.")
    else:
        cells = [Cell(name, _tidy(text))]
    if sum(len(cell.text) for cell in cells) > MAX_CODE_CHARS:
        raise LabError(f"{name} holds more than {MAX_CODE_CHARS:,} characters of code.")
    return _mend_splits(cells, exercises, repairs), is_notebook


def notebook_cells(text: str, name: str, repairs: list[str]) -> list[dict[str, Any]]:
    decoder = json.JSONDecoder(strict=False)
    try:
        cells = decoder.decode(text).get("cells")
    except (ValueError, RecursionError):
        # Cut short or badly merged: the cells that are whole can still be read.
        cells = []
        for start in list(re.finditer(r'\{\s*"(cell_type|attachments|id)"', text))[:2000]:
            try:
                cells.append(decoder.raw_decode(text, start.start())[0])
            except (ValueError, RecursionError):
                continue
        if not cells:
            raise LabError(f"{name} is a damaged notebook, with no whole cell.") from None
        repairs.append(f"{name}: damaged notebook; only its whole cells were read")
    if not isinstance(cells, list):
        raise LabError(f"{name} is JSON, but not a notebook.")
    return [cell for cell in cells if isinstance(cell, dict) and "cell_type" in cell]


def source_of(cell: dict[str, Any]) -> str:
    source = cell.get("source") or ""
    return "".join(map(str, source)) if isinstance(source, list) else str(source)


def _tidy(text: str) -> str:
    text = re.sub(r"\r+\n?", "\n", text).rstrip("\0")
    start = text.lstrip()
    return "" if start.startswith("%%") and not start.startswith(_PYTHON_CELL_MAGICS) else text


def _mend_splits(cells: list[Cell], exercises: Collection[str], repairs: list[str]) -> list[Cell]:
    """Join an indented cell to the function above it, or else take its indentation away."""
    mended: list[Cell] = []
    for cell in cells:
        if mended and _continues(mended[-1].text, cell.text, exercises):
            repairs.append(f"{cell.where}: joined to the cell above")
            mended[-1] = Cell(mended[-1].where, mended[-1].text.rstrip("\n") + "\n" + cell.text)
        elif cell.text.strip():
            mended.append(Cell(cell.where, textwrap.dedent(cell.text)))
    return mended


def _continues(above: str, text: str, exercises: Collection[str]) -> bool:
    first = re.search(r"^[ \t]*[^\s#].*", text, re.MULTILINE)
    if not first or first[0][0] not in " \t)":
        return False
    if (defined := re.match(r"\s*def (\w+)", first[0])) and defined[1] in exercises:
        return False
    # A function that is cut in three is still unfinished after the first join.
    return parses(above + "\n" + text) or ("def " in above and not parses(above))


def parses(text: str) -> bool:
    try:
        ast.parse(text)
    except UNPARSABLE:
        return False
    return True
