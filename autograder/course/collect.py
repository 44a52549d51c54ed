"""Telling whose files are whose, in a folder of students or a platform's download."""

import os
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from pathlib import Path

from trpo_lab.errors import LabError
from trpo_lab.files import decode
from trpo_lab.homework.answers.work import files_under

from ..archives import UNREADABLE, Entry, entry_of, is_clutter, is_submission, zip_entries

CANVAS, MOODLE, BLACKBOARD = "Canvas", "Moodle", "Blackboard"
TIMESTAMP = "timestamp.txt"  # nbgrader's
# A participant's name and id, or a group's. The default group has no id.
_MOODLE = re.compile(
    r"(?P<name>.+?)(_(?P<id>\d+))?_assignsubmission_(file|onlinetext)_?(?P<file>.*)"
)
_BLACKBOARD = re.compile(r"(?P<who>.+?)_attempt_(?P<when>\d{4}(-\d\d){5})(_(?P<file>.+)|\.txt)")
_UPLOAD = r"_((?P<upload>\d+)_(?P<file>.+)|(text|link)\.html)"
_ANONYMOUS = re.compile(r"(?P<name>)(?P<late>LATE_)?(?P<id>anon_[A-Za-z\d]{5})" + _UPLOAD)
_CANVAS = re.compile(r"(?P<name>.*?)_(?P<late>LATE_|late_)?(?P<id>\d+)" + _UPLOAD)
_PATTERNS = _MOODLE, _BLACKBOARD, _ANONYMOUS, _CANVAS
_NOT_A_SUBMISSION = re.compile(r"(readme.*|thumbs\.db|desktop\.ini|.*\.(csv|xlsx?|toml|md))", re.I)


@dataclass
class Submission:
    student: str  # unique in the class
    id: str  # what the download knows them by
    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    platform: str = ""
    name: str = ""  # a person's or a group's, as the platform spells it in a file's name
    reply: str = ""  # how the name of a file must begin for the platform to take it as feedback
    when: datetime | None = None  # it was handed in
    is_late: bool = False  # Canvas says so, and not by how much

    @property
    def is_anonymous(self) -> bool:
        return self.platform == CANVAS and self.id.startswith("anon_")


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
    if len(tops) != 1 or not inner or _MOODLE.fullmatch(min(tops)):
        return entries
    from_platform = any(p.fullmatch(n) for n in names for p in _PATTERNS)
    one_students = names & {"trpo_lab", "lab", "trpo.ipynb", "exercises.py"}
    return inner if from_platform or not (only_platforms or one_students) else entries


def _is_clutter(name: str) -> bool:
    """Moodle writes "." for a missing first name, which makes no hidden file."""
    return is_clutter(re.sub(r"(^|/)\.+(?!_)(?=[^/]*_assignsubmission_)", r"\1x", name))


def _group(entries: list[Entry], path: Path) -> list[Submission]:
    found: dict[str, Submission] = {}
    versions: dict[tuple[str, str], list[tuple[int, Entry]]] = {}
    usernames = _blackboard_usernames(entries)
    loose = [
        e.name for e in entries if "/" not in e.name and not _NOT_A_SUBMISSION.fullmatch(e.name)
    ]
    is_canvas = 2 * sum(bool(_from_canvas(name)) for name in loose) > len(loose)
    for entry in entries:
        top, slash, rest = entry.name.partition("/")
        order, series = 0, ""  # within a series, only the latest files count
        if match := _MOODLE.fullmatch(top):
            student, file = top.partition("_assignsubmission_")[0], rest or match["file"]
            one = Submission(student, match["id"] or student, platform=MOODLE, name=match["name"])
            one.reply = f"{student}_assignsubmission_file_/"
        elif not slash and (match := _BLACKBOARD.fullmatch(top)):
            username = usernames[match["who"]]
            one = Submission(username, username, platform=BLACKBOARD)
            file, order = match["file"], int(match["when"].replace("-", ""))
            with suppress(ValueError):
                one.when = datetime.strptime(match["when"], "%Y-%m-%d-%H-%M-%S")
        elif not slash and is_canvas and (match := _from_canvas(top)):
            student = "_".join(filter(None, [match["name"], match["id"]]))
            one = Submission(student, match["id"], platform=CANVAS, name=match["name"])
            one.is_late = bool(match["late"])
            one.reply = top[: match.start("file")] if match["upload"] else ""
            # An attempt has no name twice, so that comes of one download unpacked over another.
            file = series = match["file"] or "text.html"
            order = int(match["upload"] or 0)
        elif slash or not _NOT_A_SUBMISSION.fullmatch(top):
            student = top if slash else re.sub(r"(\.(ipynb|tar))?\.\w+$", "", top)
            one, file = Submission(student, student), rest if slash else top
        else:
            continue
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
        if one.platform == CANVAS:
            one.entries = _without_numbers(one.entries)
        elif not one.platform:  # on a platform, such a file would be the student's own word
            one.when = _timestamp(one.entries)
    if not found:
        raise LabError(f"There is no submission in {path}.")
    return sorted(found.values(), key=lambda submission: submission.student)


def _from_canvas(name: str) -> re.Match[str] | None:
    return _ANONYMOUS.fullmatch(name) or _CANVAS.fullmatch(name)


def _without_numbers(entries: list[Entry]) -> list[Entry]:
    """Canvas renames a second helpers.py to helpers-1.py, which no notebook could import."""
    plain = [re.sub(r"-\d{1,2}(?=(\.\w+)+$)", "", entry.name) for entry in entries]
    counts, pairs = Counter(plain), zip(entries, plain, strict=True)
    return [replace(entry, name=name) if counts[name] == 1 else entry for entry, name in pairs]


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
