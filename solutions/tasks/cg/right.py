"""Right answers to cg, each written in a different way."""

import warnings

import numpy as np
import torch


def _inner(u, w):
    return (u * w).sum().item()


def residual_as_gradient(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x = torch.zeros_like(b)
    g = f_Ax(x) - b
    d = -g
    k = 0
    while k < cg_iters and g.dot(g) > residual_tol:
        Ad = f_Ax(d)
        curvature = d.dot(Ad)
        t = -g.dot(d) / curvature
        x = x + t * d
        g = g + t * Ad
        d = -g + g.dot(Ad) / curvature * d
        k += 1
    return x


def residual_recomputed(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x = b.new_zeros(b.shape)
    r = b - f_Ax(x)
    p = r
    for _ in range(cg_iters):
        if r @ r <= residual_tol:
            return x
        x = x + (r @ p) / (p @ f_Ax(p)) * p
        r_new = b - f_Ax(x)
        p = r_new + (r_new @ r_new) / (r @ r) * p
        r = r_new
    leftover = (b - f_Ax(x)).norm().item()
    warnings.warn(f"out of iterations with residual {leftover:.2g}", stacklevel=2)
    return x


def polak_ribiere_beta(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    solution = 0 * b
    residual, previous, direction = b, None, b
    for i in range(cg_iters):
        size = _inner(residual, residual)
        print(f"iteration {i}: squared residual {size:.3e}")
        if size == 0 or size < residual_tol:
            break
        if previous is not None:
            beta = _inner(residual, residual - previous) / _inner(previous, previous)
            direction = residual + beta * direction
        product = f_Ax(direction)
        alpha = size / _inner(direction, product)
        solution = solution + alpha * direction
        previous, residual = residual, residual - alpha * product
    return solution


def in_place_with_stop_after_update(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x, r, p = torch.zeros_like(b), b.clone(), b.clone()
    rho = float(r.dot(r))
    if rho <= residual_tol:
        return x
    for _ in range(cg_iters):
        w = f_Ax(p)
        step = rho / float(p.dot(w))
        x.add_(p, alpha=step)
        r.sub_(w, alpha=step)
        rho, rho_before = float(r.dot(r)), rho
        if rho <= residual_tol:
            break
        p.mul_(rho / rho_before).add_(r)
    return x


def guarded_denominator(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x = torch.zeros_like(b)
    r, p = b.clone(), b.clone()
    rs = torch.dot(r, r)
    for _ in range(cg_iters):
        z = f_Ax(p)
        if rs <= residual_tol:
            break
        alpha = rs / (torch.dot(p, z) + 1e-8)
        x += alpha * p
        r -= alpha * z
        rs_new = torch.dot(r, r)
        p = r + rs_new / rs * p
        rs = rs_new
    return x


def numpy_inside(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    r = b.numpy().astype(np.float64)
    x, p = np.zeros_like(r), r.copy()
    for _ in range(cg_iters):
        norm = np.linalg.norm(r)
        if norm <= np.sqrt(residual_tol):
            break
        Ap = f_Ax(torch.tensor(p, dtype=b.dtype)).detach().numpy()
        alpha = norm**2 / np.dot(p, Ap)
        x += alpha * p
        r -= alpha * Ap
        p = r + (np.linalg.norm(r) / norm) ** 2 * p
    return torch.as_tensor(x, dtype=b.dtype)


def conjugated_against_all_directions(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x = torch.zeros_like(b)
    r = b.clone()
    history = []
    while len(history) < cg_iters and r.square().sum() > residual_tol:
        d = r.clone()
        for earlier, A_earlier in history:
            d = d - (d @ A_earlier) / (earlier @ A_earlier) * earlier
        if not d.any():
            break
        d = d / d.abs().max()
        Ad = f_Ax(d)
        length = (d @ r) / (d @ Ad)
        x, r = x + length * d, r - length * Ad
        history.append((d, Ad))
    return x
