"""Which files of a folder are a student's own, and their names on any system."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from trpo_lab.errors import LabError
from trpo_lab.homework.answers.cells import MAX_FILE_BYTES

CLUTTER = {"__MACOSX", "__pycache__", "site-packages", "node_modules", "venv"}
KIT_FOLDERS = {"solutions", "autograder", "tests", "benchmarks", "docs", "runs", "build"}
# What this package holds or once held, but for exercises.py. A student may add modules beside it.
OURS = """
    __init__ __main__ cli errors figures files functions homework kit lesson methods presets rl runs
    parts settings step train
    advantages answers baselines checks critics envs heads metrics networks observations pendulum
    policies rollouts updates
""".split()  # noqa: SIM905
Files = dict[str, bytes]  # by path, with / between folders


def contents(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise LabError(f"{path.name} is larger than {MAX_FILE_BYTES // 10**6} MB.")
    return path.read_bytes()


def name_in(root: Path, path: Path) -> str:
    """Through bytes, so that a name is read as UTF-8 whatever the locale is."""
    return os.fsencode(path.relative_to(root).as_posix()).decode("utf-8", "replace")


def path_in(root: Path, name: str) -> Path:
    """Through bytes, so that any name can be written on any system."""
    return root / os.fsdecode(re.sub(r'[<>:"|?*\x00-\x1f]', "_", name).encode("utf-8", "replace"))


def files_under(folder: Path) -> Iterator[Path]:
    """A folder's files, without links, clutter, or the parts of a copy of the lab that are ours."""
    for parent, folders, names in os.walk(folder):
        skip = CLUTTER | KIT_FOLDERS if "trpo_lab" in folders else CLUTTER
        is_environment = "pyvenv.cfg" in names or "conda-meta" in folders
        if parent.endswith("-packages") or (is_environment and Path(parent) != folder):
            folders[:], names = [], []  # Python's, under whatever name
        folders[:] = sorted(f for f in folders if f not in skip and not f.startswith("."))
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            if path.is_file() and not path.is_symlink() and not is_ours(path.parts):
                yield path


def is_ours(parts: tuple[str, ...]) -> bool:
    pairs = zip(parts, parts[1:], strict=False)
    return any(above == "trpo_lab" and part.removesuffix(".py") in OURS for above, part in pairs)


def without_the_kit(files: Mapping[str, bytes]) -> Files:
    """The same choice as `files_under` makes, for files that came from an archive."""
    homes = {
        name.partition("/trpo_lab/")[0] for name in map("/".__add__, files) if "/trpo_lab/" in name
    }
    skip = tuple(f"{home}/{folder}/" for home in homes for folder in KIT_FOLDERS)
    return {
        name: data
        for name, data in files.items()
        if not f"/{name}".startswith(skip) and not is_ours(PurePosixPath(name).parts)
    }
