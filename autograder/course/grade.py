"""`trpo-lab grade`: from a download to grades, feedback, a report and a filled-in sheet."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm

from trpo_lab.errors import LabError
from trpo_lab.files import locked, read_json, require_empty, unused, write_atomic, write_json
from trpo_lab.runs import jobs

from ..isolation.strangers import protection
from .batch import SECRET_FILE, close_runners, grade_class, read_secret
from .collect import Submission, submissions_in
from .folder import Course
from .marks import Marks
from .reports import write_reports
from .results import VERSION, file_name
from .sheets import Sheet

MARKER = "grading.json"


def grade(
    path: Path,
    out: Path,
    course: Course,
    *,
    secret_file: Path | None = None,
    marks: Marks | None = None,
    sheet: Sheet | None = None,
    scale: bool = False,
    regrade: bool = False,
    workers: int | None = None,
    cluster: str | None = None,
) -> str:
    """Returns a summary for the terminal."""
    rubric = course.rubric
    factor = sheet.factor(rubric.most() + (marks.most if marks else 0), scale) if sheet else 1
    if sheet and sheet.path.resolve().is_relative_to(out.resolve()):
        raise LabError(f"Keep the exported sheet outside {out}, whose files are replaced.")
    with ExitStack() as stack:
        submissions = stack.enter_context(submissions_in(path, skip=out))
        stack.enter_context(locked(out))
        warnings = _prepare(out, {"rubric": rubric.points, "marks": bool(marks)}, submissions)
        secret = read_secret(secret_file, out / SECRET_FILE)
        private = [path, out, *filter(None, [secret_file, sheet.path if sheet else None])]
        terms = course.terms(secret, *private)
        with (
            _pool(workers, cluster) as (pool, protected, window),
            tqdm(total=len(submissions), unit="student", disable=None) as bar,
        ):
            results, other_rubrics = grade_class(
                submissions, terms, out / "results", pool, window, bar.update, not regrade
            )
        notices = list(_notices(course, other_rubrics, marks))
        rows = write_reports(results, out, course, marks, protected, notices)
        upload = [_fill(sheet, rows, factor, out)] if sheet else []
    counts = ", ".join(
        f"{n} {status}" for status, n in Counter(r["status"] for r in rows).most_common()
    )
    lines = [
        *warnings,
        *(f"Note: {text}" for text in notices),
        f"{counts}. {sum(bool(row['note']) for row in rows)} to look at: see {out / 'report.html'}",
        f"Grades: {out / 'grades.csv'}. Pages for students: {out / 'feedback'}",
    ]
    return "\n".join([*lines, *upload])


@contextmanager
def _pool(workers: int | None, cluster: str | None) -> Iterator[tuple[Executor, str, int]]:
    """Where jobs run, what protects that machine, and how many jobs to have under way."""
    with ExitStack() as stack:
        if cluster:
            pool = stack.enter_context(jobs.cluster(cluster))
            protected, window = pool.submit(protection).result(), 4 * (workers or 16)
        else:
            workers = workers or jobs.cores()
            pool = stack.enter_context(ThreadPoolExecutor(workers))
            stack.callback(close_runners)  # first, so that Ctrl-C need not wait for a runaway
            stack.callback(pool.shutdown, wait=False, cancel_futures=True)
            protected, window = protection(), 2 * workers
        print(f"Protection: {protected}", flush=True)
        yield pool, protected, window


def _notices(
    course: Course, other_rubrics: dict[str, list[str]], marks: Marks | None
) -> Iterator[str]:
    """What may make the whole class's points differ from those that it was promised."""
    for text, students in other_rubrics.items():
        who = ", ".join(students[:3]) + f" and {len(students) - 3} more" * (len(students) > 3)
        advice = "Unless you mean it, grade again with the --course or --rubric of the release."
        graded = ", ".join(course.rubric.points)
        yield f"{text} That concerns {who}. Graded here: {graded}. {advice}"
    if marks and marks.rubric_stamp not in ("", course.rubric.stamp):
        yield "nbgrader has another rubric for this assignment. Give the same --course or --rubric."
    if course.config.percent_per_day:
        yield "The hand-out states a late penalty. It is not in these grades: take it off yourself."


def _prepare(out: Path, terms: dict[str, Any], submissions: list[Submission]) -> list[str]:
    """Move the last run's summaries aside: if this run is cut short, none may pass for its own.

    Returns a warning for each way in which this run may differ from that one by mistake.
    """
    if not (out / MARKER).exists():
        require_empty(out)
    last = read_json(out / MARKER, VERSION) if (out / MARKER).exists() else terms
    write_json(out / MARKER, {"version": VERSION} | terms)
    aside = unused(out / "previous" / "run")
    for name in ("grades.csv", "report.html", "unmatched.txt", "sheet.*"):
        for old in out.glob(name):
            aside.mkdir(parents=True, exist_ok=True)
            old.replace(aside / old.name)
    before = {path.stem for path in out.glob("results/*.json")}
    gone = before - {file_name(submission.student) for submission in submissions}
    changes = {
        f"Students of the last run who are not in this one: {len(gone)}.": gone,
        "The rubric is not the last run's.": last["rubric"] != terms["rubric"],
        "The last run had --marks, and this one does not.": last["marks"] > terms["marks"],
    }
    kept = f" The earlier grades are in {aside}." if aside.exists() else ""
    return [f"Note: {text}{kept}" for text, happened in changes.items() if happened]


def _fill(sheet: Sheet, rows: list[dict[str, Any]], factor: float, out: Path) -> str:
    shared = {key for key, count in Counter(row["id"] for row in rows).items() if count > 1}
    grades = {
        row["id"]: None if row["total"] is None or row["id"] in shared else row["total"] * factor
        for row in rows
    }
    content, unmatched = sheet.filled(grades)
    target = out / f"sheet{sheet.path.suffix or '.csv'}"
    write_atomic(target, content)
    write_atomic(out / "unmatched.txt", "".join(f"{line}\n" for line in unmatched))
    return (
        f"To upload, with {sheet.headings[sheet.column]!r} filled in: {target}. "
        f"{len(unmatched)} unmatched: see {out / 'unmatched.txt'}"
    )
