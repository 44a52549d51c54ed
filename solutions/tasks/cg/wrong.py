"""Wrong answers to cg: one mistake each, named by the function."""

import numpy as np
import torch


def _start(b):
    return torch.zeros_like(b), b.clone(), b.clone()


def _sq(u):
    return torch.dot(u, u)


def steepest_descent(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x = b.new_zeros(b.shape)
    res = b.clone()
    for _ in range(cg_iters):
        if res.dot(res) <= residual_tol:
            return x
        Ar = f_Ax(res)
        lr = res.dot(res) / res.dot(Ar)
        x += lr * res
        res = res - lr * Ar
    return x


def steepest_descent__2(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x, r, p = _start(b)
    for _ in range(cg_iters):
        before = _sq(r)
        if before <= residual_tol:
            break
        z = f_Ax(p)
        a = before / p.dot(z)
        x, r = x + a * p, r - a * z
        p = r
    return x


def old_residual(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x, r, p = _start(b)
    for _ in range(cg_iters):
        if _sq(r) <= residual_tol:
            break
        hvp = f_Ax(p)
        alpha = _sq(r) / torch.dot(hvp, p)
        x_new = x + alpha * p
        r_new = r - alpha * hvp
        beta = _sq(r_new) / _sq(r)
        p_new = r + beta * p
        x, r, p = x_new, r_new, p_new
    return x


def stale_rr(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x, r, p = _start(b)
    rsold = (r * r).sum()
    if rsold <= residual_tol:
        return x
    for _ in range(cg_iters):
        Ap = f_Ax(p)
        alpha = rsold / (p * Ap).sum()
        x += alpha * p
        r -= alpha * Ap
        rsnew = (r * r).sum()
        if rsnew <= residual_tol:
            break
        p = r + rsnew / rsold * p
    return x


def beta_inverted(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    sol, res, d = _start(b)
    norms = [_sq(res)]
    while len(norms) <= cg_iters and norms[-1] > residual_tol:
        q = f_Ax(d)
        t = norms[-1] / (d @ q)
        sol = sol + t * d
        res = res - t * q
        norms.append(_sq(res))
        d = res + norms[-2] / norms[-1] * d
    return sol


def residual_sign(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x, r, p = _start(b)
    rho = _sq(r)
    for _ in range(cg_iters):
        if rho <= residual_tol:
            break
        w = f_Ax(p)
        step = float(rho / p.dot(w))
        x.add_(p, alpha=step)
        r.add_(w, alpha=step)
        rho, rho_prev = _sq(r), rho
        p = r + p * (rho / rho_prev)
    return x


def along_residual(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    answer, residual, direction = _start(b)
    for _ in range(cg_iters):
        size = residual.square().sum()
        if size <= residual_tol:
            break
        product = f_Ax(direction)
        step_size = size / (direction @ product)
        answer = answer + step_size * residual
        residual = residual - step_size * product
        direction = residual + residual.square().sum() / size * direction
    return answer


def no_stop(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x, r, p = _start(b)
    if not b.any():
        return x
    for _ in range(cg_iters):
        z = f_Ax(p)
        r_dot = r @ r
        alpha = r_dot / (p @ z)
        x += alpha * p
        r -= alpha * z
        p = r + (r @ r) / r_dot * p
    return x


def zero_rhs(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x, r, p = _start(b)
    err = _sq(r)
    for _ in range(cg_iters):
        Fp = f_Ax(p)
        a = err / torch.dot(p, Fp)
        x += a * p
        r -= a * Fp
        new_err = _sq(r)
        p = r + new_err / err * p
        err = new_err
        if err < residual_tol:
            break
    return x


def zero_rhs__2(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    scale = b.norm()
    x, r, p = _start(b / scale)
    for _ in range(cg_iters):
        rr = _sq(r)
        if rr * scale**2 <= residual_tol:
            break
        Ap = f_Ax(p)
        alpha = rr / p.dot(Ap)
        x, r = x + alpha * p, r - alpha * Ap
        p = r + _sq(r) / rr * p
    return x * scale


def dtype(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x = torch.zeros(b.size())
    r = b.clone()
    p = b.clone()
    for _ in range(cg_iters):
        tau = torch.dot(r, r)
        if tau <= residual_tol:
            break
        Avp = f_Ax(p)
        alpha = tau / torch.dot(p, Avp)
        x += alpha * p
        r -= alpha * Avp
        p = r + torch.dot(r, r) / tau * p
    return x


def dtype__2(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x = np.zeros(len(b), dtype=np.float32)
    r = p = b.numpy().copy()
    for _ in range(cg_iters):
        rtr = r.dot(r)
        if rtr <= residual_tol:
            break
        z = f_Ax(torch.tensor(p)).numpy()
        a = rtr / p.dot(z)
        x += a * p
        r = r - a * z
        p = r + r.dot(r) / rtr * p
    return torch.from_numpy(x)


def stops_before_update(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x, r, p = _start(b)
    old = _sq(r)
    if old <= residual_tol:
        return x
    for _ in range(cg_iters):
        Ap = f_Ax(p)
        alpha = old / (p @ Ap)
        r = r - alpha * Ap
        new = _sq(r)
        if new <= residual_tol:
            break
        x = x + alpha * p
        p, old = r + new / old * p, new
    return x


def iters_ignored(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x, r, d = _start(b)
    delta = _sq(r)
    for _ in range(10):
        if delta <= residual_tol:
            return x
        q = f_Ax(d)
        alpha = delta / d.dot(q)
        x, r = x + alpha * d, r - alpha * q
        delta_old, delta = delta, _sq(r)
        d = r + d * delta / delta_old
    return x


def iters_ignored__2(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x, r, p = _start(b)
    n = len(b)
    for _ in range(n):
        gamma = r.pow(2).sum()
        if gamma <= residual_tol:
            break
        y = f_Ax(p)
        t = gamma / torch.inner(p, y)
        x += t * p
        r -= t * y
        p = r + r.pow(2).sum() / gamma * p
    return x


def tol_ignored(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x, r, p = _start(b)
    i = 0
    while i < cg_iters and _sq(r) >= 1e-10:
        Ap = f_Ax(p)
        alpha = _sq(r) / p.dot(Ap)
        x += alpha * p
        r_next = r - alpha * Ap
        p = r_next + _sq(r_next) / _sq(r) * p
        r = r_next
        i += 1
    return x


def tol_on_norm(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x, r, p = _start(b)
    for _ in range(cg_iters):
        r_norm = torch.linalg.norm(r)
        if r_norm <= residual_tol:
            break
        Ap = f_Ax(p)
        alpha = r_norm**2 / (p @ Ap)
        x = x + alpha * p
        r = r - alpha * Ap
        p = r + (torch.linalg.norm(r) / r_norm) ** 2 * p
    return x


def one_too_many(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x, r, p = _start(b)
    k = 0
    rs = _sq(r)
    while k <= cg_iters and rs > residual_tol:
        k += 1
        z = f_Ax(p)
        step = rs / (z @ p)
        x += step * p
        r -= step * z
        p = r + _sq(r) / rs * p
        rs = _sq(r)
    return x


def one_too_few(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x_k, r_k, p_k = _start(b)
    for _k in range(1, cg_iters):
        rr_k = r_k @ r_k
        if rr_k <= residual_tol:
            break
        Ap_k = f_Ax(p_k)
        alpha_k = rr_k / (p_k @ Ap_k)
        x_k = x_k + alpha_k * p_k
        r_k = r_k - alpha_k * Ap_k
        p_k = r_k + (r_k @ r_k) / rr_k * p_k
    return x_k


def changed_input(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x = torch.zeros_like(b)
    r = b
    p = r.clone()
    for _ in range(cg_iters):
        rdotr = r.dot(r)
        if rdotr <= residual_tol:
            break
        z = f_Ax(p)
        mu = rdotr / p.dot(z)
        x += mu * p
        r -= mu * z
        p = r + r.dot(r) / rdotr * p
    return x


def relative_tolerance(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x, r, p = _start(b)
    threshold = residual_tol * _sq(b)
    for _ in range(cg_iters):
        energy = _sq(r)
        if energy <= threshold:
            break
        Ap = f_Ax(p)
        a = energy / p.dot(Ap)
        x, r = x + a * p, r - a * Ap
        p = r + _sq(r) / energy * p
    return x


def direction_aliases_residual(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x = torch.zeros_like(b)
    p = r = b.clone()
    for _ in range(cg_iters):
        rr = torch.dot(r, r)
        if rr <= residual_tol:
            break
        Ap = f_Ax(p)
        alpha = rr / torch.dot(p, Ap)
        x += alpha * p
        r -= alpha * Ap
        p = r + torch.dot(r, r) / rr * p
    return x


def beta_unsquared(f_Ax, b, cg_iters=10, residual_tol=1e-10):
    x, r, p = _start(b)
    for _ in range(cg_iters):
        if _sq(r) <= residual_tol:
            break
        v = f_Ax(p)
        alpha = _sq(r) / (p @ v)
        x = x + alpha * p
        previous, r = r, r - alpha * v
        p = r + r.norm() / previous.norm() * p
    return x
