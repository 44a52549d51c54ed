"""The learning platforms, a file each: how one names its downloads, and lays out its sheet."""

from pathlib import Path

from ..sheets import Sheet, read_table
from ..submission import Platform
from .blackboard import Blackboard
from .canvas import Canvas
from .moodle import Moodle

# From the file names that are least likely to match by chance. Their sheets go the other way.
PLATFORMS: tuple[type[Platform], ...] = (Moodle, Blackboard, Canvas)


def read_sheet(path: Path, column: str | None = None, id_column: str | None = None) -> Sheet:
    kinds = [platform.sheet for platform in reversed(PLATFORMS)]
    table = read_table(path, kinds, id_column)
    return next((kind for kind in kinds if kind.fits(table)), Sheet)(table, column, id_column)
