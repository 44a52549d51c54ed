"""Every setting is validated, has a flag, and changes something."""

import pytest
import torch

from trpo_lab import LabError, Settings
from trpo_lab.cli import build_parser, options
from trpo_lab.presets import settings_for
from trpo_lab.settings import DEFAULTS
from trpo_lab.train import Trainer

BASE = {
    "steps": 384,
    "n_envs": 4,
    "horizon": 32,
    "hidden": (4,),
    "critic_hidden": (4,),
    "critic_epochs": 2,
}
FIRST_ORDER = {"method": "first_order", "epochs": 2, "minibatch": 64}
LSTM = {"critic": "lstm", "lstm_iters": 2}
BACKTRACKS = {"damping": 1e-5, "max_kl": 0.5}
# setting -> its other values, and the settings under which it matters
CHANGES = {
    "seed": ([1], {}),
    "steps": ([256], {}),
    "n_envs": ([3], {}),
    "horizon": ([30], {}),
    "stagger": ([False], {}),
    "fast_envs": ([False], {}),
    "hidden": ([(5,)], {}),
    "init_log_std": ([-1.0], {}),
    "final_log_std": ([-1.0], {}),
    "use_sde": ([True], {}),
    "sde_sample_freq": ([4], {"use_sde": True}),
    "normalize_obs": ([True], {}),
    "gamma": ([0.5], {}),
    "gae_lambda": ([0.5], {}),
    "normalize_advs": ([False], {}),
    "method": (["natural", "gradient", "first_order", "ppo"], BACKTRACKS),
    "max_kl": ([0.001], {}),
    "kl_decay": ([1.0], {}),
    "kl_slack": ([5.0], BACKTRACKS),
    "entropy_bonus": ([0.1], {}),
    "fvp": (["finite_diff"], {"fd_eps": 1.0}),
    "fd_eps": ([1.0], {"fvp": "finite_diff"}),
    "damping": ([1.0], {}),
    "fisher_fraction": ([1.0], {}),
    "cg_iters": ([1], {}),
    "cg_tol": ([10.0], {}),
    "backtrack_ratio": ([0.3], BACKTRACKS),
    "max_backtracks": ([1], BACKTRACKS),
    "accept_ratio": ([1.0], {}),
    "lr": ([0.1], {"method": "gradient"}),
    "lr_decay": ([True], FIRST_ORDER),
    "epochs": ([1], FIRST_ORDER),
    "minibatch": ([16], FIRST_ORDER),
    "kl_penalty": ([10.0], FIRST_ORDER),
    "clip_range": ([1e-4], FIRST_ORDER | {"method": "ppo"}),
    "max_grad_norm": ([1e-3], FIRST_ORDER),
    "critic": (["zero", "time", "linear", "lbfgs", "lstm"], {"lstm_iters": 2}),
    "critic_target": (["returns"], {}),
    "lstm_iters": ([1], LSTM | {"lstm_iters": 3}),
    "critic_hidden": ([(5,)], {}),
    "critic_epochs": ([5], {}),
    "critic_minibatch": ([16], {}),
    "critic_lr": ([0.1], {}),
    "critic_lr_decay": ([True], {}),
    "critic_l2": ([1.0], {}),
}
TESTED_ELSEWHERE = {"device", "threads", "eval_episodes", "checkpoint_every", "keep_snapshots"}
TESTED_ELSEWHERE |= {"workers", "images"}
TESTED_ELSEWHERE |= {"cost_limit", "cost_penalty", "multiplier_lr", "cost_gae_lambda"}


def learnt(fns, **changes):
    trainer = Trainer("Pendulum-v1", fns, Settings(**BASE | changes))
    trainer.train()
    return trainer.policy.theta()


def differ(a, b):
    return a.shape != b.shape or (a - b).abs().max() > 1e-5


def test_no_setting_is_left_out():
    assert set(CHANGES) | TESTED_ELSEWHERE == set(DEFAULTS)


@pytest.mark.parametrize("name", CHANGES)
def test_it_changes_what_is_learnt(fns, name):
    values, context = CHANGES[name]
    usual = learnt(fns, **context)
    assert all(differ(usual, learnt(fns, **context | {name: value})) for value in values)


@pytest.mark.parametrize("critic", ["linear", "lbfgs", "lstm"])
def test_the_other_critics_honour_their_penalty(fns, critic):
    assert differ(learnt(fns, critic=critic), learnt(fns, critic=critic, critic_l2=1))


def test_first_order_stops_early_on_kl(fns):
    tight = FIRST_ORDER | {"max_kl": 1e-9}
    assert torch.equal(learnt(fns, **tight | {"epochs": 1}), learnt(fns, **tight | {"epochs": 5}))


def test_a_run_is_repeatable_and_leaves_the_random_state_alone(fns):
    state = torch.get_rng_state()
    assert torch.equal(learnt(fns), learnt(fns)) and torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("name", DEFAULTS)
def test_it_is_validated_and_reachable_from_the_command_line(name):
    default = DEFAULTS[name]
    for bad in (
        "1" if default is None else None,
        float("nan"),
        (0,) if isinstance(default, tuple) else -99,
    ):
        with pytest.raises(LabError, match=name):
            Settings(**{name: bad})
    value, flag = CHANGES.get(name, ([default], {}))[0][0], name.replace("_", "-")
    if isinstance(value, bool):
        words = [f"--{flag}" if value else f"--no-{flag}"]
    else:
        words = [f"--{flag}={','.join(map(str, value)) if isinstance(value, tuple) else value}"]
    assert options.given_settings(build_parser().parse_args(["train", "E", *words])) == {
        name: value
    }


def test_a_misspelt_setting_gets_a_suggestion():
    with pytest.raises(LabError, match="Did you mean damping"):
        settings_for("CartPole-v1", dampng=1)
