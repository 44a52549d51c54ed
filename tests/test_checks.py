"""test_once and its messages."""

import random
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import BLANK_PACKAGE, EXERCISES, RIGHT, write

from trpo_lab import LabError, my_functions, test_once
from trpo_lab.errors import CheckFailed, NotWrittenYet
from trpo_lab.homework.answers import choose
from trpo_lab.homework.checks.verdict import check


@pytest.fixture(autouse=True)
def blank_package(monkeypatch, tmp_path):
    monkeypatch.setenv("TRPO_LAB_SOLUTIONS", "0")
    monkeypatch.setattr(choose, "PACKAGE_FILE", write(tmp_path, {"a.py": BLANK_PACKAGE}) / "a.py")


def test_unwritten_is_told_from_wrong():
    def cg(f_Ax, b, cg_iters=10, residual_tol=1e-10):
        """Still a stub."""
        raise NotImplementedError()

    def half_done(f_Ax, b, **options):
        print(b)
        raise NotImplementedError()

    for function in (cg, half_done):
        with pytest.raises(NotWrittenYet, match="not written yet"):
            test_once(function, "cg")
    with pytest.raises(CheckFailed, match="Smallest failing case"):
        test_once(lambda f_Ax, b, **options: b, "cg")
    with pytest.raises(NotWrittenYet, match=r"waits for Exercise 5 \(cg\)"):
        my_functions({"cg": cg}, "cg")
    with pytest.raises(LabError, match="uncalled"):
        test_once(torch.ones(1))


def test_a_function_is_known_by_the_name_that_it_was_given(fns, capsys):
    scope = {"test_once": test_once, "mine": fns.compute_kl}
    exec("compute_kl = lambda p, q: mine(p, q)\ntest_once(compute_kl)", scope)
    assert "(compute_kl) passed" in capsys.readouterr().out


def test_only_passes_are_remembered_until_something_is_redefined():
    scope = {"torch": torch, "calls": []}
    exec(
        "def compute_kl(p, q):\n    calls.append(1)\n    return reduce(torch.distributions.kl_divergence(p, q))",
        scope,
    )
    exec("def reduce(x): return x.sum()", scope)
    for _ in range(2):
        with pytest.raises(CheckFailed):
            test_once(scope["compute_kl"])
    exec("def reduce(x): return x.mean()", scope)
    test_once(scope["compute_kl"])
    scope["calls"].clear()
    test_once(scope["compute_kl"])
    assert not scope["calls"]
    exec("def reduce(x): return x.max()", scope)
    with pytest.raises(CheckFailed):
        test_once(scope["compute_kl"])


def test_the_random_state_is_left_alone(fns):
    def draws():
        return random.random(), np.random.rand(), torch.rand(1).item()

    def seed():
        random.seed(1), np.random.seed(1), torch.manual_seed(1)

    seed()
    expected = draws()
    seed()
    test_once(lambda p, q: (draws(), fns.compute_kl(p, q))[1], "compute_kl")
    assert draws() == expected


def test_a_stub_falls_back_on_the_package_and_then_the_toggle(monkeypatch, capsys, tmp_path):
    def cg():
        raise NotImplementedError

    monkeypatch.setenv("TRPO_LAB_SOLUTIONS", "1")
    test_once(cg)
    assert "REFERENCE" in capsys.readouterr().out
    (tmp_path / "mine.py").write_text(RIGHT["cg"], encoding="utf-8")
    monkeypatch.setattr(choose, "PACKAGE_FILE", tmp_path / "mine.py")
    test_once(cg)
    assert "mine.py" in capsys.readouterr().out


def test_a_syntax_error_in_the_latest_edit_is_not_hidden_by_the_old_definition(fns, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    monkeypatch.setattr(
        sys.modules["__main__"], "In", [RIGHT["cg"], "def cg(f, b):\n  ("], raising=False
    )
    with pytest.raises(CheckFailed, match="syntax error"):
        test_once(fns.cg)


def test_an_exception_shows_the_students_own_line():
    def cg(f_Ax, b, **options):
        print("so far so good")
        return f_Ax(b[:1])

    text = check(EXERCISES["cg"], cg, "here").text
    assert "in cg:  return f_Ax(b[:1])" in text and "so far so good" in text
    assert "Traceback" not in text and "probes.py" not in text


def test_exits_and_endless_loops_are_failures():
    def endless(f_Ax, b, **options):
        while True:
            f_Ax(b)

    assert "SystemExit" in check(EXERCISES["cg"], lambda *a, **k: sys.exit(0), "").text
    assert "a loop does not end" in check(EXERCISES["cg"], endless, "").text


@pytest.mark.parametrize(
    ("spoil", "name"),
    [
        (lambda x: x[:, None], "shape"),
        (lambda x: x.float(), "dtype"),
        (lambda x: -x, "sign"),
        (lambda x: 3.7 * x, "factor"),
        (lambda x: x.numpy(), "type"),
        (lambda x: None, "type"),
        (lambda x: x / 0, "not_finite"),
        (lambda x: torch.ones_like(x), "constant"),
        (lambda x: x * x.abs(), "linearity"),
        (lambda x: x.flip(0), "reversed"),
        (lambda x: x.cumsum(0).flip(0), "value"),
    ],
)
def test_an_unknown_mistake_gets_the_property_that_broke(fns, spoil, name):
    exercise = replace(EXERCISES["fvp_autograd"], experiments="")
    found = check(exercise, lambda *a, **k: spoil(fns.fvp_autograd(*a, **k)), "").diagnoses[0]
    assert (found.name, found.known) == (name, False)


def test_wrong_gradients_and_too_many_products_are_reported(fns):
    def steep(p, q):
        return 2 * fns.compute_kl(p, q) - fns.compute_kl(p, q).detach()

    def wasteful(f_Ax, b, **options):
        return fns.cg(lambda x: [f_Ax(x) for _ in range(5)][0], b, **options)

    assert check(EXERCISES["compute_kl"], steep, "").diagnoses[0].name == "gradient"
    assert check(EXERCISES["cg"], wasteful, "").diagnoses[0].name == "calls"


def test_a_second_mistake_does_not_hide_the_first():
    scope = {"torch": torch, "Callable": dict, "Tensor": int}
    source = RIGHT["cg"].replace("rr_next / rr", "rr / rr_next").replace("rr <= residual_tol", "0")
    exec("from __future__ import annotations\n" + source, scope)
    assert check(EXERCISES["cg"], scope["cg"], "").diagnoses[0].name == "beta_inverted"
