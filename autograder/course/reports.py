"""What grading writes for the instructor: grades.csv, and the class report."""

from collections import Counter
from pathlib import Path
from statistics import mean, median
from typing import Any

from trpo_lab.files import csv_text, write_atomic

from ..rubric import Rubric
from .feedback import page_of
from .folder import Course
from .likeness.pages import side_by_side
from .pages import render
from .totals import AWAITING, Grade, sum_of

VERSION = 2  # of grades.csv; version 1 ends with this column


def write_grades(out: Path, grades: list[Grade], rubric: Rubric, with_marks: bool) -> None:
    columns = ["student", "status", "total", *rubric.points, *["written"] * with_marks]
    columns += ["id", "note", "feedback", "version"]
    columns += ["raw", "penalty", "adjustment", "days_late", "name"]
    write_atomic(out / "grades.csv", csv_text(columns, map(_row, grades)))


def _row(grade: Grade) -> dict[str, Any]:
    numbers = {item.name: item.points for item in grade.code} | {
        "total": grade.total,
        "written": sum_of(grade.written) if grade.person.work else None,
        "raw": grade.raw,
        "penalty": None if grade.raw is None else grade.penalty,
        "adjustment": grade.adjustment,
        "days_late": grade.late.days_begun,
    }
    return {name: int(x) if x is not None and x == int(x) else x for name, x in numbers.items()} | {
        "student": grade.person.student,
        "status": grade.status,
        "id": grade.person.id,
        "name": grade.person.name,
        "note": " ".join([*grade.doubts, *grade.remarks]),
        "feedback": page_of(grade.person),
        "version": VERSION,
    }


def write_report(out: Path, grades: list[Grade], course: Course, most: float, **more: Any) -> None:
    rubric = course.rubric
    totals = [grade.total for grade in grades if grade.total is not None]
    points: dict[str, list[float]] = {name: [] for name in rubric.points}
    mistakes: dict[tuple[str, str], tuple[str, list[Grade]]] = {}
    for grade in grades:
        for item in grade.code:
            points[item.name] += [] if item.points is None else [item.points]
            if (score := item.score) and score.mistake:
                for name, words in ({score.mistake: score.explanation} | score.also).items():
                    mistakes.setdefault((item.name, name), (words, []))[1].append(grade)
    page = render(
        "report",
        grades=grades,
        numbers={exercise.name: exercise.number for exercise in course.assignment.graded},
        page_of=page_of,
        side_by_side=side_by_side,
        sum_of=sum_of,
        most=most,
        graded=len(totals),
        statuses=Counter(grade.status for grade in grades if grade.total is None),
        mean=mean(totals or [0]),
        median=median(totals or [0]),
        bins=_bins(totals, most),
        exercises=[(name, rubric.most(name), points[name]) for name in points],
        mistakes=sorted(mistakes.items(), key=lambda pair: -len(pair[1][1])),
        looks=sorted(to_look_at(grades), key=lambda x: x.total is not None or x.status == AWAITING),
        **more,
    )
    write_atomic(out / "report.html", page)


def to_look_at(grades: list[Grade]) -> list[Grade]:
    """Merely awaiting marks is no reason."""
    return [grade for grade in grades if grade.doubts]


def _bins(totals: list[float], most: float) -> list[tuple[str, int]]:
    """Tenths of the range, and full marks apart."""
    counts = Counter(min(10, int(round(10 * x / most, 6))) if most else 10 for x in totals)
    return [(f"{most * i / 10:g}" + "+" * (i < 10), counts[i]) for i in range(11)]
