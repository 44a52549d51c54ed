"""Taking answers out of files as students really save them, for `load_functions`."""

import builtins
import json

import pytest
from helpers import (
    BLANK_PACKAGE,
    COURSE,
    EXACT,
    EXERCISES,
    KL,
    REFERENCE,
    RIGHT,
    as_bytes,
    cells,
    notebook,
    script,
    write,
)

from trpo_lab import LabError, load_functions
from trpo_lab.files import decode
from trpo_lab.homework.answers import statements
from trpo_lab.homework.answers.choose import select
from trpo_lab.homework.answers.load import load
from trpo_lab.homework.checks.verdict import check


def answers_in(path):
    return select(COURSE.assignment, path, False)


def passing(path):
    answers = answers_in(path)
    return {
        n
        for n, a in answers.items()
        if not a.syntax_error and check(EXERCISES[n], load(a), "").status == "passed"
    }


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
        (
            "greek.py",
            f"# coding: iso8859-7\nα = 1\n{script()}".replace(
                "-(", "-'α'.count('\\u03b1') * ("
            ).encode("iso8859-7"),
        ),
        (
            "merged.ipynb",
            as_bytes(notebook()).replace(
                b' "cells": [\n',
                b'<<<<<<< HEAD\n "a": 1,\n=======\n "a": 2,\n>>>>>>> x\n "cells": [\n',
            ),
        ),
        (
            "old.ipynb",
            {
                "nbformat": 3,
                "nbformat_minor": 0,
                "worksheets": [
                    {"cells": [{"cell_type": "code", "input": script(), "outputs": []}]}
                ],
            },
        ),
        (
            "colab.py",
            "# Commented out IPython magic to ensure Python compatibility.\n# %%time\n# "
            + script().replace("\n", "\n# ")
            + "\n",
        ),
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
        [KL.format("0"), "test_once(compute_kl)", KL.format(EXACT + ".mean()")],
        [
            "%time ONE = 1",
            "if __name__ == '__main__':\n  TWO = 2",
            KL.format(f"display(1) and {EXACT}.mean() * (TWO - ONE)"),
        ],
        [f"class A:\n  def f(self, p, q): return {EXACT}.mean()", "compute_kl = A().f"],
        [
            "%%writefile h.py\ndef mean(x): return x.mean()",
            "from h import mean",
            KL.format(f"mean({EXACT})"),
        ],
        ["@torch.compile\n" + KL.format(EXACT + ".mean()")],
        [KL.format(f"ONE * {EXACT}.mean()"), "    ONE = 1"],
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
    answer = answers_in(write(tmp_path, {"a.ipynb": book}))["compute_kl"]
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
    files = {name: answer.file for name, answer in answers_in(tmp_path).items()}
    assert files == {"cg": "lab/trpo.ipynb", "compute_kl": "trpo_lab/exercises.py"}


def test_a_stub_that_was_only_begun_gives_way_to_the_package(tmp_path):
    begun = "def cg(f_Ax, b):\n    x = b * 0\n    raise NotImplementedError()"
    write(tmp_path, {"a.ipynb": cells(begun, KL.format(0)), "exercises.py": script()})
    assert passing(tmp_path) == set(EXERCISES) - {"compute_kl"}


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


def test_loading_has_no_side_effect(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    book = notebook()
    noise = "print(1)", "f = open('a', 'w')", "!touch b", "%%writefile c.py\n1", "test_once(cg)"
    book["cells"] += cells(*noise, "if __name__ == '__main__':\n  cg = open('d', 'w'); print(1)")[
        "cells"
    ]
    assert callable(load_functions(write(tmp_path, {"a.ipynb": book})).cg)
    assert [path.name for path in tmp_path.iterdir()] == ["a.ipynb"] and not capsys.readouterr().out


@pytest.mark.parametrize("cell", ["    x = 1", "    return x", "  x = (", "!ls\nx = 1"])
def test_the_parsing_grows_as_the_notebook_does(tmp_path, monkeypatch, cell):
    parsed, real = [], builtins.compile
    monkeypatch.setattr(
        builtins, "compile", lambda code, *a, **k: (parsed.append(code), real(code, *a, **k))[1]
    )
    book = cells(KL.format(EXACT + ".mean()"), *[cell] * 2000)
    assert "compute_kl" in answers_in(write(tmp_path, {"a.ipynb": book}))
    assert sum(len(code) for code in parsed if isinstance(code, str)) < 20 * 2000 * len(cell)


def test_reading_has_a_time_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(statements, "READING_SECONDS", 0)
    with pytest.raises(LabError, match="could not be read in 0 s"):
        load_functions(write(tmp_path, {"a.py": script()}))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_text_comes_back_from_any_usual_encoding(encoding):
    for text in ("é", "Zoë – “x”\n", "a,b\r\n" * 999 + "ß"):
        assert decode(text.encode(encoding)) == text
