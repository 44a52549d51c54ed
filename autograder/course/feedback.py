"""What goes back to students: a page each, a zip of them for the platform, and a comment."""

import html
import re
import unicodedata
import zipfile
from pathlib import Path

from trpo_lab.files import write_atomic
from trpo_lab.homework.answers.work import path_in

from .collect import CANVAS, MOODLE
from .folder import Course
from .handed_in import HandedIn, digest
from .markup import inlined
from .pages import render
from .people import Person
from .results import Result, file_name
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

    Returns what to say of it. Blackboard has no such upload.
    """
    platform = next((x.submission.platform for x in people if x.submission), "")
    if platform not in (CANVAS, MOODLE):
        return ""
    partial, left_out = out / f".{ZIP}.partial", []
    with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
        for person in people:
            if start := _reply(person, platform):
                archive.write(path_in(out, page_of(person)), f"{start}feedback.html")
            elif person.work:
                left_out.append(person.student)
    partial.replace(out / ZIP)
    where = "Re-Upload Submissions" if platform == CANVAS else "Upload multiple feedback files"
    more = f" It cannot carry the pages of: {', '.join(left_out)}." * bool(left_out)
    return f"For {platform}'s {where}: {out / ZIP}.{more}"


def _reply(person: Person, platform: str) -> str:
    if person.submission:
        return person.submission.reply
    # Where Moodle has groups, it would take a participant's id for a group's.
    has_groups = person.lineage[-1].is_group
    if platform == MOODLE and person.partner and person.seats and not has_groups:
        name = re.sub(r"[\W_]+", " ", person.seats[0].name).strip()
        return f"{name}_{person.seats[0].id}_assignsubmission_file_/"
    return ""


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
