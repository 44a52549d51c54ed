"""Taking a Fisher-vector product apart. On a quadratic, every way to compute it is exact."""

from contextlib import suppress
from functools import partial

import numpy as np
import torch
from torch import Tensor

from trpo_lab.homework.checks.probes import MAX_CALLS, EndlessLoop
from trpo_lab.homework.exercise import Finding
from trpo_lab.homework.experiments.bench import (
    Array,
    Bench,
    Findings,
    first_same,
    mixture,
    multiple,
    same,
    spelled,
)

P, EPS, DAMPING = 9, 0.13, 0.37


class Quadratic:
    def __init__(self, bench: Bench, by_differences: bool) -> None:
        self.bench, self.by_differences = bench, by_differences
        self.H = bench.positive_definite(P, 4)
        self.c, self.theta, self.v = bench.rng.normal(size=(3, P))
        self.g = self.H @ self.theta + self.c
        self.symbols = {"|v|": float(np.linalg.norm(self.v)), "P": P}
        self.symbols |= {"eps": EPS} if by_differences else {}

    def product(self, damping: float = 0, eps: float = EPS) -> Array:
        self.points: list[Array] = []
        self.dtypes: list[torch.dtype] = []
        if self.by_differences:
            return self.bench(self.f_kl, self.theta, self.g, self.v, eps=eps, damping=damping)
        return self.bench(self.f_kl, self.theta, self.v, damping=damping)

    def f_kl(self, theta: Tensor) -> Tensor:
        self.dtypes.append(theta.dtype)
        if len(self.dtypes) > MAX_CALLS:
            raise EndlessLoop
        with suppress(RuntimeError):  # under vmap there is no single point
            self.points.append(np.array([float(x) for x in theta.detach()]))
        H, c = (torch.tensor(x, dtype=theta.dtype) for x in (self.H, self.c))
        return theta @ H @ theta / 2 + c @ theta

    @property
    def terms(self) -> dict[str, Array]:
        H, v, g, theta, ones = self.H, self.v, self.g, self.theta, np.ones(P)
        return {
            "H v": H @ v,
            "v": v,
            "(the gradient at theta)": g,
            "theta": theta,
            "(a vector of ones)": ones,
            "H theta": H @ theta,
            "H (a vector of ones)": H @ ones,
            "H (the gradient)": H @ g,
            "H H v": H @ H @ v,
            "H^-1 v": np.linalg.solve(H, v),
            "(the gradient times v, entry by entry)": g * v,
            "(the squared gradient times v, entry by entry)": g * g * v,
            "(H v times v, entry by entry)": H @ v * v,
            "(the diagonal of H times v)": np.diag(H) * v,
            "(the row sums of H times v, entry by entry)": H @ ones * v,
            "(v squared, entry by entry)": v * v,
        }


def _where_evaluated(bench: Bench, by_differences: bool) -> Findings:
    q = Quadratic(bench, by_differences)
    q.product()
    rounding = 1e-6 if torch.float32 in q.dtypes else 1e-10
    steps = [point - q.theta for point in q.points if not same(point, q.theta, rounding)]
    astray = [step for step in steps if not multiple(step, q.v) or not by_differences]
    if not q.dtypes:
        yield Finding("no_call", "You never call the f_kl that you are given.")
    elif torch.float32 in q.dtypes:
        words = "You give f_kl a float32 tensor, though theta is float64, and so lose digits."
        yield Finding("precision_lost", words)
    elif astray:
        terms = {
            k: q.terms[k] for k in ("theta", "v", "(a vector of ones)", "(the gradient at theta)")
        }
        point = q.theta + astray[0]
        place = spelled(mixture(point, terms), q.symbols) if point.any() else "zero"
        wanted = "on the line through theta along v" if by_differences else "theta"
        words = f"You evaluate f_kl at {place or 'a point'}, which is not {wanted}."
        is_a_difference = 0 < abs(multiple(astray[0], q.v)) < 0.1
        if is_a_difference:
            words = f"Your step from theta is {spelled({'v': multiple(astray[0], q.v)}, {})}."
        yield Finding("approximate" if is_a_difference else "wrong_point", words)
    elif by_differences and q.points and not steps:
        yield Finding("not_moved", "You evaluate f_kl at theta alone, and never a step away.")
    elif steps:
        sizes = [multiple(step, q.v) for step in steps]
        q.product(eps=EPS / 2)
        again = [multiple(point - q.theta, q.v) for point in q.points]
        if not same(max(map(abs, again)), max(map(abs, sizes)) / 2):
            step = spelled({"v": sizes[0]}, q.symbols)
            words = f"Your step from theta is {step}: halving eps does not halve it."
            yield Finding("step_is_not_eps", words)


def _without_damping(bench: Bench, by_differences: bool) -> Findings:
    q = Quadratic(bench, by_differences)
    result, Hv = q.product(), q.H @ q.v
    if result.shape != Hv.shape:
        scalars = {"v . H v": q.v @ Hv, "the gradient . v": q.g @ q.v, "the sum of H v": Hv.sum()}
        slope = {"the slope of f_kl's value along v": q.g @ q.v + EPS * q.v @ Hv / 2}
        if what := first_same(result, scalars | slope | {"H itself": q.H}):
            yield Finding("not_a_product", f"With damping = 0, your result is {what}.")
    elif same(result, 0 * Hv):
        yield Finding("no_curvature", "With damping = 0, your result is zero: H v is not in it.")
    elif not same(result, Hv) and (weights := mixture(result, q.terms)):
        name, words = _name(weights, q), spelled(weights, q.symbols)
        if list(weights) == ["(a vector of ones)"]:
            words = "one number in every entry, as if from values of f_kl and not its gradients"
        elif list(weights) == ["v"] and same(weights["v"], q.g @ q.v + EPS * q.v @ Hv / 2):
            words = "v times the slope of f_kl's value, and not of its gradient"
        elif list(weights) == ["H v"] and same(np.linalg.norm(result), 1):
            words = "H v, cut to length 1"
        yield Finding(name, f"With damping = 0, your result is {words}, where H v belongs.")
    elif by_differences and same(result, Hv) and not same(q.product(eps=1e-5), Hv, 1e-3):
        words = "Your product is right with a large eps, and not with a small one. Is something "
        yield Finding("small_eps", words + "rounded on the way, or a number added to eps?")
    elif np.isfinite(result).all() and not same(result, Hv):
        changes = {"absolute values": np.abs(Hv), "positive entries": Hv.clip(0)}
        if what := first_same(result, changes):
            yield Finding("wrong_product", f"Your result holds only the {what} of H v.")


def _name(weights: dict[str, float], q: Quadratic) -> str:
    """The known mistake, where the weights leave no doubt."""
    if list(weights) == ["H v", "v"] and same(weights["H v"], 1):
        is_fixed = same(q.product(DAMPING), q.product())
        return "fixed_damping" if is_fixed else "damped_at_zero"
    if list(weights) == ["(the gradient at theta)"] and same(sum(weights.values()), q.g @ q.v):
        return "outer_product"
    factors = {"mean_for_sum": 1 / P}
    if q.by_differences:
        factors = {"subtraction_reversed": -1, "doubled": 2, "halved": 0.5, "not_divided": EPS}
        factors |= {"times_eps": EPS**2, "not_rescaled": 1 / q.symbols["|v|"]}
    return (list(weights) == ["H v"] and first_same(weights["H v"], factors)) or "wrong_product"


def _damping_alone(bench: Bench, by_differences: bool) -> Findings:
    q = Quadratic(bench, by_differences)
    # Not from 0, which `damping or ...` would replace.
    once, twice = q.product(DAMPING), q.product(2 * DAMPING)
    if once.shape != q.v.shape or not same(q.product(DAMPING), once):
        return
    if same(twice, once, 1e-9):
        name = "no_damping" if same(once, q.H @ q.v) else "damping_ignored"
        yield Finding(name, "Doubling the damping argument changes nothing.")
    elif not same(twice - once, DAMPING * q.v):
        is_linear = same(q.product(3 * DAMPING) - twice, twice - once)
        weights = mixture(twice - once, q.terms, most=2) if is_linear else {}
        added = spelled(weights, {"damping": DAMPING} | q.symbols)
        added = added or "out of proportion to it, or to v"
        words = f"What the damping adds to your result is {added}."
        yield Finding("wrong_damping", f"{words} Compare that with the docstring.")


_ALL = (_where_evaluated, _without_damping, _damping_alone)
BY_DIFFERENCES = [partial(experiment, by_differences=True) for experiment in _ALL]
EXACT = [partial(experiment, by_differences=False) for experiment in _ALL]
