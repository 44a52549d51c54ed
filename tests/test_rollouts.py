"""Probe environments, whose right rollouts are known."""

import gymnasium as gym
import numpy as np
import pytest
import scipy.signal
import scipy.stats
import torch
from gymnasium import spaces
from stand_ins import Probe

from trpo_lab import LabError
from trpo_lab.presets import settings_for
from trpo_lab.rl.advantages import gae
from trpo_lab.rl.envs import make_vector_env
from trpo_lab.rl.heads import make_head
from trpo_lab.rl.observations import Encoder, Normalizer
from trpo_lab.train import Trainer


def trainer_for(fns, env, **settings):
    return Trainer(env, fns, settings_for(None, **{"n_envs": 2, "horizon": 16} | settings))


@pytest.mark.parametrize(
    ("ends", "last"), [("terminated", 1 - 20), ("truncated", 1 + 0.5 * 30 - 20)]
)
def test_only_truncation_bootstraps_and_from_the_true_last_observation(fns, ends, last):
    rollout = trainer_for(fns, lambda: Probe(ends=ends)).collector.collect(8)
    advs = gae(rollout, 10 * rollout.obs[..., 0].numpy(), gamma=0.5, lam=1)
    first = 1 + 0.5 * 1 + 0.25 * (last + 20)
    np.testing.assert_allclose(advs[[0, 2, 4, 6], 0], [first, last, first, last])


def test_no_transition_crosses_a_reset_even_between_batches(fns):
    collector = trainer_for(fns, Probe).collector
    for horizon in (3, 1, 5, 2, 7):
        rollout = collector.collect(horizon)
        obs = rollout.obs[..., 0].numpy()
        assert ((obs[1:] - obs[:-1] == 1) == rollout.valid).all() and rollout.valid.any()
        assert (rollout.times == obs).all() and set(rollout.episode_returns) <= {3}


def test_gae_matches_a_linear_filter_on_a_long_episode(fns):
    rollout = trainer_for(fns, lambda: Probe(length=9999), n_envs=1).collector.collect(1200)
    values = np.random.default_rng(0).normal(size=(1201, 1))
    deltas = (1 + 0.9 * values[1:] - values[:-1])[::-1, 0]
    expected = scipy.signal.lfilter([1], [1, -0.9 * 0.5], deltas)[::-1]
    np.testing.assert_allclose(gae(rollout, values, 0.9, 0.5)[:, 0], expected)


def test_the_unclipped_action_is_stored(fns):
    env = Probe(spaces.Box(-0.1, 0.1, (2,)), length=99)
    rollout = trainer_for(fns, lambda: env, n_envs=1).collector.collect(20)
    assert np.abs(rollout.acts).max() > 1
    np.testing.assert_allclose(env.actions, rollout.acts[:, 0].clip(-0.1, 0.1))


def test_the_normaliser_holds_still_from_rollout_to_step(fns):
    trainer = trainer_for(fns, lambda: Probe(length=9), normalize_obs=True, steps=96)
    update, seen, counts = trainer.update, [], []
    outputs = trainer.policy.net.frozen()
    trainer.policy.net.frozen = lambda: lambda obs: seen.extend(obs.flat) or outputs(obs)

    def spy(functions, problem, settings):
        assert set(problem.obs.flatten().tolist()) <= set(seen)
        counts.append(trainer.policy.normalizer.count.item())
        return update(functions, problem, settings)

    trainer.update = spy
    trainer.train([lambda *_: seen.clear()])
    assert counts == [0, 32, 64]


def test_the_normaliser_matches_numpy():
    data = np.random.default_rng(0).normal(5, 3, (50, 2)).astype(np.float32)
    normalizer = Normalizer((2,))
    for part in np.split(data, [1, 20]):
        normalizer.update(torch.from_numpy(part))
    np.testing.assert_allclose(normalizer.frozen()(data), scipy.stats.zscore(data), atol=1e-5)


def test_log_std_is_trained(fns):
    box = spaces.Box(-9, 9, (1,))
    trainer = trainer_for(
        fns, lambda: Probe(box, reward=lambda o, a: -(a[0] ** 2)), n_envs=8, steps=1280, gamma=0
    )
    trainer.train()
    assert trainer.policy.head.log_std.item() < -0.4


ACTIONS = [
    (spaces.Discrete(3, start=-5), -4),
    (spaces.MultiDiscrete([2, 4], start=[1, -2]), [2, 0]),
    (spaces.MultiBinary([2, 2]), [[1, 0], [0, 1]]),
    (spaces.Box(-1, 1, (2, 1)), [[1], [-1]]),
]


@pytest.mark.parametrize("fvp", ["autograd", "finite_diff"])
@pytest.mark.parametrize(("space", "best"), ACTIONS, ids=str)
def test_each_action_space_learns_its_best_action(fns, space, best, fvp):
    def env():
        return Probe(space, reward=lambda obs, act: -np.abs(act - np.array(best)).sum())

    options = {"gamma": 0, "critic": "linear", "max_kl": 0.1, "hidden": (), "fvp": fvp}
    trainer = trainer_for(fns, env, n_envs=8, steps=1536, **options)
    trainer.train()
    np.testing.assert_allclose(trainer.policy.act(np.float32([[1]]))[0], best, atol=0.2)


@pytest.mark.parametrize("space", [space for space, _ in ACTIONS], ids=str)
def test_sampled_actions_follow_the_distribution_that_is_trained(space):
    rng, head = np.random.default_rng(0), make_head(space, -0.5)
    out = np.tile(rng.normal(size=head.size).astype(np.float32), (4000, 1))
    ours = head.choose(out, None, next(head.noises(rng, 4000))).reshape(4000, -1)
    torch.manual_seed(0)
    theirs = head(torch.from_numpy(out), None).sample().reshape(4000, -1).numpy()
    assert scipy.stats.ks_2samp(ours, theirs, method="asymp").pvalue.min() > 0.001


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=2),
        spaces.Box(0, 1, (2, 3)),
        spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, ()), spaces.MultiBinary(2)]),
        spaces.Dict(a=spaces.MultiDiscrete([2, 3]), b=spaces.Dict(c=spaces.Box(0, 1, (2, 2)))),
    ],
    ids=str,
)
def test_observations_are_encoded_as_gymnasium_flattens_them(fns, space):
    envs = make_vector_env(lambda: Probe(obs_space=space), 3, fast=False)
    batch = envs.reset(seed=0)[0]
    singles = gym.vector.utils.iterate(envs.observation_space, batch)
    expected = [spaces.flatten(space, one) for one in singles]
    np.testing.assert_allclose(Encoder(space)(batch).reshape(3, -1), expected)
    trainer = trainer_for(
        fns, lambda: Probe(obs_space=space, reward=lambda o, a: a), normalize_obs=True
    )
    assert trainer.iterate()["outcome"] == "accepted"


def test_our_pendulum_is_gymnasiums_step_for_step():
    ours, rng = make_vector_env("Pendulum-v1", 3, fast=True), np.random.default_rng(0)
    theirs = gym.make_vec("Pendulum-v1", 3)
    assert ours.single_observation_space == theirs.single_observation_space
    assert ours.single_action_space == theirs.single_action_space
    np.testing.assert_array_equal(ours.reset(seed=5)[0][0], theirs.reset(seed=5)[0][0])
    for t in range(450):
        if t % 201 == 0:  # new episodes, whose starts come from different generators
            ours.state = np.array([env.unwrapped.state for env in theirs.envs]).T
        acts = rng.normal(0, 2, (3, 1)).astype(np.float32)
        for k, (a, b) in enumerate(zip(ours.step(acts)[:4], theirs.step(acts)[:4], strict=True)):
            if k or t % 201 != 200:
                np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("fast", [True, False])
def test_staggering_spreads_time_limits_and_logs_whole_episodes_only(fns, fast):
    rollout = trainer_for(fns, "Pendulum-v1", n_envs=4, fast_envs=fast).collector.collect(260)
    assert rollout.truncated.argmax(0).tolist() == [199, 149, 99, 49]
    assert len(rollout.episode_returns) == 2 and max(rollout.episode_returns) < -500


def test_nan_from_the_environment_is_a_clear_error(fns):
    trainer = trainer_for(fns, lambda: Probe(reward=lambda obs, act: np.nan))
    before = trainer.policy.theta()
    with pytest.raises(LabError, match="a reward that is NaN"):
        trainer.train()
    assert torch.equal(trainer.policy.theta(), before)


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        ("CartPol-v1", "Did you mean"),
        (lambda: Probe(spaces.Tuple([spaces.Discrete(2)])), "action space"),
        (lambda: Probe(obs_space=spaces.Dict(a=spaces.Text(3))), "observation space"),
    ],
)
def test_unknown_environments_and_spaces_are_clear_errors(fns, env, reason):
    with pytest.raises(LabError, match=reason):
        trainer_for(fns, env)
