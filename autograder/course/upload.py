"""Filling in a platform's sheet, and saying just what uploading it will do."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from trpo_lab.files import write_atomic

from .feedback import COMMENT_START, comment
from .people import ANONYMOUS, People, Person
from .sheets import Seat, Sheet, is_filled
from .tables import Row
from .totals import Grade


@dataclass(frozen=True)
class Cell:
    seat: Seat
    student: str  # whose grade it gets
    was: str
    new: str

    def __str__(self) -> str:
        return (
            f"{self.seat.name} ({self.seat.id}): " + f"{self.was} -> " * bool(self.was) + self.new
        )


@dataclass
class Upload:
    heading: str
    content: bytes = b""
    cells: list[Cell] = field(default_factory=list)  # that will hold our grade
    changed: list[Cell] = field(default_factory=list)  # those of them that had another
    kept: list[Cell] = field(default_factory=list)  # that have another, and keep it
    unmatched: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def write(self, target: Path) -> list[str]:
        """Returns lines for the terminal."""
        write_atomic(target, self.content)
        unmatched = target.with_name("unmatched.txt")
        write_atomic(unmatched, "".join(f"{line}\n" for line in self.unmatched))
        return [
            *self._summary(target),
            f"Unmatched, or with no total yet: {len(self.unmatched)}. See {unmatched}",
        ]

    def _summary(self, target: Path) -> Iterator[str]:
        yield f"To upload: {target}. Grades in its column {self.heading!r}: {len(self.cells)}."
        yield from (f"  {cell}, from {cell.student}" for cell in self.cells[:3])
        if self.changed:
            yield "These filled cells will CHANGE. To leave them as they are, add --keep-filled:"
            yield from (f"  {cell}" for cell in self.changed)
        if self.kept:
            yield "These filled cells are left as they are:"
            yield from (f"  {x.seat.name} ({x.seat.id}): {x.was}, not {x.new}" for x in self.kept)


def fill(
    sheet: Sheet, people: People, grades: dict[Person, Grade], factor: float, keep_filled: bool
) -> Upload:
    upload = Upload(sheet.headings[sheet.column], unmatched=list(people.unmatched))
    changes: dict[Row, dict[int, str]] = {}
    others_comments = []
    for seat, person in people.seated.items():
        grade = next((grades[x] for x in person.lineage if x in grades), None)
        if grade is None or grade.total is None:
            upload.unmatched.append(f"{seat.id}: {_why(person, seat, sheet)}")
            continue
        was, new = seat.row[sheet.column], sheet.spelled(grade.total * factor)
        cell = Cell(seat, grade.person.student, was * is_filled(was), new)
        differs = is_filled(was) and sheet.value(was) != sheet.value(new)
        if differs and (keep_filled or was.upper() == "EX"):  # Canvas's "excused"
            upload.kept.append(cell)
            continue
        upload.cells.append(cell)
        upload.changed += [cell] * differs
        edits = changes[seat.row] = {sheet.column: new} if differs or not cell.was else {}
        if sheet.comments is not None:
            theirs = seat.row[sheet.comments]
            if is_filled(theirs) and (keep_filled or not _is_ours(theirs)):
                others_comments += [seat.name] * (theirs != comment(grade))
            else:
                edits[sheet.comments] = comment(grade)
    upload.content = sheet.table.edited(changes)
    if others_comments:
        upload.notices.append(
            f"The sheet's own comments are kept for: {'; '.join(others_comments)}."
        )
    if people.is_anonymous:
        upload.notices.append(f"No row can be matched: {ANONYMOUS}.")
    if groups := people.taken_for_groups:
        pairs = "; ".join(f"{x.student} went to {x.name}" for x in groups)
        upload.notices.append(f"Taken for groups, as the names are not their rows': {pairs}.")
    return upload


def _is_ours(text: str) -> bool:
    """One that was edited on the platform has gained its editor's paragraph tags."""
    return text.startswith(COMMENT_START)


def _why(person: Person, seat: Seat, sheet: Sheet) -> str:
    why = "no grade yet" if person.work else person.why_unmatched or "no submission"
    text = f"{why} ({seat.name}); the cell was left as it was"
    if why == "no submission":
        hint = " (the download names one member for a whole group)" * sheet.names_one_member
        text += f". If a partner handed in for them{hint}, add a same_as row to adjustments.csv"
    return text
