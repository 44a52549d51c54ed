"""Does an answer get full marks just when `test_once` passes it in a real kernel?

The kernel runs each notebook from the top, but for the lesson's cells that draw or train, and then
calls `test_once` on each name once more. The grader gets the whole notebook.
"""

import argparse
import csv
import json
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_markdown_cell

from autograder.course.folder import open_course
from autograder.course.grade import Options, grade
from autograder.course.notebooks import notebooks
from autograder.course.release import handout_files
from autograder.rubric import tomllib
from benchmarks.honest import Spec, generated
from trpo_lab.files import write_atomic
from trpo_lab.runs.jobs import cores

COURSE = open_course()
BLIND = Path(__file__).with_name("blind_notebooks.toml")
# Notes the outcome of each call of test_once, even if its output is captured or its error caught.
_SPY = """
import json, sys
def spy(session, log):
    name_of, require_pass = session.name_of, session.require_pass
    def note(name, passed):
        with open(log, "a") as file:
            print(json.dumps([name, passed]), file=file)
        return name
    def checked(exercise, fn, *preface):
        verdict = require_pass(exercise, fn, *preface)
        if not preface:
            note(exercise.name, True)
        return verdict
    session.name_of, session.require_pass = lambda *args: note(name_of(*args), False), checked
    session.the_end = lambda: note("end", False)
spy(sys.modules["trpo_lab.homework.checks.session"], {log!r})
"""


def notebook_of(spec: Spec) -> nbformat.NotebookNode:
    book = notebooks(COURSE, "blank")["trpo"]
    cells: list[nbformat.NotebookNode] = []
    plain = {name: [task.definition] for name, task in COURSE.tasks.items()}

    def new(texts: list[str]) -> list[nbformat.NotebookNode]:
        return [new_markdown_cell(x[3:]) if x[:3] == "md:" else new_code_cell(x) for x in texts]

    for cell in book.cells:
        cells += new((plain | spec)[cell.id]) if cell.id in plain | spec else [cell]
        cells += new(spec.get("start", [])) if cell.id == "imports" else []
    book.cells = cells + new(spec.get("end", []))
    return book


def in_a_kernel(home: Path) -> tuple[dict[str, bool], dict[str, bool]]:
    """Whether each exercise passes at its last `test_once`, and at the end."""
    book, log = nbformat.read(home / "lab" / "trpo.ipynb", 4), home / "outcomes.jsonl"
    cells = [c for c in book.cells if "nbgrader" in c.metadata or "trpo_lab" not in c.metadata]
    session = "__import__('sys').modules['trpo_lab.homework.checks.session']"
    last = [f"{session}.the_end()", *(f"{session}.test_once({x}, {x!r})" for x in COURSE.tasks)]
    spy = new_code_cell(_SPY.format(log=str(log)))
    book.cells = [*cells[:2], spy, *cells[2:], *map(new_code_cell, last)]
    client = NotebookClient(book, allow_errors=True, timeout=120, interrupt_on_timeout=True)
    client.execute(cwd=str(home / "lab"), env=dict(os.environ), stderr=subprocess.DEVNULL)
    outcomes = list(map(json.loads, log.read_bytes().splitlines()))
    end = outcomes.index(["end", False])
    return dict(outcomes[:end]), dict(outcomes[end:])


def disagreements(specs: list[Spec], root: Path, jobs: int = 1) -> dict[str, str]:
    """By notebook. One that has lost points with no note begins with SILENT."""
    handout = handout_files(COURSE)
    for spec in specs:
        files = spec.get("files", {}) | {"lab/trpo.ipynb": nbformat.writes(notebook_of(spec))}
        for folder, contents in (("class", files), ("homes", handout | files)):
            for name, content in contents.items():
                write_atomic(root / folder / spec["name"] / name, content)
    with ThreadPoolExecutor(jobs) as pool:
        truths = list(pool.map(in_a_kernel, [root / "homes" / spec["name"] for spec in specs]))
    grade(root / "class", root / "grades", COURSE, Options(jobs=jobs))
    with (root / "grades" / "grades.csv").open(encoding="utf-8") as file:
        rows = {row["student"]: row for row in csv.DictReader(file)}
    found: dict[str, str] = {}
    passing, only_at_end = 0, 0
    for spec, (at_test, at_end) in zip(specs, truths, strict=True):
        row = rows[spec["name"]]
        for name in COURSE.tasks:
            passes = bool(at_test.get(name) or at_end.get(name))
            passing, only_at_end = (
                passing + passes,
                only_at_end + (passes and not at_test.get(name)),
            )
            if passes != (row[name] == f"{COURSE.rubric.most(name):g}"):
                silent = "SILENT " * (passes and not row["note"])
                said = f"{silent}{name} passes: {passes}; points: {row[name]}; note: {row['note']}"
                found[spec["name"]] = found.get(spec["name"], "") + said
    print(f"Answers that pass: {passing}, of which only at the end: {only_at_end}.")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--generated", type=int, metavar="N", help="in place of the blind ones")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the class and grades here")
    args = parser.parse_args()
    if args.generated:
        specs = generated(args.generated, args.seed)
    else:
        specs = tomllib.loads(BLIND.read_text(encoding="utf-8"))["notebook"]
    with tempfile.TemporaryDirectory() as name:
        found = disagreements(specs, args.keep or Path(name), cores())
    for notebook, how in found.items():
        print(f"{notebook}: {how}")
    print(f"{len(specs) - len(found)} of {len(specs)} notebooks agree on every exercise.")


if __name__ == "__main__":
    main()
