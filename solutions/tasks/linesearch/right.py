"""Right answers to linesearch, each written in a different way."""

import math
import warnings

import numpy as np
import torch


def _trials(x0, dx, ratio, count):
    for k in range(count):
        yield ratio**k, torch.sub(x0, dx, alpha=ratio**k)


def running_product(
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
    y0 = f(x0) if y0 is None else y0
    step = dx.clone()
    for _ in range(max_backtracks):
        if y0 - f(x0 - step) >= accept_ratio * expected_improvement:
            return x0 - step
        step *= backtrack_ratio
        expected_improvement *= backtrack_ratio
    return x0


def while_loop_with_armijo_bound(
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
    result = x0.clone()
    if expected_improvement >= atol:
        start = y0 if y0 is not None else f(x0)
        t, left, found = 1.0, max_backtracks, False
        while left > 0 and not found:
            found = f(x0 - t * dx) <= start - accept_ratio * t * expected_improvement
            if found:
                result -= t * dx
            t *= backtrack_ratio
            left -= 1
    return result


def strict_ratio_with_prints(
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
        print("nothing to gain")
        return x0
    for stepfrac in (backtrack_ratio ** np.arange(max_backtracks)).tolist():
        xnew = x0 - stepfrac * dx
        actual = np.float64(y0 - f(xnew))
        ratio = actual / (stepfrac * expected_improvement)
        print(f"fraction {stepfrac:.3f}: ratio {ratio:.3f}")
        if ratio > accept_ratio and actual > 0:
            return xnew
    warnings.warn("the line search found no step", stacklevel=2)
    return x0


def y0_recomputed(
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
    before = f(x0)
    if expected_improvement < atol:
        return x0.detach().clone()
    for i in range(max_backtracks):
        scale = math.pow(backtrack_ratio, i)
        candidate = x0 - dx * scale
        after = f(candidate)
        if math.isnan(after) or math.isinf(after):
            continue
        if before - after < scale * expected_improvement * accept_ratio:
            continue
        return candidate
    return x0.detach().clone()


def first_from_a_generator(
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
    base = f(x0) if y0 is None else y0
    slope = accept_ratio * expected_improvement
    trials = _trials(x0, dx, backtrack_ratio, max_backtracks)
    return next((x for s, x in trials if base - f(x) >= s * slope), x0)


def recursive(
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

    def attempt(size, remaining):
        if remaining <= 0:
            return x0
        x = x0 - size * dx
        if (y0 - f(x)) / size >= accept_ratio * expected_improvement:
            return x
        return attempt(size * backtrack_ratio, remaining - 1)

    return attempt(1.0, max_backtracks)


def one_buffer_and_for_else(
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
    with torch.no_grad():
        loss0 = float(f(x) if y0 is None else y0)
        for frac in backtrack_ratio ** torch.arange(max_backtracks, dtype=torch.float64):
            x.copy_(x0 - frac * dx)
            loss = float(f(x))
            if np.isfinite(loss) and loss0 - loss >= frac * accept_ratio * expected_improvement:
                break
        else:
            x.copy_(x0)
    return x
