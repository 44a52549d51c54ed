"""One student's result, as it is stored."""

import hashlib
import re
import unicodedata
from dataclasses import asdict, dataclass
from pathlib import Path

from trpo_lab.files import read_json, write_json

from ..assess import GRADED, Assessment
from ..grading import Score

VERSION = 2  # a score of version 1 has no `also`


@dataclass(kw_only=True)
class Result(Assessment):
    student: str
    id: str
    key: str = ""  # a digest of everything that the result depends on; empty if it is not final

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
