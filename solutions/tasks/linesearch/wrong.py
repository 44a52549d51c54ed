"""Wrong answers to linesearch: one mistake each, named by the function."""

import math

import numpy as np
import torch


def _baseline(f, x0, y0):
    return f(x0) if y0 is None else y0


def _fractions(ratio, count):
    return [ratio**k for k in range(count)]


def full_step(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    fval = _baseline(f, x0, y0)
    for frac in _fractions(backtrack_ratio, max_backtracks):
        if fval - f(x0 - frac * dx) >= accept_ratio * expected_improvement * frac:
            break
    return x0 - dx


def full_step__2(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement >= atol:
        before = _baseline(f, x0, y0)
        for n in range(max_backtracks):
            s = backtrack_ratio**n
            if (before - f(x0 - s * dx)) / s >= accept_ratio * expected_improvement:
                return x0 - dx
    return x0


def last_refused(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    loss_before = _baseline(f, x0, y0)
    new_params = x0
    for i in range(max_backtracks):
        coef = backtrack_ratio**i
        new_params = x0 - coef * dx
        if loss_before - f(new_params) >= accept_ratio * coef * expected_improvement:
            break
    return new_params


def last_refused__2(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    x = x0.clone()
    if expected_improvement < atol:
        return x
    y0 = _baseline(f, x0, y0)
    size, tries, ok = 1.0, 0, False
    while not ok and tries < max_backtracks:
        x.copy_(x0 - size * dx)
        ok = f(x) <= y0 - accept_ratio * size * expected_improvement
        size *= backtrack_ratio
        tries += 1
    return x


def two_negatives(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if abs(expected_improvement) < atol or expected_improvement == 0:
        return x0
    start = _baseline(f, x0, y0)
    for stepfrac in _fractions(backtrack_ratio, max_backtracks):
        xnew = x0 - stepfrac * dx
        actual = start - f(xnew)
        if math.isfinite(actual) and actual / (stepfrac * expected_improvement) >= accept_ratio:
            return xnew
    return x0


def expected_not_shrunk(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    target = _baseline(f, x0, y0) - accept_ratio * expected_improvement
    step = dx
    for _ in range(max_backtracks):
        if f(x0 - step) <= target:
            return x0 - step
        step = step * backtrack_ratio
    return x0


def expected_not_shrunk__2(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if y0 is None:
        y0 = f(x0)
    if expected_improvement < atol:
        return x0
    for j in range(max_backtracks):
        candidate = x0 - dx * backtrack_ratio**j
        gain = y0 - f(candidate)
        if gain >= accept_ratio * expected_improvement:
            return candidate
    return x0


def any_gain(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    old_loss = _baseline(f, x0, y0)
    trials = (x0 - s * dx for s in _fractions(backtrack_ratio, max_backtracks))
    return next((x for x in trials if f(x) < old_loss), x0)


def shrinks_first(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    y = _baseline(f, x0, y0)
    alpha = 1.0
    for _ in range(max_backtracks):
        alpha *= backtrack_ratio
        x = x0 - alpha * dx
        if y - f(x) >= alpha * accept_ratio * expected_improvement:
            return x
    return x0


def adds_step(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    current = _baseline(f, x0, y0)
    for t in _fractions(backtrack_ratio, max_backtracks):
        proposal = torch.add(x0, dx, alpha=t)
        needed = accept_ratio * t * expected_improvement
        if current - f(proposal) >= needed:
            return proposal
    return x0


def no_stop(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    result = x0
    if expected_improvement >= atol:
        f0 = _baseline(f, x0, y0)
        for k in range(max_backtracks):
            scale = pow(backtrack_ratio, k)
            point = x0 - scale * dx
            if f0 - f(point) >= accept_ratio * scale * expected_improvement:
                result = point
    return result


def returns_step(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    y0 = _baseline(f, x0, y0)
    step, hoped = dx.clone(), expected_improvement
    for _ in range(max_backtracks):
        if y0 - f(x0 - step) >= accept_ratio * hoped:
            return step
        step *= backtrack_ratio
        hoped *= backtrack_ratio
    return x0


def returns_fraction(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    base = _baseline(f, x0, y0)
    for ratio in _fractions(backtrack_ratio, max_backtracks):
        improvement = base - f(x0 - ratio * dx)
        if improvement >= ratio * expected_improvement * accept_ratio:
            return ratio
    return x0


def best_trial(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    y0 = _baseline(f, x0, y0)
    passed = []
    for s in _fractions(backtrack_ratio, max_backtracks):
        x = x0 - s * dx
        y = f(x)
        if y0 - y >= accept_ratio * s * expected_improvement:
            passed.append((y, x))
    return min(passed, key=lambda pair: pair[0])[1] if passed else x0


def ignores_backtrack_ratio(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    fx = _baseline(f, x0, y0)
    for frac in (0.5 ** np.arange(max_backtracks)).tolist():
        x = x0 - frac * dx
        if fx - f(x) >= accept_ratio * frac * expected_improvement:
            return x
    return x0


def ignores_backtrack_ratio__2(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    y0 = _baseline(f, x0, y0)
    lr = 1.0
    for _ in range(max_backtracks):
        if f(x0 - lr * dx) <= y0 - lr * accept_ratio * expected_improvement:
            return x0 - lr * dx
        lr *= 0.8
    return x0


def ignores_max_backtracks(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    ref = _baseline(f, x0, y0)
    n = 0
    while n < 15:
        w = backtrack_ratio**n
        if ref - f(x0 - w * dx) >= w * accept_ratio * expected_improvement:
            return x0 - w * dx
        n += 1
    return x0


def ignores_accept_ratio(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    c1 = 0.1
    phi0 = _baseline(f, x0, y0)
    for a in _fractions(backtrack_ratio, max_backtracks):
        x = x0 - a * dx
        if f(x) <= phi0 - c1 * a * expected_improvement:
            return x
    return x0


def ignores_atol(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement <= 0:
        return x0
    before = _baseline(f, x0, y0)
    for i in range(max_backtracks):
        shrink = backtrack_ratio**i
        after = f(x0 - shrink * dx)
        if (before - after) / (shrink * expected_improvement) >= accept_ratio:
            return x0 - shrink * dx
    return x0


def ignores_atol__2(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < 1e-7:
        return x0.clone()
    y0 = _baseline(f, x0, y0)
    for m in _fractions(backtrack_ratio, max_backtracks):
        x = x0.sub(dx, alpha=m)
        if y0 - f(x) >= m * expected_improvement * accept_ratio:
            return x
    return x0.clone()


def accepts_nan(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    y0 = _baseline(f, x0, y0)
    for frac in _fractions(backtrack_ratio, max_backtracks):
        x_try = x0 - frac * dx
        if y0 - f(x_try) < accept_ratio * frac * expected_improvement:
            continue
        return x_try
    return x0


def one_too_many(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    loss0 = _baseline(f, x0, y0)
    backtracks, t = 0, 1.0
    while backtracks <= max_backtracks:
        x = x0 - t * dx
        if loss0 - f(x) >= accept_ratio * t * expected_improvement:
            return x
        backtracks, t = backtracks + 1, t * backtrack_ratio
    return x0


def one_too_few(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    y0 = _baseline(f, x0, y0)
    for attempt in range(1, max_backtracks):
        length = backtrack_ratio ** (attempt - 1)
        moved = x0 - length * dx
        if y0 - f(moved) >= accept_ratio * length * expected_improvement:
            return moved
    return x0


def changed_input(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    y0 = _baseline(f, x0, y0)
    for _ in range(max_backtracks):
        x = x0 - dx
        if y0 - f(x) >= accept_ratio * expected_improvement:
            return x
        dx *= backtrack_ratio
        expected_improvement *= backtrack_ratio
    return x0


def other__shrinkage_compounds(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    y0 = _baseline(f, x0, y0)
    frac = 1.0
    for k in range(max_backtracks):
        frac *= backtrack_ratio**k
        x = x0 - frac * dx
        if y0 - f(x) >= accept_ratio * frac * expected_improvement:
            return x
    return x0


def atol_on_each_trial(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    start = _baseline(f, x0, y0)
    for s in _fractions(backtrack_ratio, max_backtracks):
        expected = s * expected_improvement
        if expected < atol:
            break
        if start - f(x0 - s * dx) >= accept_ratio * expected:
            return x0 - s * dx
    return x0


def gives_up_outside(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    y0 = _baseline(f, x0, y0)
    for k in range(max_backtracks):
        beta = backtrack_ratio**k
        y = f(x0 - beta * dx)
        if not math.isfinite(y):
            break
        if y0 - y >= accept_ratio * beta * expected_improvement:
            return x0 - beta * dx
    return x0


def steps_pile_up(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    if y0 is None:
        y0 = f(x0)
    x = x0
    for k in range(max_backtracks):
        t = backtrack_ratio**k
        x = x - t * dx
        if y0 - f(x) >= accept_ratio * t * expected_improvement:
            return x
    return x0


def size_of_change(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    if y0 is None:
        y0 = f(x0)
    for k in range(max_backtracks):
        t = backtrack_ratio**k
        x = x0 - t * dx
        if abs(y0 - f(x)) >= accept_ratio * t * expected_improvement:
            return x
    return x0


def one_trial(
    f,
    x0,
    dx,
    expected_improvement,
    y0=None,
    backtrack_ratio=0.8,
    max_backtracks=15,
    accept_ratio=0.1,
    atol=1e-7,
):
    if expected_improvement < atol:
        return x0
    if y0 is None:
        y0 = f(x0)
    for k in range(max_backtracks):
        t = backtrack_ratio**k
        x = x0 - t * dx
        if y0 - f(x) >= accept_ratio * t * expected_improvement:
            return x
        return x0
