"""The search of a hand-out for anything that a student must not have."""

import ast
import json
import re
from collections.abc import Iterator

from solutions.task import BEGIN, Task
from solutions.tasks import TASKS
from solutions.variants import variants
from trpo_lab.homework import stubs
from trpo_lab.homework.answers.notebook import source_of

from .cell_tags import is_model_answer
from .chapters import read_chapters
from .folder import Course

_FROM_THE_KIT = re.compile(r"(trpo_lab|autograder)/(?!exercises\.py).*\.py")


def leaks(files: dict[str, bytes], course: Course) -> Iterator[str]:
    everywhere = dict(_forbidden_texts(course))
    # An exercise of another chapter may be assigned later in the term.
    later = [t for t in TASKS.values() if t.name not in course.tasks and not t.is_open_book]
    secret = [*course.graded, *later]
    lines = {task.name: _lines(task, course) for task in secret}
    for name, content in files.items():
        if re.search(r"(^|/)(\.git|solutions|course|tasks)/|secret\.txt$|\.pyc$", name):
            yield f"{name} is for instructors"
        texts = [content.decode("utf-8", "replace")]
        if name.endswith(".ipynb"):
            cells = json.loads(texts[0])["cells"]
            texts = list(map(source_of, cells))
            if any(cell.get("outputs") for cell in cells):
                yield f"{name} has outputs"
        # The kit's code was not written from an instructor's answer, however like it a line is.
        is_kits = _FROM_THE_KIT.fullmatch(name)
        tasks = [t for t in secret if not (is_kits and (t.is_own or t.is_open_book))]
        squeezed = _squeezed("".join(texts))
        for task in tasks:
            if any(_fills_in(text, task.name) for text in texts):
                yield f"{name} has a filled-in exercise, {task.name}"
            for line in lines[task.name]:
                if _squeezed(line) in squeezed:
                    yield f"{name} has a line of the reference {task.name}: {line}"
        yield from {f"{name} has {what}" for piece, what in everywhere.items() if piece in squeezed}


def _fills_in(text: str, name: str) -> bool:
    if not re.search(rf"^\s*def {name}\(", text, re.MULTILINE):
        return False
    try:
        nodes = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)]
    except SyntaxError:
        return True
    return any(stubs.progress(node) != stubs.BLANK for node in nodes if node.name == name)


def _lines(task: Task, course: Course) -> list[str]:
    """Those that are long enough to give something away, and are not given anyway."""
    if task.secret:
        return [task.secret]
    given = _squeezed("".join(course.assignment.given.values()))
    lines = [x.partition("#")[0].strip() for x in task.definition.partition(BEGIN)[2].split("\n")]
    return [line for line in lines if len(_squeezed(line)) >= 22 and _squeezed(line) not in given]


def _forbidden_texts(course: Course) -> Iterator[tuple[str, str]]:
    for variant in (*variants("right"), *variants("wrong")):
        body = _squeezed(variant.source.rpartition("\ndef ")[2].partition("):\n")[2])
        if len(body) >= 60 and variant.answer.exercise not in course.config.given:
            yield body, "a variant"
    for notebook in read_chapters(course).values():
        for cell in filter(is_model_answer, notebook.cells):
            if len(start := _squeezed(cell.source)[:60]) >= 30:
                yield start, "a model answer"
    yield from (("BEGINSOLUTION", "a solution marker"), ("Markingnotes", "a marking note"))


def _squeezed(text: str) -> str:
    return "".join(text.split())
