"""adjustments.csv: what an instructor has decided about single students."""

import re
from dataclasses import dataclass
from pathlib import Path

from trpo_lab.errors import LabError
from trpo_lab.files import decode, write_atomic

from ..rubric import Rubric
from .people import People, Person, Unknown
from .tables import Row, Table, folded, nearest, row_of, split, unguarded
from .written import Paper

NAME, COLUMNS = "adjustments.csv", ("student", "what", "value", "reason")
ADD, DAYS_LATE, EXTENSION, SAME_AS = KEYWORDS = "add", "days_late", "extension", "same_as"


@dataclass(frozen=True)
class Adjustment:
    line: int
    what: str
    value: float
    reason: str


Adjustments = dict[Person, list[Adjustment]]


def make_empty(folder: Path) -> None:
    """With a byte order mark, or Excel would save names and reasons in a code page."""
    if not (folder / NAME).exists():
        write_atomic(folder / NAME, "\ufeff" + ",".join(COLUMNS) + "\r\n")


def read_adjustments(path: Path, people: People, rubric: Rubric, paper: Paper) -> Adjustments:
    """Gives partners to `people` too."""
    if not path.exists() or not decode(path.read_bytes()).strip():
        return {}
    table = _table(path)
    student, what, value, reason = map(table.column, COLUMNS)
    most = {name: rubric.most(name) for name in rubric.points}
    most |= {name: question.points for name, question in paper.questions.items()}
    names = {folded(question.label): name for name, question in paper.questions.items()}
    names |= {folded(name): name for name in (*most, *KEYWORDS)}
    found: Adjustments = {}
    # Partners first, as one who has handed nothing in may be known from that row alone.
    for row in sorted(table.rows, key=lambda row: names.get(folded(row[what])) != SAME_AS):
        try:
            if not (row[student] and row[what] and row[value]):
                raise LabError("a row needs a student, a what and a value.")
            if not (name := names.get(folded(row[what]))):
                known = [*most, *KEYWORDS]
                advice = f"{nearest(row[what], known)} They are: {', '.join(known)}."
                raise LabError(f"there is no exercise, question or rule {row[what]}.{advice}")
            if name == SAME_AS:
                person, amount = _pair(people, row[student], row[value]), 0.0
            else:
                person, amount = people.find(row[student]), _amount(table, row, name, most)
            earlier = [x for x in found.get(person, []) if x.what == name != ADD]
            if earlier and earlier[0].value != amount:
                raise LabError(f"line {earlier[0].line} sets {name} for {person.student} too.")
        except LabError as error:
            advice = " One who has handed nothing in is known only with --sheet or --roster."
            advice *= isinstance(error, Unknown) and not people.is_complete
            raise table.error(row, f"{error}{advice}") from None
        # A reason that was typed with commas, and without quotes, runs on past the last column.
        words = [row[reason], *row.texts[len(table.header.fields) :]]
        text = unguarded(f"{table.delimiter} ".join(filter(None, words)))
        found.setdefault(person, []).append(Adjustment(row.line, name, amount, text))
    return found


def _table(path: Path) -> Table:
    """Where Excel expects semicolons, it shows a row with commas in one cell, and saves it so."""

    def apart(row: Row) -> Row:
        is_one_cell = "," in row[0] and not any(row.texts[1:])
        return row_of(split(row[0], ",")[0].texts, row.line) if is_one_cell else row

    def is_header(row: Row, below: Row) -> bool:
        is_split_below = not below.fields or len(apart(below).fields) > 2
        names = set(map(folded, apart(row).texts))
        return set(COLUMNS[:3]) <= names and is_split_below and ";" not in "".join(names)

    table = Table(path, is_header, f"needs a header row {','.join(COLUMNS)}, and rows like it.")
    if apart(table.header) is not table.header:
        table.delimiter = ","
    table.header, table.rows = apart(table.header), list(map(apart, table.rows))
    return table


def _amount(table: Table, row: Row, name: str, most: dict[str, float]) -> float:
    column = table.column("value") or 0
    text, following = row[column], row[column + 1]
    if table.delimiter == "," and text[-1].isdigit() and re.fullmatch(r"\d{1,2}", following):
        raise LabError(f"{text},{following} is split by its comma. Write {text}.{following}")
    is_days = name in (DAYS_LATE, EXTENSION)
    amount = table.number(re.sub(r"(?i) ?days?$" if is_days else r"(?i) ?(points?|pts)$", "", text))
    if amount is None:
        kind = "days" if is_days else "points"
        raise LabError(f"{text!r} is not a plain number of {kind}, such as 2 or 2.5.")
    if name != ADD and amount < 0:
        raise LabError(f"{name} cannot be negative. To take points off, use {ADD}.")
    if amount > most.get(name, amount):
        raise LabError(f"{name} is out of {most[name]:g}, not {text}. For a bonus, use {ADD}.")
    return amount


def _pair(people: People, student: str, partner: str) -> Person:
    other = people.find(partner)
    try:
        person = people.find(student)
    except Unknown:
        if people.is_complete:
            raise
        person = Person(unguarded(student), unguarded(student))
        check = f"Give --sheet or --roster to check the name.{people.nearest(student)}"
        person.doubts.append(f"Known from {NAME} alone. {check}")
        people.all.append(person)
    if person in other.lineage:
        raise LabError(f"{student} and {partner} each lead to the other. Keep one row.")
    if person.partner not in (None, other) and not person.is_member:
        raise LabError(f"{student} has two partners. Only one's work can count.")
    if other.work is None:
        raise LabError(f"{partner} has handed nothing in. The value is the one whose work counts.")
    person.partner, person.is_member = other, False
    return person
