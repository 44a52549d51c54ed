"""Filling in a platform's exported grade sheet. Only the grade cells' bytes change."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from trpo_lab.errors import LabError
from trpo_lab.files import decoding

_ID_HEADINGS = ("id", "username", "sis user id", "sis login id", "student id", "email address")
_MOODLE_GRADE = {"grade", "bewertung", "note", "calificación", "valutazione", "cijfer", "nota"}
_MOODLE_ID = re.compile(r"[^\d@]+?(\d+)")  # "Participant 123", in any language
_GRADE_HEADING = re.compile(r".*\(\d+\)|.*\[.*\] *\|\d+")  # Canvas's, Blackboard's


@dataclass(frozen=True)
class Field:
    start: int
    end: int
    text: str


Row = list[Field]


class Sheet:
    """A Canvas gradebook, a Moodle grading worksheet, or a Blackboard grade download."""

    def __init__(self, path: Path, column: str | None = None) -> None:
        self.path, data = path, path.read_bytes()
        if data.startswith((b"PK", b"\xd0\xcf")):
            raise LabError(f"{path} is a spreadsheet or a zip. Give the platform's CSV export.")
        self.encoding = decoding(data).original_encoding
        whole = data.decode(self.encoding, "surrogateescape")  # so that every byte comes back
        self.text = whole.removeprefix("\ufeff")
        self.bom = whole[: len(whole) - len(self.text)]
        self.delimiter, self.header, self.rows = self._find_table()
        self.headings = [" ".join(field.text.split()) for field in self.header]
        self.column = self._grade_column(column)
        self.most = self._maximum()

    def _find_table(self) -> tuple[str, Row, list[Row]]:
        for delimiter in ",;\t|":
            rows = [row for row in _split(self.text, delimiter) if any(f.text for f in row)]
            for index, row in enumerate(rows[:20]):
                names = {_folded(field.text) for field in row}
                below = rows[index + 1 :]
                is_moodle = bool(below) and any(_MOODLE_ID.fullmatch(f.text) for f in below[0][:2])
                is_moodle &= sum(map(bool, names)) > 4 and not any(map(str.isdigit, "".join(names)))
                if len(row) > 1 and (names & {"id", "username", "identifier"} or is_moodle):
                    return delimiter, row, [r for r in below if _texts(r) != _texts(row)]
        raise LabError(
            f"{self.path} has no column ID (Canvas), Identifier (Moodle) or Username (Blackboard)."
        )

    def _grade_column(self, wanted: str | None) -> int:
        named = list(enumerate(self.headings))
        if wanted:
            found = [i for i, h in named if _folded(h) == _folded(wanted)]
            found = found or [i for i, h in named if _folded(wanted) in _folded(h)]
        else:
            found = [
                i for i, h in named if _GRADE_HEADING.fullmatch(h) or _folded(h) in _MOODLE_GRADE
            ]
            ours = [i for i in found if "trpo" in _folded(self.headings[i])]
            found = ours or found
            # The only assignment in a gradebook may be another one, whose grades must not be lost.
            if not ours and any(_GRADE_HEADING.fullmatch(self.headings[i]) for i in found):
                found = [i for i in found if len(found) > 1 or not self._has_grades(i)]
        if len(found) != 1:
            choices = "; ".join(self.headings[i] for i in found) or "; ".join(self.headings)
            why = f"{len(found)} headings match {wanted!r}; " if wanted else ""
            raise LabError(
                f"{self.path}: {why}say which column takes the grade, with --column: {choices}"
            )
        return found[0]

    def _has_grades(self, column: int) -> bool:
        return any(_cell(row, column) for row in self.rows if self._ids(row))

    def _maximum(self) -> str:
        """What the sheet says that the assignment is out of, as it is written; or ""."""
        if points := re.search(r"\[[^\d\]]*([\d.,]+)", self.headings[self.column]):
            return points[1]
        if self._is_moodle():
            return _cell(self.rows[0], self.column + 1) if self.rows else ""
        rows = [row for row in self.rows[:3] if not self._ids(row)]  # Canvas's "Points Possible"
        return next((x for row in rows if _number(x := _cell(row, self.column)) is not None), "")

    def _is_moodle(self) -> bool:
        names = set(map(_folded, self.headings))
        is_canvas = "id" in names and not names & _MOODLE_GRADE  # German Moodle says ID too
        return not is_canvas and "username" not in names or "identifier" in names

    def _ids(self, row: Row) -> list[str]:
        """What a row's student may be known by, the platform's own id first."""
        names = list(map(_folded, self.headings))
        ids = [_cell(row, names.index(name)) for name in _ID_HEADINGS if name in names]
        if self._is_moodle():
            first = next(i for i, name in enumerate(names) if name)
            label = _cell(row, names.index("identifier") if "identifier" in names else first)
            ids[:0] = re.findall(r"\d+$", label)
        return [_plain_id(text) for text in ids] if any(ids) else []

    def factor(self, most: float, scale: bool) -> float:
        theirs = _number(self.most)
        if theirs is None or theirs == most:
            return 1
        if not scale or not most:
            raise LabError(
                f"{self.path} has this assignment out of {self.most}, but the grades are out of "
                f"{most:g}. Change one of them, or add --scale."
            )
        return theirs / most

    def filled(self, grades: Mapping[str, float | None]) -> tuple[bytes, list[str]]:
        """The sheet with `grades` in it, by id; and a line for each thing that did not match."""
        rows = [(row, ids) for row in self.rows if (ids := self._ids(row))]
        index: dict[str, dict[int, list[Row]]] = {}
        for row, ids in rows:
            for rank, text in enumerate(ids):
                index.setdefault(text, {}).setdefault(rank, []).append(row)
        claims: dict[int, list[str]] = {}
        unmatched = []
        for student in grades:
            places = index.get(_plain_id(student), {})
            for row in places[min(places)] if places else ():
                claims.setdefault(row[0].start, []).append(student)
            if not places:
                unmatched.append(f"{student}: submitted, but is not in the sheet")
        pieces, done = [], 0
        for row, ids in rows:
            students = claims.get(row[0].start, [])
            grade = grades[students[0]] if len(students) == 1 else None
            if grade is None:
                why = ("no submission", "no grade yet", "several submissions")[
                    min(len(students), 2)
                ]
                who, name = next(filter(None, ids)), _cell(row, int(self._is_moodle()))
                unmatched.append(f"{who}: {why} ({name}); the cell was left as it was")
                continue
            absent = max(0, self.column + 1 - len(row))  # some programs drop empty last cells
            cell = Field(row[-1].end, row[-1].end, "") if absent else row[self.column]
            pieces += [
                self.text[done : cell.start],
                self.delimiter * absent,
                self._written(grade, cell),
            ]
            done = cell.end
        text = "".join(pieces) + self.text[done:]
        return (self.bom + text).encode(self.encoding, "surrogateescape"), unmatched

    def _written(self, grade: float, cell: Field) -> str:
        text = f"{grade:.2f}".rstrip("0").rstrip(".")
        if "," in self.most or (self.delimiter == ";" and "." not in self.most):
            text = text.replace(".", ",")
        quoted = self.text[cell.start : cell.end].startswith('"') or self.delimiter in text
        return f'"{text}"' if quoted else text


def _split(text: str, delimiter: str) -> list[Row]:
    """Like csv.reader, but each field keeps its place in the text."""
    d = re.escape(delimiter)
    pattern = re.compile(rf'( *"((?:[^"]|"")*)" *|[^{d}\r\n]*)({d}|\r*\n|\r|\Z)')
    rows: list[Row] = [[]]
    for match in pattern.finditer(text):
        value = match[1] if match[2] is None else match[2].replace('""', '"')
        rows[-1].append(Field(*match.span(1), value.strip()))
        if match[3] != delimiter:
            rows.append([])
    return rows


def _texts(row: Row) -> list[str]:
    return [field.text for field in row]


def _cell(row: Row, column: int) -> str:
    return row[column].text if column < len(row) else ""


def _folded(text: str) -> str:
    return " ".join(text.replace("_", " ").casefold().split())


def _plain_id(text: str) -> str:
    """A spreadsheet may have made 00123 into 123, 123.0 or '00123."""
    text = text.strip().lstrip("'").casefold()
    number = re.fullmatch(r"(\d+)([.,]0{1,2})?", text)
    return str(int(number[1])) if number else text


def _number(text: str) -> float | None:
    return float(text.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d+)?", text) else None
