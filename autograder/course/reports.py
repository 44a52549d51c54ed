"""What grading writes for people: grades.csv, a page for each student, and the class report."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from statistics import mean, median
from typing import Any

import jinja2

from trpo_lab.files import csv_text, write_atomic

from ..assess import GRADED
from .folder import Course
from .marks import Marked, Marks
from .results import VERSION, Result, file_name

TEMPLATES = Path(__file__).with_name("templates")
_pages = jinja2.Environment(loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True)
_pages.filters["g"] = lambda number: f"{round(number, 2):g}"


def write_reports(
    results: Iterable[Result],
    out: Path,
    course: Course,
    marks: Marks | None,
    protection: str,
    notices: list[str],
) -> list[dict[str, Any]]:
    """Returns the rows of grades.csv, which is written last."""
    rubric, title = course.rubric, course.config.title or "TRPO lab"
    numbers = {exercise.name: exercise.number for exercise in course.assignment.graded}
    rows, pages = [], set()
    most = rubric.most() + (marks.most if marks else 0)
    mistakes: Counter[tuple[str, str]] = Counter()
    explanations: dict[tuple[str, str], str] = {}
    for result in results:
        marked = (
            marks.by_student.get(result.student, Marked(outdated=marks.most > 0)) if marks else None
        )
        result = marked.applied_to(result) if marked else result
        row = _row(result, marked)
        rows.append(row)
        page = _pages.get_template("feedback.html").render(
            title=title, numbers=numbers, result=result, row=row, most=most, marked=marked
        )
        write_atomic(out / row["feedback"], page)
        pages.add(out / row["feedback"])
        for score in result.scores:
            said = {score.mistake: score.explanation} | score.also if score.mistake else {}
            for name, explanation in said.items():
                mistakes[score.exercise, name] += 1
                explanations[score.exercise, name] = explanation
    for stale in set((out / "feedback").glob("*.html")) - pages:
        stale.unlink()

    graded = [row for row in rows if row["status"] == GRADED]
    totals = [row["total"] for row in graded]
    report = _pages.get_template("report.html").render(
        title=title,
        notices=notices,
        rows=rows,
        most=most,
        protection=protection,
        graded=len(graded),
        mean=mean(totals or [0]),
        median=median(totals or [0]),
        bins=_bins(totals, most),
        exercises=[
            (name, rubric.most(name), [row[name] for row in rows if name in row])
            for name in rubric.points
        ],
        mistakes=[(*key, count, explanations[key]) for key, count in mistakes.most_common(12)],
        looks=sorted((row for row in rows if row["note"]), key=lambda row: row["status"] == GRADED),
    )
    write_atomic(out / "report.html", report)
    columns = ["student", "status", "total", *rubric.points, *["written"] * bool(marks)]
    write_atomic(
        out / "grades.csv", csv_text([*columns, "id", "note", "feedback", "version"], rows)
    )
    return rows


def _row(result: Result, marked: Marked | None) -> dict[str, Any]:
    row: dict[str, Any] = {score.exercise: score.points for score in result.scores} | {
        "student": result.student,
        "status": result.status,
        "total": result.total,
        "id": result.id,
        "note": " ".join([result.reason, *result.doubts]).strip(),
        "feedback": f"feedback/{file_name(result.student)}.html",
        "version": VERSION,
    }
    if marked:
        row["written"] = written = marked.total
        if result.total is not None and written is not None:
            row["total"] = round(result.total + written, 6)
        elif result.total is not None:
            why = "The written questions are not all marked in nbgrader."
            if marked.outdated:
                why = "nbgrader does not have these written answers: collect, autograde and mark."
            note = f"{why} {row['note']}".strip()
            row |= {"status": "awaiting marks", "total": None, "note": note}
    return row


def _bins(totals: list[float], most: float) -> list[tuple[str, int]]:
    """Tenths of the range, and full marks apart."""
    counts = Counter(int(round(10 * total / most, 6)) if most else 10 for total in totals)
    return [(f"{most * i / 10:g}" + "+" * (i < 10), counts[i]) for i in range(11)]
