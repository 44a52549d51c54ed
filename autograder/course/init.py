"""`trpo-lab init`: a new course, which starts as the kit's homework."""

from pathlib import Path

from trpo_lab import kit
from trpo_lab.files import require_empty, write_atomic

from ..rubric import DEFAULT
from .config import NAME
from .folder import CHAPTERS, TEMPLATES, read_course
from .generate import generate

_COPIES = {
    NAME: TEMPLATES / NAME,
    "rubric.toml": DEFAULT,
    "chapters/trpo.py": CHAPTERS / "trpo.py",
    **{f"chapters/_{file.name}": file for file in CHAPTERS.glob("*.py") if file.stem != "trpo"},
    "exercises/_example.py": CHAPTERS.with_name("example.py"),
    "README.md": kit.HOME / "docs" / "course.md",
}


def init(folder: Path) -> None:
    require_empty(folder)
    for name, source in _COPIES.items():
        write_atomic(folder / name, source.read_bytes())
    generate(read_course(folder))
