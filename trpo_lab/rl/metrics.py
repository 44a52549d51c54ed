"""The row that a run logs for each iteration."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Distribution, Normal

from trpo_lab.rl.record import Step
from trpo_lab.rl.rollouts import Batch
from trpo_lab.rl.shares import Share

Row = dict[str, Any]

GLOSSARY = {
    "iteration": "batches so far",
    "env_steps": "transitions so far",
    "episodes": "whole episodes that ended in this batch",
    "return": "mean undiscounted return of the episodes that ended, with sampled actions; or nan",
    "kl": "mean KL(old || new) of the step taken; healthy when a little under the limit",
    "max_kl": "the KL limit in force",
    "entropy": "how random the policy is; it should fall slowly, as a collapse ends exploration",
    "explained_variance": "the share of the returns' variance that the critic foresaw; 1 is all",
    "expected_improvement": "the fall in the loss that the gradient predicted for the step taken",
    "actual_improvement": "the fall in the loss that was measured on the batch",
    "improvement_ratio": "actual over expected; near 1 where the linear model holds",
    "backtracks": "trials that the line search refused; mostly 0 or 1",
    "outcome": "accepted, or the reason why the policy stayed as it was",
    "refusals": "the reason for each refused trial",
    "cg_residual": "the length of F x - g over that of g, after CG; 0 is an exact solution",
    "cg_curvatures": "v.Fv / v.v for each Fisher-vector product, in order",
    "rollout_seconds": "time spent collecting this batch",
    "update_seconds": "time spent on the step and the critic",
    "train_seconds": "the sum of both so far; evaluation, callbacks and set-up are not in it",
    "episode_length": "mean steps of the episodes that ended; or nan",
    "cost": 'mean sum of info["cost"] over the episodes that ended; nan if there is no cost',
    "value_loss": "the critic's mean squared error on this batch, before it is fitted to it",
    "std": "the mean standard deviation of a Gaussian policy's actions; or nan",
    "ratio_min": "the smallest factor by which the step changed a sampled action's probability",
    "ratio_max": "the largest such factor; far above 1, a few samples decide the step",
}


def plain(value: Any) -> float | str:
    """What a callback has put in a row, as a number if it is one, and else as text."""
    if math.prod(getattr(value, "shape", (0,))) == 1:
        value = value.item()
    if isinstance(value, int | float):
        return value + 0  # True becomes 1
    return "" if value is None else str(value)


def episode_metrics(batch: Batch) -> Row:
    """With the mean of each number in `info`, over the steps that gave it."""
    parts = batch.share.gather((batch.rollout.episodes, batch.rollout.infos))
    returns, costs, lengths = np.hstack([episodes for episodes, _ in parts])
    infos = defaultdict(list)
    for key, values in (item for _, part in parts for item in part.items()):
        infos[key].append(values)
    row = {
        "episodes": len(returns),
        "return": _mean(returns),
        "episode_length": _mean(lengths),
        "cost": _mean(costs) if infos.pop("cost", None) else math.nan,
    }
    taken = {*GLOSSARY, "version"}
    return row | {"info_" * (k in taken) + k: _mean(np.hstack(infos[k])) for k in sorted(infos)}


def recent_cost(history: list[Row]) -> float:
    """Of an episode in the last ten batches, or nan. A limit is on these sampled actions."""
    costs = np.array([row.get("cost", math.nan) for row in history[-10:]])
    return _mean(costs[np.isfinite(costs)])


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else math.nan


def policy_metrics(old: Distribution, new: Distribution, batch: Batch) -> Row:
    share, normal = batch.share, getattr(new, "base_dist", None)
    change = new.log_prob(batch.acts) - old.log_prob(batch.acts)
    extremes = torch.cat(share.gather(torch.stack(change.aminmax()).exp()))
    std = normal.scale.mean() if isinstance(normal, Normal) else torch.tensor(math.nan)
    return {
        "entropy": share.mean(new.entropy().mean(), len(change)).item(),
        "std": share.mean(std, len(change)).item(),
        "ratio_min": extremes.min().item(),
        "ratio_max": extremes.max().item(),
    }


def critic_metrics(values: Tensor, returns: Tensor, share: Share) -> Row:
    """Explained variance is 1 - Var(returns - values) / Var(returns)."""
    (bias, unexplained), variance = share.moments(returns - values), share.moments(returns)[1]
    return {
        "explained_variance": (1 - unexplained / variance).item() if variance else math.nan,
        "value_loss": (unexplained + bias**2).item(),
    }


def step_metrics(step: Step) -> Row:
    refused = step.trials[:-1] if step.outcome == "accepted" else step.trials
    expected, actual = step.expected_improvement, step.actual_improvement
    return {
        "kl": step.kl,
        "expected_improvement": expected,
        "actual_improvement": actual,
        "improvement_ratio": actual / expected if expected else math.nan,
        "backtracks": len(refused),
        "outcome": step.outcome,
        "refusals": "; ".join(trial.refusal for trial in refused),
        "cg_residual": step.cg_residual,
        "cg_curvatures": "[" + " ".join(f"{c:.3g}" for c in step.cg_curvatures) + "]",
    }
