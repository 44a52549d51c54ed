"""Right answers to natural_step, each written in a different way."""

import functools
import math

import numpy as np
import torch


def textbook(fns, f_loss, f_kl, theta, max_kl=0.01, damping=0.01):
    x = theta.clone().requires_grad_()
    (g,) = torch.autograd.grad(f_loss(x), x)
    if not g.any():
        return theta.clone()

    def fvp(v):
        return fns.fvp_autograd(f_kl, theta, v, damping)

    def barrier(point):
        with torch.no_grad():
            return f_loss(point).item() if f_kl(point) <= max_kl else math.inf

    direction = fns.cg(fvp, g)
    curvature = direction @ fvp(direction)
    if curvature <= 0:
        return theta.clone()
    dx = torch.sqrt(2 * max_kl / curvature) * direction
    return fns.linesearch(barrier, theta, dx, (g @ dx).item())


def torch_func(fns, f_loss, f_kl, theta, max_kl=0.01, damping=0.01):
    g, loss = torch.func.grad_and_value(f_loss)(theta)
    fisher = functools.partial(fns.fvp_autograd, f_kl, theta, damping=damping)
    x = fns.cg(fisher, g)
    quadratic = float(torch.dot(x, fisher(x))) / 2
    if not quadratic > 0:
        return theta
    dx = x * math.sqrt(max_kl / quadratic)
    return fns.linesearch(
        f=lambda p: float(f_loss(p)) if float(f_kl(p)) <= max_kl else float("inf"),
        x0=theta,
        dx=dx,
        expected_improvement=float(torch.dot(g, dx)),
        y0=float(loss),
    )


def lagrange_multiplier(fns, f_loss, f_kl, theta, max_kl=0.01, damping=0.01):
    params = torch.nn.Parameter(theta.clone())
    loss = f_loss(params)
    loss.backward()
    g = params.grad
    x = fns.cg(lambda v: fns.fvp_autograd(f_kl, theta, v, damping=damping), g)
    # For an iterate of CG, x.F x = g.x, which saves a product.
    gx = (g * x).sum().item()
    if gx <= 0:
        return theta.clone()
    multiplier = (gx / (2 * max_kl)) ** 0.5

    @torch.no_grad()
    def objective(p):
        if not f_kl(p).item() <= max_kl:
            return float("inf")
        return f_loss(p).item()

    return fns.linesearch(objective, theta, x / multiplier, gx / multiplier, loss.item())


def unit_gradient(fns, f_loss, f_kl, theta, max_kl=0.01, damping=0.01):
    g = torch.autograd.functional.jacobian(f_loss, theta)
    length = torch.linalg.vector_norm(g)
    if length == 0:
        return theta.clone()

    def times_fisher(v):
        return fns.fvp_autograd(f_kl, theta, v, damping=0.0) + damping * v

    # Only the direction of g matters, since the step is rescaled.
    x = fns.cg(times_fisher, g / length)
    dx = x * torch.rsqrt(x.dot(times_fisher(x)) / (2 * max_kl))

    def penalised(p):
        loss, kl = f_loss(p), f_kl(p)
        return torch.where(kl <= max_kl, loss, torch.full_like(loss, torch.inf)).item()

    return fns.linesearch(penalised, theta, dx, g.dot(dx).item()).detach()


def ascent_with_numpy(fns, f_loss, f_kl, theta, max_kl=0.01, damping=0.01):
    with torch.enable_grad():
        leaf = theta.detach().requires_grad_(True)
        uphill = torch.autograd.grad(-f_loss(leaf), [leaf])[0]
    if torch.count_nonzero(uphill) == 0:
        return theta

    def product(v):
        return fns.fvp_autograd(f_kl=f_kl, theta=theta, v=v, damping=damping).detach()

    move = fns.cg(f_Ax=product, b=uphill)
    size = np.dot(move.numpy(), product(move).numpy())
    if not np.isfinite(size) or size <= 0:
        return theta
    move = float(np.sqrt(2 * max_kl / size)) * move

    def score(p):
        loss, kl = f_loss(p).item(), f_kl(p).item()
        return np.inf if np.isnan(kl) or kl > max_kl else loss

    gain = float(np.dot(uphill.numpy(), move.numpy()))
    return fns.linesearch(score, theta, -move, gain, y0=score(theta))
