"""Writing files so that an interruption or a second run loses nothing, and reading them."""

import csv
import io
import json
import logging
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from trpo_lab.errors import LabError

LOCK = ".trpo-lab.lock"


def decode(data: bytes) -> str:
    return decoding(data).unicode_markup


def decoding(data: bytes) -> Any:
    """By its byte order mark, else as UTF-8, else as Windows writes it."""
    from bs4 import UnicodeDammit

    logging.getLogger("bs4.dammit").disabled = True  # it warns of an empty file
    return UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"])


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of a folder. The system ends the lock with this process at the latest."""
    from filelock import FileLock, Timeout

    if folder.is_file():
        raise LabError(f"{folder} is a file. Choose a new folder.")
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(timeout=0)
    except Timeout:
        raise LabError(f"Another run is writing to {folder}. Wait, or choose another.") from None
    try:
        with lock:
            try:
                yield
            finally:
                with suppress(OSError):  # Windows removes it on release
                    (folder / LOCK).unlink()
    finally:
        with suppress(OSError):  # if nothing was written, leave nothing
            for path in made:
                path.rmdir()


def write_atomic(path: Path, content: str | bytes) -> None:
    """Afterwards `path` holds all of the old content or all of the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        partial.write_bytes(
            content.encode("utf-8", "replace") if isinstance(content, str) else content
        )
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, data: Mapping[str, Any]) -> None:
    write_atomic(path, json.dumps(data, indent=1) + "\n")


def read_json(path: Path, version: int) -> dict[str, Any]:
    """Read one of our JSON files, whose format must be `version` or older."""
    try:
        data = json.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise LabError(f"Cannot read {path}: {error}") from error
    check_version(data, version, path)
    return data


def check_version(data: object, version: int, path: Path) -> None:
    found = data.get("version") if isinstance(data, dict) else None
    if not isinstance(found, int):
        raise LabError(f"{path} needs a format version, as a plain number: version = {version}.")
    if found > version:
        raise LabError(f"{path} has format version {found}, from a newer trpo-lab. Please upgrade.")


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    """A CSV table in which no text can be taken for a formula by a spreadsheet."""
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(map(_as_text, columns))
    writer.writerows([_as_text(row.get(column, "")) for column in columns] for row in rows)
    return out.getvalue()


def _as_text(cell: Any) -> Any:
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return "'" + cell if risky else cell


def unused(path: Path) -> Path:
    """`path`, or the first of path-2, path-3, ... that does not exist."""
    candidate, number = path, 1
    while candidate.exists():
        number += 1
        candidate = path.with_name(f"{path.name}-{number}")
    return candidate


def is_empty(folder: Path) -> bool:
    """But for what a run leaves that was killed before it wrote anything."""
    inside = folder.iterdir() if folder.exists() else ()
    return all(path.name == LOCK or path.match(".*.partial") for path in inside)


def require_empty(folder: Path) -> None:
    if folder.is_file():
        raise LabError(f"{folder} is a file. Choose a new folder.")
    if not is_empty(folder):
        raise LabError(f"{folder} exists and is not empty. Choose a new folder.")
