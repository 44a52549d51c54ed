"""Canvas: its download of submissions, and its gradebook."""

import re
from collections import Counter
from dataclasses import replace

from ...archives import Entry
from ..sheets import Sheet
from ..submission import NOT_A_SUBMISSION, Named, Platform, Submission
from ..tables import Table

_UPLOAD = r"_((?P<upload>\d+)_(?P<file>.+)|(text|link)\.html)"
_ANONYMOUS = re.compile(r"(?P<name>)(?P<late>LATE_)?(?P<id>anon_[A-Za-z\d]{5})" + _UPLOAD)
_NAMED = re.compile(r"(?P<name>.*?)_(?P<late>LATE_|late_)?(?P<id>\d+)" + _UPLOAD)
_GRADE = re.compile(r".*\(\d+\)")


class Gradebook(Sheet):
    has_own_ids = names_one_member = True

    @staticmethod
    def fits(table: Table) -> bool:
        return any(map(_GRADE.fullmatch, table.headings)) and table.column("id") is not None

    def own_id_column(self) -> int | None:
        return self.table.column("id")

    def grade_columns(self) -> list[int]:
        return self.assignments_like(_GRADE)


class Canvas(Platform):
    name = "Canvas"
    sheet = Gradebook
    feedback_upload = "Re-Upload Submissions"
    flags_lateness = True

    def __init__(self, files: list[Entry]) -> None:
        # A student's own name for a file may look like one of these, but not most students'.
        names = [file.name for file in files if not NOT_A_SUBMISSION.fullmatch(file.name)]
        self.is_ours = 2 * sum(map(self.names, names)) > len(names)

    @staticmethod
    def names(top: str) -> bool:
        return bool(_ANONYMOUS.fullmatch(top) or _NAMED.fullmatch(top))

    def read(self, path: str) -> Named | None:
        match = _ANONYMOUS.fullmatch(path) or _NAMED.fullmatch(path)
        if not (match and self.is_ours) or "/" in path:
            return None
        student = "_".join(filter(None, [match["name"], match["id"]]))
        one = Submission(student, match["id"], platform=Canvas, name=match["name"])
        one.is_late, one.is_anonymous = bool(match["late"]), match.re is _ANONYMOUS
        one.reply = path[: match.start("file")] if match["upload"] else ""
        # An attempt has no name twice, so that comes of one download unpacked over another.
        file = match["file"] or "text.html"
        return Named(one, file, order=int(match["upload"] or 0), series=file)

    @staticmethod
    def as_handed_in(entries: list[Entry]) -> list[Entry]:
        """Canvas renames a second helpers.py to helpers-1.py, which no notebook could import."""
        plain = [re.sub(r"-\d{1,2}(?=(\.\w+)+$)", "", entry.name) for entry in entries]
        counts, pairs = Counter(plain), zip(entries, plain, strict=True)
        return [replace(entry, name=name) if counts[name] == 1 else entry for entry, name in pairs]
