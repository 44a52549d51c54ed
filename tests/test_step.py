"""One TRPO step: against independent calculations, and on degenerate batches."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import scipy.stats
import torch

from trpo_lab.lesson.neural import Batch
from trpo_lab.presets import settings_for
from trpo_lab.rl.advantages import standardise
from trpo_lab.step import loss_and_kl, trpo_step
from trpo_lab.train import Trainer

both_products = pytest.mark.parametrize("fvp", ["autograd", "finite_diff"])


@both_products
@pytest.mark.parametrize("seed", range(4))
def test_an_accepted_step_keeps_the_limit_by_an_independent_calculation(fns, seed, fvp):
    batch = Batch(fns, seed, fvp=fvp, damping=1e-4, max_kl=0.02)
    problem, step = batch.problem, trpo_step(fns, batch.problem, batch.settings)
    old, new = (problem.dists(t, problem.obs).base_dist for t in (problem.theta_old, step.theta))
    m0, s0, m1, s1 = (x.double().numpy() for x in (old.loc, old.scale, new.loc, new.scale))
    kl = (np.log(s1 / s0) + (s0**2 + (m0 - m1) ** 2) / (2 * s1**2) - 0.5).sum(1).mean()
    assert step.outcome == "accepted" and step.actual_improvement > 0
    assert 0 < kl <= 0.02 * 1.0001 and kl == pytest.approx(step.kl, rel=1e-3)


@both_products
def test_the_natural_gradient_step_matches_dense_linear_algebra(fns, fvp):
    options = {"damping": 0.1, "fisher_fraction": 1, "cg_iters": 30, "cg_tol": 1e-16}
    batch = Batch(fns, hidden=(4,), method="natural", fvp=fvp, **options)
    F, g = batch.fisher().numpy() + 0.1 * np.eye(len(batch.theta)), batch.gradient().numpy()
    x = np.linalg.solve(F, g)
    expected = batch.theta.numpy() - np.sqrt(2 * batch.settings.max_kl / (x @ F @ x)) * x
    np.testing.assert_allclose(
        trpo_step(fns, batch.problem, batch.settings).theta, expected, atol=1e-4
    )


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
def test_our_step_agrees_with_sb3_contrib(fns, env):
    sb3_contrib = pytest.importorskip("sb3_contrib")
    ours = {"damping": 0.1, "cg_iters": 10, "max_kl": 0.01, "accept_ratio": 0, "fisher_fraction": 1}
    theirs = partial(sb3_contrib.TRPO, cg_max_steps=10, cg_damping=0.1, target_kl=0.01)
    require_the_same_update(fns, env, ours, theirs)


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
def test_our_ppo_update_agrees_with_stable_baselines3(fns, env):
    sb3 = pytest.importorskip("stable_baselines3")
    ours = {"method": "ppo", "epochs": 12, "lr": 0.02, "entropy_bonus": 0.01, "max_grad_norm": 0.1}
    options = {"n_epochs": 12, "learning_rate": 0.02, "ent_coef": 0.01, "max_grad_norm": 0.1}

    def theirs(*args, policy_kwargs, **more):
        policy_kwargs["optimizer_kwargs"] = {"eps": 1e-8}
        return sb3.PPO(*args, policy_kwargs=policy_kwargs, vf_coef=0, **options | more)

    logged = require_the_same_update(fns, env, ours, theirs).logger.name_to_value
    assert logged["train/clip_fraction"] > 0.02


def require_the_same_update(fns, env, ours, make_model):
    """From the same weights, on the same batch."""
    from stable_baselines3.common.logger import Logger

    settings = settings_for(None, n_envs=4, horizon=64, hidden=(8,), **ours)
    trainer = Trainer(env, fns, settings)
    problem = trainer.estimate(trainer.collector.collect(64))[0]
    n, arch = len(problem.obs), {"net_arch": {"pi": [8], "vf": [8]}}
    model = make_model(
        "MlpPolicy", env, n_steps=n, batch_size=n, normalize_advantage=False, policy_kwargs=arch,
        device="cpu",
    )  # fmt: skip
    theirs = [model.policy.log_std] if env == "Pendulum-v1" else []
    theirs += [
        *model.policy.mlp_extractor.policy_net.parameters(),
        *model.policy.action_net.parameters(),
    ]
    torch.nn.utils.vector_to_parameters(problem.theta_old.clone(), theirs)
    buffer = model.rollout_buffer
    buffer.observations[:, 0], buffer.actions[:, 0] = problem.obs, problem.acts.reshape(n, -1)
    buffer.advantages[:, 0], buffer.full = problem.advs, True
    buffer.log_probs[:, 0] = problem.dists(problem.theta_old, problem.obs).log_prob(problem.acts)
    model.set_logger(Logger(None, []))
    model.train()
    their_step = torch.nn.utils.parameters_to_vector(theirs).detach() - problem.theta_old
    our_step = trainer.update(fns, problem, settings).theta - problem.theta_old
    assert (our_step - their_step).norm() < 1e-3 * their_step.norm() and their_step.norm() > 0.01
    return model


def spoilt(fns, problem):
    return {
        "zero gradient": (
            fns,
            replace(problem, advs=standardise(torch.full_like(problem.advs, 0.1))),
        ),
        "gradient not finite": (fns, replace(problem, advs=problem.advs * torch.nan)),
        "gradient under CG's tolerance": (fns, replace(problem, advs=problem.advs * 1e-9)),
        "no positive curvature": (
            replace(fns, compute_kl=lambda p, q: -99 * fns.compute_kl(p, q)),
            problem,
        ),
        "no trial accepted": (
            replace(fns, compute_kl=lambda p, q: 1 + fns.compute_kl(p, q)),
            problem,
        ),
    }


@both_products
def test_a_refused_step_says_why_and_changes_nothing(fns, fvp):
    batch = Batch(fns, fvp=fvp, cg_iters=1)
    for reason, (functions, problem) in spoilt(fns, batch.problem).items():
        step = trpo_step(functions, problem, batch.settings)
        assert step.outcome == reason and torch.equal(step.theta, batch.theta.float())


def test_a_refused_step_leaves_the_trainers_policy_alone(fns):
    stubborn = replace(fns, compute_kl=lambda p, q: 1 + fns.compute_kl(p, q))
    trainer = Trainer("Pendulum-v1", stubborn, settings_for(None, steps=256))
    before, row = trainer.policy.theta(), trainer.iterate()
    assert row["refusals"].split("; ") == ["KL over the limit"] * 15 and row["backtracks"] == 15
    assert torch.equal(trainer.policy.theta(), before)


@pytest.mark.parametrize("method", ["trpo", "natural", "gradient", "first_order", "ppo"])
@pytest.mark.parametrize("critic", ["time", "linear", "adam", "lbfgs"])
@pytest.mark.parametrize("normalize", [True, False])
def test_one_sample_batches_never_corrupt_anything(fns, method, critic, normalize):
    options = {
        "normalize_advs": normalize,
        "normalize_obs": normalize,
        "epochs": 1,
        "critic_epochs": 2,
    }
    settings = settings_for(
        None, n_envs=1, horizon=1, steps=3, method=method, critic=critic, **options
    )
    trainer = Trainer("CartPole-v1", fns, settings)
    outcomes = {row["outcome"] for row in trainer.train()}
    assert trainer.policy.theta().isfinite().all() and "gradient not finite" not in outcomes
    assert outcomes == {"zero gradient"} or not normalize


@both_products
@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
@pytest.mark.parametrize("sharpness", [15, 200])
def test_a_nearly_deterministic_policy_stays_finite(fns, env, fvp, sharpness):
    settings = settings_for(None, n_envs=4, horizon=16, steps=192, fvp=fvp, init_log_std=-18)
    trainer = Trainer(env, fns, settings)
    with torch.no_grad():
        trainer.policy.net.layers[-1].bias[0] = sharpness
    for _ in range(settings.iterations):
        before, row = trainer.policy.theta(), trainer.iterate()
        moved = not torch.equal(trainer.policy.theta(), before)
        assert row["kl"] <= 0.02 and moved == (row["outcome"] == "accepted")
    assert trainer.policy.theta().isfinite().all()


def test_the_entropy_bonus_is_subtracted_from_the_loss(fns):
    batch = Batch(fns, init_log_std=-1.0, entropy_bonus=0.3)
    idle = replace(batch.problem, advs=0 * batch.problem.advs)  # so the bonus is all that is left
    loss = loss_and_kl(fns, idle, batch.settings)(idle.theta_old)[0]
    assert loss.item() == pytest.approx(-0.3 * scipy.stats.norm(scale=np.exp(-1)).entropy())
    theta = trpo_step(fns, idle, batch.settings).theta
    assert (idle.dists(theta, idle.obs).stddev > np.exp(-1) + 0.01).all()


def test_the_record_survives_answers_that_work_in_place(fns):
    def linesearch(f, x0, dx, *args, **options):
        x = x0.clone()
        return fns.linesearch(lambda point: f(x.copy_(point)), x0, dx, *args, **options)

    batch = Batch(fns, damping=1e-4, cg_iters=20, max_kl=0.02, fisher_fraction=1)
    step = trpo_step(replace(fns, linesearch=linesearch), batch.problem, batch.settings)
    fractions = [trial.fraction for trial in step.trials]
    assert len(fractions) > 1 and fractions == pytest.approx(0.8 ** np.arange(len(fractions)), 1e-4)
