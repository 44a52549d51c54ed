"""What release 0.1.0 (commit 150d9f6) promised. It made every file in released/.

Neither those files nor these tests may change: they stand for what users have stored and written.
One result is corrected: that release charged bob twice for his missing damping, and gave him 104.
"""

import json
import os
import shutil
import zipfile

import nbformat
import pytest
from helpers import ROOT, python, read_csv, write
from nbclient import NotebookClient
from nbgrader.api import Gradebook

from trpo_lab import evaluate, load_policy, resume
from trpo_lab.cli import main

RELEASED = ROOT / "tests/released"
NOTEBOOK = RELEASED / "class/ann/trpo.ipynb"


def totals(out):
    return {row["student"]: (row["total"], row["note"]) for row in read_csv(out / "grades.csv")}


def approximately(data):
    if isinstance(data, dict):
        return {key: approximately(value) for key, value in data.items()}
    if isinstance(data, list):
        return list(map(approximately, data))
    return pytest.approx(data, rel=1e-6) if isinstance(data, float) else data


def test_a_program_that_uses_the_public_names(tmp_path):
    output = python(RELEASED / "program.py", tmp_path, PYTHONPATH=str(ROOT), TRPO_LAB_SOLUTIONS="0")
    found = json.loads(next(line for line in output.splitlines() if line.startswith("{")))
    assert found == approximately(json.loads((RELEASED / "program.json").read_bytes()))


@pytest.mark.slow
def test_a_filled_in_notebook_runs_in_a_new_handout(tmp_path):
    assert main(["release", str(tmp_path / "new")]) == 0
    book = nbformat.read(NOTEBOOK, 4)
    NotebookClient(book).execute(cwd=str(tmp_path / "new/lab"), env=dict(os.environ))
    printed = "".join(o.get("text", "") for cell in book.cells for o in cell.get("outputs", []))
    assert printed.count("Checked: this notebook") == 6 and "Pendulum-v1: return" in printed


def test_an_answers_file_and_a_rubric():
    options = [f"--answers={RELEASED}/class/bob/answers.py", f"--rubric={RELEASED}/rubric.toml"]
    output = python("-m", "pytest", "autograder", *options, code=1)
    assert "106 / 110" in output and "The damping has no effect" in output


def test_a_grades_folder(tmp_path):
    out = shutil.copytree(RELEASED / "grades", tmp_path / "grades")
    before = read_csv(out / "grades.csv")
    rubric = f"--rubric={RELEASED / 'rubric.toml'}"
    assert main(["grade", str(RELEASED / "class"), f"--out={out}", rubric, "--jobs=1"]) == 0
    kept = [column for column in before[0] if column not in ("note", "version")]
    for old, new in zip(before, read_csv(out / "grades.csv"), strict=True):
        right = old | ({"total": "106", "fvp_autograd": "21"} if old["student"] == "bob" else {})
        assert [new[column] for column in kept] == [right[column] for column in kept]
    assert read_csv(out / "previous/run/grades.csv") == before
    secret = "course-secret.txt"
    assert (out / secret).read_bytes() == (RELEASED / "grades" / secret).read_bytes()


def test_a_whole_handout_handed_in_counts_for_its_answers_alone(tmp_path):
    for student in ("blank", "done"):
        with zipfile.ZipFile(RELEASED / "handout.zip") as archive:
            archive.extractall(tmp_path / "class" / student)
    write(tmp_path / "class/done/handout", {"lab/trpo.ipynb": NOTEBOOK.read_bytes()})
    assert main(["grade", str(tmp_path / "class"), f"--out={tmp_path / 'out'}", "--jobs=1"]) == 0
    found = totals(tmp_path / "out")
    assert found["done"] == ("100", "") and found["blank"][0] == "0"
    assert "blank" in found["blank"][1] and "trpo_lab/" not in found["blank"][1]


@pytest.mark.parametrize("method", ["trpo", "first_order"])
def test_a_run_is_evaluated_plotted_and_resumed(fns, tmp_path, method):
    out = shutil.copytree(RELEASED / "run" / method, tmp_path / "run")
    summary, log = json.loads((out / "summary.json").read_bytes()), read_csv(out / "progress.csv")
    returns = evaluate(load_policy(out), "Pendulum-v1", episodes=2)
    assert returns.mean() == pytest.approx(summary["eval_return"], rel=1e-3)
    assert main(["plot", str(out), "--out", str(tmp_path / "curves.png")]) == 0
    history = resume(out, fns, steps=768, progress=False).history
    assert [row["kl"] for row in history[:2]] == [float(row["kl"]) for row in log]
    assert [row["outcome"] for row in history[2:]] == ["accepted"]


def test_the_toggle(checkout):
    write(checkout, {".trpo-lab/solutions.json": (RELEASED / "solutions.json").read_bytes()})
    lines = python("-m", "trpo_lab", "solutions", "status", cwd=checkout).splitlines()
    assert [line.split()[0] for line in lines if "REFERENCE" in line] == ["cg", "linesearch"]


@pytest.mark.slow
def test_an_nbgrader_course(tmp_path):
    course = shutil.copytree(RELEASED / "nbgrader", tmp_path / "course")
    python("-m", "nbgrader", "generate_assignment", "trpo", cwd=course)
    assert main(["nbgrader", str(course), "--collect", str(RELEASED / "class")]) == 0
    python("-m", "nbgrader", "autograde", "trpo", cwd=course)
    with Gradebook(f"sqlite:///{course / 'gradebook.db'}") as book:
        code = {s.student.id: s.code_score for s in book.find_assignment("trpo").submissions}
    assert code == {"ann": 110, "bob": 106, "cy": 0}
    assert b"My answer to question 7." in (course / "autograded/ann/trpo/trpo.ipynb").read_bytes()
