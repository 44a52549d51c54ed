"""Reading and validating a rubric file."""

import math
import tomllib
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from trpo_lab.errors import LabError
from trpo_lab.files import check_version, decode
from trpo_lab.homework.assignment import Assignment

VERSION = 1
DEFAULT = Path(__file__).with_name("rubric.toml")
Points = dict[str, dict[str, float]]  # exercise -> part -> points


@dataclass(frozen=True)
class Rubric:
    points: Points  # of the exercises that are graded
    seconds: float
    memory_mb: float

    def most(self, exercise: str | None = None) -> float:
        return round(
            sum(sum(x.values()) for e, x in self.points.items() if exercise in (e, None)), 6
        )

    @property
    def stamp(self) -> str:
        """Written into a hand-out: a digest of the exercises, one of their points, the total."""
        lines = sorted((e, p, float(x)) for e in self.points for p, x in self.points[e].items())
        names, points = (
            sha256(ascii(x).encode()).hexdigest() for x in (sorted(self.points), lines)
        )
        return f"{names[:4]}-{points[:6]}: {self.most():g}"

    def differences(self, stamps: list[str]) -> list[str]:
        """What to tell a person about work whose hand-out had these stamps."""
        return [
            "The hand-out was released with another rubric"
            + ("" if self.same_exercises(stamp) else ", for other exercises")
            + f": it had {stamp.partition(' ')[2]} points, and the one in use has {self.most():g}."
            for stamp in stamps
            if stamp != self.stamp
        ]

    def same_exercises(self, stamp: str) -> bool:
        return stamp[:4] == self.stamp[:4]

    def earned(self, exercise: str, failed_parts: set[str]) -> float:
        if self._core_fails(exercise, failed_parts):
            return 0
        parts = self.points[exercise]
        return round(sum(x for part, x in parts.items() if part not in failed_parts), 6)

    def explain(self, exercise: str, failed_parts: set[str]) -> str:
        if self._core_fails(exercise, failed_parts):
            return "Points: none, until the core cases pass."
        lost = [f"{x:g} for {p}" for p, x in self.points[exercise].items() if p in failed_parts]
        return f"Points lost, by the parts of the rubric: {', '.join(lost)}."

    def _core_fails(self, exercise: str, failed_parts: set[str]) -> bool:
        """A fault for which the rubric has no line counts against the core."""
        return "core" in failed_parts or not failed_parts <= self.points[exercise].keys()


def toml_lines(path: Path) -> list[str]:
    return decode(path.read_bytes()).replace("\u00a0", " ").splitlines()


def read_rubric(path: Path, assignment: Assignment, defaults: Points | None = None) -> Rubric:
    """An exercise needs no table if it is given, or has `defaults`."""
    try:
        data = (defaults or {}) | tomllib.loads("\n".join(toml_lines(path)))
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise LabError(f"Cannot read the rubric {path}: {error}") from error
    check_version(data, VERSION, path)
    data = {key: table for key, table in data.items() if key not in assignment.given}
    _require_keys(data, {"version", "limits", *(e.name for e in assignment.graded)}, str(path))
    limits = _numbers(data, "limits", {"seconds", "memory_mb"}, path)
    if limits["seconds"] < 1 or limits["memory_mb"] < 100:
        raise LabError(f"{path}: [limits] must allow at least 1 second and 100 MB.")
    points = {e.name: _numbers(data, e.name, set(e.parts), path) for e in assignment.graded}
    return Rubric(points, limits["seconds"], limits["memory_mb"])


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
