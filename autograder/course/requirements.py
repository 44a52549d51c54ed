"""What students and Gradescope install. The one list is the kit's pyproject.toml."""

import re
from typing import Any

from trpo_lab import kit

from ..rubric import tomllib

INSTRUCTORS_ONLY = {"jinja2", "jupytext", "pyseccomp"}
INSTRUCTORS_ONLY |= {"markdown-it-py", "mdit-py-plugins", "latex2mathml", "nh3"}  # for the pages


def _project() -> dict[str, Any]:
    return tomllib.loads((kit.HOME / "pyproject.toml").read_text(encoding="utf-8"))["project"]


def name_in(line: str) -> str:
    return re.split(r"[^\w-]", line)[0]


def for_students() -> list[str]:
    return [line for line in _project()["dependencies"] if name_in(line) not in INSTRUCTORS_ONLY]


def for_notebooks() -> list[str]:
    return _project()["optional-dependencies"]["notebook"]


def tested_torch() -> str:
    lines = (kit.HOME / "requirements.txt").read_text(encoding="utf-8").splitlines()
    return next(line for line in lines if line.startswith("torch"))
