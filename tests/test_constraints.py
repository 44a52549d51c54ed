"""Training with a cost: the step against SciPy, the exact problem, the task and the trainer."""

from collections import Counter
from copy import copy, deepcopy
from dataclasses import asdict, replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from helpers import untimed
from scipy.optimize import linprog, minimize
from stand_ins import Probe

from trpo_lab import LabError, resume, run
from trpo_lab.cli import main
from trpo_lab.functions import TRPO_NEEDS, Functions
from trpo_lab.lesson import two_state
from trpo_lab.lesson.constraints import circle, exact
from trpo_lab.lesson.experiments import trained
from trpo_lab.rl.point_circle import STEPS, PointCircle, PointCircleVectorEnv

ENV = "PointCircle-v0"
SMALL = {"n_envs": 4, "horizon": 81, "steps": 972, "eval_episodes": 1, "progress": False}
METHODS = [{"method": x, "cost_limit": 10} for x in ("lagrangian", "cpo")]


def by_scipy(F, g, b, c, delta):
    """The docstring of cpo_step, one rule at a time. Returns the case and the step."""
    root = np.linalg.inv(np.linalg.cholesky(F).T) * np.sqrt(2 * delta)  # d = root z, for |z| <= 1
    g, b = g @ root, b @ root

    def lowest(f, slope, start, *more):
        ball = {"type": "ineq", "fun": lambda z: 1 - z @ z, "jac": lambda z: -2 * z}
        options = {"ftol": 1e-14, "maxiter": 500}
        return minimize(f, start, jac=slope, constraints=[ball, *more], options=options).x

    def towards(v, start, *more):
        v = v / np.linalg.norm(v)
        return lowest(lambda z: -v @ z, lambda z: -v, start, *more)

    if not b.any():
        return "zero", root @ towards(g, 0 * g)
    safest = towards(b, 0 * g)
    if b @ safest < c:
        return "recovery", root @ safest
    size = np.linalg.norm(b)
    safe = {"type": "ineq", "fun": lambda z: (b @ z - c) / size, "jac": lambda z: b / size}
    z = towards(g, safest, safe)
    if b @ z - c > 1e-6 * size:
        return "inactive", root @ z
    if np.linalg.matrix_rank(np.array([g, b]), tol=1e-9) == 1:
        return "parallel", root @ lowest(lambda z: z @ z, lambda z: 2 * z, z, safe | {"type": "eq"})
    return "active", root @ z


def test_the_reference_step_is_scipys_on_600_problems(fns):
    rng, seen = np.random.default_rng(0), Counter()
    for i in range(600):
        n, delta = rng.integers(2, 9), 10 ** rng.uniform(-3, 0)
        root, (g, b) = rng.normal(size=(n, n)), rng.normal(size=(2, n))
        F = root @ root.T + 0.2 * np.eye(n)
        b = 10 ** rng.uniform(-2, 2) * [b, b, b, g, -g, 0 * b][i % 6]
        x, y = np.linalg.solve(F, np.c_[g, b]).T
        c = rng.uniform(-1.5, 1.5) * (np.sqrt(2 * delta * b @ y) or 1)
        case, right = by_scipy(F, g, b, c, delta)
        error = fns.cpo_step(*map(torch.tensor, (g, b, x, y)), c, delta).numpy() - right
        assert error @ F @ error < 1e-8 * 2 * delta, (i, case)
        seen[case] += 1
    assert len(seen) == 5 and min(seen.values()) >= 50, seen


def test_a_line_that_only_touches_the_ellipse_gives_a_number(fns):
    generator = torch.Generator().manual_seed(0)
    for g, b in torch.randn(200, 2, 3, generator=generator):
        edge = float(torch.nextafter((0.2 * (b @ b)).sqrt(), torch.tensor(0.0)))
        assert fns.cpo_step(g, b, g, b, edge, 0.1).isfinite().all()


def test_the_hints_worked_cases(fns):
    steps = [fns.lagrange_update(0.5, cost, 10, 0.1) for cost in (13, 8, 2)]
    assert steps == pytest.approx([0.8, 0.3, 0])
    g, b = torch.tensor([[2.0, 0], [-3, 4]])
    steps = torch.stack([fns.cpo_step(g, b, g, b, c, 0.5) for c in (-4, 3, 6)])
    torch.testing.assert_close(steps, torch.tensor([[1, 0], [0.28, 0.96], [-0.6, 0.8]]))


@pytest.mark.parametrize("limit", [0.5, 1.5, 4, 8, 12])
def test_the_optimum_is_scipys_and_a_policy_reaches_it(limit):
    flow = [[0.1, 1, 0, -0.9], [0, -0.9, 0.1, 1]]
    right = linprog([-1, 0, -2, 0], [[0, 0, 1, 1]], [limit], flow, [0.8, 0.2])
    best = exact.optimum(limit)
    assert (best.value, best.price) == pytest.approx((-right.fun, -right.ineqlin.marginals[0]))
    theta = torch.tensor(best.stays).logit(1e-12)
    assert two_state.true_return(theta) == pytest.approx(best.value)
    assert exact.true_cost(theta) == pytest.approx(min(limit, 9.2))


def test_the_exact_paths_are_as_the_text_says(fns):
    assert exact.corners()[2:] == pytest.approx(np.array([[2, 12], [9.2, 18.4]]))
    costs = [exact.penalty(fns, price).costs[-1] for price in (0.8, 0.95)]
    assert costs == pytest.approx([9.2, 2], abs=0.1)
    cpo = exact.cpo(fns, 4, updates=40)
    assert cpo.costs.max() < 4.01 and cpo.ending == pytest.approx([13.78, 4], abs=0.02)
    swings = exact.lagrangian(fns, 4, 0.2, updates=50).costs[-20:]
    assert swings.min() < 3 and swings.max() > 5
    with pytest.raises(LabError, match="No policy"):
        exact.optimum(0.1)


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_the_point_is_a_gymnasium_environment_and_its_fast_version_agrees():
    check_env(PointCircle(), skip_render_check=True)
    one, many, rng = gym.make(ENV), PointCircleVectorEnv(1), np.random.default_rng(0)
    assert np.array_equal(one.reset(seed=3)[0], many.reset(seed=3)[0][0])
    total = 0
    for step in range(STEPS):
        action = np.float32(rng.uniform(-0.5, 1, 2))
        obs, reward, _, over, info = one.step(action)
        theirs, rewards, _, overs, infos = many.step(action[None])
        assert [*obs, reward, info["cost"]] == pytest.approx([*theirs[0], *rewards, *infos["cost"]])
        assert over == overs[0] == (step == STEPS - 1) and info["cost"] == (abs(obs[0]) > 0.5)
        total += info["cost"]
    assert 0 < total < STEPS


class Risky(Probe):
    """Action 1 pays 1, and costs 1. So within a limit of 3 the best return is 3."""

    def __init__(self, cost=lambda action: action):
        super().__init__(length=10, reward=lambda obs, act: act)
        self.cost = cost

    def step(self, action):
        return *super().step(action)[:4], {"cost": self.cost(action)}


class SixValues(Risky):
    def step(self, action):
        obs, reward, terminated, truncated, info = super().step(action)
        return obs, reward, info["cost"], terminated, truncated, {}


RISKY = {"n_envs": 16, "horizon": 22, "critic": "linear", "hidden": (4,), "progress": False}
RISKY |= {"eval_episodes": 1, "cg_iters": 3}


@pytest.mark.parametrize("method", ["lagrangian", "cpo"])
def test_parallel_gradients_end_at_the_limit(fns, method):
    options = {"method": method, "cost_limit": 3, "multiplier_lr": 0.1, "steps": 14_000}
    history = run(Risky, fns, **RISKY | options).history
    assert np.mean([row["cost"] for row in history[-20:]]) == pytest.approx(3, abs=1)


def test_six_values_are_as_good_as_info_by_class_or_by_id(fns, monkeypatch):
    spec = gym.envs.registration.EnvSpec("Six-v0", SixValues, max_episode_steps=50)
    monkeypatch.setitem(gym.registry, "Six-v0", spec)
    options = RISKY | {"method": "cpo", "cost_limit": 3, "steps": 700, "stagger": False}
    right, *others = (run(env, fns, **options) for env in (Risky, SixValues, "Six-v0"))
    assert right.history[0]["cost"] == right.history[0]["return"] > 0
    assert all(torch.equal(right.policy.theta(), other.policy.theta()) for other in others)


def test_cpo_with_no_cost_in_sight_or_no_reward_does_the_one_thing_left(fns):
    options = RISKY | {"method": "cpo", "cost_limit": 1, "steps": 3500}
    free = run(lambda: Risky(lambda action: 0), fns, **options).history
    assert free[-1]["return"] > 7 and {row["cost_case"] for row in free} == {"inactive"}

    def unpaid():
        return gym.wrappers.TransformReward(Risky(), lambda reward: 0.0)

    assert run(unpaid, fns, **options).history[-1]["cost"] < 2


def test_what_is_missing_is_named(fns, capsys, tmp_path):
    six = Functions(*(getattr(fns, name) for name in TRPO_NEEDS))
    for env, functions, options, reason in [
        (ENV, fns, {"method": "cpo"}, "needs cost_limit"),
        (ENV, fns, {"method": "lagrangian"}, "needs cost_limit"),
        ("CartPole-v1", fns, METHODS[0], "has no cost"),
        ("CartPole-v1", fns, METHODS[1], "has no cost"),
        ("CartPole-v1", fns, {"cost_penalty": 1}, "has no cost"),
        (lambda: Risky(lambda action: np.nan), fns, METHODS[1], "cost"),
        (ENV, six, METHODS[1], "needs cpo_step, an exercise of the chapter constraints"),
        (ENV, replace(fns, cpo_step=lambda *args, **options: args[2]), METHODS[1], "not start"),
    ]:
        with pytest.raises(LabError, match=reason):
            run(env, functions, **SMALL | options)
    with pytest.warns(UserWarning, match="ignores cost_limit"):
        run(ENV, six, **SMALL, cost_limit=10)
    assert main(["train", ENV, "--solutions", "--method=cpo", f"--out={tmp_path}"]) == 1
    assert "--cost-limit" in capsys.readouterr().err


@pytest.mark.parametrize("method", METHODS)
def test_a_resumed_run_ends_where_a_whole_one_does(fns, tmp_path, method):
    options = SMALL | method | {"kl_decay": 0, "critic_lr_decay": False}
    whole = run(ENV, fns, **options)
    run(ENV, fns, **options | {"steps": 324}, out=tmp_path)
    parts = resume(tmp_path, fns, steps=972, progress=False)
    assert torch.equal(whole.policy.theta(), parts.policy.theta())
    assert repr(untimed(whole.history)) == repr(untimed(parts.history))
    assert " and cost " in parts.describe()


@pytest.mark.parametrize(
    ("method", "change"),
    [
        (METHODS[0], {"cost_limit": 1}),
        (METHODS[0], {"multiplier_lr": 0.001}),
        (METHODS[0], {"cost_penalty": 5}),
        (METHODS[0], {"cost_gae_lambda": 0.1}),
        (METHODS[1], {"cost_limit": 80}),
        (METHODS[1], {"cost_gae_lambda": 0.1}),
        (METHODS[1], {"fvp": "finite_diff", "fd_eps": 0.01}),
        (METHODS[1], {"critic": "lstm", "lstm_iters": 1, "critic_hidden": (4,)}),
        (METHODS[1], {"use_sde": True}),
        (METHODS[1], {"horizon": 20, "steps": 240}),  # no episode ends
        ({}, {"cost_penalty": 5}),
    ],
)
def test_a_setting_changes_what_is_learnt(fns, method, change):
    usual, other = (run(ENV, fns, **SMALL | method | x).history[-1] for x in ({}, change))
    assert usual["entropy"] != other["entropy"] and other["outcome"] == "accepted"


@pytest.mark.slow
def test_only_the_constrained_methods_keep_the_limit(fns):
    assert circle.ending(trained(fns, ENV, steps=60_000).history)[1] > 20
    for method in METHODS:
        gain, cost = circle.ending(trained(fns, ENV, **method).history)
        assert gain > 60 and cost < 12


def test_the_further_functions_survive_a_copy_and_are_none_of_the_six(fns):
    for other in (fns, copy(fns), deepcopy(fns), replace(fns, cg=None)):
        assert other.cpo_step is fns.cpo_step is not None
        assert tuple(vars(other)) == tuple(asdict(other)) == TRPO_NEEDS
