"""What the instructor gets: two texts side by side, and a script a student for MOSS or JPlag."""

from collections.abc import Iterable
from pathlib import Path

from markupsafe import Markup, escape

from trpo_lab.files import write_atomic
from trpo_lab.homework.answers.cells import parses

from ..folder import Course
from ..results import file_name
from ..written import Paper
from .find import Likeness
from .traits import WORD, covered, prose_of, runs_in, statements_in
from .writing import Writing, without_the_stub

FOLDER, BASE = "scripts", "scripts-base.py"


def side_by_side(likeness: Likeness, part: str) -> tuple[Markup, Markup]:
    """With what the two have in common marked."""
    one, other = likeness.left[0], likeness.right[0]
    if part in one.code:
        left, right = one.text(part), other.text(part)
        return _lines(left, right), _lines(right, left)
    left, right = (prose_of(x).get(part) or "\n\n".join(x.answers.values()) for x in (one, other))
    return _words(left, right), _words(right, left)


def _marked(text: str, is_shared: bool) -> Markup:
    return Markup("<mark>{}</mark>").format(text) if is_shared else escape(text)


def _lines(code: str, other: str) -> Markup:
    theirs = {statement.shape for statement in statements_in(other)}
    shared = {statement.line for statement in statements_in(code) if statement.shape in theirs}
    lines = enumerate(code.split("\n"), start=1)
    return Markup("\n").join(_marked(line, number in shared) for number, line in lines)


def _words(text: str, other: str) -> Markup:
    found = list(WORD.finditer(text))
    theirs = set(runs_in([word.casefold() for word in WORD.findall(other)], 2))
    shared, pieces, done = covered([x[0].casefold() for x in found], theirs, 2), [], 0
    for place, word in enumerate(found):
        if (place in shared) != (place - 1 in shared):
            edge = word.start() if place in shared else found[place - 1].end()
            pieces.append(_marked(text[done:edge], place not in shared))
            done = edge
    return Markup().join([*pieces, _marked(text[done:], len(found) - 1 in shared)])


def write_scripts(out: Path, writings: Iterable[Writing], course: Course, paper: Paper) -> None:
    """No script of an earlier run stays. The base has the stubs, and the lesson's functions."""
    stubs = [without_the_stub(task.stub, task.name) for task in course.graded]
    given = sorted(text for text in paper.texts if "def " in text and parses(text))
    scripts = {out / FOLDER / f"{file_name(x.who)}.py": x.script for x in writings if x.code}
    for stale in set(out.glob(f"{FOLDER}/*.py")) - scripts.keys():
        stale.unlink()
    for path, text in (scripts | {out / BASE: "\n\n\n".join([*stubs, *given]) + "\n"}).items():
        write_atomic(path, text)
