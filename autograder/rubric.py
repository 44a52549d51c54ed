"""Reading and validating a rubric file."""

import math
import sys
import textwrap
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from trpo_lab.errors import LabError
from trpo_lab.files import check_version, decode
from trpo_lab.homework.assignment import Assignment
from trpo_lab.homework.checks.charges import Charge
from trpo_lab.homework.checks.verdict import WIDTH
from trpo_lab.homework.exercise import Exercise

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

VERSION = 2  # version 1 has no near_miss
EDGE_SHARE = 0.25  # of an exercise: the most that a part costs when it is lost at an edge alone
DEFAULT = Path(__file__).with_name("rubric.toml")
Points = dict[str, dict[str, float]]  # exercise -> part -> points


@dataclass(frozen=True)
class Rubric:
    points: Points  # of the exercises that are graded
    seconds: float
    memory_mb: float
    near_miss: float = 0  # the share of its exercise that a recognised near miss earns at least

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

    def earned(self, exercise: str, charges: dict[str, Charge], is_near: bool = False) -> float:
        most = self.most(exercise)
        left = most - sum(self._cost(exercise, *charge) for charge in charges.items())
        return round(max(left, round(self.near_miss * most, 2) if is_near else 0), 6)

    def explain(self, exercise: Exercise, charges: dict[str, Charge], is_near: bool = False) -> str:
        """Each part that is lost, what it is for, and the cases that lost it."""
        name = exercise.name
        costs = {part: self._cost(name, part, charge) for part, charge in charges.items()}
        lined = self.points[name].keys() - {"core"}
        gates = [part for part, charge in charges.items() if not (charge.edge or part in lined)]
        lines = ["Points lost, by the parts of the rubric:"]
        for part in gates[:1] or charges:
            titles, about = charges[part].titles, exercise.parts.get(part)
            line = f"- {'All' if gates else format(costs[part], 'g')} for {part}"
            line += f" ({about})" * bool(about) + f". Failed: {'; '.join(titles[:3])}"
            line += f"; and {len(titles) - 3} more." if len(titles) > 3 else "."
            line += " The other parts count only once this passes." * bool(gates)
            lines.append(textwrap.fill(line, WIDTH, subsequent_indent="  "))
        if (earned := self.earned(name, charges, is_near)) > self.earned(name, charges):
            lines.append(f"As a recognised near miss, it earns {earned:g} all the same.")
        return "\n".join(lines)

    def _cost(self, exercise: str, part: str, charge: Charge) -> float:
        """A fault for which the rubric has no line counts against the core."""
        most = self.most(exercise)
        points = most if part == "core" else self.points[exercise].get(part, most)
        return min(points, round(EDGE_SHARE * most, 6)) if charge.edge else points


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
    near_miss: Any = data.pop("near_miss", 0)
    if type(near_miss) not in (int, float) or not 0 <= near_miss < 1:
        raise LabError(f"{path}: near_miss is a share under 1, such as 0.25, not {near_miss!r}.")
    _require_keys(data, {"version", "limits", *(e.name for e in assignment.graded)}, str(path))
    limits = _numbers(data, "limits", {"seconds", "memory_mb"}, path)
    if limits["seconds"] < 1 or limits["memory_mb"] < 100:
        raise LabError(f"{path}: [limits] must allow at least 1 second and 100 MB.")
    points = {e.name: _numbers(data, e.name, set(e.parts), path) for e in assignment.graded}
    return Rubric(points, limits["seconds"], limits["memory_mb"], near_miss)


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
