"""Blackboard: its download of attempts, and its download of grades."""

import os
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from trpo_lab.errors import LabError
from trpo_lab.files import decode

from ...archives import Entry
from ..sheets import Sheet
from ..submission import Named, Platform, Submission
from ..tables import Row, Table, folded

_FILE = re.compile(r"(?P<who>.+?)_attempt_(?P<when>\d{4}(-\d\d){5})(_(?P<file>.+)|\.txt)")
_GRADE = re.compile(r".*\[[^\d\[]*(\d[\d.,' ]*)([^\[]*)\] *\|\d+")
_POINTS = "score|points|puntuación|punktzahl|punteggio|pontuação|note|"


class GradeDownload(Sheet):
    takes_comments = True

    @staticmethod
    def is_header(path: Path, row: Row, below: Row) -> bool:
        return any(map(_GRADE.fullmatch, row.texts))

    @staticmethod
    def fits(table: Table) -> bool:
        return any(map(_GRADE.fullmatch, table.headings))

    def own_id_column(self) -> int | None:
        column = self.table.column("username")
        return self.first + 2 if column is None else column  # translated; it follows the two names

    def grade_columns(self) -> list[int]:
        return self.assignments_like(_GRADE)

    def stated_maximum(self) -> str:
        heading = self.headings[self.column]
        if not (match := _GRADE.fullmatch(heading)):
            return super().stated_maximum()
        display = folded(match[2])
        self.is_percentage = bool(re.match("p(er|or|our|ro)[cz]ent", display))
        if not self.is_percentage and not re.fullmatch(_POINTS, display):
            raise LabError(
                f"{self.path}: {heading!r} is entered as {display!r}, which may not mean "
                "points. Set the column's primary display to Score, and download it again."
            )
        return self.without_thousands(match[1].strip())


class Blackboard(Platform):
    name = "Blackboard"
    sheet = GradeDownload

    def __init__(self, files: list[Entry]) -> None:
        self.usernames = _usernames(files)

    @staticmethod
    def names(top: str) -> bool:
        return bool(_FILE.fullmatch(top))

    def read(self, path: str) -> Named | None:
        if "/" in path or not (match := _FILE.fullmatch(path)):
            return None
        username = self.usernames[match["who"]]
        one = Submission(username, username, platform=Blackboard)
        with suppress(ValueError):
            one.when = datetime.strptime(match["when"], "%Y-%m-%d-%H-%M-%S")
        return Named(one, match["file"], order=int(match["when"].replace("-", "")))


def _usernames(entries: list[Entry]) -> dict[str, str]:
    """From "<title>_<username>" to the username. Both may hold underscores."""
    matches = [(m, e) for e in entries if (m := _FILE.fullmatch(e.name))]
    everyone = {match["who"] for match, _ in matches}
    title = os.path.commonprefix(list(everyone)).rpartition("_")[0]
    for match, receipt in matches:
        if not match["file"] and receipt.size < 100_000:  # it opens "Name: Ann Lee (a_lee)"
            with receipt.open() as file:
                said = re.match(r".*\((.+)\)", decode(file.read()))
            if said and match["who"].endswith("_" + said[1]):
                title = match["who"].removesuffix("_" + said[1])
                break
    return {who: who.removeprefix(title + "_") for who in everyone}
