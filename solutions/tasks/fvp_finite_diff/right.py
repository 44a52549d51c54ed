"""Right answers to fvp_finite_diff, each written in a different way."""

import torch


def _gradient_at(f, point):
    x = point.detach().clone()
    x.requires_grad = True
    f(x).backward()
    return x.grad


def forward_with_backward_call(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    params = torch.nn.Parameter(theta.clone())
    with torch.no_grad():
        params += eps * v
    f_kl(params).backward()
    out = params.grad
    out -= grad0
    out /= eps
    return out.add_(v, alpha=damping)


def backward_difference(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    behind = torch.autograd.functional.jacobian(f_kl, theta - eps * v)
    return damping * v + (grad0 - behind) / eps


def central_with_torch_func(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    g = torch.func.grad(f_kl)
    return (g(theta + eps * v) - g(theta - eps * v)) / (2 * eps) + damping * v


def central_with_half_steps(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    ahead, behind = (_gradient_at(f_kl, theta + s * eps * v) for s in (0.5, -0.5))
    return (ahead - behind) / eps + damping * v


def normalised_and_scaled_back(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    length = v.norm()
    unit = v / length
    slope = (_gradient_at(f_kl, theta + eps * unit) - grad0) / eps
    return length * (slope + damping * unit)


def one_fraction_with_grad0_recomputed(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    step = eps * v
    here = _gradient_at(f_kl, theta)
    there = _gradient_at(f_kl, theta + step)
    print("gradient moved by", float(torch.dist(here, there)))
    return (there - here + damping * step) / eps


def gradient_of_the_difference(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    w = theta.clone().requires_grad_(True)
    difference = f_kl(w + eps * v) - f_kl(w - eps * v)
    (change,) = torch.autograd.grad(difference, w)
    return change * (0.5 / eps) + v * damping
