"""Stand-ins for a student's earlier answers, so that a mistake there costs nothing here.

Those of the first lesson must not give its answers away, so they are cruder: enough for tiny
tasks. They also refuse arguments that the real functions would take in silence.
"""

import math
import sys
from collections.abc import Callable
from functools import partial
from types import FrameType, SimpleNamespace
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.distributions import Distribution, kl_divergence

from trpo_lab.step import value_and_grad

Function = Callable[[Tensor], Any]
BOUND = 3.0  # of the Box of actions
_TRAINER = tuple(f"trpo_lab.{x}" for x in ("rl.", "step", "methods.", "parts", "train", "runs."))
_tracking: list[Tensor] = []  # theta, during the one call of f_kl in which it requires grad


class Refused(Exception):
    """The function has broken its contract, in the way that the message says."""


class Lent(SimpleNamespace):
    """The `fns` of a check."""

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"the check's fns has no {name}, but only {', '.join(vars(self))}")


def refuse_the_trainer() -> None:
    """Raise if the lab's own loop stands between the check and this call."""
    frame: FrameType | None = sys._getframe(1)
    while frame and (module := frame.f_globals.get("__name__", "")) != f"{__package__}.training":
        if module.startswith(_TRAINER) and frame.f_code is not value_and_grad.__code__:
            raise Refused(f"{module} is part of the lab's trainer. The loop must be your own.")
        frame = frame.f_back


def for_a_loop(batch_size: int) -> Lent:
    return Lent(
        compute_surr_loss=partial(_reinforce, batch_size),
        compute_kl=_both_ways,
        fvp_finite_diff=lambda f_kl, theta, grad0, v, eps=0, damping=0: _along(
            f_kl, theta, v, damping
        ),
        fvp_autograd=_along,
        cg=lambda f_Ax, b, cg_iters=0, residual_tol=0: b.clone(),
        linesearch=_first_fall,
        gae=_weighted_errors,
        natural_step=_steepest_step,
    )


def _reinforce(
    batch_size: int,
    old_dists: Distribution,
    new_dists: Distribution,
    all_acts: Tensor,
    all_advs: Tensor,
) -> Tensor:
    """At the old policy, it has the surrogate's value and gradient."""
    refuse_the_trainer()
    before, after = old_dists.log_prob(all_acts), new_dists.log_prob(all_acts)
    if after.shape != all_advs.shape or after.ndim != 1:
        raise Refused(
            f"the surrogate got log-probabilities of shape {tuple(after.shape)} and advantages "
            f"of shape {tuple(all_advs.shape)}. Each must be (N,): one number for each sample."
        )
    if len(after) > 4 * batch_size:
        raise Refused(
            f"the surrogate got {len(after)} samples, though a batch has about {batch_size}. "
            "Are those of earlier policies still among them?"
        )
    if all_acts.ndim > 1 and (all_acts.abs() == BOUND).any():
        raise Refused("the surrogate got clipped actions. It needs those that the policy sampled.")
    return ((before - after - 1) * all_advs).mean()


def _both_ways(old_dists: Distribution, new_dists: Distribution) -> Tensor:
    if _tracking and old_dists.entropy().requires_grad and not new_dists.entropy().requires_grad:
        raise Refused("f_kl gives compute_kl the new policy first. The old one comes first.")
    pairs = (old_dists, new_dists), (new_dists, old_dists)
    return torch.stack([kl_divergence(*pair) for pair in pairs]).mean()


def _along(f_kl: Function, theta: Tensor, v: Tensor, damping: float = 0.0) -> Tensor:
    """As if the curvature along v were that of every direction."""
    unit, zero = v / v.norm().clamp(min=1e-30), theta.new_zeros(())
    return (torch.autograd.functional.hessian(lambda t: f_kl(theta + t * unit), zero) + damping) * v


def _first_fall(f: Function, x0: Tensor, dx: Tensor, *args: Any, **options: Any) -> Tensor:
    trials, start = (x0 - t * dx for t in (0.95, 0.8, 0.6, 0.4, 0.2, 0.05)), f(x0)
    return next((x for x in trials if f(x) < start), x0)


def _weighted_errors(
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    gamma: float = 0.99,
    lam: float = 0.95,
) -> Tensor:
    """The definition, with a T x T table of weights."""
    shapes = [tuple(x.shape) for x in (rewards, values, next_values, terminated, truncated)]
    if len(set(shapes)) > 1:
        raise Refused(f"the five tensors of gae must have one shape, but they have {shapes}.")
    errors = rewards - values + torch.where(terminated.bool(), 0, gamma * next_values)
    ends = terminated.logical_or(truncated).reshape(len(errors), -1).long()
    episode, t = ends.cumsum(0) - ends, torch.arange(len(errors), dtype=errors.dtype)
    weights = ((gamma * lam) ** (t - t[:, None]).abs()).triu()[..., None]
    weights = weights * (episode == episode[:, None])
    return (weights * errors.reshape(ends.shape)).sum(1).reshape(errors.shape)


def _steepest_step(
    fns: Any,
    f_loss: Function,
    f_kl: Function,
    theta: Any = None,
    max_kl: float = 0.01,
    damping: float = 0.01,
) -> Tensor:
    """Down the plain gradient, as far as the KL allows."""
    if not isinstance(theta, Tensor):
        raise Refused("natural_step takes fns first, and then f_loss, f_kl and theta.")
    g = value_and_grad(f_loss, theta)[1]
    _tracking.append(theta.detach().requires_grad_())
    try:
        start = f_kl(_tracking[0]).item()
    finally:
        _tracking.clear()
    with torch.no_grad():
        if start > 1e-4:
            raise Refused(
                f"f_kl(theta) is {start:.2g}, and not 0: your old policy is not the one at theta."
            )
        if not g.any():
            return theta
        dx = 0.3 * g / g.norm()
        if f_kl(theta - 10 * dx) == start == f_kl(theta + 10 * dx) and g.norm() > 1e-3:
            raise Refused("f_kl is the same everywhere. Does your old policy move with the new?")
        for _ in range(2):  # the KL is nearly quadratic
            dx = dx * min(5, math.sqrt(max_kl / max(float(f_kl(theta - dx)), 1e-9)))

        def f(point: Tensor) -> float:
            return math.inf if f_kl(point) > max_kl else float(f_loss(point))

        return _first_fall(f, theta, dx)
