"""An ablation: several variants of a run over the same seeds, with bootstrap intervals."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from inspect import signature
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from trpo_lab.errors import LabError
from trpo_lab.figures.style import Picture, save_figure
from trpo_lab.figures.training import column, columns_of, learning_curves
from trpo_lab.files import csv_text, require_empty, write_atomic
from trpo_lab.functions import Functions
from trpo_lab.presets import settings_for
from trpo_lab.rl.envs import EnvSource, name_of
from trpo_lab.rl.metrics import Row
from trpo_lab.runs.callbacks import bar, checked
from trpo_lab.runs.launch import run, this_share
from trpo_lab.runs.log import VERSION, Run

RESAMPLES = 10_000


def bootstrap(values: np.ndarray) -> tuple[np.ndarray, ...]:
    """The mean over axis 0, the seeds, and the two ends of its 95% percentile interval."""
    n = len(values)
    if n < 2:  # one seed says nothing of the spread
        return values[0], values[0] * np.nan, values[0] * np.nan
    counts = np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), RESAMPLES)
    return values.mean(0), *np.percentile(counts @ values / n, [2.5, 97.5], axis=0)


@dataclass(frozen=True, repr=False)
class Comparison:
    runs: dict[str, list[Run]]  # by label, one for each seed

    @property
    def histories(self) -> dict[str, list[list[Row]]]:
        return {label: [one.history for one in runs] for label, runs in self.runs.items()}

    def scores(self, metric: str = "eval_return") -> dict[str, np.ndarray]:
        """For each seed, a number of its summary, or a column's mean over its last quarter."""
        costs = {"eval_cost"} & {key for runs in self.runs.values() for key in runs[0].summary}
        known = ["eval_return", *costs, "train_seconds", *columns_of(self.histories)]
        if metric not in known:
            raise LabError(f"No run has numbers under {metric}. There are: {', '.join(known)}.")

        def score(one: Run) -> float:
            late = column(one.history, metric)[3 * len(one.history) // 4 :]
            late = late[np.isfinite(late)]
            return one.summary.get(metric, late.mean() if len(late) else np.nan)

        return {label: np.array(list(map(score, runs))) for label, runs in self.runs.items()}

    def intervals(self, metric: str = "eval_return") -> dict[str, tuple[float, ...]]:
        """By label: (mean, low, high)."""
        return {label: tuple(map(float, bootstrap(x))) for label, x in self.scores(metric).items()}

    def differences(self, metric: str = "eval_return") -> dict[str, tuple[float, ...]]:
        """The same, of each later variant less the first, seed by seed."""
        (_, first), *rest = self.scores(metric).items()
        return {label: tuple(map(float, bootstrap(x - first))) for label, x in rest}

    def table(self, metric: str = "eval_return") -> str:
        def shown(numbers: tuple[float, ...], sign: str = "") -> str:
            mean, low, high = (f"{x:{sign}.4g}" for x in numbers)
            return mean if low.endswith("nan") else f"{mean} [{low}, {high}]"

        first, gaps = next(iter(self.runs)), self.differences(metric)
        rows = [("", metric, f"less {first}" * bool(gaps))] + [
            (str(label), shown(numbers), shown(gaps[label], "+") if label in gaps else "")
            for label, numbers in self.intervals(metric).items()
        ]
        left, middle = (max(len(row[i]) for row in rows) for i in (0, 1))
        n = len(self.runs[first])
        note = f"Means of {n} seeds, with 95% bootstrap intervals." if n > 1 else "One seed."
        if 1 < n < 10:
            note += " With so few, these are on the narrow side."
        return "\n".join([*(f"{a:{left}}  {b:{middle}}  {c}".rstrip() for a, b, c in rows), note])

    def plot(self, *columns: str) -> Picture:
        name = next(iter(self.runs.values()))[0].summary["env"]
        title = f"{name} (line: mean of seeds; band: its 95% interval)"
        return learning_curves(self.histories, title, columns, bootstrap)

    def __repr__(self) -> str:
        return self.table()


def compare(
    env: EnvSource,
    functions: Functions,
    variants: Mapping[str, Mapping[str, Any]],
    seeds: Iterable[int] = range(5),
    *,
    out: str | Path | None = None,
    progress: bool = True,
    **common: Any,
) -> Comparison:
    """One run for each variant and seed.

    `variants` maps a label to any of `run`'s arguments, `env` and `functions` among them, and these
    take the place of the `common` ones. `out` gets a folder for each run, the table and the curves.
    """
    if not isinstance(functions, Functions):
        raise LabError("compare takes the environment, then the functions, and then the variants.")
    is_dict = isinstance(variants, Mapping) and variants
    if not is_dict or not all(isinstance(changes, Mapping) for changes in variants.values()):
        raise LabError('variants must be like {"usual": {}, "small steps": {"max_kl": 0.001}}.')
    if not isinstance(seeds, Iterable) or not (seeds := list(dict.fromkeys(seeds))):
        raise LabError("seeds must be a list of numbers, such as range(5).")
    common["callbacks"] = checked(common.get("callbacks", ()))
    plans = {k: {"env": env, "functions": functions, **common, **x} for k, x in variants.items()}
    for plan in plans.values():  # a variant changes only the arguments that it names
        if isinstance(own := plan.get("env_kwargs"), Mapping) and own and plan["env"] is env:
            plan["env_kwargs"] = {**(common.get("env_kwargs") or {}), **own}
    for plan, seed in product(plans.values(), seeds):  # refuse a bad setting before any work
        if plan.keys() & {"seed", "out", "progress"}:
            raise LabError("A variant cannot set seed, out or progress. Give seeds to compare.")
        settings = {name: x for name, x in plan.items() if name not in signature(run).parameters}
        settings_for(plan["env"], preset=plan.get("preset"), seed=seed, **settings)
    leads, folder = this_share().rank == 0, None if out is None else Path(out)
    if folder and leads:
        require_empty(folder)
    runs: dict[str, list[Run]] = {label: [] for label in plans}
    todo = list(product(seeds, enumerate(plans, 1)))  # so a variant that cannot run fails early
    for seed, (i, label) in bar(todo, desc=name_of(env), unit="run") if progress else todo:
        where = folder and folder / re.sub(r"[^\w=-]+", "_", f"{i}-{label}"[:60]) / f"seed{seed}"
        runs[label].append(run(**plans[label], seed=seed, out=where, progress=False))
    done = Comparison(runs)
    if folder and leads:
        columns = ["variant", "eval_return", "low", "high", "version"]
        cells = [(label, *numbers, VERSION) for label, numbers in done.intervals().items()]
        rows = [dict(zip(columns, row, strict=True)) for row in cells]
        write_atomic(folder / "comparison.csv", csv_text(columns, rows))
        save_figure(done.plot(), folder / "curves.png")
    return done
