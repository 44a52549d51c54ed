"""One TRPO update. It knows tensors, not environments.

Read it beside Schulman et al. (2015), "Trust Region Policy Optimization", section 6 and
appendix C. The paper maximises; we minimise the negated surrogate, so steps are subtracted.

    minimise L(theta)   subject to   D(theta) = mean KL(pi_old || pi_theta) <= delta
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.distributions import Distribution

from trpo_lab.functions import Functions
from trpo_lab.settings import Settings


@dataclass(frozen=True)
class Problem:
    """What an update is computed from: a policy, and N samples drawn with it."""

    dists: Callable[[Tensor, Tensor], Distribution]  # (theta, obs) -> pi_theta(. | obs)
    theta_old: Tensor  # (P,)
    obs: Tensor  # (N, ...), in random order
    acts: Tensor  # (N, ...)
    advs: Tensor  # (N,)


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


def trpo_step(fns: Functions, problem: Problem, settings: Settings) -> Step:
    """Find the next parameters. Nothing is written to the policy here."""
    theta_old, delta = problem.theta_old, settings.max_kl
    step = Step(theta_old)
    measure = loss_and_kl(fns, problem, settings)

    # 1. The gradient g of the surrogate loss.
    loss_old, g = value_and_grad(lambda theta: measure(theta)[0], theta_old)
    if reason := unusable(g):
        return Step(theta_old, reason)

    # 2. The direction x = F^-1 g, from products alone (appendix C.1). F includes the damping.
    fisher_times = fisher_product(fns, problem, settings, step.cg_curvatures)
    x = fns.cg(fisher_times, g, cg_iters=settings.cg_iters, residual_tol=settings.cg_tol).detach()

    # 3. The length beta at which the quadratic model of the KL, beta^2 x.Fx / 2, equals delta.
    Fx = fisher_times(x)
    xFx = float(x @ Fx)
    step.cg_residual = float((Fx - g).norm() / g.norm())
    if not 0 < xFx < math.inf:
        step.outcome = "no positive curvature" if x.any() else "gradient under CG's tolerance"
        return step
    step.full_step = dx = math.sqrt(2 * delta / xFx) * x

    # 4. The line search, on the true loss and the true KL. The natural gradient skips it.
    @torch.no_grad()
    def f(theta: Tensor) -> float:
        if torch.equal(theta, theta_old):
            return loss_old
        loss, kl = map(float, measure(theta))
        finite = math.isfinite(loss + kl)
        inside = finite and kl <= settings.kl_slack * delta
        refusal = "too little gain" if inside else "KL over the limit" if finite else "not finite"
        fraction = float((theta_old - theta).norm() / dx.norm())
        step.trials.append(Trial(fraction, loss_old - loss, kl, refusal))
        return loss if inside else math.inf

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
    if torch.equal(theta, theta_old):
        step.outcome = "no trial accepted" if step.trials else "nothing to gain"
        return step
    return move_to(theta, step, measure, loss_old, g)


Measure = Callable[[Tensor], tuple[Tensor, Tensor]]


def loss_and_kl(fns: Functions, problem: Problem, settings: Settings) -> Measure:
    """theta -> (L(theta), D(theta)) on the whole batch: equation 14 of the paper."""
    old = problem.dists(problem.theta_old, problem.obs)

    def measure(theta: Tensor) -> tuple[Tensor, Tensor]:
        new = problem.dists(theta, problem.obs)
        loss = fns.compute_surr_loss(old, new, problem.acts, problem.advs)
        if settings.entropy_bonus:
            loss = loss - settings.entropy_bonus * new.entropy().mean()
        return loss, fns.compute_kl(old, new)

    return measure


def fisher_product(
    fns: Functions, problem: Problem, settings: Settings, curvatures: list[float]
) -> Callable[[Tensor], Tensor]:
    """v -> (F + damping I) v, where F is the Hessian of D at theta_old, on part of the batch."""
    exact = settings.fvp == "autograd"
    # A difference of two nearly equal gradients needs the digits of float64.
    theta = problem.theta_old if exact else problem.theta_old.double()
    obs = problem.obs[: math.ceil(settings.fisher_fraction * len(problem.obs))]
    old = problem.dists(theta, obs)

    def f_kl(theta: Tensor) -> Tensor:
        return fns.compute_kl(old, problem.dists(theta, obs))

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
        Fv = Fu.detach().to(v.dtype)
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
