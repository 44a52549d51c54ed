"""gSDE, annealing, the critic's target, the log's columns, the LSTM, and the short cuts for speed."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import scipy.stats
import torch
from gymnasium import spaces
from helpers import python, write
from stand_ins import Probe

from benchmarks.methods import blind_cartpole
from trpo_lab import LabError, LstmRegressor, Settings, resume, run
from trpo_lab.methods.sde import SdeHead
from trpo_lab.parts import make_critic
from trpo_lab.rl.optimisers import Adam
from trpo_lab.step import fisher_product
from trpo_lab.train import Trainer

SMALL = {"n_envs": 4, "horizon": 32, "eval_episodes": 1, "progress": False}


def test_gsde_is_sb3s_distribution():
    sb3 = pytest.importorskip("stable_baselines3.common.distributions")
    torch.manual_seed(0)
    head = SdeHead(spaces.Box(-1, 1, (3,)), 5, Settings())
    theirs = sb3.StateDependentNoiseDistribution(3, learn_features=True)
    assert theirs.proba_distribution_net(5)[1].shape == head.log_std.shape
    log_std = head.log_std
    log_std.data.normal_()
    mean, acts, features = torch.randn(7, 3), torch.randn(7, 3), torch.randn(7, 5).requires_grad_()
    ours, _ = head(mean, features, log_std), theirs.proba_distribution(mean, log_std, features)
    torch.testing.assert_close(ours.entropy(), theirs.entropy())
    both = [dists.log_prob(acts) for dists in (ours, theirs)]
    torch.testing.assert_close(*both)
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), [log_std, features]) for x in both))

    noise = next(head.noises(np.random.default_rng(0), 4000))
    mean, features = mean[:1].repeat(4000, 1), features[:1].detach().repeat(4000, 1)
    drawn = head.choose(mean.numpy(), features.numpy(), noise)
    theirs.proba_distribution(mean, log_std, features).sample_weights(log_std, 4000)
    assert scipy.stats.ks_2samp(drawn, theirs.sample().detach().numpy()).pvalue.min() > 0.001
    theirs.exploration_matrices = torch.from_numpy(noise)
    np.testing.assert_allclose(drawn, theirs.sample().detach(), atol=1e-4)


@pytest.mark.parametrize(("every", "changes"), [(4, [3, 7]), (-1, []), (1, list(range(9)))])
@pytest.mark.parametrize("network", [None, lambda shape, n: torch.nn.Linear(shape[0], n)])
def test_gsde_keeps_its_noise_for_as_long_as_it_is_told(fns, every, changes, network):
    def still():
        return Probe(spaces.Box(-99, 99, (1,)), spaces.Box(1, 1.0000001, (2,)), length=99)

    settings = Settings(use_sde=True, sde_sample_freq=every, n_envs=2)
    acts = Trainer(still, fns, settings, network).collector.collect(10).acts[..., 0]
    assert np.flatnonzero(np.abs(np.diff(acts[:, 0])) > 1e-4).tolist() == changes
    assert acts[0, 0] != acts[0, 1]


def test_gsde_finds_the_flag(fns):
    done = run("MountainCarContinuous-v0", fns, use_sde=True, eval_episodes=5, progress=False)
    assert done.summary["eval_return"] > 90


@pytest.mark.parametrize("setting", [{"use_sde": True}, {"final_log_std": -1}])
def test_noise_for_continuous_actions_is_refused_for_others(fns, setting):
    with pytest.raises(LabError, match=f"{next(iter(setting))} needs continuous actions"):
        run("CartPole-v1", fns, **setting)


@pytest.mark.parametrize("fvp", ["autograd", "finite_diff"])
def test_the_std_is_annealed_and_not_learnt_even_across_a_resume(fns, tmp_path, fvp):
    options = SMALL | {"init_log_std": 0, "final_log_std": -2, "steps": 640, "fvp": fvp}
    stop = [lambda trainer, row: row["iteration"] == 2]
    run("Pendulum-v1", fns, out=tmp_path, callbacks=stop, **options)
    history = resume(tmp_path, fns, progress=False).history
    assert np.log([row["std"] for row in history]) == pytest.approx(np.linspace(0, -2, 5), abs=1e-6)
    assert {row["outcome"] for row in history} == {"accepted"}


@pytest.mark.parametrize(("target", "by_step"), [("returns", [1.75, 1.5, 1]), ("gae", [1, 1, 1])])
def test_the_critics_target(fns, target, by_step):
    settings = Settings(critic="zero", critic_target=target, gamma=0.5, gae_lambda=0, n_envs=2)
    trainer = Trainer(Probe, fns, replace(settings, normalize_advs=False))
    problem, times, _, returns = trainer.estimate(trainer.collector.collect(8))
    assert returns.tolist() == [by_step[t] for t in times] and set(problem.advs.tolist()) == {1}


def test_the_log_agrees_with_a_calculation_of_our_own(fns):
    class Costly(Probe):
        def step(self, action):
            return *super().step(action)[:4], {"cost": 0.5 * self.t if self.t > 1 else 0}

    def env():
        return Costly(spaces.Box(-9, 9, (1,)), reward=lambda obs, act: act[0])

    settings = Settings(n_envs=3, horizon=12, critic="zero", gamma=0, normalize_advs=False)
    trainer, seen = Trainer(env, fns, settings), []
    update = trainer.update
    trainer.update = lambda *args: seen.append(args[1]) or update(*args)
    row, (problem,) = trainer.iterate(), seen
    old, new = (
        scipy.stats.norm(dists.mean, dists.stddev)
        for dists in (
            problem.dists(x, problem.obs) for x in (problem.theta_old, trainer.policy.theta())
        )
    )
    ratios = new.pdf(problem.acts) / old.pdf(problem.acts)
    expected = {
        "episode_length": 3,
        "cost": 2.5,
        "value_loss": problem.acts.square().mean().item(),
        "std": new.std().mean(),
        "ratio_min": ratios.min(),
        "ratio_max": ratios.max(),
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-4)
    plain = Trainer("CartPole-v1", fns, Settings()).iterate()
    assert np.isnan([plain["cost"], plain["std"]]).all()


@pytest.mark.parametrize(
    ("space", "hidden"),
    [
        (spaces.Box(-1, 1, (2,)), (5, 4)),
        (spaces.Discrete(3), (4,)),
        (spaces.MultiDiscrete([2, 3]), ()),
        (spaces.MultiBinary(2), (3, 3, 3)),
    ],
    ids=str,
)
def test_the_tangent_has_the_networks_own_fisher_matrix(fns, space, hidden):
    settings = Settings(hidden=hidden, n_envs=4, fisher_fraction=1, damping=0)
    trainer = Trainer(lambda: Probe(space, spaces.Box(-2, 2, (3,))), fns, settings)
    problem, generator = trainer.estimate(trainer.collector.collect(9))[0], torch.manual_seed(0)
    theta, v = torch.randn(2, len(problem.theta_old), generator=generator, dtype=torch.float64)
    old = problem.dists(theta, problem.obs)
    F = torch.autograd.functional.hessian(
        lambda x: fns.compute_kl(old, problem.dists(x, problem.obs)), theta
    )
    product = fisher_product(fns, replace(problem, theta_old=theta), settings)
    torch.testing.assert_close(product(v), F @ v)


def test_the_critics_gradient_is_autograds_and_its_adam_is_torchs():
    torch.manual_seed(0)
    critic, data = make_critic(3, Settings(critic_hidden=(5, 4)), None), torch.randn(20, 4)
    critic.theta.normal_()
    loss = torch.nn.functional.mse_loss(critic.net(data[:, :3]), data[:, 3:])
    expected = torch.cat([g.flatten() for g in torch.autograd.grad(loss, critic.params)])
    torch.testing.assert_close(critic.gradient([p.detach() for p in critic.params], data), expected)
    ours, theta = Adam(torch.zeros(4)), torch.zeros(4, requires_grad=True)
    theirs = torch.optim.Adam([theta], lr=0.1)
    for theta.grad in data * torch.tensor([1, 1e-8, 1e3, 0]):
        ours.step(theta.grad, 0.1)
        theirs.step()
    torch.testing.assert_close(ours.theta, theta.detach())


def test_the_lstm_is_torchs_and_predict_carries_its_state():
    model, x = LstmRegressor(2, 3, hidden=(4, 4)), np.random.default_rng(0).normal(size=(6, 5, 2))
    theirs = torch.nn.LSTM(2, 4, num_layers=2).double()
    weights = model.cells.state_dict().items()
    theirs.load_state_dict({f"{name[2:]}_l{name[0]}": weight for name, weight in weights})
    expected = model.last(theirs(torch.from_numpy(x))[0]).detach()
    np.testing.assert_allclose([model.predict(step) for step in x], expected)
    model.reset()
    np.testing.assert_allclose([model.predict(step) for step in x[:, 0]], expected[:, 0])


def test_the_lstm_remembers_at_any_scale_and_honours_its_penalty():
    x = np.random.default_rng(0).normal(size=(12, 40, 1))
    y = np.concatenate([0 * x[:1], x[:-1]])

    def error(scale, l2=0.0):
        model = LstmRegressor(1, 1, (8,), l2).fit(scale * (x + 50), y / scale, steps=40)
        return np.mean(([scale * model.predict(step) for step in scale * (x + 50)] - y) ** 2)

    assert max(error(1e-4), error(1e4)) < 0.02 and error(1, l2=1.0) > 0.5


def test_a_forecast_of_an_unseen_swing_reads_the_last_step_and_beats_standing_still():
    def swing(seed, env=gym.make("Pendulum-v1")):  # noqa: B008
        return [env.reset(seed=seed)[0], *(env.step(np.zeros(1))[0] for _ in range(30))]

    swings = np.array([swing(seed) for seed in range(60)]).swapaxes(0, 1)
    seen, (past, future) = swings[:, :50], np.split(swings[:, 50:], [20])
    model = LstmRegressor(3, 3, (16,)).fit(seen[:-1], seen[1:])
    forecast = model.forecast(past, len(future))
    assert np.mean((forecast - future) ** 2) < 0.1 * np.mean((past[-1] - future) ** 2)
    np.testing.assert_allclose(forecast[0], [model.predict(step) for step in past][-1])
    np.testing.assert_allclose(model.forecast(past[:, 0], 11), forecast[:, 0])


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda model: model.fit(np.zeros((4, 3)), np.zeros(4)), r"\(T, 2\).*not \(4, 3\)"),
        (lambda model: model.fit(np.zeros((4, 2)), np.zeros(5)), "each step needs a y"),
        (lambda model: model.predict([np.nan, 0]), "NaN"),
        (lambda model: model.forecast(np.zeros((4, 2)), 3), "fed back"),
        (lambda model: LstmRegressor(1, 1, hidden=()), "hidden layer"),
    ],
)
def test_the_lstm_refuses_what_it_cannot_use(call, reason):
    with pytest.raises(LabError, match=reason):
        call(LstmRegressor(2, 1))


def test_the_recurrent_critic_remembers_across_batches_and_forgets_at_each_episode(fns):
    settings = Settings(critic="lstm", critic_hidden=(4,), lstm_iters=2, n_envs=2, horizon=7)
    trainer = Trainer(lambda: Probe(length=4), fns, settings)
    trainer.iterate()  # which ends within each environment's second episode
    rollout, net = trainer.collector.collect(12), trainer.critic.net
    by_step = np.array([net.predict([t])[0] for t in range(5)])
    np.testing.assert_allclose(trainer.critic.values(rollout), by_step[rollout.times])
    net.reset()
    assert rollout.times[0, 0] == 2 and net.predict([2])[0] != pytest.approx(by_step[2])


@pytest.mark.slow
def test_memory_explains_what_one_observation_cannot(fns):
    def explained(critic):
        options = {"steps": 30_720, "eval_episodes": 1, "preset": "none", "progress": False}
        history = run(blind_cartpole, fns, critic=critic, **options).history
        return np.mean([row["explained_variance"] for row in history[-4:]])

    assert explained("lstm") > explained("adam") + 0.1


def test_a_new_method_is_a_file_and_a_row(checkout):
    """The recipe of docs/architecture.md."""
    settings = checkout / "trpo_lab/settings.py"
    row = 'METHODS = {\n    "signs": Method("follows the signs of the gradient"),\n'
    settings.write_text(settings.read_text("utf-8").replace("METHODS = {\n", row), "utf-8")
    update = """from trpo_lab.methods import gradient
class Update(gradient.Update):
    def descend(self, fns, problem, g, settings):
        print("by signs")
        return problem.theta_old - settings.lr * g.sign()"""
    write(checkout, {"trpo_lab/methods/signs.py": update})
    train = ["-m", "trpo_lab", "train", "CartPole-v1", "--solutions", "--method", "signs"]
    assert "signs follows the" in " ".join(python(*train, "--help", cwd=checkout).split())
    assert python(*train, "--steps", "7000", cwd=checkout).count("by signs") == 2
