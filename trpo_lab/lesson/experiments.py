"""Short training runs over several seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from trpo_lab.functions import Functions
from trpo_lab.presets import settings_for
from trpo_lab.rl.envs import EnvSource, make_vector_env
from trpo_lab.rl.metrics import Row
from trpo_lab.runs import comparison
from trpo_lab.runs.callbacks import bar
from trpo_lab.train import Trainer

SEEDS = (0, 1, 2)
# Ten small batches, a fixed limit and little damping: enough to tell methods apart.
SHORT_CARTPOLE: dict[str, Any] = {
    "steps": 10_240,
    "n_envs": 32,
    "horizon": 32,
    "kl_decay": 0,
    "gamma": 0.99,
    "gae_lambda": 0.95,
    "cg_iters": 6,
    "damping": 0.001,
    "critic": "linear",
    "normalize_obs": False,
    "fisher_fraction": 0.25,
    "minibatch": 1024,
}


@dataclass(frozen=True)
class Scan:
    """Results for each value of one setting (rows) and each seed (columns)."""

    setting: str
    values: Sequence[float]
    returns: np.ndarray  # of the last policy, with sampled actions
    largest_kls: np.ndarray  # over the run's steps


def trained(fns: Functions, env: str, **settings: Any) -> Trainer:
    trainer = Trainer(env, fns, settings_for(env, **settings))
    trainer.train()
    return trainer


def compare(
    fns: Functions,
    env: EnvSource,
    variants: Mapping[str, Mapping[str, Any]],
    seeds: Sequence[int] = SEEDS,
    **options: Any,
) -> dict[str, list[list[Row]]]:
    """For each labelled change, one history a seed: `trpo_lab.compare`, for the curves alone."""
    options = {"check": False, "eval_episodes": 1} | options
    options.pop("seed", None)  # `seeds` rules
    changes = {label: {k: x[k] for k in x if k != "seed"} for label, x in variants.items()}
    return comparison.compare(env, fns, changes, seeds, **options).histories


def scan(
    fns: Functions,
    method: str,
    setting: str,
    values: Sequence[float],
    seeds: Sequence[int] = SEEDS,
    **settings: Any,
) -> Scan:
    """Short runs of CartPole with one method, over values of its step size."""
    results = []
    for value, seed in bar(list(product(values, seeds)), desc=method, unit="run"):
        changes = SHORT_CARTPOLE | settings | {"method": method, setting: value, "seed": seed}
        trainer = trained(fns, "CartPole-v1", **changes)
        results.append((sampled_return(trainer), max(row["kl"] for row in trainer.history)))
    returns, kls = np.array(results).T.reshape(2, len(values), len(seeds))
    return Scan(setting, values, returns, kls)


def sampled_return(trainer: Trainer, episodes: int = 32) -> float:
    """The policy's mean return with sampled actions, from the same starts and noise each time."""
    envs, rng = make_vector_env(trainer.env, episodes, fast=True), np.random.default_rng(0)
    obs, _ = envs.reset(seed=0)
    total, running = 0.0, np.ones(episodes, dtype=bool)
    while running.any():
        obs, rewards, terminated, truncated, _ = envs.step(trainer.policy.act(obs, rng))
        total += rewards[running].sum()
        running &= ~(terminated | truncated)
    return total / episodes
