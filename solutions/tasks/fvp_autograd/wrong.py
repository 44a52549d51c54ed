"""Wrong answers to fvp_autograd: one mistake each, named by the function."""

import torch
from torch.autograd import grad

_leaves = {}


def _fresh_leaf(theta):
    return theta.detach().clone().requires_grad_(True)


def no_graph(f_kl, theta, v, damping=1e-8):
    params = _fresh_leaf(theta)
    kl_grad = grad(f_kl(params), params)[0]
    grad_v = torch.sum(kl_grad * v)
    return grad(grad_v, params)[0] + damping * v


def no_graph__2(f_kl, theta, v, damping=1e-8):
    w = torch.nn.Parameter(theta.clone())
    f_kl(w).backward(retain_graph=True)
    gv = w.grad.dot(v)
    w.grad = None
    gv.backward()
    return w.grad + v * damping


def first_gradient(f_kl, theta, v, damping=1e-8):
    x = _fresh_leaf(theta)
    (g,) = grad(f_kl(x), x, create_graph=True)
    grad(g.dot(v), x)
    return g.detach() + damping * v


def no_damping(f_kl, theta, v, damping=1e-8):
    _, product = torch.autograd.functional.hvp(f_kl, theta, v)
    return product


def no_damping__2(f_kl, theta, v, damping=1e-8):
    p = _fresh_leaf(theta)
    first = grad(f_kl(p), p, create_graph=True)[0]
    second = grad(first, p, grad_outputs=v)[0]
    second.add(v, alpha=damping)
    return second


def damping_theta(f_kl, theta, v, damping=1e-8):
    def directional(w):
        return torch.func.grad(f_kl)(w) @ v

    return torch.func.grad(directional)(theta) + damping * theta


def outer_product(f_kl, theta, v, damping=1e-8):
    score = torch.func.grad(f_kl)(theta)
    fisher = torch.outer(score, score)
    return fisher @ v + damping * v


def mean_for_sum(f_kl, theta, v, damping=1e-8):
    weights = _fresh_leaf(theta)
    grads = grad(f_kl(weights), weights, create_graph=True)[0]
    kl_v = (grads * v).mean()
    kl_v.backward()
    return weights.grad + v * damping


def stale_grad(f_kl, theta, v, damping=1e-8):
    # One leaf serves every product at the same parameters.
    if _leaves.get("theta") is not theta or not torch.equal(_leaves["leaf"], theta):
        _leaves.update(theta=theta, leaf=_fresh_leaf(theta))
    leaf = _leaves["leaf"]
    g = grad(f_kl(leaf), leaf, create_graph=True)[0]
    torch.dot(g, v).backward()
    return leaf.grad + damping * v


def stale_grad__2(f_kl, theta, v, damping=1e-8):
    x = _fresh_leaf(theta)
    f_kl(x).backward(create_graph=True)
    inner = (x.grad.clone() * v).sum()
    inner.backward()
    return x.grad.detach() + damping * v


def approximate(f_kl, theta, v, damping=1e-8):
    h = 1e-5
    here, there = _fresh_leaf(theta), _fresh_leaf(theta + h * v)
    f_kl(here).backward()
    f_kl(there).backward()
    return (there.grad - here.grad) / h + damping * v


def approximate__2(f_kl, theta, v, damping=1e-8):
    d_kl = torch.func.grad(f_kl)
    r = 1e-3
    return (d_kl(theta + r * v) - d_kl(theta - r * v)) / (2 * r) + damping * v


def changed_input(f_kl, theta, v, damping=1e-8):
    theta.requires_grad = True
    kl = f_kl(theta)
    dkl = grad(kl, theta, create_graph=True)[0]
    Hv = grad(torch.dot(dkl, v), theta)[0]
    return Hv + damping * v


def changed_input__2(f_kl, theta, v, damping=1e-8):
    result = torch.autograd.functional.vhp(f_kl, theta, v)[1]
    v *= damping
    return result + v


def diagonal_only(f_kl, theta, v, damping=1e-8):
    H = torch.autograd.functional.hessian(f_kl, theta)
    return (H.diag() + damping) * v


def damping_not_diagonal(f_kl, theta, v, damping=1e-8):
    F = torch.autograd.functional.hessian(f_kl, theta) + damping
    return F.mv(v)


def other__damping_as_a_blend(f_kl, theta, v, damping=1e-8):
    z = _fresh_leaf(theta)
    (g,) = grad(f_kl(z), z, create_graph=True)
    (Fv,) = grad(g, z, v)
    return (1 - damping) * Fv + damping * v


def v_too_late(f_kl, theta, v, damping=1e-8):
    t = theta.detach().requires_grad_()
    g = torch.autograd.grad(f_kl(t), t, create_graph=True)[0]
    hv = torch.autograd.grad(g.sum(), t)[0] * v
    return hv + damping * v


def value_for_product(f_kl, theta, v, damping=1e-8):
    return torch.autograd.functional.hvp(f_kl, theta, v)[0] + damping * v


def dense_hessian(f_kl, theta, v, damping=1e-8):
    return torch.autograd.functional.hessian(f_kl, theta) @ v + damping * v


def dense_hessian__vectorised(f_kl, theta, v, damping=1e-8):
    return torch.autograd.functional.hessian(f_kl, theta, vectorize=True) @ v + damping * v


def dense_hessian__func(f_kl, theta, v, damping=1e-8):
    return torch.func.hessian(f_kl)(theta).mv(v) + damping * v


def dense_hessian__row_by_row(f_kl, theta, v, damping=1e-8):
    w = _fresh_leaf(theta)
    (slope,) = grad(f_kl(w), w, create_graph=True)
    return torch.stack([grad(s, w, retain_graph=True)[0] @ v for s in slope]) + damping * v
