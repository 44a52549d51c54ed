"""Short training runs over several seeds."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from trpo_lab.functions import Functions
from trpo_lab.presets import settings_for
from trpo_lab.rl.envs import make_vector_env
from trpo_lab.rl.record import Row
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
    env: str,
    variants: Mapping[str, Mapping[str, Any]],
    seeds: Sequence[int] = SEEDS,
    **settings: Any,
) -> dict[str, list[list[Row]]]:
    """For each labelled change of settings, one history a seed."""
    histories: dict[str, list[list[Row]]] = {label: [] for label in variants}
    for label, seed in _with_bar([(label, seed) for label in variants for seed in seeds], env):
        changes = {**settings, **variants[label], "seed": seed}
        histories[label].append(trained(fns, env, **changes).history)
    return histories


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
    for value, seed in _with_bar([(value, seed) for value in values for seed in seeds], method):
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


def _with_bar(runs: list[Any], name: str) -> Any:
    return tqdm(runs, desc=name, unit="run", file=sys.stdout, ncols=80)
