"""Right answers to cpo_step, each written in a different way."""

import math

import numpy as np
import torch


def _dot(u, v):
    return torch.dot(u.double(), v.double()).item()


def dual_of_achiam(g, b, x, y, c, delta, tol=1e-6):
    q, r, s = _dot(g, x), _dot(g, y), _dot(b, y)
    lam_b = math.sqrt(q / (2 * delta))
    if s == 0:
        return x / lam_b
    big_a = q - r * r / s
    big_b = 2 * delta - c * c / s
    if big_b <= 0:  # the line misses the ellipse, on one side or the other
        return x / lam_b if c < 0 else math.sqrt(2 * delta / s) * y

    # For a given lambda, the best nu is max(0, (lambda c - r) / s).
    if lam_b * c - r <= 0:
        lam, nu = lam_b, 0.0
    elif big_a <= 0 or big_a / q < tol:
        return c / s * y
    else:
        lam = math.sqrt(big_a / big_b)
        nu = max(0.0, (lam * c - r) / s)
    return ((x.double() + nu * y.double()) / lam).to(g.dtype)


def to_the_line_then_along_it(g, b, x, y, c, delta, tol=1e-6):
    trpo = x * torch.sqrt(2 * delta / (g @ x))
    if not b.any() or b @ trpo >= c:
        return trpo
    steepest = y * torch.sqrt(2 * delta / (b @ y))
    if b @ steepest <= c:
        return steepest

    foot = y * (c / (b @ y))
    overlap = (g @ y) / (b @ y)
    along = x - overlap * y
    length_squared = (g - overlap * b) @ along  # F along = g - overlap b
    if length_squared <= 0 or 1 - overlap * (g @ y) / (g @ x) < tol:
        return foot
    left = torch.clamp(2 * delta - c**2 / (b @ y), min=0)
    return foot + along * torch.sqrt(left / length_squared)


def angles_in_orthonormal_basis(g, b, x, y, c, delta, tol=1e-6):
    radius = math.sqrt(2 * delta)
    norm_x = math.sqrt(_dot(g, x))
    unit_x = x.double() / norm_x
    if torch.count_nonzero(b) == 0:
        return (radius * unit_x).to(g.dtype)

    # In the metric F the trust region is a disc. Angles are measured from y, towards x.
    norm_y = math.sqrt(_dot(b, y))
    first = y.double() / norm_y
    wanted = math.acos(min(1.0, max(-1.0, _dot(g, first) / norm_x)))
    allowed = math.acos(min(1.0, max(-1.0, c / (radius * norm_y))))
    if wanted <= allowed:
        direction = unit_x
    elif allowed == 0:
        direction = first
    elif wanted == math.pi or math.sin(wanted) ** 2 < tol:
        direction = math.cos(allowed) * first
    else:
        second = (unit_x - math.cos(wanted) * first) / math.sin(wanted)
        direction = math.cos(allowed) * first + math.sin(allowed) * second
    return (radius * direction).to(g.dtype)


def bisection_on_multiplier(g, b, x, y, c, delta, tol=1e-6):
    dtype = g.dtype
    g, b, x, y = g.double(), b.double(), x.double(), y.double()

    def trpo_step(nu):
        direction = x + nu * y
        return direction * (2 * delta / (g + nu * b).dot(direction)).sqrt()

    if b.abs().max() == 0 or b.dot(trpo_step(0.0)) >= c:
        return trpo_step(0.0).to(dtype)
    q, r, s = float(g.dot(x)), float(g.dot(y)), float(b.dot(y))
    if c >= math.sqrt(2 * delta * s):
        return (y * math.sqrt(2 * delta / s)).to(dtype)
    sine_squared = 1 - r**2 / (q * s)
    if sine_squared < tol or sine_squared <= 0:
        return (y * (c / s)).to(dtype)

    # The more the cost weighs, the more TRPO's step on g + nu b lowers it.
    low, high = 0.0, 2 * math.sqrt(q / s)
    for _ in range(60):
        if b.dot(trpo_step(high)) >= c:
            break
        low, high = high, 2 * high
    for _ in range(60):
        middle = (low + high) / 2
        if b.dot(trpo_step(middle)) >= c:
            high = middle
        else:
            low = middle
    return trpo_step(high).to(dtype)


def numpy_quadratic_roots(g, b, x, y, c, delta, tol=1e-6):
    gradients = torch.stack([g, b]).detach().cpu().numpy().astype(np.float64)
    basis = torch.stack([x, y]).detach().cpu().numpy().astype(np.float64)
    (q, r), (_, s) = gradients @ basis.T

    weights = np.array([np.sqrt(2 * delta / q), 0.0])  # d = weights[0] x + weights[1] y
    if s > 0 and weights[0] * r < c:
        if c > 0 and c**2 >= 2 * delta * s:
            weights = np.array([0.0, np.sqrt(2 * delta / s)])
        elif 1 - r**2 / (q * s) < tol:
            weights = np.array([0.0, c / s])
        else:
            # Put the line's equation into the ellipse's. The larger root gains more.
            roots = np.roots([q * s - r**2, 0.0, c**2 - 2 * delta * s])
            alpha = roots.real.max(initial=0.0)
            weights = np.array([alpha, (c - alpha * r) / s])
    return torch.as_tensor(weights @ basis, dtype=g.dtype, device=g.device)


def best_feasible_candidate(g, b, x, y, c, delta, tol=1e-6):
    q, r, s = _dot(g, x), _dot(g, y), _dot(b, y)
    radius = math.sqrt(2 * delta)
    if s == 0:
        return radius / math.sqrt(q) * x
    r = math.copysign(min(abs(r), math.sqrt(q * s)), r)  # rounding can break Cauchy-Schwarz

    def gain(pair):
        return pair[0] * q + pair[1] * r

    def feasible(pair):
        u, v = pair
        kl = (u * u * q + 2 * u * v * r + v * v * s) / 2
        rounding = 1e-14 * (u * u * q + v * v * s)
        safe = u * r + v * s >= c - 1e-14 * (abs(u * r) + abs(v * s))
        return safe and kl <= delta + rounding

    # Each candidate is a pair (u, v) that stands for u x + v y.
    candidates = [(radius / math.sqrt(q), 0.0), (0.0, c / s)]
    determinant, room = q * s - r * r, 2 * delta * s - c * c
    if room > 0 and determinant > 0 and determinant >= tol * q * s:
        for sign in (1, -1):
            u = sign * math.sqrt(room / determinant)
            candidates.append((u, (c - u * r) / s))
    recovery = (0.0, radius / math.sqrt(s))
    u, v = max(filter(feasible, candidates), key=gain, default=recovery)
    return (u * x.double() + v * y.double()).to(g.dtype)


def guarded_denominators(g, b, x, y, c, delta, tol=1e-6):
    eps = 1e-12
    q, r, s = (g * x).sum().item(), (g * y).sum().item(), (b * y).sum().item()
    scale = (2 * delta / (q + eps)) ** 0.5
    if s == 0 or c - scale * r <= 0:
        return scale * x
    if c > (2 * delta * s) ** 0.5:
        return (2 * delta / (s + eps)) ** 0.5 * y

    step = c / (s + eps) * y
    sine_squared = 1 - (r / q) * (r / s)
    if sine_squared >= tol and sine_squared > 0:
        room = max(2 * delta - c**2 / (s + eps), 0.0)
        step = step + (room / q / (sine_squared + eps)) ** 0.5 * (x - r / s * y)
    return step
