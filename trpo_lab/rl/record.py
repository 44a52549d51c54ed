"""The record-keeping: what happened in a step, and the row that a run logs for it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from trpo_lab.settings import Settings

Measure = Callable[[Tensor], tuple[Tensor, Tensor]]  # theta -> (loss, KL)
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
}


@dataclass(frozen=True)
class Trial:
    """One point that the line search tried."""

    fraction: float  # of the full step
    improvement: float
    kl: float
    refusal: str  # why, should the search move on


@dataclass
class Step:
    """The new parameters, and how they were found. A refused step keeps theta_old."""

    theta: Tensor
    outcome: str = "accepted"  # or the reason for staying put
    kl: float = 0.0
    expected_improvement: float = 0.0
    actual_improvement: float = 0.0
    full_step: Tensor | None = None
    trials: list[Trial] = field(default_factory=list)
    cg_curvatures: list[float] = field(default_factory=list)  # v.Fv / v.v for each product
    cg_residual: float = math.nan  # |F x - g| / |g|


class Watched:
    """A function of one tensor that keeps a copy of each call, for `report` to read."""

    def __init__(self, function: Callable[[Tensor], Any]) -> None:
        self.function = function
        self.calls: list[tuple[Any, ...]] = []  # the argument, and then each result

    def __call__(self, x: Tensor) -> Any:
        y = self.function(x)
        tensors = (x, *y) if isinstance(y, tuple) else (x, y)
        self.calls.append(tuple(tensor.detach().clone() for tensor in tensors))
        return y


def report(
    theta: Tensor,
    g: Tensor,
    dx: Tensor | None,
    measure: Watched,
    products: Watched,
    settings: Settings,
) -> Step:
    """The step to theta. The first measurement was of theta_old, and the last product of CG's x."""
    (theta_old, loss_old, _), (x, Fx) = measure.calls[0], products.calls[-1]
    step = Step(theta_old, full_step=dx, cg_residual=float((Fx - g).norm() / g.norm()))
    step.cg_curvatures = [float(v @ Fv / (v @ v)) for v, Fv in products.calls if v.any()]
    if dx is None:
        step.outcome = "no positive curvature" if x.any() else "gradient under CG's tolerance"
        return step
    for point, loss, kl in (call for call in measure.calls if not torch.equal(call[0], theta_old)):
        inside = float(kl) <= settings.kl_slack * settings.max_kl
        refusal = "too little gain" if inside else "KL over the limit"
        fraction, gain = (
            float((theta_old - point).norm() / dx.norm()),
            float(loss_old) - float(loss),
        )
        step.trials.append(
            Trial(fraction, gain, float(kl), refusal if (loss + kl).isfinite() else "not finite")
        )
    if torch.equal(theta, theta_old):
        step.outcome = "no trial accepted" if step.trials else "nothing to gain"
        return step
    return move_to(theta, step, measure.function, float(loss_old), g)


@torch.no_grad()
def move_to(theta: Tensor, step: Step, measure: Measure, loss_old: float, g: Tensor) -> Step:
    """Make theta the step's result, unless the policy would stop being finite there."""
    loss, kl = map(float, measure(theta))
    if theta.isfinite().all() and math.isfinite(loss + kl):
        step.expected_improvement = float(g @ (step.theta - theta))
        step.actual_improvement = loss_old - loss
        step.theta, step.kl = theta, kl
    else:
        step.outcome = "step not finite"
    return step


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
