"""One TRPO update. It knows tensors, not environments.

Read it beside Schulman et al. (2015), "Trust Region Policy Optimization", section 6 and
appendix C. The paper maximises; we minimise the negated surrogate, so steps are subtracted.

    minimise L(theta)   subject to   D(theta) = mean KL(pi_old || pi_theta) <= delta
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.distributions import Distribution

from trpo_lab.functions import Functions
from trpo_lab.rl.linearised import linearised
from trpo_lab.rl.record import Step, Trial, Watched, move_to, report  # noqa: F401
from trpo_lab.rl.shares import WHOLE, Measure, Share
from trpo_lab.settings import Settings


@dataclass(frozen=True)
class Problem:
    """What an update is computed from: a policy, and N samples drawn with it."""

    dists: Callable[[Tensor, Tensor], Distribution]  # (theta, obs) -> pi_theta(. | obs)
    theta_old: Tensor  # (P,)
    obs: Tensor  # (N, ...), in random order
    acts: Tensor  # (N, ...)
    advs: Tensor  # (N,)
    share: Share = WHOLE  # under torchrun, other processes hold more samples


def trpo_step(fns: Functions, problem: Problem, settings: Settings) -> Step:
    """Find the next parameters. Nothing is written to the policy here."""
    theta_old, delta = problem.theta_old, settings.max_kl
    measure = Watched(loss_and_kl(fns, problem, settings))  # theta -> L(theta), D(theta)
    fisher_times = Watched(fisher_product(fns, problem, settings))  # v -> F v, damping included

    # 1. The gradient g of the surrogate loss.
    loss_old, g = value_and_grad(lambda theta: measure(theta)[0], theta_old)
    if reason := unusable(g):
        return Step(theta_old, reason)

    # 2. The direction x = F^-1 g, from products alone (appendix C.1).
    x = fns.cg(fisher_times, g, cg_iters=settings.cg_iters, residual_tol=settings.cg_tol).detach()

    # 3. The step dx along x at which the quadratic model of the KL, dx.F dx / 2, equals delta.
    xFx = float(x @ fisher_times(x))
    if not 0 < xFx < math.inf:
        return report(theta_old, g, None, measure, fisher_times, settings)
    dx = math.sqrt(2 * delta / xFx) * x

    # 4. The line search, on the true loss and the true KL. The natural gradient skips it.
    @torch.no_grad()
    def f(theta: Tensor) -> float:
        loss, kl = map(float, measure(theta))
        return loss if math.isfinite(loss + kl) and kl <= settings.kl_slack * delta else math.inf

    if settings.method == "natural":
        theta = theta_old - dx
    else:
        theta = fns.linesearch(
            f,
            theta_old,
            dx,
            float(g @ dx),
            y0=loss_old,
            backtrack_ratio=settings.backtrack_ratio,
            max_backtracks=settings.max_backtracks,
            accept_ratio=settings.accept_ratio,
        ).detach()
    return report(theta, g, dx, measure, fisher_times, settings)


def loss_and_kl(fns: Functions, problem: Problem, settings: Settings) -> Measure:
    """theta -> (L(theta), D(theta)) on the whole batch: equation 14 of the paper."""
    old = problem.dists(problem.theta_old, problem.obs)

    def measure(theta: Tensor) -> tuple[Tensor, Tensor]:
        new = problem.dists(theta, problem.obs)
        loss = fns.compute_surr_loss(old, new, problem.acts, problem.advs)
        if settings.entropy_bonus:
            loss = loss - settings.entropy_bonus * new.entropy().mean()
        return loss, fns.compute_kl(old, new)

    return problem.share.averaged(measure, len(problem.obs))


def fisher_product(
    fns: Functions, problem: Problem, settings: Settings, curvatures: list[float] | None = None
) -> Callable[[Tensor], Tensor]:
    """v -> (F + damping I) v, where F is the Hessian of D at theta_old, on part of the batch.

    A list given as `curvatures` collects v.Fv / v.v for each product.
    """
    exact = settings.fvp == "autograd"
    # A difference of two nearly equal gradients needs the digits of float64.
    theta = problem.theta_old if exact else problem.theta_old.double()
    n = math.ceil(settings.fisher_fraction * problem.share.count(len(problem.obs)))
    rows, share = problem.share.locate(torch.arange(n))  # in one process, just the first n
    obs = problem.obs[rows]
    # The policy near theta. A small network gives way to its tangent: the same F, for less.
    near = linearised(problem.dists, theta, obs) if exact else lambda x: problem.dists(x, obs)
    old = near(theta)

    def f_kl(theta: Tensor) -> Tensor:
        return fns.compute_kl(old, near(theta))

    grad0 = None if exact else value_and_grad(f_kl, theta)[1]

    def fisher_times(v: Tensor) -> Tensor:
        if not v.any():
            return torch.zeros_like(v)
        u = v.to(theta.dtype)
        with torch.enable_grad():  # a cg may well run under no_grad
            if exact:
                Fu = fns.fvp_autograd(f_kl, theta, u, damping=settings.damping)
            else:
                Fu = fns.fvp_finite_diff(
                    f_kl, theta, grad0, u, eps=settings.fd_eps, damping=settings.damping
                )
        Fv = share.mean(Fu.detach(), len(obs)).to(v.dtype)
        if curvatures is not None:
            curvatures.append(float(v @ Fv / (v @ v)))
        return Fv

    return fisher_times


def value_and_grad(f: Callable[[Tensor], Tensor], theta: Tensor) -> tuple[float, Tensor]:
    theta = theta.detach().requires_grad_()
    value = f(theta)
    return value.item(), torch.autograd.grad(value, theta)[0]


def unusable(g: Tensor) -> str:
    """Why no step can be built on the gradient g, or "" if one can."""
    if not g.isfinite().all():
        return "gradient not finite"
    return "" if g.any() else "zero gradient"
