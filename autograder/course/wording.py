"""Making a chapter's text agree with the course: its {{placeholders}}, and what is given."""

import re

from nbformat import NotebookNode

from trpo_lab.functions import TRPO_NEEDS

from . import requirements
from .cell_tags import is_model_answer, name_of
from .folder import TEMPLATES, Course

_NUMBERS = "no one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905


def fill_in(cells: list[NotebookNode], chapter: str, course: Course) -> None:
    to_write = sum(task.chapter == chapter for task in course.graded)
    needs = [line for line in requirements.for_students() if not line.startswith("pytest")]
    values = {
        "exercises": _counted(to_write, "short function"),
        "questions": _counted(sum(map(is_model_answer, cells)), "written question"),
        "libraries": " ".join(line.partition(",")[0] for line in needs if ";" not in line),
        "stands_on": _stands_on(course),
        "hand_in": _hand_in(chapter, course),
    }
    numbered = enumerate(course.tasks.values(), start=1)
    values |= {task.name: str(number) for number, task in numbered if not task.is_own}
    setup = (TEMPLATES / "setup-cell.txt").read_text(encoding="utf-8").rstrip()
    for cell in cells:
        cell.source = cell.source.replace("# {{setup}}", setup)
        cell.source = re.sub(r"\{\{(\w+)\}\}", lambda m: values.get(m[1], m[0]), cell.source)
        cell.source = re.sub(r"  # noqa: \w+", "", cell.source)
    for above, cell in zip(cells, cells[1:], strict=False):
        if (name := name_of(cell)) in course.config.given:
            above.source = _as_given(above.source, name)
            cells[0].source = re.sub(rf"(?m)^(\|.*`{name}`)", r"\1 (given)", cells[0].source)
            cells[0].source = cells[0].source.replace("Allow about", "Allow less than")


def _stands_on(course: Course) -> str:
    if set(TRPO_NEEDS) <= set(course.config.given):
        return (
            "The six functions of TRPO. This course gives them to you, in `trpo_lab/exercises.py`; "
            'the text still calls them "yours".'
        )
    return (
        "The six functions of TRPO, which are read from your saved `trpo.ipynb`, or from "
        "`trpo_lab/exercises.py`. On Colab, run the first cell, and then upload your finished "
        "`trpo.ipynb` into the hand-out's folder `lab` (Files, on the left)."
    )


def _hand_in(chapter: str, course: Course) -> str:
    chapters = course.config.chapters
    later = chapters[chapters.index(chapter) + 1 :]
    links = [f"[{x}.ipynb]({x}.ipynb)" for x in later if any(t.chapter == x for t in course.graded)]
    more = f"**The homework goes on in {', then '.join(links)}.** " if links else ""
    return (
        f"{more}To see your score or to hand in, **save the notebook** (Ctrl+S, or Cmd+S), and "
        "then run this cell. It gathers your saved work and any files of yours that it uses into "
        "`submission.zip`, and grades that file as your instructor will. On Colab, it takes the "
        "notebook that is on your screen, and your browser downloads the zip."
    )


def _as_given(text: str, name: str) -> str:
    """An exercise's introduction, without its time and its hints."""
    hints = r"<details><summary>Hint.*?</details>|\*\d+ minutes\. Difficulty[^*]*\*"
    text = re.sub(hints, "", text, flags=re.DOTALL).rstrip()
    text = re.sub(rf"(?m)^(#.*`{name}`)", r"\1 (given)", text)
    return f"{text}\n\n*This one is written for you, and is not graded. Read it, and go on.*"


def _counted(count: int, noun: str) -> str:
    return f"{_NUMBERS[count] if count < len(_NUMBERS) else count} {noun}{'s' * (count != 1)}"
