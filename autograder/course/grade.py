"""`trpo-lab grade`: from a download to grades, feedback, a report and a filled-in sheet."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from trpo_lab.errors import LabError
from trpo_lab.files import LOCK, locked, read_json, require_empty, unused, write_json

from . import adjustments, feedback, reports
from .batch import SECRET_FILE, grade_class, pool_of, read_secret
from .collect import submissions_in
from .folder import Course
from .hand_set import Memory
from .handed_in import read_handed_in
from .likeness.earlier import read_earlier
from .likeness.find import likenesses
from .likeness.pages import write_scripts
from .likeness.writing import Writing, writing_of
from .marking import FOLDER, MarkingPages
from .marks import Marks
from .notebooks import notebooks
from .notices import on_lateness, on_marks, on_rubrics
from .people import People
from .platforms import read_sheet
from .results import Result, file_name
from .roster import read_roster
from .submission import Submission
from .totals import Grade, Rules
from .upload import fill
from .written import Paper

MARKER, VERSION = "grading.json", 2  # version 1 has no adjustments.csv beside it
QUIZ_MARKER = "quiz.json"
NO_MARKS = "The sheet's maximum includes the written questions, which count only with --marks."


@dataclass(frozen=True)
class Options:
    """The command's flags."""

    secret_file: Path | None = None
    marks: Sequence[Path] = ()
    name: str = "trpo"
    roster: Path | None = None
    sheet: Path | None = None
    column: str | None = None
    id_column: str | None = None
    scale: bool = False
    keep_filled: bool = False
    regrade: bool = False
    against: Sequence[Path] = ()
    jobs: int | None = None
    cluster: str | None = None


def grade(path: Path, out: Path, course: Course, options: Options) -> str:
    """Returns a summary for the terminal. All input is checked before anything is changed."""
    rubric, title = course.rubric, course.config.title or "TRPO lab"
    sheet = read_sheet(options.sheet, options.column, options.id_column) if options.sheet else None
    if sheet and sheet.path.resolve().is_relative_to(out.resolve()):
        raise LabError(f"Keep the exported sheet outside {out}, whose files are replaced.")
    roster = read_roster(options.roster) if options.roster else None
    with submissions_in(path, skip=out) as submissions, locked(out):
        paper = Paper({name: book.cells for name, book in notebooks(course, "source").items()})
        marks = _read_marks(options, paper, submissions)
        paper = marks.paper if marks else paper
        most = rubric.most() + (paper.most if marks else 0)
        lacks_marks = bool(sheet and paper.most and not marks and sheet.most == most + paper.most)
        if lacks_marks and not options.scale:
            raise LabError(f"{NO_MARKS} To grade the code alone, change the sheet or add --scale.")
        factor = sheet.factor(most, options.scale) if sheet else 1
        people = People(submissions, roster, sheet)
        rows = adjustments.read_adjustments(out / adjustments.NAME, people, rubric, paper)
        rules = Rules(course, marks, rows, Memory(out))
        earlier = [x for year in options.against for x in read_earlier(year, path, course, paper)]
        used = {"rubric": rubric.points, "marks": bool(marks), "roster": roster is not None}
        used["late"] = f"{course.config.due} {course.config.percent_per_day}"
        warnings = _prepare(out, used, submissions)

        results, other_rubrics, protected = _grade_code(submissions, path, out, course, options)
        marking = MarkingPages(out, paper, marks)
        grades, writings = _grade_people(people, results, rules, marking, out)
        rules.memory.save()
        marking.write(title)
        feedback.remove_other_pages(out, people.listed)
        notices = [*on_rubrics(course, other_rubrics), *on_marks(course, marks, submissions)]
        notices += on_lateness(course, grades)
        notices += [f"{NO_MARKS} The code alone is scaled up to it."] * lacks_marks
        upload, closing = None, [feedback.write_zip(out, people.listed)]
        if sheet:
            upload = fill(sheet, people, {x.person: x for x in grades}, factor, options.keep_filled)
            notices += upload.notices
            closing += upload.write(out / f"sheet{sheet.path.suffix or '.csv'}")
        alike = likenesses([*writings, *earlier], course, paper)
        write_scripts(out, writings, course, paper)
        shown = {"title": title, "notices": notices, "protection": protected, "upload": upload}
        more = {"marking": marking, "likenesses": alike, "earlier": len(earlier)}
        reports.write_report(out, grades, course, most, **shown, **more)
        reports.write_grades(out, grades, rubric, bool(marks))  # last: it stands for a whole run
    counts = ", ".join(f"{n} {x}" for x, n in Counter(x.status for x in grades).most_common())
    lines = [
        *(f"Note: {text}" for text in [*warnings, *notices]),
        f"{counts}. {len(reports.to_look_at(grades))} to look at: see {out / 'report.html'}",
        f"Likenesses to read there: {len(alike)}. They change no score." * bool(alike),
        f"Grades: {out / 'grades.csv'}. Pages for students: {out / 'feedback'}",
        f"Pages for marking the written questions: {out / FOLDER}" * bool(paper.questions),
    ]
    return "\n".join(filter(None, [*lines, *closing]))


def _read_marks(options: Options, paper: Paper, submissions: list[Submission]) -> Marks | None:
    roots = [path for path in options.marks if (path / "gradebook.db").is_file()]
    marks = Marks(paper)
    if len(roots) > 1:
        raise LabError("--marks takes one nbgrader course at the most.")
    if roots:
        from .nbgrader_marks import read_gradebook

        marks = read_gradebook(roots[0], options.name, submissions)
    for path in options.marks:
        if path not in roots:
            marks.read_saved(path)
    return marks if options.marks else None


def require_ours(out: Path) -> None:
    """Grades and quizzes may share a folder, but with nothing else."""
    names = {path.name for path in out.iterdir()} - {LOCK, adjustments.NAME}
    if names and not names & {MARKER, QUIZ_MARKER}:
        require_empty(out)


def _prepare(out: Path, used: dict[str, Any], submissions: list[Submission]) -> list[str]:
    """Move the last run's summaries aside: if this run is cut short, none may pass for its own.

    Returns a warning for each way in which this run may differ from that one by mistake.
    """
    require_ours(out)
    last = read_json(out / MARKER, VERSION) if (out / MARKER).exists() else used
    write_json(out / MARKER, {"version": VERSION} | used)
    adjustments.make_empty(out)
    aside = unused(out / "previous" / "run")
    for name in ("grades.csv", "report.html", "unmatched.txt", "sheet.*"):
        for old in out.glob(name):
            aside.mkdir(parents=True, exist_ok=True)
            old.replace(aside / old.name)
    (out / feedback.ZIP).unlink(missing_ok=True)
    before = {path.stem for path in out.glob("results/*.json")}
    gone = before - {file_name(submission.student) for submission in submissions}
    changes = {
        f"Students of the last run who are not in this one: {len(gone)}.": gone,
        "The rubric is not the last run's.": last["rubric"] != used["rubric"],
        "The due date or the late policy is not the last run's. Is this the right --course?": (
            last.get("late", used["late"]) != used["late"]
        ),
    }
    for flag in ("marks", "roster"):
        changes[f"The last run had --{flag}, and this one does not."] = (
            last.get(flag, 0) > used[flag]
        )
    kept = f" The earlier grades are in {aside}." if aside.exists() else ""
    return [f"{text}{kept}" for text, happened in changes.items() if happened]


def _grade_code(
    submissions: list[Submission], path: Path, out: Path, course: Course, options: Options
) -> tuple[Callable[[str], Result], dict[str, list[str]], str]:
    secret = read_secret(options.secret_file, out / SECRET_FILE)
    private = [path, out, options.secret_file, options.sheet, options.roster, *options.against]
    terms = course.terms(secret, *filter(None, private))
    with (
        pool_of(options.jobs, options.cluster) as (pool, protected, window),
        tqdm(total=len(submissions), unit="student", disable=None) as bar,
    ):
        store, reuse = out / "results", not options.regrade
        return *grade_class(submissions, terms, store, pool, window, bar.update, reuse), protected


def _grade_people(
    people: People, results: Callable[[str], Result], rules: Rules, pages: MarkingPages, out: Path
) -> tuple[list[Grade], list[Writing]]:
    """One at a time, so that only one student's files are in memory.

    The writings are of the work that counts, so partners have one between them.
    """
    grades, writings = [], []
    for person in people.listed:
        work, course = person.work, rules.course
        handed = read_handed_in(work.entries if work else [], pages.paper, course.rubric.points)
        result = results(work.student) if work else None
        grade = rules.grade(person, result, handed)
        if work and not person.partner:
            pages.add(work, handed)
            scores = result.scores if result else []
            writings.append(writing_of(person.student, handed, pages.paper, scores))
        if person.submission and person.partner and result:
            own = results(person.submission.student).total or 0
            if own > (result.total or 0):
                grade.doubts.append(f"Their own work, which does not count, earns more: {own:g}.")
        feedback.write_page(out, course, pages.paper, grade, result, handed)
        grades.append(grade)
    return grades, writings
