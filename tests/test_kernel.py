"""The hand-out in a student's kernel: set-up, Colab, prints and interrupts."""

import json
import os
import shutil
import sys
import zipfile

import nbformat
import pytest
from helpers import COURSE, RIGHT, notebook, python, read_csv, write
from nbclient import NotebookClient

from autograder.course.release import release
from benchmarks.versions import COLAB
from trpo_lab.cli import main
from trpo_lab.lesson.ready import NotReady, check_setup

SETUP, IMPORTS, *_, SUBMIT = (c["source"] for c in notebook()["cells"] if c["cell_type"] == "code")


@pytest.fixture(scope="module")
def handout(tmp_path_factory):
    return release(COURSE, tmp_path_factory.mktemp("release") / "handout").with_suffix("")


def shown(folder, *sources):
    """The text below each cell."""
    book = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    NotebookClient(book, allow_errors=True).execute(cwd=str(folder), env=dict(os.environ))
    return [
        "".join(o.get("text") or "\n".join(o.get("traceback", ())) for o in cell.outputs)
        for cell in book.cells
    ]


def test_the_set_up_names_what_is_old_or_missing_and_the_remedy(handout, tmp_path):
    write(tmp_path, {"gymnasium.py": "__version__ = '0.29.1'"})
    start = f"import sys; sys.path.insert(0, {str(tmp_path)!r})\n"
    said = python("-c", start + SETUP, cwd=handout / "lab", code=1)
    assert "gymnasium 0.29.1 is too old" in said and '%pip install "gymnasium>=1.1"' in said
    with pytest.raises(NotReady, match='install "no-such-library>=1"$'):
        check_setup("no-such-library>=1 torch>=2.1 numpy>=1.26")
    assert "Unzip the whole" in python("-S", "-c", SETUP, cwd=tmp_path, code=1)


@pytest.mark.slow
def test_on_colab_the_notebook_on_the_screen_is_handed_in(handout, tmp_path):
    drive, content = write(tmp_path, {"a.ipynb": notebook()}) / "a.ipynb", tmp_path / "content"
    content.mkdir()
    shutil.copy(handout.with_suffix(".zip"), content / "handout (1).zip")
    *_, silent, _, said = shown(
        content,
        COLAB.format(book=str(drive)),
        SETUP,
        "kept, reply = reply, None",  # as after a time-out
        SUBMIT,
        "reply = kept",
        SUBMIT,
    )
    assert "Download .ipynb" in silent and "/ 100" not in silent
    assert "100 / 100" in said and "browser now downloads" in said
    made = content / "handout/submission.zip"
    with zipfile.ZipFile(made) as archive:
        assert json.loads(archive.read("lab/from_colab.ipynb")) == notebook()
    assert main(["grade", str(made), f"--out={tmp_path / 'out'}"]) == 0
    assert read_csv(tmp_path / "out/grades.csv")[0]["total"] == "100"
    said = python("-m", "trpo_lab", "check", cwd=handout, code=1, COLAB_RELEASE_TAG="x")
    assert "cannot see the notebook on your screen" in said


@pytest.mark.skipif(sys.platform == "win32", reason="the cell interrupts itself with a signal")
def test_a_print_does_not_flood_and_an_interrupt_is_short(handout):
    chatty = RIGHT["cg"].replace("    ### BEGIN SOLUTION", "    say('b is', b.norm())")
    *_, trained, interrupted, after = shown(
        handout / "lab",
        SETUP,
        IMPORTS,
        "\n".join([*RIGHT.values(), "def say(*words): print(*words)", chatty]),
        "done = run('CartPole-v1', my_functions(globals()), progress=False, eval_episodes=1)",
        "import os, signal\ndef stuck(obs):\n    while True: os.kill(os.getpid(), signal.SIGINT)\n"
        "run('CartPole-v1', my_functions(globals()), callbacks=[lambda *x: stuck(x)], progress=False)",
        "print(done.summary['answers']['cg'])",
    )
    assert trained.count("b is") == 5 and "Your cg prints" in trained
    lines = interrupted[interrupted.index("Interrupted") :].splitlines()
    assert len(lines) <= 4 and "in stuck:  while True" in lines[-1]
    assert after == "this notebook\n"
