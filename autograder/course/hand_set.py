"""Remembering which answer each score in adjustments.csv was set for."""

from pathlib import Path

from trpo_lab.files import read_json, write_json

from .adjustments import Adjustment
from .handed_in import digest
from .people import Person

NAME, VERSION = "answers.json", 1


class Memory:
    def __init__(self, folder: Path) -> None:
        self.path = folder / NAME
        stored = read_json(self.path, VERSION) if self.path.exists() else {}
        self.last: dict[str, dict[str, str]] = stored.get("answers", {})
        self.set_for: dict[str, str] = stored.get("set_for", {})
        self.now: dict[str, dict[str, str]] = {}

    def note(self, person: Person, digests: dict[str, str]) -> None:
        self.now[_key(person)] = digests

    def still_holds(self, person: Person, row: Adjustment, answer: str) -> bool:
        """A new or reworded row is about the answer of the last run, which its author could see."""
        key = digest(_key(person), row.what, row.value, row.reason.casefold().split())
        seen = self.last.get(_key(person), {}).get(row.what, answer)
        return self.set_for.setdefault(key, seen) == answer

    def save(self) -> None:
        answers = self.last | self.now
        write_json(self.path, {"version": VERSION, "answers": answers, "set_for": self.set_for})


def _key(person: Person) -> str:
    """The same with a roster or a sheet as without."""
    return person.submission.id if person.submission else f"no work: {person.student}"
