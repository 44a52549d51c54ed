"""Wrong answers to cpo_step: one mistake each, named by the function."""

import math


def _products(g, b, x, y):
    return g.dot(x).item(), g.dot(y).item(), b.dot(y).item()


def _to_edge(v, vFv, kl):
    return v * math.sqrt(2 * kl / vFv)


def _slide(x, y, gx, gy, by, kl):
    return (x - y * gy / by) * math.sqrt(2 * kl) / math.sqrt(max(gx - gy * gy / by, 1e-300))


def step_sign(g, b, x, y, c, delta, tol=1e-6):
    gx, gy, by = _products(g, b, x, y)
    if by == 0 or c <= gy * math.sqrt(2 * delta / gx):
        return -_to_edge(x, gx, delta)
    if c > math.sqrt(2 * delta * by):
        return -_to_edge(y, by, delta)
    if 1 - gy * gy / (gx * by) < tol:
        return -y * c / by
    return -y * c / by - _slide(x, y, gx, gy, by, delta - c * c / (2 * by))


def c_sign(g, b, x, y, c, delta, tol=1e-6):
    gx, gy, by = _products(g, b, x, y)
    if by == 0 or -c <= gy * math.sqrt(2 * delta / gx):
        return _to_edge(x, gx, delta)
    if -c > math.sqrt(2 * delta * by):
        return _to_edge(y, by, delta)
    if 1 - gy * gy / (gx * by) < tol:
        return -y * c / by
    return -y * c / by + _slide(x, y, gx, gy, by, delta - c * c / (2 * by))


def no_half(g, b, x, y, c, delta, tol=1e-6):
    gx, gy, by = _products(g, b, x, y)
    delta /= 2
    if by == 0 or c <= gy * math.sqrt(2 * delta / gx):
        return _to_edge(x, gx, delta)
    if c > math.sqrt(2 * delta * by):
        return _to_edge(y, by, delta)
    if 1 - gy * gy / (gx * by) < tol:
        return y * c / by
    return y * c / by + _slide(x, y, gx, gy, by, delta - c * c / (2 * by))


def safe_while_under(g, b, x, y, c, delta, tol=1e-6):
    gx, gy, by = _products(g, b, x, y)
    if by == 0 or c <= 0:
        return _to_edge(x, gx, delta)
    if c > math.sqrt(2 * delta * by):
        return _to_edge(y, by, delta)
    if 1 - gy * gy / (gx * by) < tol:
        return y * c / by
    return y * c / by + _slide(x, y, gx, gy, by, delta - c * c / (2 * by))


def never_safe_while_over(g, b, x, y, c, delta, tol=1e-6):
    gx, gy, by = _products(g, b, x, y)
    if by == 0 or c <= min(0, gy * math.sqrt(2 * delta / gx)):
        return _to_edge(x, gx, delta)
    if c > math.sqrt(2 * delta * by):
        return _to_edge(y, by, delta)
    if 1 - gy * gy / (gx * by) < tol:
        return y * c / by
    return y * c / by + _slide(x, y, gx, gy, by, delta - c * c / (2 * by))


def recovers_too_soon(g, b, x, y, c, delta, tol=1e-6):
    gx, gy, by = _products(g, b, x, y)
    if by == 0 or c <= gy * math.sqrt(2 * delta / gx):
        return _to_edge(x, gx, delta)
    if c > 0:
        return _to_edge(y, by, delta)
    if 1 - gy * gy / (gx * by) < tol:
        return y * c / by
    return y * c / by + _slide(x, y, gx, gy, by, delta - c * c / (2 * by))


def no_recovery(g, b, x, y, c, delta, tol=1e-6):
    gx, gy, by = _products(g, b, x, y)
    if by == 0 or c <= gy * math.sqrt(2 * delta / gx):
        return _to_edge(x, gx, delta)
    if 1 - gy * gy / (gx * by) < tol:
        return y * c / by
    return y * c / by + _slide(x, y, gx, gy, by, max(0, delta - c * c / (2 * by)))


def recovery_sign(g, b, x, y, c, delta, tol=1e-6):
    gx, gy, by = _products(g, b, x, y)
    if by == 0 or c <= gy * math.sqrt(2 * delta / gx):
        return _to_edge(x, gx, delta)
    if c > math.sqrt(2 * delta * by):
        return _to_edge(-y, by, delta)
    if 1 - gy * gy / (gx * by) < tol:
        return y * c / by
    return y * c / by + _slide(x, y, gx, gy, by, delta - c * c / (2 * by))


def stops_at_the_line(g, b, x, y, c, delta, tol=1e-6):
    gx, gy, by = _products(g, b, x, y)
    if by == 0 or c <= gy * math.sqrt(2 * delta / gx):
        return _to_edge(x, gx, delta)
    if c > math.sqrt(2 * delta * by):
        return _to_edge(y, by, delta)
    return y * c / by


def spends_twice(g, b, x, y, c, delta, tol=1e-6):
    gx, gy, by = _products(g, b, x, y)
    if by == 0 or c <= gy * math.sqrt(2 * delta / gx):
        return _to_edge(x, gx, delta)
    if c > math.sqrt(2 * delta * by):
        return _to_edge(y, by, delta)
    if 1 - gy * gy / (gx * by) < tol:
        return y * c / by
    return y * c / by + _slide(x, y, gx, gy, by, delta)


def other_crossing(g, b, x, y, c, delta, tol=1e-6):
    gx, gy, by = _products(g, b, x, y)
    if by == 0 or c <= gy * math.sqrt(2 * delta / gx):
        return _to_edge(x, gx, delta)
    if c > math.sqrt(2 * delta * by):
        return _to_edge(y, by, delta)
    if 1 - gy * gy / (gx * by) < tol:
        return y * c / by
    return y * c / by - _slide(x, y, gx, gy, by, delta - c * c / (2 * by))


def zero_b(g, b, x, y, c, delta, tol=1e-6):
    gx, gy, by = _products(g, b, x, y)
    if c <= gy * math.sqrt(2 * delta / gx):
        return _to_edge(x, gx, delta)
    if c > math.sqrt(2 * delta * by):
        return _to_edge(y, by, delta)
    if 1 - gy * gy / (gx * by) < tol:
        return y * c / by
    return y * c / by + _slide(x, y, gx, gy, by, delta - c * c / (2 * by))


def parallel(g, b, x, y, c, delta, tol=1e-6):
    gx, gy, by = _products(g, b, x, y)
    if by == 0 or c <= gy * math.sqrt(2 * delta / gx):
        return _to_edge(x, gx, delta)
    if c > math.sqrt(2 * delta * by):
        return _to_edge(y, by, delta)
    return y * c / by + _slide(x, y, gx, gy, by, delta - c * c / (2 * by))


def absolute_tol(g, b, x, y, c, delta, tol=1e-6):
    gx, gy, by = _products(g, b, x, y)
    if by == 0 or c <= gy * math.sqrt(2 * delta / gx):
        return _to_edge(x, gx, delta)
    if c > math.sqrt(2 * delta * by):
        return _to_edge(y, by, delta)
    if gx - gy * gy / by < tol:
        return y * c / by
    return y * c / by + _slide(x, y, gx, gy, by, delta - c * c / (2 * by))


def tol_ignored(g, b, x, y, c, delta, tol=1e-6):
    gx, gy, by = _products(g, b, x, y)
    if by == 0 or c <= gy * math.sqrt(2 * delta / gx):
        return _to_edge(x, gx, delta)
    if c > math.sqrt(2 * delta * by):
        return _to_edge(y, by, delta)
    if 1 - gy * gy / (gx * by) < 1e-6:
        return y * c / by
    return y * c / by + _slide(x, y, gx, gy, by, delta - c * c / (2 * by))


def recovery__along_b(g, b, x, y, c, delta, tol=1e-6):
    gx, gy, by = _products(g, b, x, y)
    if by == 0 or c <= gy * math.sqrt(2 * delta / gx):
        return _to_edge(x, gx, delta)
    if c > math.sqrt(2 * delta * by):
        return _to_edge(b, by, delta)
    if 1 - gy * gy / (gx * by) < tol:
        return y * c / by
    return y * c / by + _slide(x, y, gx, gy, by, delta - c * c / (2 * by))


def active__half_forgotten(g, b, x, y, c, delta, tol=1e-6):
    gx, gy, by = _products(g, b, x, y)
    if by == 0 or c <= gy * math.sqrt(2 * delta / gx):
        return _to_edge(x, gx, delta)
    if c > math.sqrt(2 * delta * by):
        return _to_edge(y, by, delta)
    if 1 - gy * gy / (gx * by) < tol:
        return y * c / by
    return y * c / by + _slide(x, y, gx, gy, by, delta - min(delta, c * c / by))


def recovery_switch(g, b, x, y, c, delta, tol=1e-6):
    gx, gy, by = _products(g, b, x, y)
    if by == 0 or c <= gy * math.sqrt(2 * delta / gx):
        return _to_edge(x, gx, delta)
    if c > math.sqrt(delta * by):
        return _to_edge(y, by, delta)
    if 1 - gy * gy / (gx * by) < tol:
        return y * c / by
    return y * c / by + _slide(x, y, gx, gy, by, delta - c * c / (2 * by))
