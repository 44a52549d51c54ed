"""What an exported grade sheet says: who is in it, and where and how a grade goes."""

import re
from dataclasses import dataclass
from pathlib import Path

from trpo_lab.errors import LabError

from .tables import Row, Table, folded, number

_IDS = ("id", "username", "sis user id", "sis login id", "student id", "id number", "email address")
_GRADE = ("grade", "bewertung", "note", "calificación", "valutazione", "cijfer", "nota")
_COMMENTS = re.compile(
    r"feedback (comments|to \w+|als kommentar)|commentaires? de feedback|feedback par commentaires"
    r"|comentarios de retroalimentación.*|フィードバックコメント"
)


@dataclass(frozen=True, eq=False)
class Seat:
    """One student's row."""

    row: Row
    ids: list[str]  # the platform's own first
    name: str
    group: str = ""
    days_late: float | None = None  # as far as the sheet says

    @property
    def id(self) -> str:
        return next(filter(None, self.ids))


class Sheet:
    """Any table with a column of ids. A platform's sheet overrides what it does otherwise."""

    takes_comments = False
    has_own_ids = False  # its download gives the first id of a row, and never another
    names_one_member = False  # its download gives a group's name, with the id of one member

    def __init__(self, table: Table, column: str | None, id_column: str | None) -> None:
        self.table, self.path, self.headings = table, table.path, table.headings
        self.first = next(i for i, heading in enumerate(self.headings) if heading)
        self.id_columns = [self._named(id_column, "--id-column")] if id_column else self._ids()
        self.rows = [row for row in table.rows if any(row[i] for i in self.id_columns)]
        self.column = self._named(column, "--column") if column else self._grade_column()
        found = [i for i, h in enumerate(self.headings) if _COMMENTS.fullmatch(folded(h))]
        self.comments = found[0] if len(found) == 1 and self.takes_comments else None
        self.seats = list(map(self.seat, self.rows))
        self.is_percentage = False
        self.written_most = self.stated_maximum()
        self.most = self.maximum()
        if self.written_most and not self.most and not self.is_percentage:
            raise LabError(
                f"{self.path} gives the maximum of {self.headings[self.column]!r} as "
                f"{self.written_most!r}, which is 0, a scale or ambiguous. It must be points, "
                "written as in 1000 or 1000.00."
            )
        usual = "," if table.delimiter == ";" else "."
        self.decimal = [usual, *re.findall(r"[.,]", self.written_most)][-1]

    @staticmethod
    def is_header(path: Path, row: Row, below: Row) -> bool:
        """Whether the row is this sheet's header, though it may have no ID or Username."""
        return False

    @staticmethod
    def fits(table: Table) -> bool:
        return False

    def own_id_column(self) -> int | None:
        return self.table.column("username")

    def grade_columns(self) -> list[int]:
        """Those that may take the grade. Unless there is just one, the instructor is asked."""
        return [i for i, heading in enumerate(self.headings) if folded(heading) in _GRADE]

    def seat(self, row: Row) -> Seat:
        before = range(self.first, min(self.first + 2, self.id_columns[0]))
        name = ", ".join(filter(None, (row[i] for i in before)))
        return Seat(row, [row[i] for i in self.id_columns], name)

    def stated_maximum(self) -> str:
        """From a row above the students, such as "Points Possible"."""
        above = [row[self.column] for row in self.table.rows[:3] if row not in self.rows]
        return self.without_thousands(next((x for x in above if re.search(r"\d", x)), ""))

    def maximum(self) -> float | None:
        return number(self.written_most)

    def without_thousands(self, text: str) -> str:
        is_grouped = self.table.delimiter != ";" and re.fullmatch(r"\d+,\d\d0", text)
        return text.replace(",", "") if is_grouped else text

    def assignments_like(self, pattern: re.Pattern[str]) -> list[int]:
        """Of the assignments, whose headings have this pattern, those that may be ours."""
        found = [i for i, heading in enumerate(self.headings) if pattern.fullmatch(heading)]
        ours = [i for i in found if "trpo" in folded(self.headings[i])]
        # The only assignment in a gradebook may be another one, whose grades must not be lost.
        is_taken = len(found) == 1 and any(is_filled(row[found[0]]) for row in self.rows)
        return ours or ([] if is_taken else found)

    def _ids(self) -> list[int]:
        columns = [self.own_id_column(), *map(self.table.column, _IDS)]
        return [i for i in dict.fromkeys(columns) if i is not None]

    def _grade_column(self) -> int:
        return self._only(self.grade_columns(), "say which column takes the grade", "--column")

    def _named(self, wanted: str, flag: str) -> int:
        named = list(enumerate(map(folded, self.headings)))
        found = [i for i, h in named if h == folded(wanted)]
        found = found or [i for i, h in named if folded(wanted) in h]
        return self._only(found, f"{len(found)} headings match {wanted!r}; say which", flag)

    def _only(self, found: list[int], question: str, flag: str) -> int:
        if len(found) != 1:
            choices = "; ".join(self.headings[i] for i in found) or "; ".join(self.headings)
            raise LabError(f"{self.path}: {question}, with {flag}: {choices}")
        return found[0]

    def factor(self, most: float, scale: bool) -> float:
        if self.is_percentage and most:
            return 100 / most
        if self.most is None or self.most == most:
            return 1
        if not scale or not most:
            raise LabError(
                f"{self.path} has this assignment out of {self.written_most}, but the grades are "
                f"out of {most:g}. Change one of them, or add --scale."
            )
        return self.most / most

    def value(self, cell: str) -> float | None:
        return number(cell.removesuffix("%"), self.decimal)

    def spelled(self, grade: float) -> str:
        return f"{grade:.2f}".rstrip("0").rstrip(".").replace(".", self.decimal)


def read_table(path: Path, kinds: list[type[Sheet]], id_column: str | None) -> Table:
    def is_header(row: Row, below: Row) -> bool:
        names = set(map(folded, row.texts))
        known = [kind.is_header(path, row, below) for kind in kinds]
        has_ids = bool(names & {"id", "username", folded(id_column or "id")})
        return len(names - {""}) > 1 and (has_ids or any(known))

    lack = "has no column ID, Identifier or Username, as a platform's export has."
    return Table(path, is_header, f"{lack} Name the column of ids with --id-column.")


def is_filled(cell: str) -> bool:
    return folded(cell) not in ("", "-", "n/a", "needs grading", "needs marking", "in progress")
