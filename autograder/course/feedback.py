"""What goes back to students: a page each, a zip of them for the platform, and a comment."""

import html
import re
import unicodedata
import zipfile
from pathlib import Path

from trpo_lab.files import write_atomic
from trpo_lab.homework.answers.folders import path_in

from .folder import Course
from .handed_in import HandedIn, digest
from .markup import inlined
from .pages import render
from .people import Person
from .results import Result, file_name
from .submission import Platform
from .totals import Grade
from .written import Paper

ZIP = "feedback.zip"
COMMENT_START = "TRPO lab, total: "  # by which a later run knows a comment as its own


def page_of(person: Person) -> str:
    """Its path in the grades' folder. It keeps the letters of a name in any script."""
    name = unicodedata.normalize("NFC", person.student)
    if name.isascii():
        return f"feedback/{file_name(name)}.html"
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" else "_" for c in name[:40])
    return f"feedback/{re.sub('_+', '_', kept).strip('_')}-{digest(person.student)}.html"


def write_page(
    out: Path, course: Course, paper: Paper, grade: Grade, result: Result | None, handed: HandedIn
) -> None:
    page = render(
        "feedback",
        title=course.config.title or "TRPO lab",
        numbers={exercise.name: exercise.number for exercise in course.assignment.graded},
        grade=grade,
        repairs=result.repairs if result else [],
        questions=paper.questions,
        answers=handed.answers,
        address=inlined(handed.attachments),
    )
    write_atomic(path_in(out, page_of(grade.person)), page)


def remove_other_pages(out: Path, people: list[Person]) -> None:
    ours = {path_in(out, page_of(person)) for person in people}
    for stale in set((out / "feedback").glob("*.html")) - ours:
        stale.unlink()


def write_zip(out: Path, people: list[Person]) -> str:
    """Named as the download was, by which the platform knows whose each page is.

    Returns what to say of it. Not every platform has such an upload.
    """
    platform = next((x.submission.platform for x in people if x.submission), None)
    if not (platform and platform.feedback_upload):
        return ""
    partial, left_out = out / f".{ZIP}.partial", []
    with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
        for person in people:
            if start := _reply(person, platform):
                archive.write(path_in(out, page_of(person)), f"{start}feedback.html")
            elif person.work:
                left_out.append(person.student)
    partial.replace(out / ZIP)
    more = f" It cannot carry the pages of: {', '.join(left_out)}. Send those by hand."
    return f"For {platform.name}'s {platform.feedback_upload}: {out / ZIP}.{more * bool(left_out)}"


def _reply(person: Person, platform: type[Platform]) -> str:
    if person.submission:
        return person.submission.reply
    # Where a download has groups, the platform would take a student's id for a group's.
    has_groups = person.lineage[-1].is_group
    is_partner = person.partner and person.seats and not has_groups
    return platform.reply_to(person.seats[0]) if is_partner else ""


def comment(grade: Grade) -> str:
    """For the sheet's comment column, which the platforms show as HTML."""
    items = grade.code + grade.written
    lines = [f"{COMMENT_START}{grade.total:g} out of {sum(x.most for x in items):g}.", *grade.told]
    for item in items:
        if item.points != item.most or item.comment:
            said = item.comment or (item.score.explanation if item.score else "")
            lines.append(f"{item.label}: {item.points:g} of {item.most:g}. {said}")
    text = "<br>".join(html.escape(" ".join(line.split()), quote=False) for line in lines)
    return text.encode("ascii", "xmlcharrefreplace").decode()  # whatever the sheet's encoding
