"""What an instructor should hear about a course before students get it."""

import re
from collections.abc import Iterator
from pathlib import Path

from solutions.recording import draw_cases

from .cell_tags import is_model_answer, tags
from .folder import CHAPTERS, Course
from .generate import Ledger
from .notebooks import notebooks

_DEFINED = re.compile(r"^(?:def |class |(?=\w+ =))(\w+)", re.MULTILINE)


def review(course: Course) -> list[str]:
    cells = [cell for book in notebooks(course, "source").values() for cell in book.cells]
    questions = [tags(cell)["points"] for cell in cells if is_model_answer(cell)]
    points = ", ".join(f"{name} {course.rubric.most(name):g}" for name in course.rubric.points)
    given = f" Given: {', '.join(course.config.given)}." * bool(course.config.given)
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    notes = [*_left_out(course), *_withheld(course, code), *_weak_exercises(course)]
    return [
        f"Code: {course.rubric.most():g} points ({points or 'no exercise'}).{given}",
        f"Written questions: {len(questions)}, for {sum(questions):g} points.",
        *(f"Note: {text}" for text in notes),
    ]


def _left_out(course: Course) -> Iterator[str]:
    """Work of the instructor's that does not reach the hand-out."""
    sources = "chapters/" if course.folder else "solutions/"
    for path in Ledger(course).typed_in():
        yield f"{path} has been typed in. It is a copy: only what is in {sources} reaches students."
    if course.folder is None:
        return
    used = {*course.assignment.references, *map(course.chapter_files().get, course.config.chapters)}
    for path in sorted(p for f in ("chapters", "exercises") for p in course.folder.glob(f"{f}/*")):
        is_set_aside = path.name.startswith(("_", ".")) or _is_the_kits(path)
        if path not in used and not is_set_aside:
            yield f"{path} is not used. Sources end in .py, and chapters are listed in course.toml."


def _is_the_kits(path: Path) -> bool:
    """An unchanged copy of one of its chapters, and so no work of the instructor's."""
    original = CHAPTERS / path.name
    return path.is_file() and original.is_file() and path.read_bytes() == original.read_bytes()


def _withheld(course: Course, code: str) -> Iterator[str]:
    """Helpers that students are told of, and that no cell of theirs defines."""
    handed_out = _DEFINED.findall(code)
    for task in (task for task in course.graded if task.is_own):
        told = f"{task.text}\n{task.stub}"
        helpers = "\n".join(task.needs(task.definition))
        for name in _DEFINED.findall(helpers):
            if re.search(rf"`{name}\b|\b{name}\(", told) and name not in handed_out:
                yield f"{task.name} mentions {name}, which students lack. Copy it to the chapter."


def _weak_exercises(course: Course) -> Iterator[str]:
    for task in (task for task in course.graded if task.is_own):
        public = course.assignment.exercises[task.name].cases
        drawn = [public, *(draw_cases(task, f"trial {n}") for n in range(3))]
        core = [[repr(case.expected) for case in cases if case.part == "core"] for cases in drawn]
        if len({result for results in core for result in results}) == 1:
            yield f"{task.name} has one result in all its core cases: a constant would pass."
        elif all([c.inputs for c in cases] == [c.inputs for c in public] for cases in drawn):
            yield f"{task.name} has no hidden cases, as its cases take nothing from rng."
        if "gradient" in task.points and not any(case.expected.grad for case in public):
            yield f"{task.name} has points for gradient, but no tensor of a case requires grad."
        if course.rubric.points[task.name] != task.points:
            yield f"{course.rubric_file} overrides the POINTS of {task.name}."
