"""Many runs: every combination of some settings, for several seeds."""

import itertools
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any

from tqdm import tqdm

from trpo_lab.errors import LabError
from trpo_lab.figures.style import save_figure
from trpo_lab.figures.training import learning_curves
from trpo_lab.files import csv_text, locked, require_empty, write_atomic
from trpo_lab.homework.answers.find import Answer
from trpo_lab.homework.answers.load import functions_from
from trpo_lab.presets import settings_for
from trpo_lab.runs import jobs
from trpo_lab.runs.launch import run
from trpo_lab.runs.log import VERSION, read_history, read_summary

RESULTS = ("eval_return", "env_steps", "train_seconds")


def sweep(
    env: str,
    answers: dict[str, Answer],
    grid: Mapping[str, Sequence[Any]],
    seeds: Sequence[int],
    out: Path,
    settings: Mapping[str, Any],
    workers: int | None = None,
    cluster: str | None = None,
) -> list[dict[str, Any]]:
    """Writes a folder for each run, sweep.csv and curves.png; returns the table's rows."""
    points = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    rows = [point | {"seed": seed} for point in points for seed in dict.fromkeys(seeds)]
    for row in rows:
        settings_for(env, **{**settings, **row})  # refuse a bad setting before any work
    functions_from(answers)
    curves: dict[str, list[Any]] = {_label(point): [] for point in points}
    where = jobs.cluster(cluster) if cluster else jobs.local_pool(workers or jobs.cores())
    with locked(out), where as pool:
        require_empty(out)
        futures = {pool.submit(_job, env, answers, {**settings, **row}): row for row in rows}
        for future in tqdm(as_completed(futures), total=len(rows), unit="run", disable=None):
            row = futures[future]
            label = _label({name: row[name] for name in grid})
            folder = out / label.replace(" ", "").replace(":", "_") / f"seed{row['seed']}"
            try:
                for name, content in future.result().items():
                    write_atomic(folder / name, content)
                summary = read_summary(folder)
                row |= {name: summary[name] for name in RESULTS}
                curves[label].append(read_history(folder))
            except LabError as error:
                row["error"] = str(error).strip()
            columns = [*grid, "seed", *RESULTS, "error", "version"]
            write_atomic(
                out / "sweep.csv", csv_text(columns, [r | {"version": VERSION} for r in rows])
            )
    if finished := {label: runs for label, runs in curves.items() if runs}:
        save_figure(learning_curves(finished, env), out / "curves.png")
    return rows


def _label(point: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in point.items()) or "defaults"


def _job(env: str, answers: dict[str, Answer], settings: dict[str, Any]) -> dict[str, bytes]:
    """One run. Its files are returned, as a cluster's workers may share no disk with us."""
    with tempfile.TemporaryDirectory() as name:
        run(env, functions_from(answers), out=name, progress=False, **settings)
        files = [path for path in Path(name).rglob("*") if path.is_file()]
        return {path.relative_to(name).as_posix(): path.read_bytes() for path in files}
