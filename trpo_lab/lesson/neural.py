"""Measurements on a real batch and a neural policy."""

import math
import timeit
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trpo_lab.errors import LabError
from trpo_lab.functions import Functions
from trpo_lab.lesson.experiments import sampled_return
from trpo_lab.presets import settings_for
from trpo_lab.step import loss_and_kl, trpo_step, value_and_grad
from trpo_lab.train import Trainer


class Batch:
    """One batch of Pendulum, from a policy that has had `iterations` of training."""

    def __init__(self, fns: Functions, seed: int = 0, iterations: int = 0, **settings: Any) -> None:
        size: dict[str, Any] = {} if iterations else {"n_envs": 16, "horizon": 32}
        self.fns, self.settings = fns, settings_for("Pendulum-v1", seed=seed, **size | settings)
        self.trainer = trainer = Trainer("Pendulum-v1", fns, self.settings)
        for _ in range(iterations):
            trainer.iterate()
        self.problem = trainer.estimate(trainer.collector.collect(self.settings.horizon))[0]
        self.theta = self.problem.theta_old.double()

    def f_kl(self, dtype: torch.dtype = torch.float64) -> Callable[[Tensor], Tensor]:
        dists, obs = self.problem.dists, self.problem.obs[:512]
        old = dists(self.theta.to(dtype), obs)
        return lambda theta: self.fns.compute_kl(old, dists(theta, obs))

    def fisher(self) -> Tensor:
        """The dense matrix, (P, P): one backward pass for each row."""
        return torch.autograd.functional.hessian(self.f_kl(), self.theta)

    def gradient(self) -> Tensor:
        measure = loss_and_kl(self.fns, self.problem, self.settings)
        return value_and_grad(lambda theta: measure(theta)[0], self.problem.theta_old)[1].double()


def finite_diff_errors(batch: Batch, epsilons: Sequence[float]) -> dict[str, list[float]]:
    """Relative errors against the dense matrix, for a random unit vector, by dtype."""
    v = torch.from_numpy(np.random.default_rng(batch.settings.seed).normal(size=len(batch.theta)))
    v /= v.norm()
    exact, errors = batch.fisher() @ v, {}
    for name in ("float32", "float64"):
        dtype = getattr(torch, name)
        f_kl, theta = batch.f_kl(dtype), batch.theta.to(dtype)
        grad0 = value_and_grad(f_kl, theta)[1]
        products = (
            batch.fns.fvp_finite_diff(f_kl, theta, grad0, v.to(dtype), eps=eps, damping=0.0)
            for eps in map(float, epsilons)
        )
        errors[name] = [float((Fv.detach() - exact).norm() / exact.norm()) for Fv in products]
    return errors


def product_costs(fns: Functions, widths: Sequence[int], seed: int = 0) -> dict[str, np.ndarray]:
    """Seconds for the dense matrix and for one exact product, and that product's error."""

    def measure(batch: Batch) -> tuple[int, float, float, float]:
        f_kl, v, start = batch.f_kl(), batch.gradient(), timeit.default_timer()
        exact = batch.fisher() @ v
        dense_seconds = timeit.default_timer() - start

        def product() -> Tensor:
            return fns.fvp_autograd(f_kl, batch.theta, v, damping=0.0).detach()

        error = float((product() - exact).norm() / exact.norm())
        return len(v), dense_seconds, min(timeit.repeat(product, number=1, repeat=5)), error

    rows = np.array([measure(Batch(fns, seed, hidden=(width, width))) for width in widths])
    return dict(zip(("parameters", "dense", "product", "error"), rows.T, strict=True))


def solver_paths(fns: Functions, A: Tensor, b: Tensor, steps: int) -> dict[str, np.ndarray]:
    """The iterates, (steps + 1, P). Steepest descent is CG that starts afresh after each one."""
    conjugate = [fns.cg(A.mv, b, cg_iters=k, residual_tol=1e-20) for k in range(steps + 1)]
    steepest = [torch.zeros_like(b)]
    for _ in range(steps):
        x = steepest[-1]
        steepest.append(x + fns.cg(A.mv, b - A @ x, cg_iters=1, residual_tol=1e-20))
    paths = {"conjugate gradients": conjugate, "steepest descent": steepest}
    return {name: torch.stack(path).numpy() for name, path in paths.items()}


def gain_shares(fns: Functions, A: Tensor, g: Tensor, steps: int) -> dict[str, np.ndarray]:
    """For iterates 1 .. steps, the predicted gain at a fixed KL, over the exact solution's."""

    def gain(x: Tensor) -> float:
        return float(g @ x / (x @ A @ x).sqrt())

    best = gain(torch.linalg.solve(A, g))
    return {
        name: np.array([gain(torch.from_numpy(x)) / best for x in path[1:]])
        for name, path in solver_paths(fns, A, g, steps).items()
    }


def damped_steps(batch: Batch, dampings: Sequence[float], max_kl: float) -> dict[str, np.ndarray]:
    """F's eigenvalues; and for each damping, the true KL of the full step over the limit."""
    F, g, f_kl, ratios = batch.fisher(), batch.gradient(), batch.f_kl(), []
    for damping in dampings:
        A = F + damping * torch.eye(len(g))
        x = batch.fns.cg(A.mv, g, cg_iters=100, residual_tol=1e-20)
        ratios.append(float(f_kl(batch.theta - math.sqrt(2 * max_kl / (x @ A @ x)) * x)) / max_kl)
    eigenvalues = torch.linalg.eigvalsh(F).flip(0).numpy()
    return {"eigenvalues": eigenvalues, "dampings": np.array(dampings), "ratios": np.array(ratios)}


def line_search(batch: Batch, **changes: Any) -> dict[str, Any]:
    """One real TRPO step, and the gain, the KL and the true return along its direction."""
    settings = settings_for(None, **vars(batch.settings) | {"method": "trpo"} | changes)
    step = trpo_step(batch.fns, batch.problem, settings)
    if step.full_step is None:
        raise LabError(f"There is no step to search along: {step.outcome}. Try more damping.")
    measure, theta = loss_and_kl(batch.fns, batch.problem, settings), batch.problem.theta_old
    fractions = np.linspace(0, 1.05, 64)
    losses, kls = np.array(
        [list(map(float, measure(theta - t * step.full_step))) for t in fractions]
    ).T
    returns = {}
    for t in {0.0, 1.0, *(trial.fraction for trial in step.trials)}:
        batch.trainer.policy.set_theta(theta - t * step.full_step)
        returns[t] = sampled_return(batch.trainer)
    batch.trainer.policy.set_theta(theta)
    return {
        "returns": returns,
        "fractions": fractions,
        "gains": losses[0] - losses,
        "kls": kls,
        "expected": float(batch.gradient() @ step.full_step.double()),
        "step": step,
        "settings": settings,
    }
