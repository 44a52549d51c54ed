"""The record-keeping: what happened in a step."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from trpo_lab.rl.shares import Measure
from trpo_lab.settings import Settings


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
    last = measure.calls[-1]  # as a rule, the line search has just measured theta
    known = (lambda _: last[1:]) if torch.equal(theta, last[0]) else measure.function
    return move_to(theta, step, known, float(loss_old), g)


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
