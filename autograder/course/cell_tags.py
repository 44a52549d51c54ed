"""What a cell of a chapter is, by nbgrader's metadata and by ours."""

import re
from typing import Any

STUDENT_CELL = "student"  # the tag of the cell for a name and collaborators
QUESTION = re.compile(r"\*\*Question( \d+)?\.?\*\*( \([\d.]+ points?\))?\.?")


def tags(cell: dict[str, Any]) -> dict[str, Any]:
    metadata = cell.get("metadata")
    tags = metadata.get("nbgrader") if isinstance(metadata, dict) else None
    return tags if isinstance(tags, dict) else {}


def name_of(cell: dict[str, Any]) -> str:
    return str(tags(cell).get("grade_id", ""))


def is_model_answer(cell: dict[str, Any]) -> bool:
    marked = any(tags(cell).get(key) for key in ("solution", "grade")) or "points" in tags(cell)
    return cell["cell_type"] == "markdown" and marked


def is_students_own(cell: dict[str, Any]) -> bool:
    metadata = cell.get("metadata")
    return isinstance(metadata, dict) and metadata.get("tags") == [STUDENT_CELL]
