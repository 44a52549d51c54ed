"""A failing function is told what was measured on it, and nothing false."""

import itertools
import random
import re

import nbformat
import pytest
import torch
from helpers import EXERCISES, RIGHT, WHOLE, assessed, script, write
from nbclient import NotebookClient

from autograder.course.folder import open_course
from autograder.isolation.strangers import runner_for_strangers
from benchmarks.diagnoses import defined, read_set
from solutions.tasks import TASKS
from solutions.variants import variants
from trpo_lab.cli import main
from trpo_lab.figures.diagnosis import draw
from trpo_lab.homework.answers.load import load
from trpo_lab.homework.checks.verdict import check
from trpo_lab.homework.experiments.run import investigate

KL = "torch.distributions.kl_divergence(old_dists, new_dists)"
SAMPLED_KL = "(old_dists.log_prob(a := old_dists.sample((200,))) - new_dists.log_prob(a))"
BETA = "(rr_next / rr) * p"
NO_MINUS, SUM = {"return -": "return "}, {".mean()": ".sum()"}


def source_of(name, edits):
    source = RIGHT[name]
    head, _, body = source.partition("### BEGIN SOLUTION")
    for old, new in edits.items():
        assert old in body, old
        body = body.replace(old, new)
    return head + body


def edited(name, edits, **scope):
    exec("from __future__ import annotations\nimport torch\n" + source_of(name, edits), scope)
    return scope[name]


def told(name, edits, **scope):
    verdict = check(EXERCISES[name], edited(name, edits, **scope), "")
    return " ".join(diagnosis.message for diagnosis in verdict.diagnoses)


@pytest.mark.parametrize(
    ("name", "edits", "said", "unsaid"),
    [
        ("compute_surr_loss", NO_MINUS | SUM, "the gain.*add the states up", "weight"),
        ("compute_surr_loss", {"* all_advs": "* all_advs.abs()"}, "without their signs", "gain"),
        ("compute_surr_loss", {"(ratio *": "(ratio.clamp(0.5, 3) *"}, "clamp", "ordinary"),
        ("compute_kl", {".mean()": ".mean() / 2 / len(old_dists.entropy())"}, "0.5 / 7", "add"),
        ("compute_kl", {".mean()": ".mean().abs()"}, "no second derivative", "value for"),
        ("compute_kl", {KL: f"{KL}[0]"}, "first state's value alone", "swapped"),
        ("compute_kl", {".mean()": "[-1] / len(old_dists.entropy())"}, "alone, over the", "add"),
        ("compute_kl", {KL: SAMPLED_KL}, "sampled actions", "ordinary"),
        ("fvp_finite_diff", {"damping * v": "damping * eps * v"}, r"damping \* eps", "no effect"),
        ("fvp_finite_diff", {"theta + eps * v": "theta + eps"}, "vector of ones", "damping adds"),
        ("fvp_autograd", {"theta.detach()": "v.clone()"}, "f_kl at v,", "finite difference"),
        (
            "fvp_autograd",
            {"hessian_v + damping": "-hessian_v + (damping or 0.01)"},
            r"-H v \+ 0.01 \* v",
            "damping adds",
        ),
        ("fvp_autograd", {"damping * v": "(damping or 0.1) * v"}, "0.1 . v", "whatever"),
        ("cg", {"+ alpha": "- alpha", "if rr <=": "if rr / len(b) <="}, "sign.*mean", "are right"),
        ("cg", {"p @ Ap": "p @ Ap + 1e-5"}, "guard a division", "beta"),
        ("cg", {"if rr <=": "if not b.all() or rr <="}, "one entry 0", "add up"),
        ("linesearch", {"if y0 - f(x) >=": "if atol < y0 - f(x) >="}, "atol changes", "least"),
        ("cg", {BETA: "p"}, "first step is right. In the second iteration, beta is 1 ", "alpha"),
        ("cg", {BETA: "p", "(cg_iters)": "(cg_iters + 1)"}, "one iteration more.*beta is 1", "NaN"),
        ("cg", {"p @ Ap": "Ap @ Ap"}, "first iteration.*alpha.*Ap.Ap", "beta"),
        ("cg", {"r - alpha * Ap": "b - alpha * Ap"}, "third iteration.*from b", "second"),
        ("cg", {"return x": "return p"}, "you would multiply next", "start"),
        ("cg", {"if rr <=": "if r.abs().max() <="}, "largest entry", "beta"),
        ("linesearch", {"    return x\n": "    break\n"}, "first good trial.*return x0", "uphill"),
        ("linesearch", {"**k": " * k"}, "length 0", "uphill"),
        ("linesearch", {"**k": " * k", ">=": ">"}, "multiplied by k", "uphill"),
        (
            "linesearch",
            {"* fraction * expected": "/ fraction * expected"},
            "expected_improvement / fraction",
            "full one",
        ),
        (
            "linesearch",
            {"x0 - fraction": "x0 + fraction", "(max_backtracks)": "(10)"},
            "uphill.*you try 10 points",
            "refused",
        ),
    ],
)
def test_the_cause_is_measured(name, edits, said, unsaid):
    message = told(name, edits)
    assert re.search(said, message) and unsaid not in message, message


def test_a_lesson_global_is_named_and_a_constant_is_not():
    scope = {"A": torch.eye(2, dtype=torch.float64), "GUARD": 1e-12}
    message = told("cg", {"f_Ax(p)": "A @ p + GUARD"}, **scope)
    assert (
        message.startswith("Your function reads `A` (of shape (2, 2))") and "GUARD" not in message
    )


def test_the_experiments_find_nothing_in_a_right_answer():
    for variant in variants("right"):
        exercise = WHOLE.assignment.exercises[variant.answer.exercise]
        found = investigate(load(variant.answer), **exercise.investigation, seconds=60)
        assert found == ([], {}), variant.name


@pytest.mark.parametrize("name", [name for name in EXERCISES if name != "compute_kl"])
def test_two_known_mistakes_at_once_are_never_taken_for_a_third(name):
    mistakes = [m for m in TASKS[name].mistakes if m.forms]
    pairs = list(itertools.combinations(mistakes, 2))
    for one, two in random.Random(0).sample(pairs, 25):
        try:
            wrong = edited(name, one.forms[0] | two.forms[0])
        except AssertionError:  # the first edit has removed what the second would change
            continue
        found = {diagnosis.name for diagnosis in check(EXERCISES[name], wrong, "").diagnoses}
        others = {m.name for m in mistakes} - {one.name, two.name, "zero_rhs"}
        assert found and not found & {*others, "value"}, (one.name, two.name, found)


@pytest.mark.slow
def test_no_answer_written_without_sight_of_the_checks_is_left_without_a_lead():
    for answer in (answer for name in "abcdefg" for answer in read_set(name)):
        if (exercise := WHOLE.assignment.exercises[answer["exercise"]]).trains:
            continue  # each probe has a meaning of its own
        verdict = check(exercise, defined(answer), "")
        assert all(x.message and x.name != "value" for x in verdict.diagnoses), answer["name"]


def test_a_picture_shows_the_functions_own_path_and_trials():
    path = draw(check(EXERCISES["cg"], edited("cg", {BETA: "0"}), "").sketch).axes[0].lines
    right, yours = (line.get_xydata() for line in path)
    assert yours[1] == pytest.approx(right[1]) and yours[2] != pytest.approx(right[2])
    halving = edited("linesearch", {"backtrack_ratio**k": "0.5**k"})
    lines = draw(check(EXERCISES["linesearch"], halving, "").sketch).axes[0].lines
    assert [list(line.get_xdata()) for line in lines[3:]] == [
        pytest.approx([1, 0.5, 0.25]),
        pytest.approx([0.25]),
    ]


@pytest.mark.slow
def test_a_real_kernel_draws_the_picture_above_the_message(tmp_path):
    head = "from __future__ import annotations\nimport torch\nfrom trpo_lab import test_once\n"
    code = f"{head}{source_of('cg', {BETA: 'p'})}\ntest_once(cg)"
    book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    NotebookClient(book, allow_errors=True).execute(cwd=tmp_path)
    picture, error = book.cells[0].outputs
    assert "image/png" in picture.data and "beta is 1" in error.evalue


def test_diagnoses_reach_the_feedback_page_and_the_class_report(tmp_path):
    wrong = source_of("cg", {BETA: "p", "(cg_iters)": "(cg_iters + 1)"})
    write(tmp_path, {"class/ann/a.py": script(cg=wrong)})
    assert main(["grade", str(tmp_path / "class"), f"--out={tmp_path / 'out'}", "--jobs=1"]) == 0
    for page in ("report.html", "feedback/ann.html"):
        text = " ".join((tmp_path / "out" / page).read_text(encoding="utf-8").split())
        assert "one iteration more" in text and "beta is 1 where" in text


@pytest.mark.slow
def test_a_function_that_hangs_in_an_experiment_keeps_its_points():
    hangs = {"    x = torch.zeros_like(b)": "    while residual_tol > 1e20: pass\n    x = b * 0"}
    source = source_of("cg", hangs | {"rr <= residual_tol": "rr <= 1e-10"})
    terms = open_course().terms("secret")
    with runner_for_strangers(terms.rubric, warm=True) as runner:
        score = assessed({"a.py": script(cg=source)}, terms, runner).scores[4]
    assert (score.status, score.points) == ("wrong", 15)
