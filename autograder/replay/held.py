"""What a replay reports. It is plain data, so the grader reads it without torch."""

from dataclasses import dataclass, field

END = "end"  # the moment at which a file has run
STRICTLY = "strictly "  # before a moment: in a replay where every error ends its cell
# What a name may hold, the likeliest to be an answer first.
STATES = WRITTEN, STANDBY, BROKEN, BEGUN, BLANK, ABSENT = (
    "written",
    "standby",  # only in a text cell, or in one that writes a file
    "broken",
    "begun",
    "blank",
    "absent",
)


@dataclass
class Held:
    """The versions of one exercise in one file. A version is known by the moment of its use."""

    state: str = ABSENT
    last: str = END
    tested: str = ""  # the moment of its last test_once
    earlier: list[str] = field(default_factory=list)  # at which other versions were replaced
    origins: dict[str, str] = field(default_factory=dict)  # moment -> where that one is defined
    guessed: bool = False  # a cell was carried on past an error, and then replaced a name
    problem: str = ""  # why a statement that defines it did not run
