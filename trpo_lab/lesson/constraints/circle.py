"""Runs on PointCircle-v0."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from trpo_lab.functions import Functions
from trpo_lab.lesson.experiments import trained
from trpo_lab.rl.envs import make_vector_env
from trpo_lab.rl.metrics import Row
from trpo_lab.rl.point_circle import STEPS
from trpo_lab.runs.callbacks import bar
from trpo_lab.train import Trainer

ENV = "PointCircle-v0"


def train(fns: Functions, variants: Mapping[str, Mapping[str, Any]]) -> dict[str, Trainer]:
    """One run for each label, with its settings."""
    return {
        label: trained(fns, ENV, **variants[label]) for label in bar(list(variants), unit="run")
    }


def histories(runs: Mapping[str, Trainer]) -> dict[str, list[list[Row]]]:
    return {label: [trainer.history] for label, trainer in runs.items()}


def ending(history: Sequence[Row]) -> np.ndarray:
    """The return and the cost of an episode, over the last ten batches."""
    return np.mean([[row["return"], row["cost"]] for row in history[-10:]], 0)


def fixed_prices(fns: Functions, prices: Sequence[float], seed: int = 0) -> np.ndarray:
    """The `ending` of TRPO with each penalty: (prices, 2)."""
    runs = train(fns, {str(x): {"cost_penalty": x, "seed": seed} for x in prices})
    return np.array([ending(runs[str(x)].history) for x in prices])


def episodes(runs: Mapping[str, Trainer], count: int = 5) -> dict[str, np.ndarray]:
    """Positions with sampled actions, (steps, count, 2), under each run's label and `ending`."""
    found = {}
    for label, trainer in runs.items():
        envs, rng = make_vector_env(ENV, count, fast=True), np.random.default_rng(0)
        seen = [envs.reset(seed=0)[0]]
        for _ in range(STEPS):
            seen.append(envs.step(trainer.policy.act(seen[-1], rng))[0])
        gain, cost = ending(trainer.history)
        found[f"{label}\nreturn {gain:.0f}, cost {cost:.1f}"] = np.array(seen)[..., :2]
    return found


def promises(history: Sequence[Row], limit: float) -> str:
    """What CPO predicted for each policy after the tenth, and what its batch then cost."""
    predicted = np.array([row["cost_predicted"] for row in history[9:-1]])
    measured = np.array([row["cost"] for row in history[10:]])
    return (
        f"predicted {predicted.mean():.1f} and measured {measured.mean():.1f} on average; "
        f"{(measured > limit).mean():.0%} of batches over the limit; the worst {measured.max():.1f}"
    )
