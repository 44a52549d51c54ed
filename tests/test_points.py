"""Points in proportion: a fault is charged once, an edge costs little, a near miss may earn."""

from dataclasses import replace

import pytest
import torch
from helpers import COURSE, EXERCISES, ROOT, write
from test_experiments import BETA, KL, edited

from autograder.course.folder import open_course
from autograder.grading import score_of
from autograder.isolation.session import Observed
from autograder.rubric import DEFAULT, read_rubric
from solutions.recording import draw_cases
from solutions.tasks import TASKS
from solutions.variants import variants
from trpo_lab.homework.answers.load import load
from trpo_lab.homework.checks.observe import observe

NO_ATOL = {"expected_improvement < atol": "False"}
ANY_GAIN = {">= accept_ratio * fraction * expected_improvement": "> 0"}
DENSE = {"return hessian_v": "return torch.func.hessian(f_kl)(theta) @ v"}


@pytest.fixture(scope="module")
def terms():
    return COURSE.terms("secret")


def scored(terms, name, fn):
    public, hidden = (observe(fn, e.requests()) for e in (EXERCISES[name], terms.hidden[name]))
    return score_of(EXERCISES[name], Observed(public, [], hidden), terms)


@pytest.mark.parametrize(
    ("name", "edits", "points"),
    [
        ("fvp_autograd", {" + damping * v": ""}, 11),
        ("fvp_autograd", {"damping * v": "0.1 * v"}, 11),
        ("fvp_autograd", {"return hessian_v": "return v.norm() / v.norm() * hessian_v"}, 11.25),
        ("fvp_autograd", DENSE, 0),
        ("compute_surr_loss", {".mean()": ".mean().item()"}, 9),
        ("compute_surr_loss", {".mean()": ".mean(), ratio"}, 13),
        ("compute_kl", {".mean()": ".mean(0, keepdim=True)"}, 13),
        ("cg", {"if rr <=": "if _ and rr <="}, 15),
        ("cg", {"return x": "return x.numpy()"}, 18),
        ("cg", {"return x": "return -x, x"}, 0),
        ("cg", {"return x": "return 0 * x.numpy()"}, 0),
        ("cg", {"(cg_iters)": "(cg_iters + 1)"}, 14),
        ("cg", {BETA: "0"}, 0),
        ("linesearch", NO_ATOL, 15),
        ("linesearch", ANY_GAIN, 13),
        ("linesearch", ANY_GAIN | NO_ATOL, 8),
        ("linesearch", {"backtrack_ratio**k": "0.5**k"}, 15),
        ("linesearch", {"return x": "return True, x"}, 18),
    ],
)
def test_what_a_slip_costs(terms, name, edits, points):
    assert scored(terms, name, edited(name, edits)).points == points


@pytest.mark.parametrize("limit", [5, 10])
def test_a_clamp_against_overflow_costs_an_edge_under_any_secret(limit):
    clamp = {"torch.exp(": f"(lambda x: x.clamp(-{limit}, {limit}).exp())("}
    fn = edited("compute_surr_loss", clamp)
    for secret in "abcd":
        assert scored(COURSE.terms(secret), "compute_surr_loss", fn).points == 13


@pytest.mark.parametrize(
    ("name", "defaults"),
    [
        ("fvp_autograd", (0.1,)),
        ("fvp_finite_diff", (0.5, 0.1)),
        ("cg", (3, 1e-3)),
        ("linesearch", (None, 0.5, 10, 0.5, 0)),
    ],
)
def test_other_defaults_cost_the_conventions_alone(terms, name, defaults):
    fn = edited(name, {})
    fn.__defaults__ = defaults
    score = scored(terms, name, fn)
    assert score.most - score.points == 2 and "Keep the stub's default" in score.text


def test_an_edge_costs_a_quarter_whatever_its_part_is_worth(terms):
    points = {"cg": {"core": 2, "iterates": 2, "stopping": 14, "conventions": 2}}
    other = replace(terms, rubric=replace(terms.rubric, points=points))
    assert scored(other, "cg", edited("cg", {"if rr <=": "if _ and rr <="})).points == 15
    assert scored(other, "cg", edited("cg", {"<= residual_tol": "<= 1e-10"})).points == 6


def test_each_lost_part_is_explained(terms):
    text = scored(terms, "linesearch", edited("linesearch", ANY_GAIN | NO_ATOL)).text
    assert "- 7 for refusals (small gains, inf, NaN, and giving up). Failed: the first" in text
    assert "- 5 for settings (backtrack_ratio," in text
    text = " ".join(scored(terms, "fvp_autograd", edited("fvp_autograd", DENSE)).text.split())
    assert "4 terabytes" in text and "- All for core (H v, exactly, without forming H)" in text


def test_a_near_miss_earns_its_share_and_a_constant_or_a_table_does_not(tmp_path):
    text = DEFAULT.read_text(encoding="utf-8").replace("near_miss = 0 ", "near_miss = 0.25 ")
    course = open_course(rubric=write(tmp_path, {"r.toml": text}) / "r.toml")
    terms, steepest = course.terms("secret"), edited("cg", {BETA: "0"})
    assert "near_miss = 0.25" in course.rubric_text()
    score = scored(terms, "cg", steepest)
    assert score.points == 5 and "recognised near miss" in score.text
    swapped = {KL: "torch.distributions.kl_divergence(new_dists, old_dists)"}
    assert scored(terms, "compute_kl", edited("compute_kl", swapped)).points == 3.75

    public = [case.inputs["b"] for case in EXERCISES["cg"].cases]

    def table(f_Ax, b, **options):
        return steepest(f_Ax, b, **options) if b.tolist() in public else b * 0

    def blank(*args, **options):
        raise NotImplementedError

    for name in EXERCISES:
        for fn in (blank, lambda *a, **k: torch.tensor(0.0), lambda *a, **k: a[1]):
            assert scored(terms, name, fn).points == 0
    assert scored(terms, "cg", table).points == 0
    assert scored(terms, "linesearch", lambda f, x0, dx, e, **k: x0 - dx).points == 0


def test_a_rubric_of_version_1_gives_no_near_miss():
    assert read_rubric(ROOT / "tests/released/rubric.toml", COURSE.assignment).near_miss == 0


@pytest.mark.parametrize(("name", "points"), [("no_stop", 15), ("expected_not_shrunk", 13)])
def test_a_fault_costs_the_same_under_every_secret(name, points):
    """No second case may fail by chance, as one with a residual of exactly 0 could."""
    answer = next(x.answer for x in variants("wrong", ["cg", "linesearch"]) if x.name == name)
    task, fn = TASKS[answer.exercise], load(answer)
    exercise = EXERCISES[task.name]
    public, terms = observe(fn, exercise.requests()), COURSE.terms("secret")
    for secret in map(str, range(100)):
        hidden = replace(exercise, cases=draw_cases(task, secret))
        seen = Observed(public, [], observe(fn, hidden.requests()))
        assert score_of(exercise, seen, replace(terms, hidden={task.name: hidden})).points == points
