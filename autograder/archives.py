"""Reading one student's files, and unpacking their archives, within stated limits."""

import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from trpo_lab.errors import LabError
from trpo_lab.homework.answers.cells import MAX_FILE_BYTES
from trpo_lab.homework.answers.folders import CLUTTER, Files, files_under, name_in, without_the_kit
from trpo_lab.homework.answers.work import MAX_DATA_BYTES, NOT_CODE, Work, read_work
from trpo_lab.homework.assignment import Assignment

MAX_BYTES = 100_000_000  # of one submission, unpacked
MAX_FILES = 2000
MAX_NESTING = 3  # archives within archives
MAX_FOLDERS = 20  # in one path
SUBMISSION, SUBMISSION_VERSION = b"trpo-lab submission, version ", 1  # a zip's comment
_ZIPS_INSIDE = (".pt", ".pth", ".docx", ".odt", ".pages")  # but no archives of work
UNREADABLE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, OSError, RuntimeError)


@dataclass(frozen=True)
class Entry:
    """A file, on disk or in an archive, that has not been read yet."""

    name: str  # with / between folders
    size: int
    open: Callable[[], Any]  # gives a binary file


def entry_of(file: Path, root: Path) -> Entry:
    return Entry(name_in(root, file), file.stat().st_size, partial(file.open, "rb"))


def entries_under(folder: Path) -> list[Entry]:
    return [entry_of(file, folder) for file in files_under(folder)]


def is_submission(file: Path | io.BytesIO) -> bool:
    """Whether `trpo-lab submit` made it."""
    try:
        with zipfile.ZipFile(file) as archive:
            start, version = archive.comment[: len(SUBMISSION)], archive.comment[len(SUBMISSION) :]
    except UNREADABLE:
        return False
    if start == SUBMISSION and version.isdigit() and int(version) > SUBMISSION_VERSION:
        raise LabError("The submission is from a newer trpo-lab. Please upgrade.")
    return start == SUBMISSION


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


def open_work(entries: Iterable[Entry], assignment: Assignment, notes: Iterable[str] = ()) -> Work:
    """Never raises: what is wrong with one submission must not stop the rest."""
    try:
        unpacked = Unpacker(entries)
        work = read_work(without_the_kit(unpacked.files), assignment.exercises)
    except LabError as error:
        return Work(unreadable=[f"Refused: {error}"])
    except Exception as error:
        return Work(unreadable=[f"It could not be read ({type(error).__name__})."])
    work.repairs[:0] = [*notes, *unpacked.notes]
    work.unreadable += unpacked.unreadable
    return work


class Unpacker:
    """Raises LabError as soon as a limit is passed. Sizes are checked before any reading."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.files: Files = {}
        self.bytes, self.count, self.room_for_data = 0, 0, 4 * MAX_DATA_BYTES
        self.submissions: list[str] = []
        self.notes: list[str] = []
        self.unreadable: list[str] = []
        self.lacks_pictures = False  # for want of room
        entries = list(entries)
        self.is_alone = len(entries) == 1
        for entry in entries:
            self.add(entry)
        for name in self.submissions:
            self._prefer_the_originals(name)

    def _prefer_the_originals(self, archive: str) -> None:
        """A whole folder that is handed in holds the zip that `submit` last made of it."""
        inside = [name for name in self.files if name.startswith(f"{archive}/")]
        home = PurePosixPath(archive).parent
        if all(str(home / name.removeprefix(f"{archive}/")) in self.files for name in inside):
            for name in inside:
                del self.files[name]
            self.notes.append(f"{archive}: left out, as the files that it was made from are here")

    def add(self, entry: Entry, inside: str = "", depth: int = 0) -> None:
        name, parts = inside + entry.name, PurePosixPath(entry.name).parts
        if ".." in parts or re.match(r"/|\w:", entry.name):
            raise LabError(f"The path {entry.name[:100]} leads out of its archive.")
        if is_clutter(entry.name):
            return
        if PurePosixPath(name).suffix.lower() in NOT_CODE:  # these count towards no limit
            if (
                entry.size <= min(MAX_DATA_BYTES, self.room_for_data)
                and len(parts) <= MAX_FOLDERS + 1
            ):
                self.room_for_data -= max(entry.size, 4096)
                self._read(entry, name, depth, may_be_archive=False)
            elif name.lower().endswith((".png", ".jpg")):
                self.lacks_pictures = True
            return
        if len(parts) - 1 > MAX_FOLDERS:
            raise LabError(f"A file is more than {MAX_FOLDERS} folders deep.")
        is_archive = name.lower().endswith((".zip", ".tar", ".tgz", ".gz"))
        if entry.size > (limit := MAX_BYTES if is_archive else MAX_FILE_BYTES):
            return self.unreadable.append(f"{name} is larger than {limit // 10**6} MB.")
        if not (is_archive and self.is_alone and depth == 0):  # that one only holds the submission
            self._count(entry.size)
        self._read(entry, name, depth, not name.lower().endswith(_ZIPS_INSIDE))

    def _read(self, entry: Entry, name: str, depth: int, may_be_archive: bool) -> None:
        try:
            with entry.open() as source:
                data = source.read(entry.size)
            is_archive = data.startswith((b"PK\x03\x04", b"\x1f\x8b")) or data[257:262] == b"ustar"
            if is_archive and may_be_archive:
                self._unpack(io.BytesIO(data), name, depth + 1)
            else:
                self.files[str(PurePosixPath(name))] = data
        except (*UNREADABLE, NotImplementedError, ValueError) as error:
            if isinstance(error, OSError) and error.errno:  # the disk's fault, not the file's
                raise LabError(f"{name} could not be read here: {error.strerror}.") from error
            self.unreadable.append(f"{name} could not be unpacked: {str(error)[:100]}.")

    def _count(self, size: int) -> None:
        self.bytes, self.count = self.bytes + size, self.count + 1
        if self.bytes > MAX_BYTES or self.count > MAX_FILES:
            raise LabError(f"It unpacks to over {MAX_BYTES // 10**6} MB or {MAX_FILES} files.")

    def _unpack(self, file: io.BytesIO, name: str, depth: int) -> None:
        """Its contents go in a folder of its name; those of a submission, in its place."""
        if depth > MAX_NESTING:
            raise LabError(f"Its archives are nested more than {MAX_NESTING} deep.")
        from_submit = is_submission(file)
        if from_submit and depth == 1 and self.is_alone:
            name = ""
        elif from_submit:
            self.submissions.append(name)
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                for entry in zip_entries(archive):
                    self.add(entry, name and f"{name}/", depth)
        else:
            file.seek(0)
            with tarfile.open(fileobj=file) as tar:
                for number, member in enumerate(tar):
                    # Even to skip a member, a tar must decompress it.
                    if member.offset_data + member.size > MAX_BYTES or number > 10 * MAX_FILES:
                        self._count(MAX_BYTES + 1)
                    if member.isfile():
                        entry = Entry(member.name, member.size, partial(tar.extractfile, member))
                        self.add(entry, f"{name}/", depth)
        self.notes += [f"{name}: unpacked"] * bool(name)
