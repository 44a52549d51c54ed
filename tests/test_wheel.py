"""The kit as a wheel, far from any checkout: one course, graded alike in three ways."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import nbformat
import pytest
from helpers import NO_DAMPING, RIGHT, filled, python, read_csv, script, write
from nbclient import NotebookClient
from nbgrader.api import Gradebook

from autograder.isolation import sandbox

SETTINGS = """version = 1
title = "RL, homework 4"
chapters = ["trpo", "extra"]
given = ["fvp_finite_diff"]
skip_questions = ["q6"]
"""
EXTRA = """# %%
from trpo_lab import test_once

# %% [markdown]
# **Question.** Why discount?

# %% [markdown] nbgrader={"grade_id": "why", "points": 2}
# So that the sum of an endless stream of rewards is finite.
"""
RETURNS = """import torch
def discounted_returns(r, gamma=0.99):
    return torch.stack([r[t:] @ gamma ** torch.arange(len(r) - t).to(r) for t in range(len(r))])"""


@pytest.fixture
def site(checkout, tmp_path):
    python("-c", "from setuptools import build_meta; build_meta.build_wheel('dist')", cwd=checkout)
    with zipfile.ZipFile(next((checkout / "dist").glob("*.whl"))) as wheel:
        assert all(name.startswith("trpo_lab") for name in wheel.namelist())
        wheel.extractall(tmp_path / "site-packages")
    shutil.rmtree(checkout)
    return tmp_path / "site-packages"


@pytest.mark.skipif(bool(sandbox.why_unavailable()), reason="needs bubblewrap")
def test_the_sandbox_hides_the_solutions_inside_a_wheel(site, tmp_path):
    paths = [
        str(site / "trpo_lab_kit" / x) for x in ("solutions/exercises.py", "autograder/rubric.py")
    ]
    peek = (
        f"def cg(*a, **k):\n    import os\n    raise ValueError(list(map(os.path.exists, {paths})))"
    )
    write(tmp_path, {"ann.py": script(cg=peek)})
    words = "-m", "trpo_lab", "check", "--answers=ann.py"
    output = python(*words, cwd=tmp_path, code=1, PYTHONPATH=str(site))
    assert all(map(os.path.exists, paths)) and "ValueError: [False, True]" in output


def test_an_installed_kit_hands_nothing_in(site, tmp_path):
    said = python("-m", "trpo_lab", "submit", cwd=tmp_path, code=1, PYTHONPATH=str(site))
    assert said.startswith("trpo-lab: An installed kit") and not list(site.glob("*.zip"))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Gradescope runs Linux")
def test_a_course_from_init_to_equal_totals(site, tmp_path):
    course, env = tmp_path / "mon cours", {"PYTHONPATH": str(site), "HOME": str(tmp_path)}

    def run(*words, cwd=course, code=0):
        return python("-m", *words, cwd=cwd, code=code, **env)

    run("trpo_lab", "init", course, cwd=tmp_path)
    example = (course / "exercises/_example.py").read_text(encoding="utf-8") + 'CHAPTER = "extra"\n'
    own = {"chapters/extra.py": EXTRA, "exercises/discounted_returns.py": example}
    write(course, own | {"course.toml": SETTINGS})
    said = run("trpo_lab", "release", tmp_path / "handout")
    assert "Code: 95 points" in said and "Written questions: 7, for 19 points" in said
    assert (tmp_path / "handout/LICENSE").read_bytes().startswith(b"MIT")

    run("trpo_lab", "generate")
    said = run("trpo_lab", "submit", cwd=course / "lab")  # as its notebook's last cell does
    assert "0 / 95" in said and (course / "submission.zip").exists()

    # The lecture: a blank notebook of the course runs, on the reference.
    run("trpo_lab", "generate")
    run("trpo_lab", "solutions", "on")
    book = nbformat.read(course / "lab/extra.ipynb", 4)
    book.cells.insert(0, nbformat.v4.new_code_cell("import torch"))
    NotebookClient(book).execute(cwd=str(course / "lab"), env=os.environ | env)
    assert "passed all 4 cases. Checked: the REFERENCE" in book.cells[-1].outputs[0].text

    right = RIGHT | {"discounted_returns": RETURNS, "q1": "Because.", "why": "To converge."}
    del right["fvp_finite_diff"]
    slips = {"fvp_autograd": NO_DAMPING, "discounted_returns": RETURNS.replace("0.99", "0.9")}
    expected = {"ann": 95, "bob": 89, "cy": 0}
    for student, answers in {"ann": right, "bob": right | slips, "cy": {}}.items():
        for blank in (tmp_path / "handout/lab").iterdir():
            write(tmp_path / "class" / student, {blank.name: filled(blank.read_bytes(), answers)})
    own_score = run(
        "pytest", "autograder", "--answers=../class/bob", cwd=tmp_path / "handout", code=1
    )
    assert re.search(r"total +89 / 95", own_score) and "released with" not in own_score

    def grade(*options):
        said = run("trpo_lab", "grade", "../class", "--out=grades", "--jobs=1", *options)
        return {row["student"]: row for row in read_csv(course / "grades/grades.csv")}, said

    rows, said = grade()
    assert {name: float(row["total"]) for name, row in rows.items()} == expected
    assert "Note" not in said and "fvp_finite_diff" not in rows["ann"]
    run("trpo_lab", "quiz", "../class/ann", "--out=quiz", "--jobs=1")
    assert "The surrogate" in (course / "quiz/quiz.html").read_text(encoding="utf-8")

    def autograde(*options):
        run("nbgrader", "autograde", "trpo", *options, cwd=tmp_path / "nb")
        with Gradebook(f"sqlite:///{tmp_path / 'nb/gradebook.db'}") as gradebook:
            work = gradebook.find_assignment("trpo")
            return {s.student.id: s.code_score for s in work.submissions}, work.max_score

    run("trpo_lab", "nbgrader", "nb", "--course", course, "--collect=class", cwd=tmp_path)
    run("nbgrader", "generate_assignment", "trpo", cwd=tmp_path / "nb")
    assert autograde() == (expected, 95 + 19)
    for name, answer in {"trpo": b"Because.", "extra": b"To converge."}.items():
        assert answer in (tmp_path / f"nb/autograded/ann/trpo/{name}.ipynb").read_bytes()

    run("trpo_lab", "gradescope", "autograder.zip")
    for student, total in expected.items():
        root = tmp_path / "gradescope" / student
        shutil.unpack_archive(course / "autograder.zip", root / "source")
        shutil.copytree(tmp_path / "class" / student, root / "submission")
        script = shutil.copy(root / "source/run_autograder", root)
        subprocess.run(["bash", script], env=os.environ | {"TRPO_LAB_VENV": sys.prefix}, check=True)
        assert json.loads((root / "results/results.json").read_bytes())["score"] == total

    # A rubric that comes with a later collection is used, and `grade` is told of the difference.
    rubric = (course / "rubric.toml").read_text(encoding="utf-8").replace("core = 9", "core = 19")
    write(tmp_path, {"more.toml": rubric})
    said = run("trpo_lab", "nbgrader", "nb", "--collect=class", "--rubric=more.toml", cwd=tmp_path)
    assert "it had 95 points, and now has 105" in said and "--force" in said
    assert autograde("--force") == ({"ann": 105, "bob": 99, "cy": 0}, 105 + 19)
    assert "nbgrader has another rubric" in grade("--marks=../nb")[1]
