"""The cells of a saved notebook, of any format version, even if the file is cut short."""

import json
import re
import sys
import warnings
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from typing import Any

from trpo_lab.errors import LabError

Cells = list[dict[str, Any]]
UNNAMED = "(double-click here to type)"  # where a course asks for the student's name
UNANSWERED = "YOUR ANSWER HERE"
_JSON = json.JSONDecoder(strict=False)


def notebook_cells(text: str, name: str, repairs: list[str]) -> Cells:
    import nbformat  # slow to import, and a script has no need of it

    try:
        data = _JSON.decode(text)
    except (ValueError, RecursionError):
        data = {"cells": _whole_cells(text)}
        if not data["cells"]:
            raise LabError(f"{name} is a damaged notebook, with no whole cell.") from None
        repairs.append(f"{name}: damaged notebook; only its whole cells were read")
    if not isinstance(data, dict) or not data.keys() & {"cells", "worksheets"}:
        raise LabError(f"{name} is JSON, but not a notebook.")
    try:  # nbformat insists on metadata, which editors and merges lose
        data["metadata"] = {}
        if "cells" in data:
            data["nbformat"] = 4
            data["cells"] = [cell | {"metadata": _metadata(cell)} for cell in data["cells"]]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            notebook = nbformat.versions[data["nbformat"]].to_notebook_json(data)
            return [cell for cell in nbformat.convert(notebook, 4).cells if "cell_type" in cell]
    except Exception as error:  # it raises whatever the damage leads to
        raise LabError(f"{name} is a damaged notebook ({type(error).__name__}).") from error


def _whole_cells(text: str) -> Cells:
    cells = []
    for start in islice(re.finditer(r'\{\s*"(cell_type|attachments|id)"', text), 2000):
        with suppress(ValueError, RecursionError):
            cells.append(_JSON.raw_decode(text, start.start())[0])
    return [cell for cell in cells if "cell_type" in cell]


def _metadata(cell: dict[str, Any]) -> dict[str, Any]:
    return cell["metadata"] if isinstance(cell.get("metadata"), dict) else {}


def source_of(cell: dict[str, Any]) -> str:
    source = cell.get("source") or ""
    return "".join(map(str, source)) if isinstance(source, list) else str(source)


def digest_of(cell: dict[str, Any]) -> str:
    return sha256(ascii(source_of(cell).split()).encode()).hexdigest()[:8]


def is_as_handed_out(cell: dict[str, Any]) -> bool:
    """The lesson's own cells carry a digest of their text."""
    return _metadata(cell).get("trpo_lab") == {"digest": digest_of(cell)}


def passes_shown(cells: Cells) -> list[str]:
    """The exercises that the saved output of `test_once` reports as passed."""
    printed = "".join(str(out.get("text", "")) for c in cells for out in c.get("outputs") or ())
    return sorted(set(re.findall(r"\((\w{1,80})\) passed (?:all|its) ", printed)))


def cells_run() -> list[str]:
    """Inside a notebook, the text of each cell that its kernel has run, in order."""
    return getattr(sys.modules["__main__"], "In", []) if "ipykernel" in sys.modules else []
