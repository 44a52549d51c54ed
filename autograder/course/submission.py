"""One student's or group's files, and what the kit asks of the platform that they came from."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from ..archives import Entry
from .sheets import Seat, Sheet

NOT_A_SUBMISSION = re.compile(r"(readme.*|thumbs\.db|desktop\.ini|.*\.(csv|xlsx?|toml|md))", re.I)


@dataclass
class Submission:
    student: str  # unique in the class
    id: str  # what the download knows them by
    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    platform: "type[Platform] | None" = None
    name: str = ""  # a person's or a group's, as the platform spells it in a file's name
    group: str = ""  # the `Seat.group` of its members, should it be a group's
    reply: str = ""  # how the name of a file must begin for the platform to take it as feedback
    when: datetime | None = None  # it was handed in
    is_late: bool = False  # the platform says so, and not by how much
    is_anonymous: bool = False


class Named(NamedTuple):
    """What the name of a file in a download says."""

    submission: Submission  # whose it is; it has no entries yet
    file: str | None  # its name as the student gave it; a receipt has none
    order: int = 0
    series: str = ""  # within a series, only the files of the highest order count


class Platform:
    """An instance reads one download. A platform's file overrides whatever it does otherwise."""

    name: str
    sheet: type[Sheet] = Sheet
    feedback_upload = ""  # what it calls its upload of a zip of feedback, if it has one
    flags_lateness = False  # so work without the flag came in time

    def __init__(self, files: list[Entry]) -> None:
        """`files` are those at the top of the download."""

    @staticmethod
    def names(top: str) -> bool:
        """Whether it may have given this name to a file or a folder at the top of a download."""
        raise NotImplementedError

    def read(self, path: str) -> Named | None:
        """None if the path is not of this platform's making."""
        raise NotImplementedError

    @staticmethod
    def as_handed_in(entries: list[Entry]) -> list[Entry]:
        """One student's files, with the platform's changes to their names undone."""
        return entries

    @staticmethod
    def reply_to(seat: Seat) -> str:
        """A `Submission.reply` for a student who handed nothing in, if it takes feedback so."""
        return ""
