"""Conjugate gradients."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from solutions.exercises import cg
from solutions.task import Mistake, Rng, Task
from solutions.tasks.shared import listed, positive_definite, signed
from trpo_lab.homework.checks.probes import CgProbe
from trpo_lab.homework.exercise import Case

TOLERANCE = 1e-4  # leaves room for a 1e-8 guard in a denominator


def cases(rng: Rng) -> Iterator[Case]:
    def system(n: int, condition: float = 20, scale: float = 3) -> tuple[np.ndarray, np.ndarray]:
        """A matrix, and a right-hand side with a good share of every eigenvector."""
        A = positive_definite(rng, np.linspace(1, condition, n))
        return A, (np.linalg.eigh(A)[1] @ signed(rng, 1, 2, n)).round(2) * scale

    first = [
        _case(f"cg_iters = {k}, {n} unknowns", "iterates", *system(n), cg_iters=k)
        for k, n in ((1, 2), (2, 3), (3, 5))
    ]
    yield from first
    yield replace(_case("cg_iters = 0", "iterates", *system(2), cg_iters=0), edge=True)

    yield replace(_case("b = 0", "stopping", system(2)[0], np.zeros(2)), edge=True)
    # Powers of two, so that the residual after one iteration is exactly zero.
    b = rng.integers(1, 99) * np.array([1.0, 0.0, -1.0])  # a zero entry or sum is not b = 0
    exact = replace(_case("solved after one iteration", "stopping", 4 * np.eye(3), b), edge=True)
    yield exact
    for title, k, scale in (("small", 3, 0.1), ("large", 2, 30), ("middling", 5, 1)):
        tol = None
        while tol is None:
            A, b = system(8, 6, scale)
            tol = _tolerance_met_at(k, A, b)
        case = _case(f"a {title} b, with a loose residual_tol", "stopping", A, b, residual_tol=tol)
        yield replace(case, rests_on=[first[-1].title])

    for n in (2, 4):  # few iterations, as 0 / 0 is for "stopping" to charge
        title = f"{n} unknowns, solved in full"
        case = _case(title, "core", *system(n), telling=False, cg_iters=n + 2)
        yield replace(case, rests_on=[exact.title] * (n == 2))  # which may reach 0 by chance
    low_rank = signed(rng, 0.2, 1, 24, 3) * [0.5, 1, 1.5]  # four distinct eigenvalues
    A, b = np.eye(24) + low_rank @ low_rank.T, signed(rng, 2, 6, 24)
    yield _case("24 unknowns, too many to form A", "core", A, b, telling=False)

    A, b = system(24, 80, 10)
    yield _case("the default 10 iterations, 24 unknowns", "iterates", A, b, telling=False)
    yield _case("cg_iters = 12, 24 unknowns", "iterates", A, b, telling=False, cg_iters=12)
    yield _case("float32", "conventions", *system(4), dtype="float32", telling=False, cg_iters=2)


def _case(
    title: str,
    part: str,
    A: np.ndarray,
    b: np.ndarray,
    dtype: str = "float64",
    telling: bool = True,
    **options: float,
) -> Case:
    most = 2 * int(options.get("cg_iters", 10)) + 2
    inputs = listed(A=A, b=b) | {"options": options}
    return Case(title, part, inputs, TOLERANCE, dtype, max_calls=most, telling=telling)


def _tolerance_met_at(k: int, A: np.ndarray, b: np.ndarray) -> float | None:
    """A residual_tol that iteration k is clearly the first to meet, if there is one."""
    matrix, rhs = torch.tensor(A), torch.tensor(b)
    squares = [float((rhs - matrix @ cg(matrix.mv, rhs, i)).square().sum()) for i in range(k + 1)]
    before, at = min(squares[:-1]), squares[-1]
    return float(f"{(before * at) ** 0.5:.2g}") if before > 2 * at else None


STOP = "if rr <= residual_tol:"
DIRECTION = "p = r + (rr_next / rr) * p"

MISTAKES = [
    Mistake(
        "steepest_descent",
        "This is steepest descent: each direction is just the residual, and forgets the one "
        "before. It gets there in the end, but zigzags.",
        {DIRECTION: "p = r"},
    ),
    Mistake(
        "old_residual",
        "The next direction is built from the residual as it was before this iteration's update.",
        {"r = r - alpha * Ap": "old, r = r, r - alpha * Ap", "p = r + (": "p = old + ("},
    ),
    Mistake(
        "stale_rr",
        "The squared residual that you carry from one iteration to the next keeps its first value.",
        {"rr = rr_next": "pass"},
        {"rr = rr_next": "pass", STOP: "if r @ r <= residual_tol:"},
    ),
    Mistake(
        "beta_inverted",
        "beta is upside down: the old direction counts for more as the residual gets smaller.",
        {"rr_next / rr": "rr / rr_next"},
    ),
    Mistake(
        "residual_sign",
        "The residual is updated in the wrong direction, so it stops being b - A x after the "
        "first iteration.",
        {"r - alpha": "r + alpha"},
    ),
    Mistake(
        "along_residual",
        "x moves along the residual, though the step length was worked out for another direction.",
        {"x + alpha * p": "x + alpha * r"},
        {"x + alpha * p": "x + alpha * (r - alpha * Ap)"},
    ),
    Mistake(
        "no_stop",
        "The loop goes on after the residual is under residual_tol. Once the system is solved, "
        "another iteration divides 0 by 0.",
        {STOP: "if False:"},
        {STOP: "if not b.any():"},
    ),
    Mistake(
        "zero_rhs",
        "For b = 0 you return NaN, as when 0 is divided by 0. The start is already the solution; "
        "a gradient of zero does happen in training.",
        {STOP: "if _ and rr <= residual_tol:"},
    ),
    Mistake(
        "stops_before_update",
        "You stop when the new residual is small, but leave before x has had that same "
        "iteration's update.",
        {"x = x + alpha * p": "x = x + alpha * p * ((r - alpha * Ap).norm() ** 2 > residual_tol)"},
    ),
    Mistake(
        "iters_ignored",
        "cg_iters has no effect on how many iterations you make.",
        {"range(cg_iters)": "range(10)"},
        {"range(cg_iters)": "range(len(b))"},
    ),
    Mistake(
        "tol_ignored",
        "residual_tol has no effect on when you stop.",
        {"residual_tol": "1e-10"},
    ),
    Mistake(
        "tol_on_norm",
        "residual_tol is compared with the length of the residual. Read again what it bounds.",
        {"if rr <=": "if rr.sqrt() <="},
    ),
    Mistake(
        "one_pass",
        "Your result is always the first iterate. Does your loop get past its first pass?",
        {"rr = rr_next": "return x"},
        near=False,
    ),
    Mistake(
        "one_too_many",
        "You make one iteration more than cg_iters.",
        {"range(cg_iters)": "range(cg_iters + 1)"},
    ),
    Mistake(
        "one_too_few",
        "You make one iteration fewer than cg_iters.",
        {"range(cg_iters)": "range(cg_iters - 1)"},
    ),
    Mistake(
        "relative_tolerance",
        "You scale residual_tol by the size of b, as SciPy does. Here it is absolute.",
        {"residual_tol": "residual_tol * (b @ b)"},
    ),
    Mistake(
        "direction_aliases_residual",
        "Your second direction is a multiple of the new residual: the first direction is lost. Are "
        "the two one tensor under two names, so that updating one in place changes the other?",
        {"    r = b\n    p = b": "    p = r = b.clone()", "r = r - alpha": "r -= alpha"},
    ),
    Mistake(
        "beta_unsquared",
        "beta is a ratio of the residuals' lengths. Look at the equation's powers again.",
        {"(rr_next / rr)": "(rr_next / rr).sqrt()"},
    ),
]

TASK = Task(
    "cg",
    cases,
    points={"core": 7, "iterates": 6, "stopping": 5, "conventions": 2},
    about={
        "core": "solves systems, with few products",
        "iterates": "every iterate is CG's, and cg_iters is honoured",
        "stopping": "residual_tol, and b = 0",
    },
    mistakes=MISTAKES,
    probe=CgProbe,
    experiments="trpo_lab.homework.experiments.cg:EXPERIMENTS",
    lesson="part 5",
)
