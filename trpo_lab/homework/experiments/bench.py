"""What every experiment uses: calling the function, and putting its numbers into words."""

import time
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations, product
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from trpo_lab.homework.checks.probes import EndlessLoop
from trpo_lab.homework.exercise import Finding

Array = np.ndarray
Findings = Iterator[Finding]
TOLERANCE = 1e-4  # wide enough for float32 and for a 1e-8 guard, too narrow for chance


class Inconclusive(Exception):
    """The function raised, gave no numbers, or has used up the time."""


class Bench:
    def __init__(self, fn: Callable[..., Any], seconds: float) -> None:
        self.fn, self.deadline = fn, time.thread_time() + seconds
        self.findings: list[Finding] = []
        self.rng = np.random.default_rng(0)
        self.sketch: dict[str, Any] = {}  # for figures/diagnosis.py

    def __call__(self, *args: Any, **options: Any) -> Array:
        """The function's result. Arrays go in as fresh tensors, so it may spoil them."""
        self.keep_time()
        fresh = [torch.tensor(x) if isinstance(x, Array) else x for x in args]
        try:
            result = self.fn(*fresh, **options)
            return np.array(result.tolist() if hasattr(result, "tolist") else result, float)
        except (Exception, SystemExit, EndlessLoop) as error:
            raise Inconclusive from error

    def keep_time(self) -> None:
        if time.thread_time() > self.deadline:
            raise Inconclusive

    def positive_definite(self, n: int, largest: float) -> Array:
        basis = np.linalg.qr(self.rng.normal(size=(n, n)))[0]
        return basis * np.linspace(1, largest, n) @ basis.T


def same(a: ArrayLike | None, b: ArrayLike, tolerance: float = TOLERANCE) -> bool:
    """False for None, NaN or inf."""
    a, b = np.asarray(a, float), np.asarray(b, float)
    if a.shape != b.shape or not np.isfinite([a, b]).all():
        return False
    return bool(np.abs(a - b).max(initial=0) <= tolerance * np.abs(b).max(initial=0) + 1e-12)


def fit(y: Array, *terms: Array) -> list[float] | None:
    """The weights with which the terms add up to y, if there are any."""
    if any(term.shape != y.shape for term in terms) or not np.isfinite([y, *terms]).all():
        return None
    columns = np.array(terms).T
    weights = np.linalg.lstsq(columns, y, rcond=None)[0]
    return weights.tolist() if same(columns @ weights, y) else None


def multiple(y: Array, x: Array) -> float:
    """The c for which y = c x, or 0 if there is none."""
    if x.shape != y.shape:
        return 0
    c = float(y @ x / (x @ x))
    return c if same(c * x, y) and np.abs(y).max() > 1e-12 else 0


def mixture(y: Array, terms: Mapping[str, Array], most: int = 3) -> dict[str, float]:
    """The fewest named terms that make up y, with their weights. Earlier ones are preferred."""
    for count in range(1, most + 1):
        for names in combinations(terms, count):
            if weights := fit(y, *(terms[name] for name in names)):
                return dict(zip(names, weights, strict=True))
    return {}


def first_same(y: ArrayLike, candidates: Mapping[str, Any]) -> str:
    return next((name for name, x in candidates.items() if same(y, x)), "")


def formula(y: ArrayLike, symbols: Mapping[str, Any]) -> str:
    """y as a product of the symbols' powers, such as "-2 / eps", if it is one."""
    choices = sorted(product((0, 1, -1, 2, -2), repeat=len(symbols)), key=lambda p: np.abs(p).sum())
    y = np.ravel(y)
    for powers in (p for p in choices if np.abs(p).sum() <= 3):
        factors = [
            np.power(x, p, dtype=float) for x, p in zip(symbols.values(), powers, strict=True)
        ]
        rest = y / np.prod(np.broadcast_arrays(y * 0 + 1, *factors), axis=0)
        k = round(float(rest[0]) * 4) / 4 if np.isfinite(rest[0]) else 0
        if abs(k) in (0.25, 0.5, 1, 2, 4) and same(rest, rest * 0 + k):
            named = [(s + "^2" * (abs(p) == 2), p) for s, p in zip(symbols, powers, strict=True)]
            over = " * ".join([f"{abs(k):g}"] * (abs(k) != 1) + [s for s, p in named if p > 0])
            return "-" * (k < 0) + " / ".join([over or "1", *(s for s, p in named if p < 0)])
    return ""


def spelled(weights: Mapping[str, float], symbols: Mapping[str, float]) -> str:
    """A mixture, such as "2 * H v - (1 / eps) * grad0"."""
    text = ""
    for name, weight in weights.items():
        unit = abs(weight) / symbols.get("damping", 1)
        plain = f"{unit:.2g}"  # any other number holds for this experiment's inputs alone
        plain = plain if same(float(plain), unit) else "some number"
        size = formula(abs(weight), symbols) or plain + " * damping" * ("damping" in symbols)
        size = "" if size == "1" else f"({size}) * " if " " in size else f"{size} * "
        text += (" - " if weight < 0 else " + ") + size + name
    return text.removeprefix(" + ").replace(" - ", "-", text.startswith(" - "))


def listed(numbers: ArrayLike) -> str:
    return ", ".join(f"{x + 0.0:.3g}" for x in np.ravel(numbers))


def boundary(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Where `holds` changes between low and high, by bisection."""
    at_low = holds(low)
    for _ in range(22):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) == at_low else (low, middle)
    return (low + high) / 2
