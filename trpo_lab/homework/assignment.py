"""An assignment: a choice of chapters and exercises."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from trpo_lab import kit
from trpo_lab.errors import LabError
from trpo_lab.files import read_json
from trpo_lab.homework.exercise import Exercise

VERSION = 2  # of the files in data/
DATA = Path(__file__).parent / "data"
LECTURE_DATA = Path(".trpo-lab")  # the same for a course's own notebooks, beside them


@dataclass(frozen=True)
class Assignment:
    chapters: list[str]  # a notebook each
    exercises: dict[str, Exercise]  # in the lesson's order, the given ones among them
    given: dict[str, str] = field(default_factory=dict)  # handed out solved: name -> source
    references: list[Path] = field(default_factory=list)  # an instructor's own exercise files
    home: Path = kit.ROOT  # where its notebooks are, or their folder lab/

    @property
    def graded(self) -> list[Exercise]:
        return [e for e in self.exercises.values() if e.name not in self.given]

    def require_known(self, names: Iterable[str]) -> None:
        if unknown := [name for name in names if name not in self.exercises]:
            known = ", ".join(self.exercises)
            raise LabError(f"There is no exercise {unknown[0]}. They are: {known}.")


def current() -> Assignment:
    """The assignment that this copy of the lab was made for."""
    return read(LECTURE_DATA.resolve() if (LECTURE_DATA / "assignment.json").exists() else DATA)


def read_exercise(folder: Path, name: str, number: int) -> Exercise:
    return Exercise.from_data(read_json(folder / f"{name}.json", VERSION), number)


@cache
def read(folder: Path) -> Assignment:
    data = read_json(folder / "assignment.json", VERSION)
    exercises = {e: read_exercise(folder, e, n) for n, e in enumerate(data["exercises"], start=1)}
    references = [folder / path for path in data["references"]]
    home = kit.ROOT if folder == DATA else folder.parent
    return Assignment(data["chapters"], exercises, data["given"], references, home)
