"""Reading and validating course.toml."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Any

from trpo_lab.errors import LabError
from trpo_lab.files import check_version

from ..rubric import toml_lines, tomllib
from .tables import nearest

VERSION = 1
NAME = "course.toml"
_NAMES = (list, 'a list of names, such as ["a", "b"]')
_KINDS: dict[str, tuple[Any, str]] = {
    "version": (int, "a whole number"),
    "title": (str, "text in quotes"),
    "due": (date, "a date and time, such as 2027-03-01T23:59:00-08:00"),
    "policy": (str, "text in quotes"),
    "chapters": _NAMES,
    "given": _NAMES,
    "skip_questions": _NAMES,
    "late": (dict, "a table, headed [late]"),
}


@dataclass(frozen=True)
class Config:
    """As it stands, this is the homework without a course."""

    title: str = ""
    due: date | None = None
    policy: str = ""
    chapters: list[str] = field(default_factory=lambda: ["trpo"])
    given: list[str] = field(default_factory=list)
    skip_questions: list[str] = field(default_factory=list)
    percent_per_day: float = 0
    path: Path = Path(NAME)
    lines: list[str] = field(default_factory=list, repr=False)

    def error(self, word: str, message: str) -> LabError:
        """An error at the first line that has this key, or else this value."""
        word = re.escape(word)
        for pattern in (
            rf"""\s*[\["']*(\w+\.)?{word}["']?\s*[=.\]]""",
            rf"[^#]*(?<!\w){word}(?!\w)",
        ):
            for number, line in enumerate(self.lines, start=1):
                if re.match(pattern, line):
                    return LabError(f"{self.path}, line {number}: {message}")
        return LabError(f"{self.path}: {message}")

    def require_known(self, names: Collection[str], known: Collection[str], kind: str) -> None:
        for name in names:
            if name not in known:
                advice = f"{nearest(name, known)} They are: {', '.join(known)}." if known else ""
                raise self.error(name, f"there is no {kind} {name}.{advice}")


def read_config(path: Path) -> Config:
    lines = toml_lines(path)
    try:
        data = tomllib.loads("\n".join(lines))
    except tomllib.TOMLDecodeError as error:
        raise _syntax_error(path, lines, error) from error
    file = Config(path=path, lines=lines)
    if isinstance(data.get("version"), int):  # a newer file may well have keys that we lack
        check_version(data, VERSION, path)
    if "percent_per_day" in data:
        raise file.error("percent_per_day", "percent_per_day belongs below a line [late].")
    file.require_known(data, _KINDS, "key")
    check_version(data, VERSION, path)
    if isinstance(data.get("due"), str):
        data["due"] = _parsed_date(data["due"])
    for key, value in data.items():
        kind, wording = _KINDS[key]
        if not isinstance(value, kind) or (kind is list and {*map(type, value)} - {str}):
            raise file.error(key, f"{key} must be {wording}.")
        if kind is list:
            data[key] = list(dict.fromkeys(value))
    late = data.pop("late", {})
    for key in late.keys() & _KINDS:
        raise file.error(key, f"{key} must stand above [late], or it is a part of that table.")
    file.require_known(late, ["percent_per_day"], "key")
    if any(type(x) not in (int, float) or not 0 <= x <= 100 for x in late.values()):
        raise file.error("percent_per_day", "percent_per_day must be a number from 0 to 100.")
    del data["version"]
    return Config(**data, **late, path=path, lines=lines)


def _parsed_date(text: str) -> date | str:
    """Only ISO dates: 03/04 is March in one country, and April in the next."""
    try:
        iso = re.sub("Z$", "+00:00", text.strip())  # Python 3.10 does not know Z
        return (date if len(iso) <= 10 else datetime).fromisoformat(iso)
    except ValueError:
        return text


def _syntax_error(path: Path, lines: list[str], error: tomllib.TOMLDecodeError) -> LabError:
    place = re.search(r"at line (\d+)", str(error))
    number = int(place[1]) if place else len(lines)
    line = lines[number - 1].strip()
    key, advice = line.partition("=")[0].strip(), ""
    if re.search("[\u201c\u201d\u2018\u2019]", line):
        advice = ' Quotes must be straight: ".'
    elif "\\" in line or "Unescaped" in str(error):
        advice = " Text with a backslash goes in 'single quotes'."
    elif key in _KINDS:
        advice = f" {key} must be {_KINDS[key][1]}."
    return LabError(f"{path}, line {number}: {str(error).partition(' (at ')[0]}.{advice}\n  {line}")
