"""The methods of the chapter on constraints, and the claims of its text, over ten seeds."""

import argparse
from typing import Any

import numpy as np
import torch

from trpo_lab import load_functions
from trpo_lab.lesson.constraints import circle
from trpo_lab.lesson.experiments import trained

LIMIT = 10
LAGRANGIAN, CPO = ({"method": x, "cost_limit": LIMIT} for x in ("lagrangian", "cpo"))
VARIANTS: dict[str, dict[str, Any]] = {
    "TRPO": {},
    "TRPO-Lagrangian": LAGRANGIAN,
    "CPO": CPO,
    "TRPO-Lagrangian, `multiplier_lr=0.005`": LAGRANGIAN | {"multiplier_lr": 0.005},
    "CPO, 4 episodes a batch": CPO | {"n_envs": 4, "steps": 26_000},
    **{f"a penalty of {price}": {"cost_penalty": price} for price in (1, 1.2, 1.4, 1.6, 3)},
}


def spread(values: np.ndarray) -> str:
    return f"{np.median(values):.1f} ({values.min():.1f} to {values.max():.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=7000)
    first = parser.parse_args().first_seed
    torch.set_num_threads(1)
    fns = load_functions(solutions=True)
    print("| | return | cost | seeds within 15% of the limit | seconds, at most |")
    for label, settings in VARIANTS.items():
        seeds = range(first, first + 10)
        runs = [trained(fns, circle.ENV, seed=seed, **settings).history for seed in seeds]
        returns, costs = np.array([circle.ending(run) for run in runs]).T
        near = (np.abs(costs - LIMIT) <= 0.15 * LIMIT).sum()
        seconds = max(run[-1]["train_seconds"] for run in runs)
        print(f"| {label} | {spread(returns)} | {spread(costs)} | {near} | {seconds:.1f} |")
        if settings.get("method") == "lagrangian":
            peaks = np.array([max(row["cost_multiplier"] for row in run) for run in runs])
            print(f"  the multiplier's peak: {spread(peaks)}")
        if settings.get("method") == "cpo":
            print(*(f"  {circle.promises(run, LIMIT)}" for run in runs), sep="\n", flush=True)


if __name__ == "__main__":
    main()
