"""Moodle: its download of all submissions, and its offline grading worksheet."""

import re
import unicodedata
from pathlib import Path

from trpo_lab.errors import LabError

from ..sheets import Seat, Sheet
from ..submission import Named, Platform, Submission
from ..tables import Row, Table, folded, number

# A participant's name and id, or a group's. The default group has no id.
_FOLDER = re.compile(
    r"(?P<name>.+?)(_(?P<id>\d+))?_assignsubmission_(file|onlinetext)_?(?P<file>.*)"
)
_PARTICIPANT = re.compile(r"([^\d@.,\-]+?) ?(\d+)")  # "Participant 123", in any language
_GROUP = ("group", "gruppe", "groupe", "grupo", "gruppo", "groep", "グループ")
_WRONG_EXPORT = (
    "is Moodle's gradebook export, which has no participant ids. Use the grading worksheet: in the "
    "assignment's settings, under Feedback types, tick Offline grading worksheet; then choose "
    "Download grading worksheet on its page of submissions."
)


class Worksheet(Sheet):
    takes_comments = has_own_ids = True

    @staticmethod
    def is_header(path: Path, row: Row, below: Row) -> bool:
        names = set(map(folded, row.texts))
        if any("(real)" in name or "last downloaded from" in name for name in names):
            raise LabError(f"{path} {_WRONG_EXPORT}")
        in_words = len(names) > 4 and not re.search(r"\d", "".join(names))
        return "identifier" in names or (in_words and _has_participant(row, below))

    @staticmethod
    def fits(table: Table) -> bool:
        has_participant = bool(table.rows) and _has_participant(table.header, table.rows[0])
        return has_participant or table.column("identifier") is not None

    def own_id_column(self) -> int | None:
        return self.table.column("identifier") or self.first

    def grade_columns(self) -> list[int]:
        """In another language, it is followed by the maximum, which is alike in every row."""
        if named := super().grade_columns():
            return named
        values = [{number(row[i], ".") for row in self.rows} for i in range(len(self.headings))]
        return [i - 1 for i, x in enumerate(values) if len(x) == 1 and all(x)][-1:]

    def seat(self, row: Row) -> Seat:
        ids, column = [row[i] for i in self.id_columns], self.table.column
        label = _PARTICIPANT.fullmatch(ids[0])
        group = row[column(*_GROUP) or self.column - 1]
        name = column("full name")
        is_blind = name is None and column("status") == self.first + 1
        name_text = (
            label[1] if label and is_blind else row[self.first + 1 if name is None else name]
        )
        ids[0] = label[2] if label else ids[0]
        return Seat(row, ids, name_text, _as_folder(group), _days_late(row[column("status")]))

    def stated_maximum(self) -> str:
        return self.rows[0][self.column + 1] if self.rows else ""

    def maximum(self) -> float | None:
        """Moodle never groups thousands."""
        return number(self.written_most, ".") or number(self.written_most, ",")


class Moodle(Platform):
    name = "Moodle"
    sheet = Worksheet
    feedback_upload = "Upload multiple feedback files"

    @staticmethod
    def names(top: str) -> bool:
        return bool(_FOLDER.fullmatch(top))

    def read(self, path: str) -> Named | None:
        top, _, rest = path.partition("/")
        if not (match := _FOLDER.fullmatch(top)):
            return None
        student = top.partition("_assignsubmission_")[0]
        one = Submission(student, match["id"] or student, platform=Moodle, name=match["name"])
        one.reply = f"{student}_assignsubmission_file_/"
        # The number in a group's folder is the group's, so only its name can tell.
        one.group = _as_folder(match["name"])
        return Named(one, rest or match["file"])

    @staticmethod
    def reply_to(seat: Seat) -> str:
        name = re.sub(r"[\W_]+", " ", seat.name).strip()
        return f"{name}_{seat.id}_assignsubmission_file_/"


def _has_participant(header: Row, row: Row) -> bool:
    first = next((i for i, text in enumerate(header.texts) if text), 0)
    return folded(header[first]) != "username" and bool(_PARTICIPANT.fullmatch(row[first]))


def _days_late(status: str) -> float | None:
    """From "Submitted for grading - 2 days 3 hours late". Moodle rounds that down."""
    if not (late := re.search(r"\d[\w ]* late\b", status, re.IGNORECASE)):
        return 0 if status.lower().startswith("submitted") else None
    days = {"year": 365, "day": 1, "hour": 1 / 24, "min": 1 / 1440, "sec": 1 / 86400}
    parts = re.findall(rf"(\d+) ({'|'.join(days)})", late[0].lower())
    return sum(int(count) * days[unit] for count, unit in parts) + 1e-5


def _as_folder(group: str) -> str:
    """What Moodle leaves of a group's name in a file's."""
    name = unicodedata.normalize("NFC", group).replace("_", " ")
    return " ".join(re.sub(r"""&?amp;|[&<>"`|':\\/]""", "", name).split())
