"""Reading and validating a rubric file."""

import math
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trpo_lab.answers.cells import decode
from trpo_lab.checks.suite import public_suite
from trpo_lab.errors import LabError
from trpo_lab.files import check_version
from trpo_lab.functions import EXERCISES

VERSION = 1
DEFAULT = Path(__file__).with_name("rubric.toml")


@dataclass(frozen=True)
class Rubric:
    points: dict[str, dict[str, float]]  # exercise -> part -> points
    seconds: float
    memory_mb: float

    def most(self, exercise: str | None = None) -> float:
        return round(
            sum(sum(self.points[e].values()) for e in EXERCISES if exercise in (e, None)), 6
        )

    def earned(self, exercise: str, failed_parts: set[str]) -> float:
        if "core" in failed_parts:
            return 0
        return round(sum(x for p, x in self.points[exercise].items() if p not in failed_parts), 6)

    def explain(self, exercise: str, failed_parts: set[str]) -> str:
        if "core" in failed_parts:
            return "Points: none, until the core cases pass."
        lost = [f"{x:g} for {p}" for p, x in self.points[exercise].items() if p in failed_parts]
        return f"Points lost, by the parts of the rubric: {', '.join(lost)}."


def read_rubric(path: Path | None = None) -> Rubric:
    path = path or DEFAULT
    try:
        text = decode(path.read_bytes())[0].replace("\u00a0", " ")
        data = tomllib.loads("\n".join(text.splitlines()))
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise LabError(f"Cannot read the rubric {path}: {error}") from error
    check_version(data, VERSION, path)
    _require_keys(data, {"version", "limits", *EXERCISES}, str(path))
    limits = _numbers(data, "limits", {"seconds", "memory_mb"}, path)
    if limits["seconds"] < 1 or limits["memory_mb"] < 100:
        raise LabError(f"{path}: [limits] must allow at least 1 second and 100 MB.")
    points = {name: _numbers(data, name, _parts(name), path) for name in EXERCISES}
    return Rubric(points, limits["seconds"], limits["memory_mb"])


def _parts(exercise: str) -> set[str]:
    cases = public_suite(exercise).cases
    parts = {case.part for case in cases} | {"conventions"}
    return parts | {"gradient"} if cases[0].expected.grad else parts


def _numbers(data: dict[str, Any], name: str, keys: set[str], path: Path) -> dict[str, float]:
    table = data[name] if isinstance(data[name], dict) else {}
    _require_keys(table, keys, f"{path}, [{name}]")
    for key, value in table.items():
        if type(value) not in (int, float) or not 0 <= value < math.inf:
            raise LabError(f"{path}, [{name}]: {key} must be a number, 0 or more, not {value!r}.")
    return table


def _require_keys(table: dict[str, Any], keys: set[str], where: str) -> None:
    for wording, wrong in (("unknown", set(table) - keys), ("missing", keys - set(table))):
        if wrong:
            raise LabError(
                f"{where}: {wording}: {', '.join(sorted(wrong))}. "
                f"It must have exactly: {', '.join(sorted(keys))}."
            )
