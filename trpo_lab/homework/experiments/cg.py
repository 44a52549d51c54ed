"""Following conjugate gradients: the products give the directions, and the results the steps."""

from collections.abc import Generator
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from trpo_lab.homework.checks.probes import MAX_CALLS, EndlessLoop
from trpo_lab.homework.exercise import Finding
from trpo_lab.homework.experiments.bench import (
    Array,
    Bench,
    Findings,
    Inconclusive,
    boundary,
    first_same,
    multiple,
    same,
)
from trpo_lab.homework.experiments.cg_steps import best_within, first_wrong_step

TINY, HUGE = 1e-30, 1e30


class System:
    def __init__(self, bench: Bench, A: Array, b: Array) -> None:
        self.bench, self.A, self.b, self.tol = bench, A, b, TINY

    def solve(self, iters: int, tol: float | None = None) -> Array:
        self.calls: list[Array] = []
        return self.bench(self.f_Ax, self.b, cg_iters=iters, residual_tol=tol or self.tol)

    def f_Ax(self, x: Tensor) -> Tensor:
        self.calls.append(np.array(x.tolist()))
        if len(self.calls) > MAX_CALLS:
            raise EndlessLoop
        return torch.tensor(self.A, dtype=x.dtype) @ x

    def history(self, most: int) -> tuple[list[Array], list[list[Array]]]:
        """The result, and the vectors multiplied, for cg_iters = 0, 1, ..., most."""
        xs, calls = [0 * self.b], [[]]  # type: ignore[var-annotated]
        with suppress(Inconclusive):  # to fail at 0 alone is an edge, which the check shows
            if (start := self.solve(0)).shape == self.b.shape:
                xs, calls = [start], [self.calls]
        for k in range(1, most + 1):
            xs.append(self.solve(k))
            calls.append(self.calls)
        return xs, calls


def _systems(bench: Bench) -> Findings:
    """A mild system first. Harder ones are tried only if nothing shows on it."""
    A, b = bench.positive_definite(8, 6), 3 * bench.rng.normal(size=8)
    steep = np.diag(np.geomspace(1, 100, 8)), 20 / np.geomspace(1, 20, 8)
    steeper = np.diag([1.0, 2, 3, 5, 8, 300, 600, 1000]), np.array([9.0, 9, 9, 9, 9, 30, 1, 1])
    rising = "On a mild system you are right, but not where the residual rises for a while. "
    for where, system in (
        ("", (A, b)),
        (rising, steep),
        (rising, steeper),
        (
            "For a b of size 10 you are right, but not for one of size 0.1: is a number added to "
            "guard a division? ",
            (A, b / 100),
        ),
    ):
        found: list[Finding] = []
        with suppress(Inconclusive):
            found.extend(_iterations(System(bench, *system), is_mild=not where))
            if not found:
                continue
        yield from (Finding(x.name, where + x.message) for x in found)
        return


def _loop_condition(system: System) -> Findings:
    """Where only a huge residual_tol lets cg_iters count, the experiments go on with that."""

    def products(iters: int, tol: float) -> int:
        with suppress(Inconclusive):
            system.solve(iters, tol)
        return len(system.calls)

    if products(1, TINY) == products(3, TINY) and products(1, HUGE) < products(3, HUGE):
        words = "You stop while the residual is above residual_tol, and go on while it is below."
        if products(1, TINY) > products(3, HUGE):
            words = "You go on until cg_iters and residual_tol are both reached. Either ends it."
        yield Finding("loop_condition", words)
        system.tol = HUGE


def _iterations(system: System, is_mild: bool) -> Findings:
    yield from _loop_condition(system)
    xs, calls = system.history(6)
    if xs[6].shape != system.b.shape:
        if system.solve(30, system.b @ system.b * 1e3).shape == system.b.shape:
            words = (
                "You return the solution if residual_tol ends the loop, but not if cg_iters does."
            )
            yield Finding("wrong_result", words)
        return
    if np.isfinite(xs[6]).all() and not same(system.solve(6), xs[6]):
        if xs[0].any() and not same(system.solve(0), xs[0]):
            yield Finding("wrong_start", "With cg_iters = 0 your result is random: x starts at 0.")
        return
    if not calls[6]:
        yield Finding("no_call", "You never call the f_Ax that you are given.")
    elif same(xs[1], xs[6]) and same(xs[2], xs[6]):
        yield _no_progress(system, xs[6], calls[6])
    elif what := _something_else(system, xs, calls):
        yield Finding("wrong_result", f"You return {what}, and not x.")
    elif shifted := (yield from _counting(system, xs, calls)):
        wrong = list(first_wrong_step(system.A, system.b, *shifted))
        yield from wrong
        if not wrong and is_mild and system.tol == TINY:
            yield from _threshold(system, shifted[0])
    if system.tol == TINY and not same(xs[1], xs[6]) and same(system.solve(6, HUGE), xs[6]):
        yield Finding("never_stops_early", "However large residual_tol is, you do not stop sooner.")


def _no_progress(system: System, x: Array, calls: list[Array]) -> Finding:
    count = f"{len(calls)} product{'s' * (len(calls) > 1)}"
    if sum(np.count_nonzero(call) == 1 for call in calls) > 2:
        return Finding("forms_A", "You multiply A by one unit vector after another, to form it.")
    if what := first_same(x, {"zero": 0 * x, "b": system.b}):
        return Finding("never_moves", f"After {count}, what you return is still {what}.")
    if multiple(x, system.b):
        words = f"You never get further than the first step, with {count}, whatever cg_iters is."
        return Finding("one_step", words)
    if same(x, system.b**2 / (system.A @ system.b)):
        words = "Each entry of x gets a step length of its own. alpha is one number."
        return Finding("entry_by_entry", words)
    system.solve(1)
    if len(system.calls) == len(calls) > 2:
        return Finding("iters_ignored", f"For cg_iters = 1, 2 or 6 alike, you make {count}.")
    return Finding("same_result", "For cg_iters = 1, 2 or 6, you return the same thing.")


def _something_else(system: System, xs: list[Array], calls: list[list[Array]]) -> str:
    best = np.array([best_within(system.A, system.b, k) for k in range(5)])
    others = {
        "the residual": system.b - best[1:4] @ system.A,
        "A x": best[1:4] @ system.A,
        "the last step alone": best[1:4] - best[:3],
        "x cut to length 1": best[1:4] / np.linalg.norm(best[1:4], axis=1, keepdims=True),
    }
    is_next = all(len(calls[k + 1]) == k + 1 and same(xs[k], calls[k + 1][k]) for k in (1, 2))
    return first_same(xs[1:4], others) or "the vector that you would multiply next" * is_next


def _counting(
    system: System, xs: list[Array], calls: list[list[Array]]
) -> Generator[Finding, None, tuple[list[Array], list[list[Array]]] | None]:
    """Returns the history with a slip in counting or in the sign undone, if it can be."""
    b = system.b
    if start := first_same(xs[0], {"b": b, "-b": -b, "ones": b**0}):
        words = f"With cg_iters = 0 you return {start}, and not zeros. "
        yield Finding("wrong_start", words + "Does x start there, or is it not x that you return?")
        return None
    if multiple(xs[0], b) and calls[0]:
        yield Finding("one_too_many", "With cg_iters = 0, you have already taken a step.")
        xs, calls = [0 * b, *xs], [[], *calls]
    elif xs[0].any():
        yield Finding("wrong_start", "With cg_iters = 0 your result is not zero, where x starts.")
        return None
    elif not xs[1].any() and xs[2].any():
        if any(call.any() for call in calls[1]):
            yield Finding("lags", "The x that you return lacks the last iteration's update.")
        else:
            yield Finding("one_too_few", "With cg_iters = 1, you take no step.")
            calls = calls[1:]
        xs = xs[1:]
    elif same(xs[1], best_within(system.A, b, 2)):
        yield Finding("too_many", "With cg_iters = 1, you have already made two iterations.")
        return None
    if same(xs[1], -best_within(system.A, b, 1)):
        words = "Your first step has the right length and the wrong sign: it goes along -b."
        yield Finding("sign", words)
        xs = [-x for x in xs]
    return xs, calls


def _threshold(system: System, xs: list[Array]) -> Findings:
    """The residual_tol at which the second iterate is the last tells what is compared with it."""

    def stops_by_two(exponent: float) -> bool:
        x = system.solve(5, 10**exponent)
        return not any(same(abs(x), abs(later)) for later in xs[3:])

    A, b = system.A, system.b
    r1, r2, r3 = (b - A @ x for x in xs[1:4])
    early = system.solve(5, 1.1 * r2 @ r2)
    if not any(same(abs(early), abs(x)) for x in xs):
        what = first_same(early, {"the residual": r2}) or "something that is no iterate"
        yield Finding("wrong_result", f"When residual_tol stops you early, you return {what}.")
        return
    if stops_by_two(-8) or not stops_by_two(8):
        return
    tol = 10 ** boundary(stops_by_two, -8, 8)
    step = xs[2] - xs[1]
    tests = {
        "": r2 @ r2,
        "the length of the residual": np.linalg.norm(r2),
        "the squared residual of the iteration before": r1 @ r1,
        "the squared residual of an update that x has not had": r3 @ r3,
        "the squared residual relative to that of b": r2 @ r2 / (b @ b),
        "the length of the residual relative to that of b": np.sqrt(r2 @ r2 / (b @ b)),
        "the mean of the residual's squares": r2 @ r2 / len(b),
        "the residual's largest entry": np.abs(r2).max(),
        "the square of the residual's largest entry": np.abs(r2).max() ** 2,
        "the square of the squared residual": (r2 @ r2) ** 2,
        "the squared length of the last step": step @ step,
        "the length of the last step": np.linalg.norm(step),
        "the squared residual relative to the one before": r2 @ r2 / (r1 @ r1),
        "the change in the squared residual": r1 @ r1 - r2 @ r2,
    }
    if not same(tol, tests[""]):
        what = first_same(tol, tests) or f"{tol:.3g} where the squared residual is {r2 @ r2:.3g}"
        words = f"What you compare with residual_tol is {what}."
        yield Finding("wrong_stop", words)


def _zero_b(bench: Bench) -> Findings:
    x = System(bench, np.eye(2), np.zeros(2)).solve(3, 1e-10)
    if x.shape and np.isnan(x).any():
        yield Finding("zero_rhs")
    for what, b in (("whose entries add up to 0", [1.0, 2, -3]), ("with one entry 0", [1.0, 0, 2])):
        usual, odd = (System(bench, np.eye(3), np.array(x)).solve(1) for x in ([1.0, 2, 3], b))
        if usual.any() and not odd.any():
            yield Finding("not_zero_b", f"You treat a b {what} as if it were all zeros.")


def _sketch(bench: Bench) -> Findings:
    system = System(bench, np.array([[3.0, 1.6], [1.6, 1.5]]), np.array([2.0, -0.4]))
    right = [best_within(system.A, system.b, k) for k in range(3)]
    yours = [x for x in system.history(6)[0] if x.shape == (2,) and np.isfinite(x).all()]
    if not same(yours[:3], right) and len(yours) > 1:
        bench.sketch = {"A": system.A, "b": system.b, "yours": yours, "right": right}
    yield from ()


EXPERIMENTS = [_systems, _zero_b, _sketch]
