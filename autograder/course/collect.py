"""Telling whose files are whose, in a folder of students or a platform's download."""

import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from trpo_lab.errors import LabError
from trpo_lab.files import decode
from trpo_lab.homework.answers.work import files_under

from ..archives import UNREADABLE, Entry, entry_of, is_clutter, is_submission, zip_entries

_MOODLE = re.compile(r"(?P<name>.+)_(?P<id>\d+)_assignsubmission_(file|onlinetext)_?(?P<file>.*)")
_BLACKBOARD = re.compile(r"(?P<who>.+?)_attempt_(?P<when>\d{4}(-\d\d){5})(_(?P<file>.+)|\.txt)")
_CANVAS = re.compile(
    r"(?P<name>.+?)_(LATE_|late_)?(?P<id>\d+)_((?P<when>\d+)_(?P<file>.+)|(text|link)\.html)"
)
_NOT_A_SUBMISSION = re.compile(r"(readme.*|thumbs\.db|desktop\.ini|.*\.(csv|xlsx?|toml|md))", re.I)


@dataclass
class Submission:
    student: str  # unique in the class
    id: str  # what the platform's grade sheet knows them by
    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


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
        yield _group(_peel([e for e in zip_entries(archive) if not is_clutter(e.name)]), path)


def _folder_entries(root: Path, skip: Path | None) -> Iterator[Entry]:
    for path in sorted(root.iterdir()):
        if is_clutter(path.name) or (skip and path.resolve() == skip.resolve()):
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
    if len(tops) != 1 or not inner or _MOODLE.fullmatch(min(tops)):
        return entries
    from_platform = any(p.fullmatch(n) for n in names for p in (_MOODLE, _BLACKBOARD, _CANVAS))
    one_students = names & {"trpo_lab", "lab", "trpo.ipynb", "exercises.py"}
    return inner if from_platform or not (only_platforms or one_students) else entries


def _group(entries: list[Entry], path: Path) -> list[Submission]:
    found: dict[str, Submission] = {}
    versions: dict[tuple[str, str], list[tuple[int, Entry]]] = {}
    usernames = _blackboard_usernames(entries)
    loose = [
        e.name for e in entries if "/" not in e.name and not _NOT_A_SUBMISSION.fullmatch(e.name)
    ]
    is_canvas = 2 * sum(bool(_CANVAS.fullmatch(name)) for name in loose) > len(loose)
    for entry in entries:
        top, slash, rest = entry.name.partition("/")
        when, series = 0, ""  # within a series, only the latest files count
        if match := _MOODLE.fullmatch(top):
            student, key, file = (
                f"{match['name']}_{match['id']}",
                match["id"],
                rest or match["file"],
            )
        elif not slash and (match := _BLACKBOARD.fullmatch(top)):
            student = key = usernames[match["who"]]
            file, when = match["file"], int(match["when"].replace("-", ""))
        elif not slash and is_canvas and (match := _CANVAS.fullmatch(top)):
            student, key, file = f"{match['name']}_{match['id']}", match["id"], match["file"]
            file = series = re.sub(r"-\d{1,2}(?=(\.\w+)+$)", "", file or "text.html")
            when = int(match["when"] or 0)
        elif slash or not _NOT_A_SUBMISSION.fullmatch(top):
            student = key = top if slash else re.sub(r"(\.(ipynb|tar))?\.\w+$", "", top)
            file = rest if slash else top
        else:
            continue
        found.setdefault(student, Submission(student, key))
        if file:
            versions.setdefault((student, series), []).append((when, replace(entry, name=file)))
    for (student, _), files in versions.items():
        latest = max(when for when, _ in files)
        found[student].entries += [entry for when, entry in files if when == latest]
        found[student].notes += [
            f"{entry.name}: an earlier upload was left out"
            for when, entry in files
            if when < latest
        ]
    if not found:
        raise LabError(f"There is no submission in {path}.")
    return sorted(found.values(), key=lambda submission: submission.student)


def _blackboard_usernames(entries: list[Entry]) -> dict[str, str]:
    """From "<title>_<username>" to the username. Both may hold underscores."""
    matches = [(m, e) for e in entries if (m := _BLACKBOARD.fullmatch(e.name))]
    everyone = {match["who"] for match, _ in matches}
    title = os.path.commonprefix(list(everyone)).rpartition("_")[0]
    for match, receipt in matches:
        if not match["file"] and receipt.size < 100_000:  # it opens "Name: Ann Lee (a_lee)"
            with receipt.open() as file:
                said = re.match(r".*\((.+)\)", decode(file.read()))
            if said and match["who"].endswith("_" + said[1]):
                title = match["who"].removesuffix("_" + said[1])
                break
    return {who: who.removeprefix(title + "_") for who in everyone}
