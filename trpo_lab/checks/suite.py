"""What a check is made of. `data/` holds one suite an exercise: numbers and text, no code."""

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from trpo_lab.files import read_json

VERSION = 1
DATA = Path(__file__).parent / "data"


@dataclass
class Behaviour:
    """What a function did on one case, as plain data."""

    kind: str = "Tensor"  # the type that it returned
    shape: list[int] = field(default_factory=list)
    dtype: str = ""
    value: list[float] = field(default_factory=list)  # flattened
    grad: list[float] = field(default_factory=list)  # in the new policy; empty if there is none
    error: str = ""  # "ValueError: ...", if it raised
    line: str = ""  # the student's own line, if it raised
    changed: list[str] = field(default_factory=list)  # what it did to its arguments
    repeatable: bool = True
    signs: dict[str, bool] = field(default_factory=dict)  # see probes.py
    calls: int = 0  # of the function that it was given
    tried: list[float] = field(default_factory=list)  # linesearch: fractions of the step
    defaults: dict[str, float] = field(default_factory=dict)
    printed: str = ""


@dataclass
class Case:
    title: str
    part: str  # the line of the rubric that it counts for
    inputs: dict[str, Any]
    tolerance: float  # relative to the largest expected entry
    dtype: str = "float64"
    max_calls: int | None = None
    signs: dict[str, str] = field(default_factory=dict)  # sign -> what it means to differ in it
    telling: bool = True  # False where a wrong method's result is mostly rounding error
    expected: Behaviour = field(default_factory=Behaviour)

    def request(self) -> dict[str, Any]:
        """All that the process of the code under test gets to know."""
        return {"inputs": self.inputs, "dtype": self.dtype}


@dataclass
class Mistake:
    name: str
    message: str
    behaviours: dict[str, Behaviour]  # by title, for the cases that it fails
    sign: str = ""  # if set, a failing function that shows this sign has made the mistake


@dataclass
class Suite:
    exercise: str
    lesson: str  # the part to reread
    cases: list[Case]  # smallest first
    mistakes: list[Mistake]
    continuous: bool = True  # False if results come from a short list, and so agree by chance

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Suite":
        cases = [Case(**c | {"expected": Behaviour(**c["expected"])}) for c in data["cases"]]
        mistakes = [
            Mistake(**m | {"behaviours": {t: Behaviour(**b) for t, b in m["behaviours"].items()}})
            for m in data["mistakes"]
        ]
        return cls(data["exercise"], data["lesson"], cases, mistakes, data["continuous"])


@cache
def public_suite(exercise: str) -> Suite:
    return Suite.from_data(read_json(DATA / f"{exercise}.json", VERSION))
