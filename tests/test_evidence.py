"""The grader is fair: right variants pass, wrong ones are caught and named, mutants die."""

from dataclasses import replace
from itertools import groupby, zip_longest

import pytest
import torch
from helpers import COURSE, WHOLE, assessed, script, write

from autograder.isolation.strangers import runner_for_strangers
from solutions.mutants import mutants
from solutions.recording import fingerprints
from solutions.task import Task
from solutions.tasks import TASKS
from solutions.variants import variants
from trpo_lab.functions import FURTHER, TRPO_NEEDS
from trpo_lab.homework.answers.load import load
from trpo_lab.homework.checks.charges import charges
from trpo_lab.homework.checks.compare import all_faults, close
from trpo_lab.homework.checks.observe import observe
from trpo_lab.homework.checks.verdict import check
from trpo_lab.presets import settings_for
from trpo_lab.train import Trainer

QUICK = [name for name, task in TASKS.items() if not task.trains]  # test_loop.py has the other
RIGHT, WRONG = variants("right", QUICK), variants("wrong")
EXERCISES = WHOLE.assignment.exercises
# The contract leaves exact ties, and rounding at them, open. It lets y0 be computed again.
EQUIVALENT_MUTANTS = {
    "rr <= residual_tol -> rr < residual_tol",
    "expected_improvement < atol -> expected_improvement <= atol",
    "y0 - f(x) >= accept_ratio * fraction * expected_improvement -> "
    "y0 - f(x) > accept_ratio * fraction * expected_improvement",
    "y0 is None -> True",
    "y0 ignored",
    "max(0.0, multiplier + lr * (cost - cost_limit)) -> "
    "max(multiplier + lr * (cost - cost_limit), 0.0)",
    "b @ for_return >= c -> b @ for_return > c",
    "c >= (2 * delta * s).sqrt() -> c > (2 * delta * s).sqrt()",
    "q - r ** 2 / s < tol * q -> q - r ** 2 / s <= tol * q",
    "(2 * delta - c ** 2 / s).clamp(min=0) -> 2 * delta - c ** 2 / s",
    "errors.clone() -> errors",
    "f_kl(point) <= max_kl -> f_kl(point) < max_kl",
    "np.maximum(counts, 1) -> np.maximum(1, counts)",
    "torch.minimum(w * advs, clipped * advs) -> torch.minimum(clipped * advs, w * advs)",
}
ONE_LINE_FOR_BOTH = [{"active", "recovery"}, {"termination", "truncation"}]


def draw_hidden(secret):
    return WHOLE.terms(secret).hidden


def lost_on_hidden(variant, hidden):
    name = variant.answer.exercise
    return all_faults(hidden[name].cases, observe(load(variant.answer), hidden[name].requests()))


def test_right_variants_earn_full_points_through_the_real_grader():
    rubric = WHOLE.rubric
    assert len(RIGHT) >= 25
    with runner_for_strangers(rubric, warm=True) as runner:
        terms = WHOLE.terms("a secret")
        # One answer to each exercise at a time. Helpers of one name would clash, so a file each.
        groups = [list(x) for _, x in groupby(RIGHT, lambda variant: variant.answer.exercise)]
        for chosen in zip_longest(*groups):
            files = {f"my_{v.answer.exercise}.py": v.source for v in chosen if v}
            for score in assessed(files, terms, runner).scores:
                assert score.points == score.most * (f"my_{score.exercise}.py" in files), score


@pytest.mark.filterwarnings("ignore::UserWarning")  # some of them warn, as students' code may
def test_right_variants_take_the_references_step_on_a_real_policy(fns):
    def step(functions, name):
        fvp = "finite_diff" if name == "fvp_finite_diff" else "autograd"
        env, options = "Pendulum-v1", {"steps": 256, "fvp": fvp, "damping": 0.1, "cg_iters": 3}
        if method := {"lagrange_update": "lagrangian", "cpo_step": "cpo"}.get(name):
            env, options = "PointCircle-v0", options | {"method": method, "cost_limit": 25}
        options |= {"method": "ppo", "lr": 0.05, "epochs": 3} if name == "ppo_clip_loss" else {}
        return Trainer(env, functions, settings_for(env, **options)).iterate()["actual_improvement"]

    for variant in variants("right", [*TRPO_NEEDS, *FURTHER]):
        name = variant.answer.exercise
        theirs = replace(fns, **{name: load(variant.answer)})
        assert step(theirs, name) == pytest.approx(step(fns, name), rel=0.01), variant.name


def test_wrong_variants_lose_points_and_are_named():
    rubric, hidden, named = WHOLE.rubric, draw_hidden("another secret"), 0
    for variant in WRONG:
        name = variant.answer.exercise
        verdict = check(EXERCISES[name], load(variant.answer), "")
        assert rubric.earned(name, charges(verdict.faults)) < rubric.most(name), variant.name
        assert verdict.diagnoses[0].name == variant.label or not verdict.diagnoses[0].known, (
            variant.name
        )
        assert lost_on_hidden(variant, hidden), variant.name
        named += verdict.diagnoses[0].name == variant.label
    assert len(WRONG) >= 80 and named >= 0.9 * len(WRONG)


@pytest.mark.slow
def test_a_wrong_variant_costs_no_other_exercise_a_point():
    terms = COURSE.terms("secret")
    with runner_for_strangers(terms.rubric, warm=True) as runner:
        for variant in variants("wrong", COURSE.tasks)[::20]:
            name = variant.answer.exercise
            scores = assessed({"a.py": script(**{name: variant.source})}, terms, runner).scores
            assert [score.exercise for score in scores if score.points < score.most] == [name]


@pytest.mark.slow
def test_only_equivalent_mutants_survive_and_one_fault_costs_one_part(fns):
    survivors = []
    for wrong in [*WRONG, *(mutant for name in QUICK for mutant in mutants(TASKS[name]))]:
        exercise = EXERCISES[wrong.answer.exercise]
        lost = charges(all_faults(exercise.cases, observe(load(wrong.answer), exercise.requests())))
        survivors += [wrong] * (not lost)
        is_shared = any(parts <= lost.keys() for parts in ONE_LINE_FOR_BOTH)
        assert len(lost) <= 1 or is_shared or not lost["core"].edge, (wrong.name, lost)
    assert {mutant.name for mutant in survivors} == EQUIVALENT_MUTANTS
    generator = torch.Generator().manual_seed(0)
    for _ in range(200):
        root, (x0, dx, b, knobs) = torch.randn(2, 4, 4, generator=generator, dtype=torch.float64)
        A, (a, shrink, accept, tol) = root @ root.T + torch.eye(4), knobs.sigmoid().tolist()

        def f(x, A=A):
            return float(x @ A @ x)

        calls = {
            "cg": (A.mv, b, 5, tol),
            "linesearch": (f, x0, dx, float(2 * x0 @ A @ dx), f(x0), shrink, 6, accept, a),
            "lagrange_update": (a, shrink, accept, tol),
            "cpo_step": (A @ dx, A @ b, dx, b, 8 * accept - 4, a),
        }
        for mutant in (x for x in survivors if x.answer.exercise in calls):  # the rest are plain
            name = mutant.answer.exercise
            results = (f(*calls[name]) for f in (load(mutant.answer), getattr(fns, name)))
            torch.testing.assert_close(*results, rtol=0, atol=0)


def test_every_operator_of_python_has_a_mutant(tmp_path):
    binary = ["+", "-", "*", "/", "//", "%", "**", "@", "<<", ">>", "&", "|", "^"]
    others = [
        "<",
        "<=",
        ">",
        ">=",
        "==",
        "!=",
        "is",
        "is not",
        "in",
        "not in",
        "and",
        "or",
        "< b <",
    ]
    lines = [f"c = a {op} b" for op in binary + others] + [f"c {op}= a" for op in binary]
    lines += [f"c = {op}a" for op in ("-", "+", "~", "not ")] + ["c = a if b else c"]
    write(tmp_path, {"f.py": 'def f(a, b, c):\n    "All."\n    ' + "\n    ".join(lines)})
    found = list(mutants(Task("f", list, {}, file=tmp_path / "f.py")))
    changed = {mutant.name.partition(" -> ")[0] for mutant in found}
    assert {line.removeprefix("c = ") for line in lines} <= changed
    assert all(callable(load(mutant.answer)) for mutant in found)


def test_hidden_cases_depend_on_the_secret_alone():
    first, again, other = draw_hidden("2026"), draw_hidden("2026"), draw_hidden("2027")
    assert repr(first) == repr(again)  # a mistake may give NaN
    for name in EXERCISES:
        for one, two in zip(first[name].cases, other[name].cases, strict=True):
            assert (one.title, one.part) == (two.title, two.part) and one.inputs != two.inputs


def nudged(data, factor):
    if isinstance(data, dict):
        return {key: nudged(x, factor) for key, x in data.items()}
    if isinstance(data, list):
        return [nudged(x, factor) for x in data]
    return data * factor if isinstance(data, float) and data % 1 else data


@pytest.mark.parametrize("ulps", [-3, 1, 2, 5])
@pytest.mark.parametrize("name", QUICK)
def test_no_stored_mistake_is_made_of_rounding_error(name, ulps):
    """Another processor rounds otherwise. A nudge to the inputs' last digits stands in for it."""
    task, exercise = TASKS[name], EXERCISES[name]
    factors = {"float32": 1 + ulps * 2**-23, "float64": 1 + ulps * 2**-52}
    cases = [replace(c, inputs=nudged(c.inputs, factors[c.dtype])) for c in exercise.cases]
    found = [form for m in task.mistakes for form in fingerprints(task, m, exercise, cases)]
    for stored, again in zip((m for m in exercise.mistakes if not m.sign), found, strict=True):
        assert again.behaviours.keys() == stored.behaviours.keys(), stored.name
        for title, seen in again.behaviours.items():
            kept = stored.behaviours[title]
            assert close(seen.value + seen.grad, kept.value + kept.grad, 2e-5), (stored.name, title)
