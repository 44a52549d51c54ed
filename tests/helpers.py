"""Submissions and commands that several test files use."""

import csv
import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat

from autograder.assess import Assessor
from autograder.course.folder import open_course
from autograder.course.notebooks import exercises_file, notebooks
from trpo_lab.cli import main
from trpo_lab.homework.answers.work import read_work

ROOT = Path(__file__).parent.parent
SOLUTIONS = ROOT / "solutions"
COURSE = open_course()
WHOLE = COURSE.whole()
EXERCISES = COURSE.assignment.exercises
# From the sources, as the checkout's own copies may have been typed in.
BLANK_NOTEBOOK = nbformat.writes(notebooks(COURSE, "blank")["trpo"]) + "\n"
BLANK_PACKAGE = exercises_file(COURSE, "blank")
REFERENCE = (SOLUTIONS / "exercises.py").read_text(encoding="utf-8")


def answer_to(name):
    return REFERENCE[REFERENCE.index(f"def {name}(") :].partition("\n\n\ndef ")[0]


RIGHT = {name: answer_to(name) for name in EXERCISES}
NO_DAMPING = RIGHT["fvp_autograd"].replace("hessian_v + damping * v", "hessian_v")  # loses 4
KL = "def compute_kl(p, q):\n    return {}"
EXACT = "torch.distributions.kl_divergence(p, q)"


def script(**changes):
    return "import torch\n\n" + "\n\n".join((RIGHT | changes).values()) + "\n"


def filled(text, answers):
    """A notebook, with the cells of these ids filled in."""
    book = json.loads(text)
    for cell in book["cells"]:
        cell["source"] = answers.get(cell["id"], "".join(cell["source"]))
    return book


def notebook(answers=RIGHT, **changes):
    return filled(BLANK_NOTEBOOK, answers | changes)


def code_cell(source):
    return {"cell_type": "code", "metadata": {}, "outputs": [], "source": source}


def cells(*sources):
    return {"cells": [code_cell(x) if isinstance(x, str) else x for x in sources]}


def assessed(files, terms, runner):
    work = read_work({name: as_bytes(x) for name, x in files.items()}, terms.assignment.exercises)
    return Assessor(work, terms, runner).assess()


def as_bytes(content):
    text = json.dumps(content, indent=1) if isinstance(content, dict) else content
    return text.encode() if isinstance(text, str) else text


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(as_bytes(content))
    return root


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return buffer.getvalue()


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def grade(folder, out, *options):
    """Run `trpo-lab grade`, and return the rows of grades.csv by student."""
    assert main(["grade", str(folder), "--out", str(out), "--jobs", "1", *map(str, options)]) == 0
    return {row["student"]: row for row in read_csv(out / "grades.csv")}


def python(*args, cwd=ROOT, code=0, **env):
    """Run Python, require this exit code, and return all that it printed."""
    done = subprocess.run(
        [sys.executable, *map(str, args)],
        cwd=cwd,
        env=os.environ | env,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout + done.stderr


def untimed(history):
    return [{k: x for k, x in row.items() if "seconds" not in k} for row in history]
