"""The chapter on PPO and GRPO: its references, its presets, and what its text says."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.special
import scipy.stats
import torch
from helpers import untimed

from trpo_lab import LabError, resume, run
from trpo_lab.lesson.ppo import exact, grpo, tokens
from trpo_lab.presets import settings_for
from trpo_lab.step import value_and_grad


@pytest.mark.parametrize(("env", "solved"), [("CartPole-v1", 475), ("Pendulum-v1", -200)])
def test_the_presets_solve_both_tasks(fns, env, solved):
    assert run(env, fns, method="ppo", progress=False).summary["eval_return"] > solved


def test_the_preset_is_ppos_alone_and_gives_way():
    assert settings_for("Pendulum-v1", method="ppo", epochs=3).minibatch == 1024
    assert settings_for("Pendulum-v1", method="ppo", epochs=3).epochs == 3
    assert settings_for("Pendulum-v1", method="first_order").minibatch == 256


def test_ppo_waits_for_its_exercise(fns):
    with pytest.raises(LabError, match="ppo_clip_loss, an exercise of the chapter ppo"):
        run("CartPole-v1", replace(fns, ppo_clip_loss=None), method="ppo")


def test_a_stopped_run_goes_on_as_if_it_had_not(fns, tmp_path):
    options = {"method": "ppo", "n_envs": 4, "horizon": 16, "steps": 256, "eval_episodes": 1}
    whole = run("Pendulum-v1", fns, progress=False, **options)
    stop = [lambda trainer, row: row["iteration"] == 2]
    run("Pendulum-v1", fns, progress=False, out=tmp_path, callbacks=stop, **options)
    np.testing.assert_equal(*(untimed(x.history) for x in (resume(tmp_path, fns), whole)))


@pytest.mark.parametrize("seed", range(3))
def test_the_references_match_scipy(every, seed):
    rng = np.random.default_rng(seed)
    (p, q), rewards = rng.dirichlet(np.ones(6), 2), rng.normal(size=(3, 5))
    k1, k3 = (k.numpy() for k in every.sampled_kl(torch.tensor(p).log(), torch.tensor(q).log()))
    np.testing.assert_allclose(p * k1, scipy.special.rel_entr(p, q))
    np.testing.assert_allclose(p * k3, scipy.special.kl_div(p, q))
    advs = every.group_advantages(torch.tensor(rewards), eps=1e-12)
    np.testing.assert_allclose(advs, scipy.stats.zscore(rewards, axis=1, ddof=1))


def test_clipping_does_not_bound_the_kl(every):
    even, uneven = exact.Clipped(every, (0.5, 0.5)), exact.Clipped(every, (0.9, 0.1))
    assert (even.advantages[::2] > 0).all() and (uneven.advantages[::2] > 0).all()
    near, far = (torch.tensor(x, dtype=torch.float64) for x in ([0.41, 0.41], [20, 20]))
    assert even.loss(near) == even.loss(far) and even.kl(far) > 100 * even.kl(near)
    thetas = [torch.tensor([x, -0.5], dtype=torch.float64) for x in (3, 6, 12, 24)]
    assert (np.diff([uneven.loss(x) for x in thetas]) < 0).all() and uneven.kl(thetas[-1]) > 1
    stops, grows = (x.picture(300)["kls"][[150, 300]] for x in (even, uneven))
    assert stops[1] == pytest.approx(stops[0], 1e-3) and grows[1] > 1.5 * grows[0]


def test_both_estimates_are_unbiased_and_k3_is_better_only_nearby(every):
    found = exact.estimators(every, [0.002**0.5, 1.1**0.5, 1.4**0.5, 3])  # the KL is shift^2 / 2
    assert found["k1 mean"] == pytest.approx(found["kl"]) == found["k3 mean"]
    near, under, over, far = (found["k1 std"] / found["k3 std"]) ** 2
    assert 900 < near < 1100 and under > 1 > over and far < 0.01


def test_the_model_lists_every_answer(every):
    theta = torch.randn(len(tokens.REFERENCE), generator=torch.Generator().manual_seed(0))
    assert tokens.log_probs(theta).exp().sum(1).tolist() == pytest.approx([1] * 4, 1e-5)
    reference = tokens.everything(tokens.REFERENCE)
    assert tokens.expected(tokens.TRUE_REWARD, reference) == pytest.approx(0.115, abs=5e-4)
    for answer in range(0, 625, 7):
        text = tokens.spelled(answer)
        adds_up = sum(map(int, text.replace("!", "0"))) == 5
        assert tokens.TRUE_REWARD[1, answer] == (adds_up and "!" not in text)
        assert tokens.FLAWED_REWARD[1, answer] == pytest.approx(adds_up + 0.4 * text.count("!"))


def test_k3_in_a_loss_has_the_gradient_of_the_other_kl(every):
    theta, reference = torch.tensor([0.3, -1, 2.0]), torch.tensor([0.5, 0.1, -3]).log_softmax(0)
    ours = value_and_grad(
        lambda x: theta.softmax(0) @ every.sampled_kl(x.log_softmax(0), reference)[1], theta
    )
    other = value_and_grad(lambda x: reference.exp() @ (reference - x.log_softmax(0)), theta)
    torch.testing.assert_close(ours[1], other[1])


def test_a_flawed_reward_is_exploited_unless_the_penalty_holds_it(every):
    true = [row["true reward"] for row in grpo.train(every, tokens.FLAWED_REWARD)]
    assert max(true) > 0.6 and true[-1] < 0.05
    last = grpo.train(every, tokens.FLAWED_REWARD, beta=0.25, penalty="reward")[-1]
    best = torch.distributions.Categorical(
        logits=tokens.log_probs(tokens.REFERENCE) + tokens.FLAWED_REWARD / 0.25
    )
    assert last["true reward"] == pytest.approx(tokens.expected(tokens.TRUE_REWARD, best), abs=0.05)
