"""Making the generated files from their sources: `trpo-lab generate`.

    exercises.py              -> blank/exercises.py, copied to trpo_lab/exercises.py
    lesson.py + exercises.py  -> blank/trpo.ipynb, copied to lab/trpo.ipynb; trpo_solved.ipynb
    specs/ + exercises.py     -> trpo_lab/checks/data/

Hand-outs are made from blank/, which no one types in.
"""

import json
import math
import os
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jupytext
import nbformat
from nbformat import NotebookNode
from nbgrader.preprocessors import ClearSolutions, LockCells

from trpo_lab import kit
from trpo_lab.answers.load import NOTEBOOK_FILE, PACKAGE_FILE
from trpo_lab.checks import suite
from trpo_lab.files import write_atomic
from trpo_lab.functions import EXERCISES

from .specs import build_suite

HERE = kit.folder("solutions")
BLANK_NOTEBOOK, BLANK_PACKAGE = HERE / "blank" / "trpo.ipynb", HERE / "blank" / "exercises.py"
SOLVED_NOTEBOOK = HERE / "trpo_solved.ipynb"


def source_notebook(rubric: Any = None) -> NotebookNode:
    """The lesson with its answers, as nbgrader's source/ wants it."""
    notebook = jupytext.read(HERE / "lesson.py", fmt="py:percent")
    del notebook.metadata["jupytext"]
    reference = (HERE / "exercises.py").read_text(encoding="utf-8")
    rubric = rubric or kit.load("autograder.rubric").read_rubric()
    for number, cell in enumerate(notebook.cells):
        cell.metadata.pop("lines_to_next_cell", None)
        name = cell.metadata.get("nbgrader", {}).get("grade_id")
        cell.source = re.sub(r"  # noqa: \w+", "", cell.source)
        cell.id = name or f"cell-{number:03}"
        if name:
            defaults = {"schema_version": 3, "grade": False, "solution": False, "locked": False}
            cell.metadata.nbgrader = defaults | cell.metadata.nbgrader
        if name and name.startswith("test_"):
            cell.metadata.nbgrader["points"] = rubric.most(name.removeprefix("test_"))
        if name in EXERCISES:  # the cell imports the function; the notebook gets its text
            start = reference.index(f"def {name}(")
            cell.source = reference[start:].partition("\n\n\ndef ")[0].rstrip()
    notebook.nbformat_minor = 5
    return notebook


def _stripped(notebook: NotebookNode) -> NotebookNode:
    return ClearSolutions(enforce_metadata=False).preprocess(notebook, {})[0]


def blank_files() -> dict[Path, str]:
    notebook = LockCells().preprocess(_stripped(source_notebook()), {})[0]
    module = nbformat.v4.new_code_cell((HERE / "exercises.py").read_text(encoding="utf-8"))
    package = _stripped(nbformat.v4.new_notebook(cells=[module])).cells[0].source
    return {BLANK_NOTEBOOK: nbformat.writes(notebook) + "\n", BLANK_PACKAGE: package}


def data_files() -> dict[Path, str]:
    files = {}
    for name in EXERCISES:
        path = suite.DATA / f"{name}.json"
        data = _rounded({"version": suite.VERSION} | asdict(build_suite(name)))
        # The last digits depend on the processor: numbers that still hold are left as they are.
        if path.exists() and _alike(json.loads(text := path.read_text(encoding="utf-8")), data):
            files[path] = text
            continue
        rows = {key: data.pop(key) for key in ("cases", "mistakes")}
        lists = [
            f'"{key}": [\n' + ",\n".join(json.dumps(row, separators=(",", ":")) for row in items)
            for key, items in rows.items()
        ]
        files[path] = json.dumps(data)[:-1] + ",\n" + "\n],\n".join(lists) + "\n]}\n"
    return files


def _rounded(data: Any) -> Any:
    """Nine digits, and no field of a Behaviour that has its default."""
    if isinstance(data, dict):
        usual = asdict(suite.Behaviour()) if "repeatable" in data else {}
        return {k: _rounded(x) for k, x in data.items() if k not in usual or x != usual[k]}
    if isinstance(data, list):
        return [_rounded(x) for x in data]
    return float(f"{data:.9g}") if isinstance(data, float) else data


def _alike(old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_alike(old[k], new[k]) for k in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_alike, old, new))
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, rel_tol=1e-4, abs_tol=1e-5) or str(old) == str(new)
    return old == new


def holds_work(copy: Path, blank: Path) -> bool:
    """Whether someone has typed in a working copy. Outputs are not work."""

    def typed(path: Path) -> list[str]:
        text = path.read_text(encoding="utf-8", errors="replace")
        if path.suffix == ".py":
            return [text]
        try:
            return [cell.source for cell in nbformat.reads(text, 4).cells if cell.source]
        except ValueError:
            return [text]

    return copy.exists() and blank.exists() and typed(copy) != typed(blank)


def generate(check: bool = False) -> tuple[list[Path], list[Path]]:
    """Write what is out of date, unless `check`. Returns those files, and the ones with work."""
    files, kept = blank_files() | data_files(), []
    for copy, blank in ((NOTEBOOK_FILE, BLANK_NOTEBOOK), (PACKAGE_FILE, BLANK_PACKAGE)):
        if holds_work(copy, blank):
            kept.append(copy)
        else:
            files[copy] = files[blank]
    stale = [
        path
        for path, text in files.items()
        if not path.exists() or path.read_text(encoding="utf-8") != text
    ]
    for path in [] if check else stale:
        write_atomic(path, files[path])
    return stale, kept


def solve() -> Path:
    """Run the lesson with its answers in a real kernel, and keep the outputs."""
    from nbclient import NotebookClient

    notebook = source_notebook()
    client = NotebookClient(
        notebook, coalesce_streams=True, record_timing=False, store_widget_state=False
    )
    # Readers of this copy have no kernel, so it gets still pictures in place of widgets.
    client.execute(cwd=str(NOTEBOOK_FILE.parent), env=os.environ | {"TRPO_LAB_STILL": "1"})
    notebook.metadata.pop("language_info", None)
    write_atomic(SOLVED_NOTEBOOK, nbformat.writes(notebook) + "\n")
    return SOLVED_NOTEBOOK
