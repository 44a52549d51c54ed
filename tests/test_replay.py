"""What passes in the notebook is what gets graded, and a person is told when it is not."""

from dataclasses import replace

import pytest
from helpers import COURSE, EXACT, KL, RIGHT, as_bytes, assessed, cells, code_cell, notebook, script

from autograder.isolation.strangers import runner_for_strangers
from benchmarks.agreement import disagreements
from benchmarks.honest import WAYS, generated
from trpo_lab.homework.answers.notebook import digest_of

GOOD, BAD, TEST = KL.format(EXACT + ".mean()"), KL.format(EXACT + ".sum()"), "test_once(compute_kl)"
HELPED, HELPER = KL.format(f"mean({EXACT})"), "def mean(x): return x.mean()"
STUB = "def compute_kl(p, q):\n    raise NotImplementedError()"
PASSED = code_cell(TEST) | {
    "outputs": [{"output_type": "stream", "text": "Exercise 2 (compute_kl) passed all 9 cases."}]
}


@pytest.fixture(scope="module")
def grade():
    terms = replace(COURSE.terms("secret"), rubric=replace(COURSE.rubric, seconds=1))
    with runner_for_strangers(terms.rubric, warm=True) as runner:
        yield lambda files: assessed(files, terms, runner)


def outcome(grade, sources, files=None):
    """compute_kl's points, and the note."""
    result = grade({"lab/a.ipynb": cells(*sources, script(compute_kl=""))} | (files or {}))
    return result.scores[1].points, " ".join(result.doubts)


def lesson(source):
    return code_cell(source) | {"metadata": {"trpo_lab": {"digest": digest_of({"source": source})}}}


@pytest.mark.slow
def test_generated_notebooks_score_as_test_once_says_in_a_real_kernel(tmp_path):
    assert disagreements(generated(1 + len(WAYS) // 6, seed=0), tmp_path) == {}


@pytest.mark.parametrize(
    ("sources", "files"),
    [
        ([BAD, TEST, GOOD], {}),
        ([GOOD, TEST, BAD], {}),
        ([GOOD, STUB], {}),
        ([HELPER, HELPED, "mean = None"], {}),
        (["how = [1]", KL.format(f"how[0] * {EXACT}.mean()"), TEST, "how[0] = 2"], {}),
        ([STUB, GOOD.replace("compute_kl", "mine"), "test_once(mine, 'compute_kl')"], {}),
        (["compute_kl = make()", f"def make(): return lambda p, q: {EXACT}.mean()"], {}),
        ([BAD, "import absent\n" + GOOD], {}),
        (["ONE = 1\nimport absent\nONE = 2", KL.format(f"ONE * {EXACT}.mean()"), TEST], {}),
        (["%pylab inline", "t = %timeit -o -n 9 abs(1)", KL.format(f"float(sign(t.best)) * {EXACT}.mean()")], {}),
        (["In [4]: " + GOOD.replace("\n", "\n   ...: ")], {}),
        ([">>> " + GOOD.replace("\n", "\n... ")], {}),
        ([GOOD, "1 / 0\n" + BAD, TEST], {}),
        ([BAD, "from trpo_lab import run\nbest = max(run('CartPole-v1').history) + 1\n" + GOOD], {}),
        (["import absent as a, torch.distributions as D", KL.format("D.kl_divergence(p, q).mean()")], {}),
        (["from absent import Float", GOOD.replace("p, q):", "p: Float, q):")], {}),
        ([STUB, {"cell_type": "markdown", "source": f"Mine:\n```python\n{GOOD}\n```"}], {}),
        ([STUB, "%%writefile ../trpo_lab/exercises.py\n" + GOOD], {}),
        ([{"cell_type": "markdown", "source": BAD}], {"a.py": GOOD}),
        (["import IPython", GOOD.replace("compute_kl", "mine") + "\nmine", "compute_kl = _"], {}),
        (["@torch.compile\n" + GOOD], {}),
        ([f"class KL(torch.nn.Module):\n  def forward(self, p, q): return {EXACT}.mean()", "compute_kl = KL()"], {}),
        (["import matplotlib.pyplot as plt", GOOD.replace("return", "x, y, w, h = plt.figure().bbox.bounds; plt.close(); return")], {}),
        (["import nbimporter\nfrom helpers import mean", HELPED], {"lab/helpers.ipynb": cells(HELPER)}),
        (["from ipynb.fs.full.helpers import mean", HELPED], {"lab/helpers.ipynb": cells(HELPER)}),
        (["%run ./helpers.ipynb", HELPED], {"lab/helpers.ipynb": cells("%matplotlib inline\n" + HELPER)}),
        (["%cd /content/drive/MyDrive", "from helpers import mean", HELPED], {"x/Helpers.py": HELPER}),
        (["from trpo_lab.mine import mean", HELPED], {"trpo_lab/mine.py": f"def broken(:\n  1\n{HELPER}"}),
        (["from helpers import mean", HELPED], {"helpers.py": f"while True: pass\n{HELPER}"}),
        (["ONE = np.loadtxt('data/one.csv').item()", KL.format(f"ONE * {EXACT}.mean()")], {"lab/data/one.csv": "1"}),
        (["%load_ext autoreload\n%autoreload 2", "%%writefile h.py\ndef mean(x): return 0", "from h import mean", "%%writefile h.py\n" + HELPER, HELPED], {}),
        (["kept = []\nwhile True: kept.append(bytes(10**5))", GOOD], {}),
        (["torch.set_default_device('cuda')", GOOD], {}),
        (["input()", "import time; time.sleep(999)", "import os; os._exit(0)", GOOD], {}),
        ([HELPER, *(f"while True: {n}" for n in range(30)), HELPED], {}),
        ([lesson("ONE = 1\nwhile True: pass"), KL.format(f"ONE * {EXACT}.mean()")], {}),
    ],
)  # fmt: skip
def test_an_honest_notebook_earns_its_points_with_no_note(grade, sources, files):
    assert outcome(grade, sources, files) == (15, "")


def test_the_lessons_own_cells_are_not_run_unless_they_are_changed(grade):
    slow = lesson("while True: pass")
    assert grade({"a.ipynb": cells(slow, GOOD)}).repairs == []
    assert "hung" in grade({"a.ipynb": cells(slow | {"source": "while 1: pass"}, GOOD)}).repairs[0]


@pytest.mark.parametrize(
    ("sources", "files", "note"),
    [
        ([BAD, TEST], {}, ""),
        ([GOOD, TEST, BAD, TEST], {}, "cell 3 earns 0; lab/a.ipynb, cell 1 earns 15"),
        ([BAD], {"a.py": GOOD}, "a.py, line 1 earns 15"),
        ([BAD, PASSED], {}, "shows compute_kl passing, but run from the top it earns 0"),
        ([HELPED], {}, "NameError: name 'mean' is not defined"),
        (["from helpers import mean", HELPED], {}, "No module named 'helpers'"),
        ([STUB, "from mine import *"], {}, "No module named 'mine'"),
        ([STUB, "%run mine.py"], {}, "mine.py was not handed in"),
        (["!echo ONE = 1 > one.py", "from one import ONE", KL.format("ONE")], {}, "a shell line, which"),
        ([KL.format("open('one.txt')")], {}, "FileNotFoundError"),
        ([KL.format('f"{"a"!!}"')], {}, "newer Python"),
        (['def mean(x): return f"{"a"!!}"', HELPED], {}, "newer Python"),
        (["ONE = sum(range(10**12))", KL.format(f"ONE * {EXACT}.mean()")], {}, "Left out, as it hung"),
    ],
)  # fmt: skip
def test_a_person_is_told_why_points_were_lost(grade, sources, files, note):
    points, said = outcome(grade, sources, files)
    assert points == 0 and (note in said if note else said == "")


def test_each_of_two_notebooks_is_said_to_earn_what_it_would_alone(grade):
    files = {"a.ipynb": notebook(), "b.ipynb": notebook(compute_kl=BAD)}
    assert "a.ipynb earns 100; b.ipynb earns 85." in grade(files).reason
    files = {
        "a.ipynb": cells(GOOD),
        "b.ipynb": cells(BAD, RIGHT["cg"]),
        "c.py": RIGHT["linesearch"],
    }
    assert "a.ipynb earns 35; b.ipynb earns 40." in grade(files).reason


def test_a_merge_conflict_in_an_answer_waits_for_a_person(grade):
    conflict = f"<<<<<<< HEAD\n{GOOD}\n=======\n{BAD}\n>>>>>>> theirs"
    reason = grade({"a.py": script(compute_kl=conflict)}).reason
    assert "first side of a merge conflict) earns 100" in reason and "earns 85" in reason


def test_a_notebook_that_cannot_be_got_through_has_no_grade(grade):
    book = cells(*(f"import os; compute_kl = os._exit({n})" for n in range(9)), RIGHT["cg"])
    result = grade({"a.ipynb": as_bytes(book)})
    assert result.status == "could not grade" and "crashed at a.ipynb, cell 9" in result.reason
