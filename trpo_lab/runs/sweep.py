"""Many runs: every combination of some settings, for several seeds."""

import itertools
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import as_completed
from functools import partial
from pathlib import Path
from typing import Any

from trpo_lab.errors import LabError
from trpo_lab.figures.style import save_figure
from trpo_lab.figures.training import learning_curves
from trpo_lab.files import csv_text, locked, require_empty, write_atomic
from trpo_lab.homework.answers.find import Answer
from trpo_lab.homework.answers.load import functions_from
from trpo_lab.presets import settings_for
from trpo_lab.rl.envs import configured, make_env
from trpo_lab.rl.own_modules import import_object
from trpo_lab.runs import jobs
from trpo_lab.runs.callbacks import bar
from trpo_lab.runs.launch import is_one_of_many, run
from trpo_lab.runs.log import VERSION, read_history, read_summary

RESULTS = ("eval_return", "env_steps", "train_seconds")
COST = "eval_cost"  # only where the environment has a cost


def sweep(
    env: str,
    answers: dict[str, Answer],
    grid: Mapping[str, Sequence[Any]],
    seeds: Sequence[int],
    out: Path,
    settings: Mapping[str, Any],
    workers: int | None = None,
    cluster: str | None = None,
    network: str | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Writes a folder for each run, sweep.csv and curves.png; returns the table's rows.

    `network` is "module:name", and `options` are `run`'s env_kwargs, preset and check.
    """
    if is_one_of_many():
        raise LabError("A sweep starts its own processes. Run it without torchrun.")
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    rows = [point | {"seed": seed} for point in points for seed in dict.fromkeys(seeds)]
    for row in rows:  # refuse what is wrong before any work
        settings_for(env, preset=options.get("preset"), **{**settings, **row})
    make_env(configured(env, options.get("env_kwargs"))).close()
    import_object(network)
    functions_from(answers)
    curves: dict[str, list[Any]] = {_label(point): [] for point in points}
    where = jobs.cluster(cluster) if cluster else jobs.LocalPool(workers or jobs.cores())
    with locked(out), where as pool:
        require_empty(out)
        job = partial(_job, env, answers, network, **options, **settings)
        futures = {pool.submit(job, **row): row for row in rows}
        for future in bar(as_completed(futures), total=len(rows), unit="run"):
            row = futures[future]
            label = _label({name: row[name] for name in grid})
            folder = out / label.replace(" ", "").replace(":", "_") / f"seed{row['seed']}"
            try:
                for name, content in future.result().items():
                    write_atomic(folder / name, content)
                summary = read_summary(folder)
                row |= {name: summary[name] for name in (*RESULTS, COST) if name in summary}
                curves[label].append(read_history(folder))
            except Exception as error:  # one run's fault, in the user's code too, stops no other
                kind = "" if isinstance(error, LabError) else f"{type(error).__name__}: "
                row["error"] = kind + str(error).strip()
            costs = [COST] * any(COST in r for r in rows)
            columns = [*grid, "seed", *RESULTS, *costs, "error", "version"]
            write_atomic(
                out / "sweep.csv", csv_text(columns, [r | {"version": VERSION} for r in rows])
            )
    if finished := {label: runs for label, runs in curves.items() if runs}:
        save_figure(learning_curves(finished, env), out / "curves.png")
    return rows


def _label(point: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in point.items()) or "defaults"


def _job(
    env: str, answers: dict[str, Answer], network: str | None, **options: Any
) -> dict[str, bytes]:
    """One run. Its files are returned, as a cluster's workers may share no disk with us."""
    with tempfile.TemporaryDirectory() as name:
        options |= {"out": name, "network": import_object(network), "progress": False}
        run(env, functions_from(answers), **options)
        files = [path for path in Path(name).rglob("*") if path.is_file()]
        return {path.relative_to(name).as_posix(): path.read_bytes() for path in files}
