"""A run's folder: progress.csv, summary.json, curve.png and checkpoint.npz."""

import csv
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trpo_lab.errors import LabError
from trpo_lab.files import csv_text, read_json, write_atomic
from trpo_lab.rl.metrics import GLOSSARY, Row, plain, recent_cost

if TYPE_CHECKING:
    from trpo_lab.rl.envs import EnvSource
    from trpo_lab.rl.own_network import Network
    from trpo_lab.rl.policies import Policy

VERSION = 2  # of summary.json and progress.csv


@dataclass
class Run:
    """What `run` and `resume` return."""

    history: list[Row] = field(repr=False)  # one row an iteration; see rl/record.py
    summary: dict[str, Any]
    policy: "Policy" = field(repr=False)
    out: Path | None
    env: "EnvSource" = field(repr=False)  # with its keyword arguments
    network: "Network | None" = field(repr=False)

    def describe(self) -> str:
        s = self.summary
        cost = f" and cost {s['eval_cost']:.3g}" if "eval_cost" in s else ""
        last = recent_cost(self.history)
        sampled = f" With sampled actions, its last batches cost {last:.3g}." * math.isfinite(last)
        return (
            f"{s['env']}: return {s['eval_return']:.1f}{cost} over "
            f"{s['settings']['eval_episodes']} episodes, after {s['env_steps']:,} steps "
            f"in {s['train_seconds']:.1f} s.{sampled}"
        )


def write_history(out: Path, history: list[Row]) -> None:
    """Columns from `info` and from callbacks follow the kit's own."""
    rows = [{str(k): plain(x) for k, x in row.items()} | {"version": VERSION} for row in history]
    columns = dict.fromkeys([*GLOSSARY, *(name for row in rows for name in row)])
    columns.pop("version", None)
    write_atomic(out / "progress.csv", csv_text([*columns, "version"], rows))


def read_history(out: Path) -> list[Row]:
    try:
        with (out / "progress.csv").open(encoding="utf-8-sig", newline="") as file:
            rows = [{k: _number(text) for k, text in row.items()} for row in csv.DictReader(file)]
    except (OSError, ValueError) as error:
        raise LabError(f"{out} is not the folder of a run: {error}") from error
    if not rows or not all(isinstance(rows[0].get(k), float) for k in ("env_steps", "return")):
        raise LabError(f"{out / 'progress.csv'} holds no iteration that can be read.")
    return rows


def read_summary(out: Path) -> dict[str, Any]:
    return read_json(out / "summary.json", VERSION)


def _number(text: str) -> float | str:
    try:
        return float(text)
    except (TypeError, ValueError):
        return text
