"""Where a run of conjugate gradients first leaves the algorithm, and what it does there."""

import numpy as np

from trpo_lab.homework.exercise import Finding
from trpo_lab.homework.experiments.bench import (
    Array,
    Findings,
    first_same,
    fit,
    mixture,
    multiple,
    same,
    spelled,
)

_ORDINALS = ("", "first", "second", "third", "fourth")


def best_within(A: Array, b: Array, k: int) -> Array:
    """The minimum of x.Ax / 2 - b.x in the span of b, A b, ..., A^(k-1) b: CG's iterate k."""
    if k == 0:
        return 0 * b
    basis = np.linalg.qr(np.array([np.linalg.matrix_power(A, i) @ b for i in range(k)]).T)[0]
    return basis @ np.linalg.solve(basis.T @ A @ basis, basis.T @ b)


def first_wrong_step(A: Array, b: Array, xs: list[Array], calls: list[list[Array]]) -> Findings:
    """`xs[k]` is the result of k iterations, and `calls[k]` the vectors that they multiplied."""
    best = [best_within(A, b, k) for k in range(6)]
    k = next((k for k in range(1, 5) if not same(xs[k], best[k], 1e-6)), 0)
    if not k or same(xs[k], best[k]):
        return
    rs = [b - A @ x for x in best]
    steps = np.diff(best, axis=0)
    ps = [s * (r @ r) / (s @ r) for s, r in zip(steps, rs, strict=False)]  # at the usual length
    sign = next((np.sign(c) for call in calls[1] if (c := multiple(call, b))), 1)
    old = [*calls[k - 1], *xs, *(-x for x in xs)]
    new = [sign * call for call in calls[k] if not any(same(call, x) for x in old)]
    name, words = _explain(A, rs[: k + 1], ps[: k + 1], xs[k - 1], xs[k], new)
    before = ("", "Your first step is right. ", f"Your first {k - 1} steps are right. ")[
        min(k - 1, 2)
    ]
    yield Finding(name, f"{before}In the {_ORDINALS[k]} iteration, {words}.")


def _explain(
    A: Array, rs: list[Array], ps: list[Array], start: Array, end: Array, multiplied: list[Array]
) -> tuple[str, str]:
    """`rs` and `ps` are a right run's, up to the one after this iteration's."""
    b, r, p, step = rs[0], rs[-2], ps[-2], end - start
    vectors = {"the residual": r, "b": b, "the updated residual": rs[-1], "A p": A @ p}
    vectors |= {"the next direction": ps[-1], "the direction before": ps[-3:][0], "x": start}

    def along(vector: Array) -> str:
        return next((name for name, x in vectors.items() if multiple(vector, x)), "")

    has_direction = any(multiple(call, p) for call in multiplied)
    if not np.isfinite(end).all():
        return "not_finite", "x becomes NaN or inf"
    if same(end, start, 1e-9):
        return "no_step", "your result does not change at all, though the residual is still large"
    if alpha := multiple(step, p):
        if multiplied and not has_direction:
            what = along(multiplied[0]) or "another vector"
            return (
                "wrong_product",
                f"x moves along the right direction, but you multiply A by {what}",
            )
        if not multiplied:
            return "no_product", "the direction is right, but you do not multiply A by it"
        return "wrong_alpha", _alpha(alpha, A, rs[:-1], p)
    if has_direction or len(rs) == 2:
        if multiple(end, p):
            return "x_replaced", "the new step replaces x, and is not added to it"
        if len(rs) == 2 and not along(step):
            return (
                "not_along_b",
                "x does not move along b: is alpha one number, and is the residual b?",
            )
        what = along(step) or "something else"
        return "wrong_move", f"the direction is right, but x moves along {what}"
    if not multiplied or multiple(multiplied[0], ps[-3]):
        if multiple(step, ps[-3]):
            return (
                "same_direction",
                "the direction is that of the iteration before: no new residual enters it",
            )
        return "no_product", "you multiply A by no new direction"
    moved = next((call for call in multiplied if multiple(step, call)), multiplied[0])
    return _direction(moved, A, rs[:-1], ps[-3])


def _alpha(alpha: float, A: Array, rs: list[Array], p: Array) -> str:
    b, r, Ap = rs[0], rs[-1], A @ p
    numbers = {"r.r": r @ r, "p.Ap": p @ Ap, "": 1, "|r|": np.linalg.norm(r), "b.b": b @ b}
    numbers |= {"p.p": p @ p, "r.Ar": r @ A @ r, "Ap.Ap": Ap @ Ap, "|Ap|": np.linalg.norm(Ap)}
    numbers |= {
        "b.Ab": b @ A @ b,
        "sum(Ap)": Ap.sum(),
        "sum(r)": r.sum(),
        "sqrt(p.Ap)": (p @ Ap) ** 0.5,
    }
    quotients = {
        " / ".join(filter(None, [top or "1", bottom])): x / y
        for bottom, y in numbers.items()
        for top, x in numbers.items()
        if top != bottom
    }
    best = r @ p / (p @ Ap)
    yours = "" if same(alpha, 1) else first_same(alpha, quotients)
    if added := first_same(1 / alpha - 1 / best, {f"{x:g}": x for x in (1, 0.1, 0.01, 0.001)}):
        yours = f"the best for A plus {added} times the identity"
    return (
        f"the direction is right, but alpha is {alpha:.4g}, and the lowest point along it is at "
        f"{best:.4g}"
        + (f". Yours equals {yours}" if yours else "")
        + (" (so far, p = r = b)" if yours and len(rs) == 1 else "")
        + (", which holds the first iteration's residual" if yours.startswith("b.") else "")
    )


def _direction(d: Array, A: Array, rs: list[Array], p: Array) -> tuple[str, str]:
    """`d` should be the last of `rs` plus a multiple of the direction before, `p`."""
    b, old, r = rs[0], rs[-2], rs[-1]
    alpha, right = multiple(old - r, A @ p), r @ r / (old @ old)
    slips = {
        "with the wrong sign": old + alpha * A @ p,
        "without alpha": old - A @ p,
        "from b, and not from the residual before": b - alpha * A @ p,
        "with A times the residual, not the direction": old - alpha * A @ old,
        "with all of A x, and not with the last step's share": old - (b - r),
        "with alpha twice over": old - alpha**2 * A @ p,
        "so that it is A x - b, while the first one was b": -r,
        "without the residual before": -alpha * A @ p,
    }
    weights = fit(d, r, p)
    if weights and same(weights[0], 1):
        return _beta(weights[1], right, alpha, rs)
    for words, slip in slips.items():
        if same(d, slip + slip @ slip / (old @ old) * p) and not same(slip, -r):
            return "wrong_residual", f"the direction comes from a residual that was updated {words}"
    terms = {"(the new residual)": r, "(the direction before)": p, "(the residual before)": old}
    if found := mixture(d, terms | {"b": b}, most=2):
        return "wrong_direction", (
            f"the direction is {spelled(found, {'beta': right})}. The new residual, b - A x, "
            "belongs in it just once, beside the direction before"
        )
    return "wrong_direction", "the direction is not made of b - A x and the direction before"


def _beta(beta: float, right: float, alpha: float, rs: list[Array]) -> tuple[str, str]:
    if abs(beta) < 1e-6:
        return "steepest_descent", "beta is 0"
    b, old, r = rs[0], rs[-2], rs[-1]
    guesses = {
        "as if a number were divided by itself, or there were no beta": 1,
        "the inverse of the right one": 1 / right,
        "the right one with the wrong sign": -right,
        "the square root of the right one": right**0.5,
        "the square of the right one": right**2,
        "the same as alpha": alpha,
        "the new squared residual, not divided by anything": r @ r,
        "the new squared residual over the very first": r @ r / (b @ b),
        "the same as in the iteration before": old @ old / (b @ b) if len(rs) > 2 else 1,
    }
    guess = first_same(beta, guesses)
    name = "beta_inverted" if same(beta, 1 / right) else "wrong_beta"
    return name, f"beta is {beta:.4g} where {right:.4g} belongs" + f": {guess}" * bool(guess)
