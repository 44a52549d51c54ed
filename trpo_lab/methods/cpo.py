"""One update of Constrained Policy Optimization (Achiam et al., 2017). Read it beside `step.py`.

    minimise L(theta)   subject to   D(theta) <= delta   and   c + C(theta) <= 0

c is the cost now, less its limit, and C the rise in the cost that its surrogate predicts.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from trpo_lab.functions import Functions
from trpo_lab.methods.constrained import Constraint
from trpo_lab.rl.record import Step, Watched, report
from trpo_lab.settings import Settings
from trpo_lab.step import Problem, fisher_product, loss_and_kl, unusable, value_and_grad


class Update:
    def __init__(self, theta: Tensor, rng: np.random.Generator, constraint: Constraint) -> None:
        self.constraint = constraint

    def __call__(self, fns: Functions, problem: Problem, settings: Settings) -> Step:
        """The step for the batch that the constraint has just taken in."""
        assert settings.cost_limit is not None
        now = self.constraint
        # Centred, but not standardised: they are compared with the limit, in its units.
        advs = now.length * (now.advs - problem.share.moments(now.advs)[0])
        step, case, rise = cpo_update(fns, problem, advs, now.cost - settings.cost_limit, settings)
        now.row |= {"cost_case": case, "cost_predicted": now.cost + rise}
        return step


def cpo_update(
    fns: Functions, problem: Problem, cost_advs: Tensor, c: float, settings: Settings
) -> tuple[Step, str, float]:
    """The step, which of the three cases it was, and C there. `cost_advs` is (N,)."""
    theta_old, delta = problem.theta_old, settings.max_kl
    measure = Watched(loss_and_kl(fns, problem, settings))
    fisher_times = Watched(fisher_product(fns, problem, settings))
    # The surrogate loss negates its advantages, so with these it rises as the cost does.
    costly = loss_and_kl(fns, replace(problem, advs=-cost_advs), replace(settings, entropy_bonus=0))

    # 1. Two gradients.
    loss_old, g = value_and_grad(lambda theta: measure(theta)[0], theta_old)
    cost_old, b = value_and_grad(lambda theta: costly(theta)[0], theta_old)
    must_lower = c > 0 and bool(b.any())
    aim = b if must_lower and not g.any() else g  # with no return to gain, safety is all there is
    if reason := unusable(aim) or (b.any() and unusable(b)):
        return Step(theta_old, reason), "", 0.0

    # 2. Two solves.
    x, y = solutions(fns, fisher_times, aim, b, settings)
    if not 0 < aim.double() @ x < math.inf:
        return report(theta_old, aim, None, measure, fisher_times, settings), "", 0.0

    # 3. The best step within the ellipse, and on the safe side of the line.
    dx = fns.further("cpo_step")(aim.double(), b.double(), x, y, c, delta).detach()
    fall, dx = float(b.double() @ dx), dx.to(g.dtype)
    on_the_line = bool(b.any()) and math.isclose(fall, c, rel_tol=1e-4, abs_tol=1e-9)
    case = "active" if on_the_line else "recovery" if must_lower and fall < c else "inactive"

    # 4. The line search. Over the limit it is for a lower cost, whatever becomes of the loss.
    too_costly = set()  # trials, known by their KL

    @torch.no_grad()
    def f(theta: Tensor) -> float:
        (loss, kl), cost = map(float, measure(theta)), float(costly(theta)[0])
        if not (math.isfinite(loss + kl + cost) and kl <= settings.kl_slack * delta):
            return math.inf
        if not must_lower and cost - cost_old > max(-c, 0):
            too_costly.add(kl)
            return math.inf
        return cost if must_lower else loss

    theta = fns.linesearch(
        f,
        theta_old,
        dx,
        fall if must_lower else float(g @ dx),
        y0=cost_old if must_lower else loss_old,
        backtrack_ratio=settings.backtrack_ratio,
        max_backtracks=settings.max_backtracks,
        accept_ratio=settings.accept_ratio,
    ).detach()
    step = report(theta, aim, dx, measure, fisher_times, settings)
    step.trials = [
        replace(trial, refusal="cost over the limit") if trial.kl in too_costly else trial
        for trial in step.trials
    ]
    return step, case, float(costly(step.theta)[0]) - cost_old


def solutions(
    fns: Functions,
    fisher_times: Callable[[Tensor], Tensor],
    g: Tensor,
    b: Tensor,
    settings: Settings,
) -> tuple[Tensor, Tensor]:
    """x = F^-1 g and y = F^-1 b, in float64.

    CG stops early, and its results would not quite have g.y = b.x = x.F y, on which the step rests.
    So both systems are solved again, exactly, in the plane that those results span.
    """
    rough = [
        fns.cg(fisher_times, v, cg_iters=settings.cg_iters, residual_tol=settings.cg_tol).detach()
        for v in (b, g)
    ]
    plane = torch.stack(rough).double()  # (2, P)
    products = torch.stack([fisher_times(v) for v in rough]).double()
    lengths = (plane * products).sum(1, keepdim=True).sqrt().clamp(min=1e-30)
    plane, products = plane / lengths, products / lengths
    inverse = torch.linalg.pinv(plane @ products.T, rtol=1e-5, hermitian=True)
    x, y = torch.stack([g, b]).double() @ plane.T @ inverse @ plane
    return x, y
