"""The solutions toggle. It selects where answers come from, and edits no one's file."""

import os
from collections.abc import Collection
from pathlib import Path

from trpo_lab import kit
from trpo_lab.errors import LabError
from trpo_lab.files import read_json, write_json

VERSION = 1
VARIABLE = "TRPO_LAB_SOLUTIONS"


def reference_file() -> Path:
    path = kit.HOME / "solutions" / "exercises.py"
    if not path.is_file():
        raise LabError("This copy of the lab has no solutions: it is the students' hand-out.")
    return path


def switched_on(exercises: Collection[str]) -> set[str]:
    """Those of the exercises for which the reference stands in while they are blank."""
    forced = os.environ.get(VARIABLE, "")
    if forced == "0" or not (kit.HOME / "solutions" / "exercises.py").is_file():
        return set()
    return set(exercises) if forced == "1" else _stored() & set(exercises)


def switch(on: bool, exercises: Collection[str]) -> None:
    chosen = set(exercises)
    if on:
        reference_file()
    if on or _state_file().exists():
        now = _stored() | chosen if on else _stored() - chosen
        write_json(_state_file(), {"version": VERSION, "on": sorted(now)})


def _stored() -> set[str]:
    path = _state_file()
    return set(read_json(path, VERSION).get("on", ())) if path.exists() else set()


def _state_file() -> Path:
    # An installed kit has no folder of its own to write in.
    home = kit.ROOT if (kit.ROOT / "lab").is_dir() else Path.home()
    return home / ".trpo-lab" / "solutions.json"
