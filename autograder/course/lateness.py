"""How late a piece of work is, and what that costs."""

import math
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from .config import Config
from .marks import Timing
from .people import Person


@dataclass(frozen=True)
class Lateness:
    days: float | None = 0  # after the deadline; None if it is late by an unknown time
    extension: float = 0

    @property
    def days_begun(self) -> int | None:
        return (
            None if self.days is None else max(0, math.ceil(round(self.days - self.extension, 9)))
        )


def days_late(author: Person, config: Config, timing: Timing) -> float | None:
    """By the download; else by the sheet; else by nbgrader."""
    work, due = author.submission, config.due or timing.due
    said = [seat.days_late for seat in author.seats if seat.days_late is not None]
    when = (work.when if work else None) or (None if said else timing.when)
    days = max(0, _after(when, due)) if when and due else max(said, default=0)
    return None if work and work.is_late and not days else days


def is_known(author: Person, config: Config, timing: Timing) -> bool:
    """Whether anything says when it came, or that it came in time."""
    work = author.submission
    has_time = bool((timing.when or (work and work.when)) and (config.due or timing.due))
    is_flagged = bool(work and work.platform and work.platform.flags_lateness)
    return has_time or is_flagged or any(seat.days_late is not None for seat in author.seats)


def _after(when: datetime, due: date) -> float:
    """A time without a zone is in the deadline's; a deadline without one, in this computer's."""
    if not isinstance(due, datetime):
        due = datetime.combine(due, time.max)
    if when.tzinfo is None:
        when = when.replace(tzinfo=due.tzinfo)
    elif due.tzinfo is None:
        due = due.astimezone()
    return (when - due) / timedelta(days=1)
