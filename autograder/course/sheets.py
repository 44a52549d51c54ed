"""What a platform's exported grade sheet says: who is in it, and where and how a grade goes."""

import re
from dataclasses import dataclass
from pathlib import Path

from trpo_lab.errors import LabError

from .collect import BLACKBOARD, CANVAS, MOODLE
from .tables import Row, Table, folded, number

_IDS = ("id", "username", "sis user id", "sis login id", "student id", "id number", "email address")
_CANVAS_GRADE = re.compile(r".*\(\d+\)")
_BLACKBOARD_GRADE = re.compile(r".*\[[^\d\[]*(\d[\d.,' ]*)([^\[]*)\] *\|\d+")
_BLACKBOARD_POINTS = "score|points|puntuación|punktzahl|punteggio|pontuação|note|"
_MOODLE_ID = re.compile(r"([^\d@.,\-]+?) ?(\d+)")  # "Participant 123", in any language
_MOODLE_GRADE = ("grade", "bewertung", "note", "calificación", "valutazione", "cijfer", "nota")
_MOODLE_GROUP = ("group", "gruppe", "groupe", "grupo", "gruppo", "groep", "グループ")
_COMMENTS = re.compile(
    r"feedback (comments|to \w+|als kommentar)|commentaires? de feedback|feedback par commentaires"
    r"|comentarios de retroalimentación.*|フィードバックコメント"
)
_WORKSHEET = (
    "is Moodle's gradebook export, which has no participant ids. Use the grading worksheet: in the "
    "assignment's settings, under Feedback types, tick Offline grading worksheet; then choose "
    "Download grading worksheet on its page of submissions."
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
    """A Canvas gradebook, a Moodle grading worksheet, or a Blackboard grade download."""

    def __init__(self, path: Path, column: str | None = None, id_column: str | None = None) -> None:
        def is_header(row: Row, below: Row) -> bool:
            names = set(map(folded, row.texts))
            if any("(real)" in name or "last downloaded from" in name for name in names):
                raise LabError(f"{path} {_WORKSHEET}")
            known = {"id", "username", "identifier", folded(id_column or "id")}
            is_blackboard = any(map(_BLACKBOARD_GRADE.fullmatch, row.texts))
            is_moodle = _has_participant(row, below) and not re.search(r"\d", "".join(names))
            is_moodle &= len(names) > 4
            return len(names - {""}) > 1 and bool(names & known or is_blackboard or is_moodle)

        lack = "has no column ID (Canvas), Identifier (Moodle's grading worksheet) or Username "
        self.table = Table(path, is_header, lack + "(Blackboard). Name one with --id-column.")
        self.path, self.headings = path, [" ".join(x.split()) for x in self.table.header.texts]
        self.first = next(i for i, heading in enumerate(self.headings) if heading)
        self.platform = self._platform()
        self.id_columns = [self._named(id_column, "--id-column")] if id_column else self._ids()
        self.rows = [row for row in self.table.rows if any(row[i] for i in self.id_columns)]
        self.column = self._named(column, "--column") if column else self._grade_column()
        self.comments = self._comment_column()
        self.seats = list(map(self._seat, self.rows))
        self.is_percentage, self.written_most = False, ""
        self.most = self._maximum()
        usual = "," if self.table.delimiter == ";" else "."
        self.decimal = [usual, *re.findall(r"[.,]", self.written_most)][-1]

    def _platform(self) -> str:
        table = self.table
        if any(map(_BLACKBOARD_GRADE.fullmatch, self.headings)):
            return BLACKBOARD
        if any(map(_CANVAS_GRADE.fullmatch, self.headings)) and table.column("id") is not None:
            return CANVAS
        is_moodle = bool(table.rows) and _has_participant(table.header, table.rows[0])
        return MOODLE if is_moodle or table.column("identifier") is not None else ""

    def _ids(self) -> list[int]:
        own = self.table.column("id" if self.platform == CANVAS else "username")
        if self.platform == MOODLE:
            own = self.table.column("identifier") or self.first
        elif self.platform == BLACKBOARD and own is None:  # translated; it follows the two names
            own = self.first + 2
        return [i for i in dict.fromkeys([own, *map(self.table.column, _IDS)]) if i is not None]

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

    def _grade_column(self) -> int:
        named = list(enumerate(self.headings))
        if self.platform in (CANVAS, BLACKBOARD):
            pattern = _CANVAS_GRADE if self.platform == CANVAS else _BLACKBOARD_GRADE
            found = [i for i, heading in named if pattern.fullmatch(heading)]
            ours = [i for i in found if "trpo" in folded(self.headings[i])]
            # The only assignment in a gradebook may be another one, whose grades must not be lost.
            is_taken = len(found) == 1 and any(is_filled(row[found[0]]) for row in self.rows)
            found = ours or ([] if is_taken else found)
        else:
            found = [i for i, heading in named if folded(heading) in _MOODLE_GRADE]
        if not found and self.platform == MOODLE:  # the maximum follows it, alike in every row
            values = [{number(row[i], ".") for row in self.rows} for i, _ in named]
            found = [i - 1 for i, x in enumerate(values) if len(x) == 1 and all(x)][-1:]
        return self._only(found, "say which column takes the grade", "--column")

    def _comment_column(self) -> int | None:
        found = [i for i, h in enumerate(self.headings) if _COMMENTS.fullmatch(folded(h))]
        return found[0] if len(found) == 1 and self.platform in (MOODLE, BLACKBOARD) else None

    def _seat(self, row: Row) -> Seat:
        ids, column = [row[i] for i in self.id_columns], self.table.column
        if self.platform != MOODLE:
            before = range(self.first, min(self.first + 2, self.id_columns[0]))
            return Seat(row, ids, ", ".join(filter(None, (row[i] for i in before))))
        label = _MOODLE_ID.fullmatch(ids[0])
        group = row[column(*_MOODLE_GROUP) or self.column - 1]
        name = column("full name")
        is_blind = name is None and column("status") == self.first + 1
        name_text = (
            label[1] if label and is_blind else row[self.first + 1 if name is None else name]
        )
        ids[0] = label[2] if label else ids[0]
        return Seat(row, ids, name_text, group, _days_late(row[column("status")]))

    def _maximum(self) -> float | None:
        """What the sheet says that the assignment is out of."""
        heading = self.headings[self.column]
        if self.platform == MOODLE:  # which never groups thousands
            self.written_most = self.rows[0][self.column + 1] if self.rows else ""
            most = number(self.written_most, ".") or number(self.written_most, ",")
        else:
            if blackboard := _BLACKBOARD_GRADE.fullmatch(heading):
                self.written_most, display = blackboard[1].strip(), folded(blackboard[2])
                self.is_percentage = bool(re.match("p(er|or|our|ro)[cz]ent", display))
                if not self.is_percentage and not re.fullmatch(_BLACKBOARD_POINTS, display):
                    raise LabError(
                        f"{self.path}: {heading!r} is entered as {display!r}, which may not mean "
                        "points. Set the column's primary display to Score, and download it again."
                    )
            else:  # Canvas's "Points Possible", perhaps below a row on posting
                above = [row[self.column] for row in self.table.rows[:3] if row not in self.rows]
                self.written_most = next((x for x in above if re.search(r"\d", x)), "")
            if self.table.delimiter != ";" and re.fullmatch(r"\d+,\d\d0", self.written_most):
                self.written_most = self.written_most.replace(",", "")
            most = number(self.written_most)
        if self.written_most and not most and not self.is_percentage:
            raise LabError(
                f"{self.path} gives the maximum of {heading!r} as {self.written_most!r}, which is "
                "0, a scale or ambiguous. It must be points, written as in 1000 or 1000.00."
            )
        return most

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


def is_filled(cell: str) -> bool:
    return folded(cell) not in ("", "-", "n/a", "needs grading", "needs marking", "in progress")


def _has_participant(header: Row, row: Row) -> bool:
    first = next((i for i, text in enumerate(header.texts) if text), 0)
    return folded(header[first]) != "username" and bool(_MOODLE_ID.fullmatch(row[first]))


def _days_late(status: str) -> float | None:
    """From "Submitted for grading - 2 days 3 hours late". Moodle rounds that down."""
    if not (late := re.search(r"\d[\w ]* late\b", status, re.IGNORECASE)):
        return 0 if status.lower().startswith("submitted") else None
    days = {"year": 365, "day": 1, "hour": 1 / 24, "min": 1 / 1440, "sec": 1 / 86400}
    parts = re.findall(rf"(\d+) ({'|'.join(days)})", late[0].lower())
    return sum(int(count) * days[unit] for count, unit in parts) + 1e-5
