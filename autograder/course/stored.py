"""An assignment as the files that `trpo_lab.homework.assignment` reads."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from trpo_lab.homework.assignment import VERSION, Assignment
from trpo_lab.homework.exercise import Behaviour, Exercise


def data_files(assignment: Assignment, references: Iterable[str] = ()) -> dict[str, str]:
    """`references` lead from the files' folder to an instructor's own exercises."""
    index = {
        "version": VERSION,
        "chapters": assignment.chapters,
        "exercises": list(assignment.exercises),
        "given": assignment.given,
        "references": list(references),
    }
    files = {f"{name}.json": _text(e) for name, e in assignment.exercises.items()}
    return files | {"assignment.json": json.dumps(index, indent=1) + "\n"}


def _text(exercise: Exercise) -> str:
    """A line for each case and each mistake."""
    data: dict[str, Any] = {"version": VERSION} | asdict(exercise, dict_factory=_without_defaults)
    del data["number"]
    rows = {key: data.pop(key) for key in ("cases", "mistakes")}
    lists = [
        f'"{key}": [\n' + ",\n".join(json.dumps(row, separators=(",", ":")) for row in items)
        for key, items in rows.items()
    ]
    return json.dumps(data)[:-1] + ",\n" + "\n],\n".join(lists) + "\n]}\n"


def _without_defaults(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    usual = vars(Behaviour()) if fields[0][0] == "kind" else {}
    return {key: value for key, value in fields if key not in usual or value != usual[key]}
