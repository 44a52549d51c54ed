"""Reading off what a function subtracts from each reward, and what it divides by."""

import statistics
from itertools import product

import numpy as np

from trpo_lab.homework.exercise import Finding
from trpo_lab.homework.experiments.bench import Array, Bench, Findings, same

EPS = 0.3


def _each(summary: object, rows: Array) -> Array:
    return np.array([[summary(row)] for row in rows.tolist()])  # type: ignore[operator]


def _centres_and_scales(bench: Bench) -> Findings:
    rewards = bench.rng.uniform(0, 4, (3, 6)) + np.array([[0], [2], [5]])
    everything, n = rewards.reshape(1, -1), rewards.shape[1]
    own, spread = _each(statistics.fmean, rewards), _each(statistics.stdev, rewards)
    centres = {
        "": own,
        "nothing": 0,
        "the mean of all groups together": _each(statistics.fmean, everything),
        "the mean of each column, across prompts": _each(statistics.fmean, rewards.T).T,
        "the mean of the group's other answers": (n * own - rewards) / (n - 1),
        "the group's median": _each(statistics.median, rewards),
        "the group's lower median": _each(statistics.median_low, rewards),
    }
    spreads = {
        "the group's std": spread,
        "a std whose squares are divided by G": _each(statistics.pstdev, rewards),
        "the variance": spread**2,
        "the std of all groups together": _each(statistics.stdev, everything),
        "the std of all deviations together": (rewards - own).std(ddof=1),
        "the std of each column, across prompts": _each(statistics.stdev, rewards.T).T,
    }
    scales: dict[str, Array | int] = {"1": 1}
    for name, x in spreads.items():
        scales[f"{name}, plus eps"] = x + EPS
        scales[f"{name}, with eps under the root"] = (x**2 + EPS) ** 0.5
        scales[f"{name}, with the argument eps not added"] = x
    told = set()
    for scale, right in ((True, "the group's std, plus eps"), (False, "1")):
        yours = bench(rewards, eps=EPS, scale=scale)
        for (centre, c), (divisor, s), after in product(centres.items(), scales.items(), (0, EPS)):
            if same(yours, (rewards - c) / s + after, 3e-4):
                when = "With scale=False, you" if not scale else "You"
                faults = {f"subtract {centre}.": centre, "add eps after you divide.": after}
                faults["do not divide." if divisor == "1" else f"divide by {divisor}."] = (
                    divisor != right
                )
                for kind, (text, holds) in zip("ces", faults.items(), strict=True):
                    if holds and text not in told:
                        told.add(text)
                        name = {"c": "centre", "e": "eps", "s": "divisor"}[kind]
                        yield Finding(name + "_unscaled" * (not scale), f"{when} {text}")
                break


EXPERIMENTS = [_centres_and_scales]
