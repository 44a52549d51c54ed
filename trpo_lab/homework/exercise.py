"""An exercise as its check knows it: cases, and what the reference and known mistakes do on them.

It is plain data, and holds no answer. `data/` has one file for each exercise.
"""

from dataclasses import dataclass, field, replace
from typing import Any

MAX_NUMBERS = 1000  # in one result


@dataclass
class Value:
    """A result, or one item of a tuple, list or dict."""

    kind: str = "Tensor"  # its type; for text, the text itself in quotes
    shape: list[int] = field(default_factory=list)
    dtype: str = ""
    value: list[float] = field(default_factory=list)  # flattened


@dataclass
class Behaviour(Value):
    """What a function did on one case."""

    items: dict[str, Value] = field(default_factory=dict)  # of a nested result, such as "[0]"
    grad: list[float] = field(default_factory=list)  # empty if there is none
    error: str = ""  # "ValueError: ...", if it raised
    line: str = ""  # the student's own line, if it raised
    unfinished: bool = False  # see stubs.py
    wrapped: str = ""  # what the result came in, such as "a NumPy array", if not as asked for
    changed: list[str] = field(default_factory=list)  # what it did to its arguments
    repeatable: bool = True
    signs: dict[str, bool] = field(default_factory=dict)  # see probes.py
    calls: int = 0  # of the function that it was given
    tried: list[float] = field(default_factory=list)  # linesearch: fractions of the step
    defaults: dict[str, float] = field(default_factory=dict)
    printed: str = ""

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Behaviour":
        items = {path: Value(**item) for path, item in data.get("items", {}).items()}
        return replace(cls(**data), items=items)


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
    edge: bool = False  # failing only such cases costs a quarter of the exercise at the most
    rests_on: list[str] = field(default_factory=list)  # titles: if one fails, this is not charged
    shown: dict[str, dict[str, Any]] = field(default_factory=dict)  # input -> rows in its place
    meaning: str = ""  # what a wrong result here tells, if no known mistake explains it
    expected: Behaviour = field(default_factory=Behaviour)


@dataclass
class Fingerprint:
    """What one form of a known mistake does."""

    name: str
    message: str
    behaviours: dict[str, Behaviour]  # by title, for the cases that it fails
    sign: str = ""  # if set, a failing function that shows this sign has made the mistake
    part: str = ""  # if set, all that it costs, whichever cases it fails
    near: bool = False  # it is close enough for a rubric's `near_miss`
    findings: list[str] = field(default_factory=list)  # names: what the experiments see in it


@dataclass(frozen=True)
class Finding:
    """One thing that was measured on a failing function, in the student's terms."""

    name: str  # if a known mistake has this name, its message is added
    message: str = ""


@dataclass
class Exercise:
    name: str
    number: int
    lesson: str  # the part to reread
    probe: str  # module:name of the class that turns a case into a call
    parts: dict[str, str]  # the lines of its rubric, and what each is for
    cases: list[Case]  # smallest first
    mistakes: list[Fingerprint] = field(default_factory=list)
    continuous: bool = True  # False if results come from a short list, and so agree by chance
    experiments: str = ""  # module:name of the list of its own experiments
    responses: dict[str, float] = field(default_factory=dict)  # see experiments/general.py
    trains: bool = False  # a call takes long, and its result is random: it is made only once

    @property
    def investigation(self) -> dict[str, Any]:
        """What the experiments need, besides the function."""
        own = {"experiments": self.experiments, "responses": self.responses}
        return own | {"requests": self.requests()}

    @property
    def label(self) -> str:
        return f"Exercise {self.number} ({self.name})"

    def requests(self, cases: list[Case] | None = None) -> list[dict[str, Any]]:
        """All that the process of the code under test gets to know of these cases."""
        first = self.cases[0].expected
        forms = {(case.expected.kind, len(case.expected.shape)) for case in self.cases}
        form = forms.pop() if len(forms) == 1 else None
        shared = {"probe": self.probe, "defaults": first.defaults, "form": form}
        return [
            shared | {"inputs": case.inputs, "dtype": case.dtype, "once": self.trains}
            for case in cases or self.cases
        ]

    @classmethod
    def from_data(cls, data: dict[str, Any], number: int) -> "Exercise":
        read = Behaviour.from_data
        cases = [Case(**case | {"expected": read(case["expected"])}) for case in data["cases"]]
        mistakes = [
            Fingerprint(**m | {"behaviours": {t: read(b) for t, b in m["behaviours"].items()}})
            for m in data["mistakes"]
        ]
        plain = {key: value for key, value in data.items() if key != "version"}
        plain |= {"number": number, "cases": cases, "mistakes": mistakes}
        return cls(**plain)
