"""Wrong answers to fvp_finite_diff: one mistake each, named by the function."""

import torch


def _grad(f, point):
    x = point.detach().clone().requires_grad_(True)
    return torch.autograd.grad(f(x), x)[0]


def damping_theta(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    flat_params = theta.clone()
    grad_plus = _grad(f_kl, flat_params + eps * v)
    hvp = (grad_plus - grad0) / eps
    return hvp + damping * flat_params


def damping_theta__2(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    g = torch.func.grad(f_kl)
    return theta * damping + (g(theta + v * eps) - g(theta - v * eps)) / (2 * eps)


def no_damping(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    params = torch.nn.Parameter(theta + v * eps)
    kl = f_kl(params)
    kl.backward()
    return (params.grad - grad0) / eps


def damping_divided(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    out = _grad(f_kl, theta + eps * v) - grad0
    out += damping * v
    out /= eps
    return out


def times_eps(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    g1 = torch.func.grad(f_kl)(theta.add(v, alpha=eps))
    return eps * (g1 - grad0) + damping * v


def times_eps__2(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    pos, neg = _grad(f_kl, theta + eps * v), _grad(f_kl, theta - eps * v)
    hessian = (pos - neg) / 2 * eps
    return hessian + v * damping


def not_divided(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    shifted = theta + eps * v
    shifted.requires_grad = True
    f_kl(shifted).backward()
    change = shifted.grad - grad0
    return change + damping * v


def doubled(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    grads = [_grad(f_kl, theta + sign * eps * v) for sign in (1, -1)]
    return (grads[0] - grads[1]) / eps + damping * v


def halved(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    step = eps * v
    numerator = torch.autograd.functional.jacobian(f_kl, theta + step) - grad0
    denominator = 2 * eps
    return numerator / denominator + damping * v


def subtraction_reversed(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    grad1 = _grad(f_kl, theta + eps * v)
    return damping * v + torch.sub(grad0, grad1).div(eps)


def subtraction_reversed__2(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    w = (theta - eps * v).requires_grad_()
    f_kl(w).backward()
    Fv = (w.grad - grad0) / eps
    return Fv + damping * v


def not_rescaled(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    direction = v / torch.linalg.norm(v)
    slope = (_grad(f_kl, theta + eps * direction) - grad0) / eps
    return slope + damping * v


def exact(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    p = theta.clone().requires_grad_(True)
    g = torch.autograd.grad(f_kl(p), p, create_graph=True)[0]
    return torch.autograd.grad((g * v).sum(), p)[0] + damping * v


def exact__2(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    _, tangent = torch.func.jvp(torch.func.grad(f_kl), (theta,), (v,))
    return tangent + damping * v


def eps_ignored(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    h = 1e-5
    moved = _grad(f_kl, theta + h * v)
    return (moved - grad0) / h + v * damping


def grad0_ignored(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    # The KL has its minimum at theta, so the gradient there is zero.
    return torch.func.grad(f_kl)(theta + eps * v) / eps + damping * v


def changed_input(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    theta += eps * v
    new_grad = _grad(f_kl, theta)
    return (new_grad - grad0) / eps + damping * v


def changed_input__2(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    theta.requires_grad_(True)
    kl = f_kl(theta + eps * v)
    (g,) = torch.autograd.grad(kl, theta)
    return (g - grad0) / eps + damping * v


def damping_subtracted(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    behind = _grad(f_kl, theta - eps * v)
    return -((behind - grad0) / eps + damping * v)


def other__every_parameter_nudged_alike(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    curvature = (_grad(f_kl, theta + eps) - grad0) / eps
    return (curvature + damping) * v


def damping_not_diagonal(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    x = (theta + eps * v).requires_grad_(True)
    f_kl(x).backward()
    return (x.grad - grad0) / eps + damping


def brackets(f_kl, theta, grad0, v, eps=1e-5, damping=1e-8):
    t = (theta + eps * v).requires_grad_()
    g = torch.autograd.grad(f_kl(t), t)[0]
    return g - grad0 / eps + damping * v
