"""Right answers to fvp_autograd, each written in a different way."""

import torch
from torch.autograd import functional


def _flat_grad(output, inputs, **options):
    return torch.cat([g.reshape(-1) for g in torch.autograd.grad(output, inputs, **options)])


def backward_twice(f_kl, theta, v, damping=1e-8):
    w = torch.nn.Parameter(theta.clone())
    f_kl(w).backward(create_graph=True)
    first = w.grad
    w.grad = None
    (first * v).sum().backward()
    return w.grad.detach() + v * damping


def grad_outputs(f_kl, theta, v, damping=1e-8):
    with torch.enable_grad():
        x = theta.clone().requires_grad_(True)
        g = _flat_grad(f_kl(x), [x], create_graph=True)
        Hv = _flat_grad(g, [x], grad_outputs=v, retain_graph=True)
    print("curvature along v:", torch.dot(v, Hv).item())
    return Hv.add_(v, alpha=damping)


def functional_hvp(f_kl, theta, v, damping=1e-8):
    _, product = functional.hvp(f_kl, theta, v)
    return product + damping * v


def forward_over_reverse(f_kl, theta, v, damping=1e-8):
    return damping * v + torch.func.jvp(torch.func.grad(f_kl), (theta,), (v,))[1]


def func_grad_of_grad(f_kl, theta, v, damping=1e-8):
    def slope_along_v(w):
        return torch.dot(torch.func.grad(f_kl)(w) + damping * w, v)

    return torch.func.grad(slope_along_v)(theta)


def jacobian_of_a_number(f_kl, theta, v, damping=1e-8):
    slope = torch.func.jacrev(f_kl)
    return torch.func.jacrev(lambda w: slope(w) @ v)(theta) + damping * v


def penalty_inside_the_function(f_kl, theta, v, damping=1e-8):
    def damped(w):
        return f_kl(w) + 0.5 * damping * (w - theta).square().sum()

    return functional.vhp(damped, theta, v)[1]
