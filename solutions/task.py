"""An exercise as its author writes it: the answer, the cases, the points and the known mistakes."""

import ast
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from trpo_lab.homework.answers.find import Answer
from trpo_lab.homework.answers.source import Source
from trpo_lab.homework.checks.plain_probe import PlainProbe
from trpo_lab.homework.checks.probes import Probe
from trpo_lab.homework.exercise import Case

Rng = np.random.Generator
ANSWERS = Path(__file__).with_name("exercises.py")
BEGIN, END = "### BEGIN SOLUTION", "### END SOLUTION"
MARKER = re.compile(rf"^[ \t]*({BEGIN}|{END}).*\n?", re.MULTILINE)
_ABOUT = {
    "gradient": "autograd finds the right gradient of the result",
    "conventions": "the result's type and dtype, arguments left unchanged, the stub's defaults",
}


class Mistake:
    """A known mistake: what to tell the student, and how to recognise it.

    That is by acting like one of `forms`, each a wrong function or a set of edits to the answer,
    or by showing `sign` (see probes.py). With `part`, it costs that part of the rubric alone.
    `near` is False for one that is too far from an answer to count as a near miss.
    """

    def __init__(
        self,
        name: str,
        message: str,
        *forms: dict[str, str] | Callable[..., Any],
        sign: str = "",
        part: str = "",
        near: bool = True,
    ) -> None:
        self.name, self.message, self.forms, self.sign = name, message, forms, sign
        self.part, self.near = part, near


@dataclass(frozen=True)
class Task:
    name: str
    cases: Callable[[Rng], Iterable[Case]]  # public and hidden ones differ in their numbers alone
    points: dict[str, float]  # for each part, unless a rubric says otherwise
    about: dict[str, str] = field(default_factory=dict)  # what a part is for
    mistakes: Sequence[Mistake] = ()
    probe: type[Probe] = PlainProbe
    experiments: str = ""  # module:name of the list of experiments that are its own
    continuous: bool = True  # False if results come from a short list, and so agree by chance
    chapter: str = "trpo"
    lesson: str = ""  # the part to reread
    text: str = ""  # Markdown to introduce it, where its chapter does not
    trains: bool = False  # the result is random, so each case states the truth as its `expected`
    is_open_book: bool = False  # the trainer needs the same, so the package has code like it
    secret: str = ""  # if students are shown the rest of the answer, the words that they are not
    file: Path = ANSWERS  # holds a function of this name: its docstring is the contract

    @property
    def is_own(self) -> bool:
        """Whether an instructor wrote it for one course."""
        return self.file != ANSWERS

    @property
    def parts(self) -> dict[str, str]:
        return {part: (_ABOUT | self.about).get(part, "") for part in self.points}

    @cached_property
    def source(self) -> Source:
        return Source.read(self.file, [self.name])

    @cached_property
    def definition(self) -> str:
        """The function, with all that follows its docstring between solution markers."""
        statement = next(s for s in self.source.statements if self.name in s.names.binds)
        assert isinstance(statement.node, ast.FunctionDef)
        docstring, lines = statement.node.body[0], statement.text.split("\n")
        end = (docstring.end_lineno or 0) - statement.line + 1
        indent = lines[docstring.lineno - statement.line][: docstring.col_offset]
        body = MARKER.sub("", "\n".join(lines[end:])).strip("\n")
        return "\n".join([*lines[:end], indent + BEGIN, body, indent + END])

    @property
    def stub(self) -> str:
        solution = rf"^([ \t]*){BEGIN}.*{END}"
        blank = r"\1# YOUR CODE HERE\n\1raise NotImplementedError()"
        return re.sub(solution, blank, self.definition, flags=re.DOTALL | re.MULTILINE)

    def needs(self, code: str) -> list[str]:
        """The imports, constants and helpers of the file that `code` uses."""
        names = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
        used = self.source.providing(names - {self.name})
        return [statement.text for statement in used if self.name not in statement.names.binds]

    def answer(self, definition: str = "") -> Answer:
        """The reference, or `definition` in its place."""
        texts = [*self.needs(self.definition), definition or self.definition]
        return Answer(self.name, self.file.name, {"": [(self.file.name, 1, t) for t in texts]})
