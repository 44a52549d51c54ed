"""Finding answers in files as students really save them."""

import json

import pytest
from helpers import (
    BLANK_PACKAGE,
    EXERCISES,
    REFERENCE,
    RIGHT,
    as_bytes,
    code_cell,
    notebook,
    script,
    write,
)

from trpo_lab import LabError, load_functions
from trpo_lab.homework.answers.find import find_answers
from trpo_lab.homework.answers.load import load
from trpo_lab.homework.checks.verdict import check

KL = "def compute_kl(p, q):\n    return {}"
EXACT = "torch.distributions.kl_divergence(p, q)"


def passing(path):
    answers = find_answers(path, EXERCISES).answers()
    return {
        n
        for n, a in answers.items()
        if not a.syntax_error and check(EXERCISES[n], load(a), "").status == "passed"
    }


def cells(*sources):
    return {"cells": [code_cell(source) for source in sources]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("trpo (1).ipynb.json", notebook()),
        ("bom.ipynb", b"\xef\xbb\xbf" + as_bytes(notebook())),
        ("wide.ipynb", json.dumps(notebook()).encode("utf-16")),
        ("réponses.txt", ("# é\n" + REFERENCE).replace("\n", "\r\n").encode("cp1252")),
        ("cut.ipynb", as_bytes(notebook())[:-3000]),
        (
            "export.py",
            "get_ipython().system('pip list')\n" + script() + "input()\nwhile True: pass",
        ),
        ("magic.py", f"get_ipython().run_cell_magic('time', '', {script()!r})"),
        ("pasted.py", script().replace("    ", "\u00a0" * 4)),
        ("tabs.py", script().replace("    return", "\treturn")),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_however_it_was_saved(tmp_path, name, content):
    assert passing(write(tmp_path, {name: content})) == set(EXERCISES)


@pytest.mark.parametrize(
    "sources",
    [
        ["%%time\n!pip install x\n" + KL.format(EXACT + ".mean()") + "\n%matplotlib inline"],
        [f"def compute_kl(p, q):\n    kl = {EXACT}", "    kl = kl.mean()", "    return kl"],
        [
            KL.format("0"),
            KL.format(EXACT + ".mean()"),
            "def compute_kl(p, q):\n    raise NotImplementedError()",
        ],
        [KL.format(EXACT + ".mean()"), "test_once(compute_kl)", KL.format("0"), "compute_kl = 3"],
        [
            "from google.colab import drive",
            "ONE = 1; input()",
            KL.format(f"ONE * {EXACT}.mean()"),
            "ONE = 2",
        ],
        [
            KL.format("mean(kl(p, q))"),
            "def mean(x): return x.mean()",
            "from torch.distributions import kl_divergence as kl",
        ],
        [
            "from torch.distributions import *",
            "compute_kl = lambda p, q: kl_divergence(p, q).mean()",
        ],
        [f"def mine(p, q): return {EXACT}.mean()", "compute_kl = mine"],
        [
            "import logging; log = logging.getLogger(__name__)",
            KL.format(f"log.debug(1) or {EXACT}.mean()"),
        ],
        ["how = {}", "how['f'] = torch.mean", KL.format(f"how['f']({EXACT})")],
        [
            "kl = run('CartPole-v1')",
            f"def compute_kl(p, q):\n    kl = {EXACT}\n    return kl.mean()",
        ],
        [KL.format(EXACT + ".mean()"), "  print('oops')", "%%bash\nexit 1", "x = ("],
        ["how = {}", "how.update(f=torch.mean)", KL.format(f"how['f']({EXACT})")],
        ["how = {}", "for k in 'fg':\n  how[k] = torch.mean", KL.format(f"how['f']({EXACT})")],
        ["n = -1", "for k in 'fg':\n  n += 1", "n += 1", KL.format(f"n / 2 * {EXACT}.mean()")],
        ["with torch.no_grad():\n  ONE = 1", KL.format(f"ONE * {EXACT}.mean()")],
        ["def setup():\n  global ONE\n  ONE = 1", "setup()", KL.format(f"ONE * {EXACT}.mean()")],
        [
            "how = {}\ndef keep(f): how['f'] = f",
            "@keep\ndef average(x): return x.mean()",
            KL.format(f"how['f']({EXACT})"),
        ],
        [
            "from functools import singledispatch\n@singledispatch\ndef mean(x): return 0",
            "@mean.register(torch.Tensor)\ndef _(x): return x.mean()",
            KL.format(f"mean({EXACT})"),
        ],
    ],
)
def test_however_the_cells_were_arranged(tmp_path, sources):
    assert passing(write(tmp_path, {"a.ipynb": cells(*sources)})) == {"compute_kl"}


def test_experiments_and_settings_of_torch_are_left_out(tmp_path):
    book = cells(
        "import torch\nseen = []\ntorch.set_grad_enabled(False)",
        "for seed in range(3):\n  seen.append(run('CartPole-v1'))",
        "def trial():\n  seen.append(cg(abs, 1))\ntrial()",
        "while True:\n  seen.append(linesearch())",
        KL.format(f"seen.append(1) or {EXACT}.mean()"),
    )
    answer = find_answers(write(tmp_path, {"a.ipynb": book}), EXERCISES).answers()["compute_kl"]
    assert [text for _, _, text in answer.modules[""]][:-1] == ["import torch", "seen = []"]


@pytest.mark.parametrize("damage", ["    x = (", '    """unclosed', "    return return", "  x = 1"])
@pytest.mark.parametrize("name", ["compute_kl", "cg"])
def test_a_syntax_error_costs_only_its_own_function(tmp_path, name, damage):
    broken = RIGHT[name].replace("    ### END SOLUTION", damage)
    write(tmp_path, {"a.py": script(**{name: broken})})
    assert passing(tmp_path) == set(EXERCISES) - {name}
    with pytest.raises(LabError, match=f"{name}.*syntax error in a.py, line"):
        load_functions(tmp_path)


@pytest.mark.parametrize(
    ("line", "call"),
    [
        ("from helpers import average", "average"),
        ("import helpers", "helpers.average"),
        ("from trpo_lab.exercises import average", "average"),
        ("import trpo_lab.exercises as mine", "mine.average"),
    ],
)
def test_helpers_come_from_the_students_own_modules(tmp_path, line, call):
    helper = "import torch\ndef average(x): return torch.mean(x)\nraise SystemExit"
    book = cells(line, KL.format(f"{call}({EXACT})"))
    write(tmp_path, {"lab/a.ipynb": book, "helpers.py": helper, "trpo_lab/exercises.py": helper})
    assert passing(tmp_path) == {"compute_kl"}


def test_a_cell_beats_the_package_and_a_copy_of_the_solutions_is_ignored(tmp_path):
    write(
        tmp_path,
        {
            "lab/trpo.ipynb": notebook({"cg": RIGHT["cg"]}),
            "lab/.ipynb_checkpoints/trpo-checkpoint.ipynb": notebook(),
            "trpo_lab/exercises.py": RIGHT["cg"] + "\n" + RIGHT["compute_kl"],
            "solutions/exercises.py": REFERENCE,
        },
    )
    files = {
        name: answer.file for name, answer in find_answers(tmp_path, EXERCISES).answers().items()
    }
    assert files == {"cg": "lab/trpo.ipynb", "compute_kl": "trpo_lab/exercises.py"}


def test_a_stub_that_was_only_begun_gives_way_to_the_package(tmp_path):
    begun = "def cg(f_Ax, b):\n    x = b * 0\n    raise NotImplementedError()"
    write(tmp_path, {"a.ipynb": cells(begun, KL.format(0)), "exercises.py": script()})
    assert passing(tmp_path) == set(EXERCISES) - {"compute_kl"}
    assert find_answers(tmp_path, EXERCISES).passed_over == {"compute_kl": "exercises.py"}


def test_what_cannot_be_used_is_refused_with_a_reason(tmp_path):
    write(tmp_path, {"two/a.py": script(), "two/b.py": script(cg="def cg(f, b): return b")})
    write(tmp_path, {"a.pdf": b"%PDF-1.7", "empty.ipynb": b"", "blank.py": BLANK_PACKAGE})
    for name, reason in {
        "two": "different answers to cg",
        "a.pdf": "not a notebook",
        "empty.ipynb": "is empty",
        "blank.py": "Not written: Exercise 1",
        "absent": "no file or folder",
    }.items():
        with pytest.raises(LabError, match=reason):
            load_functions(tmp_path / name)
