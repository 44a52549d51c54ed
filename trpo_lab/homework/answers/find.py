"""Taking, for each exercise, the statements that define it out of a student's files."""

import ast
import re
import sys
from collections.abc import Collection
from dataclasses import dataclass, field

from trpo_lab.errors import LabError
from trpo_lab.homework.answers.cells import NOTEBOOK, SCRIPT, STAND_IN, Document
from trpo_lab.homework.answers.source import Source
from trpo_lab.homework.answers.statements import Statement
from trpo_lab.homework.answers.work import Work

_LIBRARIES = {*sys.stdlib_module_names, "torch", "numpy", "scipy"}


@dataclass
class Answer:
    """The code of one answer as plain data: no part of it has been run."""

    exercise: str
    origin: str
    # Module name ("" for the answer's own) -> its statements as (where, line, text).
    modules: dict[str, list[tuple[str, int, str]]]
    syntax_error: str = ""
    file: str = ""

    @property
    def texts(self) -> list[str]:
        return [text for part in self.modules.values() for _, _, text in part]


@dataclass
class Found:
    # Exercise -> its different filled-in versions, file by file.
    attempts: dict[str, list[Answer]] = field(default_factory=dict)
    seen: set[str] = field(default_factory=set)  # exercises that are defined, if only as stubs
    unreadable: list[str] = field(default_factory=list)


def find_in(work: Work, exercises: Collection[str]) -> Found:
    """A filled-in notebook cell is preferred to a function in a script."""
    found = Found(unreadable=list(work.unreadable))
    ranked: dict[str, dict[tuple[int, ...], list[Answer]]] = {name: {} for name in exercises}
    for document in (work.documents[index] for index in work.candidates):
        try:
            source = Source(document, exercises)
        except LabError as error:
            found.unreadable.append(str(error))
            continue
        found.seen |= set(filter(source.binders, exercises))
        for name in exercises:
            for index, statements in source.versions(name):
                own, kind = source.statements[index], document.kind
                rank = kind == STAND_IN, source.rank(index) or 0, kind != NOTEBOOK
                answer = _answer(name, own, statements, document, work, exercises)
                ranked[name].setdefault(rank, []).append(answer)
    for name, answers in ranked.items():
        for answer in answers[min(answers)] if answers else ():
            if all(answer.texts != other.texts for other in found.attempts.setdefault(name, [])):
                found.attempts[name].append(answer)
    return found


def _answer(
    name: str,
    own: Statement,
    statements: list[Statement],
    document: Document,
    work: Work,
    exercises: Collection[str],
) -> Answer:
    parts, waiting = {"": statements}, [statements]
    while waiting:  # add what they use of the student's own modules
        users = waiting.pop()
        words = {word for statement in users for word in re.findall(r"\w+", statement.text)}
        for module in sorted(_imported_names(users) - parts.keys()):
            if helper := work.module(module):
                parts[module] = Source(helper, exercises).providing(words)
                waiting.append(parts[module])
    every = [statement for part in parts.values() for statement in part]
    sound = {name for s in every if not s.error for name in s.names.binds}
    errors = [s.error for s in every if s.error and not s.names.binds & sound]
    modules = {
        module: [(s.cell.where, s.line, s.text) for s in part if not s.error or errors]
        for module, part in parts.items()
    }
    origin = own.place if document.kind == SCRIPT else own.cell.where
    return Answer(name, origin, modules, errors[0] if errors else "", document.name)


def _imported_names(statements: list[Statement]) -> set[str]:
    names = set()
    for node in (n for s in statements if s.node for n in ast.walk(s.node)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            names |= {node.module or ""} | {prefix + alias.name for alias in node.names}
    return {name for name in names if name and name.split(".")[0] not in _LIBRARIES}
