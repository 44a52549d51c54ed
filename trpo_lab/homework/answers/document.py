"""One file's definitions of an exercise, and the other statements that each needs."""

import ast
import re
import warnings
from collections.abc import Collection
from pathlib import Path

from trpo_lab.homework import stubs
from trpo_lab.homework.answers.cells import read_cells
from trpo_lab.homework.answers.names import names_in
from trpo_lab.homework.answers.statements import Statement, statements_of

# The comment by which a hand-out's files say what they were released for.
STAMP = re.compile(r"^# Released with rubric ([0-9a-f]{4}-[0-9a-f]{6}: [\d.]{1,12}) points", re.M)


class Document:
    def __init__(
        self, path: Path, name: str, exercises: Collection[str], only_with: str = ""
    ) -> None:
        """A file in which the pattern `only_with` does not occur is not worth parsing."""
        self.path, self.name, self.exercises = path, name, exercises
        self.repairs: list[str] = []
        with warnings.catch_warnings(action="ignore"):  # the parser's remarks on students' style
            cells, self.is_notebook = read_cells(path, name, exercises, self.repairs)
            self.stamps = {stamp for cell in cells for stamp in STAMP.findall(cell.text)}
            if not any(re.search(only_with, cell.text) for cell in cells):
                cells = []
            self.statements = [s for cell in cells for s in statements_of(cell, self.repairs)]
            for statement in self.statements:
                if statement.node:
                    statement.names = names_in(statement.node, statement.text, exercises)
        effects: dict[str, set[str]] = {}
        for names in (statement.names for statement in self.statements):
            names.amends.update(*(effects.get(called, ()) for called in names.calls))
            effects |= dict.fromkeys(names.binds, names.effects)

    def mentions(self, exercise: str) -> bool:
        return any(self._defines(s, exercise) for s in self.statements)

    def attempts(self, exercise: str) -> list[int]:
        """Indices of the filled-in definitions, the one that is most likely meant first.

        That is a finished one, and among those the last that `test_once` follows, else the last.
        """
        found = [
            i
            for i, s in enumerate(self.statements)
            if self._defines(s, exercise) and stubs.progress(s.node) != stubs.BLANK
        ]

        def rank(i: int) -> tuple[bool, bool, bool, int]:
            statement, test = self.statements[i], self._next_test(i, exercise)
            finished = not statement.error and bool(
                re.search(r"\breturn\b|^\w+ *=", statement.text)
            )
            return finished, bool(statement.error), test is not None, i

        return sorted(found, key=rank, reverse=True)

    def has_only_begun(self, exercise: str) -> bool:
        nodes = [self.statements[i].node for i in self.attempts(exercise)]
        return all(stubs.progress(node) == stubs.BEGUN for node in nodes)

    def needed_by(self, index: int, exercise: str) -> list[Statement]:
        """A definition and what it uses, as they stood when it was tested or its cell ended."""
        where = self.statements[index].where
        end_of_cell = max(i for i, s in enumerate(self.statements) if s.where == where)
        return self._closure({index}, self._next_test(index, exercise) or end_of_cell, exercise)

    def providing(self, names: set[str]) -> list[Statement]:
        """What another file needs of this one, when it imports it."""
        end = len(self.statements)
        return self._closure({i for name in names for i in self._binders(name, end)}, end, "")

    def _closure(self, chosen: set[int], moment: int, exercise: str) -> list[Statement]:
        chosen |= {i for i, s in enumerate(self.statements) if _is_star_import(s.node)}
        waiting = list(chosen)
        while waiting:
            index = waiting.pop()
            statement = self.statements[index]
            # A function looks names up when it is called; an assignment does so at once.
            deferred = isinstance(statement.node, ast.FunctionDef | ast.ClassDef)
            for name in statement.names.uses - {exercise}:
                more = set(self._binders(name, moment if deferred else index - 1)) - chosen
                chosen |= more
                waiting += more
        return [self.statements[i] for i in sorted(chosen)]

    def _binders(self, name: str, moment: int) -> list[int]:
        """The last binding by `moment` and later changes to it; else the first one after."""
        binders = [i for i, s in enumerate(self.statements) if name in s.names.binds]
        binders = [i for i in binders if not self.statements[i].error] or binders
        before = [i for i in binders if i <= moment]
        # `torch.manual_seed(0)` and the like are no part of an answer.
        is_module = name in ("torch", "np") or any(
            isinstance(self.statements[i].node, ast.Import | ast.ImportFrom) for i in before[-1:]
        )
        span = range(max(before, default=0), min(moment + 1, len(self.statements)))
        changes = [i for i in span if name in self.statements[i].names.amends and not is_module]
        return before[-1:] + changes or binders[:1]

    def _next_test(self, index: int, exercise: str) -> int | None:
        for i in range(index + 1, len(self.statements)):
            statement = self.statements[i]
            if self._defines(statement, exercise) and stubs.progress(statement.node) != stubs.BLANK:
                return None
            if re.match(rf"test_once\(\s*{exercise}\b", statement.text):
                return i
        return None

    def _defines(self, statement: Statement, exercise: str) -> bool:
        """Whether it makes a function of that name; `cg = 3` only reuses the name."""
        if exercise not in statement.names.binds:
            return False
        match statement.node:
            case None | ast.FunctionDef() | ast.Assign(value=ast.Lambda()):
                return True
            case ast.Assign(value=ast.Name(other)):
                return any(
                    other in s.names.binds and f"def {other}" in s.text for s in self.statements
                )
        return bool(
            re.search(rf"\bdef {exercise}\b|^{exercise} *= *[\w.]*partial\(", statement.text)
        )


def _is_star_import(node: ast.stmt | None) -> bool:
    return isinstance(node, ast.ImportFrom) and node.names[0].name == "*"
