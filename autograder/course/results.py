"""One student's result, as it is stored."""

import hashlib
import re
import unicodedata
from dataclasses import asdict, dataclass, field
from pathlib import Path

from trpo_lab.files import read_json, write_json

from ..grading import Score

VERSION = 1
GRADED, UNGRADABLE, AMBIGUOUS = "graded", "could not grade", "ambiguous"


@dataclass
class Result:
    student: str
    id: str
    status: str = GRADED
    reason: str = ""  # why there is no grade
    scores: list[Score] = field(default_factory=list)
    repairs: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # why a person should look, grade or no grade
    key: str = ""  # a digest of everything that the result depends on

    @property
    def total(self) -> float | None:
        return round(sum(s.points for s in self.scores), 6) if self.status == GRADED else None

    def save(self, path: Path) -> None:
        write_json(path, {"version": VERSION} | asdict(self))

    @classmethod
    def read(cls, path: Path) -> "Result":
        data = read_json(path, VERSION)
        del data["version"]
        data["scores"] = [Score(**score) for score in data["scores"]]
        return cls(**data)


def file_name(student: str) -> str:
    """Safe on every system, and different for different students even where case is ignored."""
    plain = unicodedata.normalize("NFKD", student).encode("ascii", "ignore").decode()
    plain = re.sub(r"[^\w-]+", "_", plain).strip("_-").lower()[:60]
    digest = hashlib.sha256(student.encode("utf-8", "replace")).hexdigest()[:8]
    return plain if plain == student else f"{plain}-{digest}"
