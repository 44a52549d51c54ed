"""Telling whose files are whose, in a folder of students or a platform's download."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from trpo_lab.errors import LabError
from trpo_lab.files import decode
from trpo_lab.homework.answers.choose import SUBMISSION_FILE
from trpo_lab.homework.answers.folders import files_under

from ..archives import UNREADABLE, Entry, entry_of, is_clutter, is_submission, zip_entries
from .platforms import PLATFORMS
from .submission import NOT_A_SUBMISSION, Named, Submission

TIMESTAMP = "timestamp.txt"  # nbgrader's


@contextmanager
def submissions_in(path: Path, skip: Path | None = None) -> Iterator[list[Submission]]:
    """Their entries can be read until the block ends. `skip` is a folder to leave out."""
    if path.is_dir():
        yield _group(_peel(list(_folder_entries(path, skip)), only_platforms=True), path)
        return
    if not path.exists():
        raise LabError(f"There is no file or folder {path}.")
    if path.suffix.lower() in (".ipynb", ".py") or is_submission(path):  # one student's
        yield [Submission(path.stem, path.stem, [entry_of(path, path.parent)])]
        return
    try:
        archive = zipfile.ZipFile(path)
    except UNREADABLE as error:
        raise LabError(f"{path} is not a folder, a notebook, or a zip that can be read.") from error
    with archive:
        yield _group(_peel([e for e in zip_entries(archive) if not _is_clutter(e.name)]), path)


def _folder_entries(root: Path, skip: Path | None) -> Iterator[Entry]:
    for path in sorted(root.iterdir()):
        if _is_clutter(path.name) or (skip and path.resolve() == skip.resolve()):
            continue
        if path.is_dir():
            yield replace(entry := entry_of(path, root), name=entry.name + "/")  # may be empty
            yield from (entry_of(file, root) for file in files_under(path))
        elif path.is_file():
            yield entry_of(path, root)


def _peel(entries: list[Entry], only_platforms: bool = False) -> list[Entry]:
    """Take off a folder that was put round the whole class, and is not one student's own."""
    tops = {entry.name.partition("/")[0] for entry in entries}
    inner = [replace(e, name=name) for e in entries if (name := e.name.partition("/")[2])]
    names = {entry.name.partition("/")[0] for entry in inner}
    if len(tops) != 1 or not inner:
        return entries
    if any(platform([]).read(f"{min(tops)}/") for platform in PLATFORMS):  # its folder for one
        return entries
    from_platform = any(platform.names(name) for name in names for platform in PLATFORMS)
    one_students = names & {"trpo_lab", "lab", "trpo.ipynb", "exercises.py", SUBMISSION_FILE}
    return inner if from_platform or not (only_platforms or one_students) else entries


def _is_clutter(name: str) -> bool:
    """Moodle writes "." for a missing first name, which makes no hidden file."""
    return is_clutter(re.sub(r"(^|/)\.+(?!_)(?=[^/]*_assignsubmission_)", r"\1x", name))


def _group(entries: list[Entry], path: Path) -> list[Submission]:
    found: dict[str, Submission] = {}
    versions: dict[tuple[str, str], list[tuple[int, Entry]]] = {}
    loose = [e for e in entries if "/" not in e.name]
    readers = [platform(loose) for platform in PLATFORMS]
    for entry in entries:
        readings = (reader.read(entry.name) for reader in readers)
        if not (named := next(filter(None, readings), None) or _by_its_name(entry.name)):
            continue
        one, file, order, series = named
        known = found.setdefault(one.student, one)
        known.is_late |= one.is_late
        known.when = max(filter(None, [known.when, one.when]), default=None)
        known.reply = one.reply or known.reply
        if file:
            versions.setdefault((one.student, series), []).append(
                (order, replace(entry, name=file))
            )
    for (student, _), files in versions.items():
        latest = max(order for order, _ in files)
        found[student].entries += [entry for order, entry in files if order == latest]
        found[student].notes += [
            f"{entry.name}: an earlier upload was left out"
            for order, entry in files
            if order < latest
        ]
    for one in found.values():
        if one.platform:
            one.entries = one.platform.as_handed_in(one.entries)
        else:  # on a platform, such a file would be the student's own word
            one.when = _timestamp(one.entries)
    if not found:
        raise LabError(f"There is no submission in {path}.")
    return sorted(found.values(), key=lambda submission: submission.student)


def _by_its_name(path: str) -> Named | None:
    """Without a platform, each student has a folder or a file."""
    top, slash, rest = path.partition("/")
    if not slash and NOT_A_SUBMISSION.fullmatch(top):
        return None
    student = top if slash else re.sub(r"(\.(ipynb|tar))?\.\w+$", "", top)
    return Named(Submission(student, student), rest if slash else top)


def _timestamp(entries: list[Entry]) -> datetime | None:
    """As in nbgrader's submitted/, where each of a student's assignments has one."""
    stamps = [e for e in entries if e.name.rpartition("/")[2] == TIMESTAMP and e.size < 100]
    stamps = [e for e in stamps if "trpo" in e.name.lower()] or stamps
    if len(stamps) == 1:
        with suppress(*UNREADABLE, ValueError), stamps[0].open() as file:
            text = re.sub(r" ?(UTC|Z)$", "", decode(file.read()).strip())
            when = datetime.fromisoformat(re.sub(r" ?([-+]\d\d):?(\d\d)$", r"\1:\2", text))
            return when if when.tzinfo else when.replace(tzinfo=timezone.utc)
    return None
