"""One run of a line search on a scripted f."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from trpo_lab.homework.checks.probes import EndlessLoop
from trpo_lab.homework.experiments.bench import Array, Bench, Inconclusive, multiple

X0, DX = np.array([0.9, -1.4, 0.3, 2.1]), np.array([-1.2, -0.5, 1.7, 0.8])
START, EXPECTED, RATIO, TRIALS, ACCEPT = 2.9, 1.7, 0.7, 6, 0.23  # START is f(x0)


@dataclass
class Run:
    points: list[Array]  # where f was evaluated: each once, and without x0
    calls_at_x0: int
    calls: int  # at those points
    result: Array | None  # None if the search did not end

    @property
    def fractions(self) -> list[float]:
        """Of dx; 0 for a point off its line."""
        return [multiple(X0 - point, DX) for point in self.points]


def gains(*script: float) -> Callable[[int], float]:
    """One for each trial. The last holds for all later ones."""
    return lambda k: script[min(k, len(script) - 1)]


class Search:
    def __init__(self, bench: Bench) -> None:
        self.bench, self.refusal = bench, -0.6  # a gain that this search refuses
        self.given_up = X0  # what it returns when it refuses all
        self.options: dict[str, Any] = {"backtrack_ratio": RATIO, "max_backtracks": TRIALS}
        self.options |= {"accept_ratio": ACCEPT, "atol": 1e-7}

    def run(
        self,
        gain: Callable[[int], float],
        expected: float = EXPECTED,
        start: float = START,
        **options: Any,
    ) -> Run:
        """`gain(k)` is how far f at the k-th point that is tried lies below f(x0) = `start`."""
        self.points: list[Array] = []
        known: list[list[float]] = []
        calls, x0 = [0, 0], X0.tolist()  # at x0, and elsewhere

        def f(x: Tensor) -> float:
            point = x.tolist()
            is_trial = math.dist(point, x0) > 1e-6
            calls[is_trial] += 1
            if sum(calls) > 80:
                raise EndlessLoop
            if not is_trial:
                return start
            k = next((k for k, x in enumerate(known) if math.dist(x, point) < 1e-9), len(known))
            if k == len(known):
                known.append(point)
                self.points.append(np.array(point))
            return start - float(gain(k))

        try:
            result = self.bench(f, X0, DX, expected, **self.options | {"y0": start} | options)
        except Inconclusive as error:
            if not isinstance(error.__cause__, EndlessLoop):
                raise
            return Run(self.points, calls[0], calls[1], None)
        return Run(self.points, calls[0], calls[1], result)

    def longest(self) -> Run:
        """A run in which every trial is refused, even by a test that is the wrong way round."""
        runs = {g: self.run(gains(g)) for g in (-0.6, 0.0, 9.0)}
        if all(len(run.points) <= 1 for run in runs.values()):
            runs[-math.inf] = self.run(gains(-math.inf))
        self.refusal = max(runs, key=lambda g: len(runs[g].points))
        result = runs[self.refusal].result
        self.given_up = X0 if result is None else result
        return runs[self.refusal]
