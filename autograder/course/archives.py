"""Copying one student's files, and unpacking their archives, within stated limits."""

import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from trpo_lab.errors import LabError
from trpo_lab.homework.answers.cells import MAX_FILE_BYTES
from trpo_lab.homework.answers.find import CLUTTER, NOT_CODE

MAX_BYTES = 100_000_000  # of one submission, unpacked
MAX_FILES = 2000
MAX_NESTING = 3  # archives within archives
MAX_FOLDERS = 20  # in one path
UNREADABLE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, OSError, RuntimeError)


@dataclass(frozen=True)
class Entry:
    """A file, on disk or in an archive, that has not been read yet."""

    name: str  # with / between folders
    size: int
    open: Callable[[], Any]  # gives a binary file


def zip_entries(archive: zipfile.ZipFile) -> Iterator[Entry]:
    for info in archive.infolist():
        name = info.filename
        if not info.flag_bits & 0x800:  # macOS writes UTF-8 without saying so
            try:
                name = name.encode("cp437").decode("utf-8")
            except UnicodeError:
                name = info.filename
        name = name.replace("\\", "/")
        if not name.endswith("/") and info.external_attr >> 28 != 0xA:  # not a folder or a link
            yield Entry(name, info.file_size, partial(archive.open, info))


def is_clutter(name: str) -> bool:
    parts = PurePosixPath(name).parts
    return any(part in CLUTTER or (part.startswith(".") and part != "..") for part in parts)


class Unpacker:
    """Raises LabError as soon as a limit is passed. Sizes are checked before any reading."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.bytes, self.files = folder, 0, 0
        self.notes: list[str] = []
        self.unreadable: list[str] = []

    def add(self, entry: Entry, inside: str = "", depth: int = 0) -> None:
        name, parts = inside + entry.name, PurePosixPath(entry.name).parts
        if ".." in parts or re.match(r"/|\w:", entry.name):
            raise LabError(f"The path {entry.name[:100]} leads out of its archive.")
        if is_clutter(entry.name) or Path(name).suffix.lower() in NOT_CODE:
            return
        if len(parts) > MAX_FOLDERS:
            raise LabError(f"A file is more than {MAX_FOLDERS} folders deep.")
        is_archive = name.lower().endswith((".zip", ".tar", ".tgz", ".gz"))
        if entry.size > (MAX_BYTES if is_archive else MAX_FILE_BYTES):
            limit = (MAX_BYTES if is_archive else MAX_FILE_BYTES) // 10**6
            return self.unreadable.append(f"{name} is larger than {limit} MB.")
        self._count(entry.size)
        # Through bytes, so that any name can be written whatever the locale is.
        target = self.folder / os.fsdecode(re.sub(r'[<>:"|?*\x00-\x1f]', "_", name).encode())
        try:
            with entry.open() as source:
                data = source.read(entry.size)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(data)
            if data.startswith((b"PK\x03\x04", b"\x1f\x8b")) or data[257:262] == b"ustar":
                del data
                self._unpack(target, name, depth + 1)
        except (*UNREADABLE, NotImplementedError, ValueError) as error:
            self.unreadable.append(f"{name} could not be unpacked: {str(error)[:100]}.")

    def _count(self, size: int) -> None:
        self.bytes, self.files = self.bytes + size, self.files + 1
        if self.bytes > MAX_BYTES or self.files > MAX_FILES:
            raise LabError(f"It unpacks to over {MAX_BYTES // 10**6} MB or {MAX_FILES} files.")

    def _unpack(self, path: Path, name: str, depth: int) -> None:
        """Put a folder of the archive's contents where the archive was."""
        if depth > MAX_NESTING:
            raise LabError(f"Its archives are nested more than {MAX_NESTING} deep.")
        aside = path.replace(self.folder / f".archive{depth}")
        if zipfile.is_zipfile(aside):
            with zipfile.ZipFile(aside) as archive:
                for entry in zip_entries(archive):
                    self.add(entry, f"{name}/", depth)
        else:
            with tarfile.open(aside) as tar:
                for number, member in enumerate(tar):
                    # Even to skip a member, a tar must decompress it.
                    if member.offset_data + member.size > MAX_BYTES or number > 10 * MAX_FILES:
                        self._count(MAX_BYTES + 1)
                    if member.isfile():
                        entry = Entry(member.name, member.size, partial(tar.extractfile, member))
                        self.add(entry, f"{name}/", depth)
        aside.unlink()
        self.notes.append(f"{name}: unpacked")
