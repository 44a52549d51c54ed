"""One file's statements, and which of them a given statement needs."""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from trpo_lab.homework import stubs
from trpo_lab.homework.answers.cells import STANDBY, Document, read_documents
from trpo_lab.homework.answers.statements import Statement, statements_of


class Source:
    def __init__(self, document: Document, exercises: Collection[str]) -> None:
        self.repairs: list[str] = []
        self.statements = statements_of(document.cells, exercises, self.repairs)
        effects: dict[str, set[str]] = {}
        modules = {"torch", "np"}  # `torch.manual_seed(0)` and the like are no part of an answer
        for statement in self.statements:
            names = statement.names
            names.amends.update(*(effects.get(called, ()) for called in names.calls))
            effects |= dict.fromkeys(names.binds, names.effects)
            if isinstance(statement.node, ast.Import | ast.ImportFrom):
                modules |= names.binds
        self.providers: dict[str, list[int]] = defaultdict(list)  # that bind or amend a name
        for index, names in enumerate(statement.names for statement in self.statements):
            for name in () if names.is_experiment else names.binds | (names.amends - modules):
                self.providers[name].append(index)

    @classmethod
    def read(cls, path: Path, exercises: Collection[str]) -> "Source":
        return cls(read_documents(path.name, path.read_bytes(), exercises)[0], exercises)

    def needed(self, roots: Iterable[int], until: int | None = None, but: str = "") -> list[int]:
        """These statements, and all that set a name which they use, directly or not.

        What comes after `until` counts only for a name that nothing has set by then.
        """
        stars = (i for i, s in enumerate(self.statements) if re.search(r"import +\*", s.text))
        chosen = {*roots, *(i for i in stars if not self.statements[i].names.is_experiment)}
        waiting, done = list(chosen), {but, "test_once"}
        while waiting:
            for name in self.statements[waiting.pop()].names.uses - done:
                every = self.providers.get(name, [])
                more = {*([i for i in every if until is None or i <= until] or every[:1])} - chosen
                done.add(name)
                chosen |= more
                waiting += more
        return sorted(chosen)

    def providing(self, names: set[str]) -> list[Statement]:
        """What another file needs of this one, when it imports these names."""
        roots = (index for name in names for index in self.providers.get(name, ()))
        return [self.statements[index] for index in self.needed(roots)]

    def binders(self, name: str) -> list[int]:
        return [i for i in self.providers.get(name, ()) if name in self.statements[i].names.binds]

    def versions(self, exercise: str) -> list[tuple[int, list[Statement]]]:
        """The definitions that may count, each with all that it needs.

        They are the last that `test_once` follows, the last one, and the last `def`.
        """
        ranks = {i: rank for i in self.binders(exercise) if (rank := self.rank(i)) is not None}
        best = min(ranks.values(), default=0)
        found = [i for i in ranks if ranks[i] == best]
        test = re.compile(rf"\btest_once\(\s*{exercise}\b")
        tested = max((i for i, s in enumerate(self.statements) if test.search(s.text)), default=-1)
        defs = [i for i in found if isinstance(self.statements[i].node, ast.FunctionDef)]
        end = len(self.statements)
        if found and tested < 0:  # as if it were tested below its cell
            cell = self.statements[found[-1]].cell
            tested = max(i for i, s in enumerate(self.statements) if s.cell is cell)
        moments = [(i, tested) for i in found if i <= tested][-1:]
        moments += [(i, end) for i in dict.fromkeys(found[-1:] + defs[-1:])]
        return [(i, self._as_of(until, i, exercise)) for i, until in moments]

    def rank(self, index: int) -> int | None:
        """Of a definition: 0 is the likeliest to be meant. None for a stub, or a plain value."""
        statement = self.statements[index]
        progress = stubs.progress(statement.node)
        if progress == stubs.BLANK or isinstance(getattr(statement.node, "value", 0), ast.Constant):
            return None
        flaws = statement.cell.kind == STANDBY, statement.error, progress == stubs.BEGUN
        return max((i for i, flaw in enumerate(flaws, start=1) if flaw), default=0)

    def _as_of(self, until: int, index: int, exercise: str) -> list[Statement]:
        replaced = min([i for i in self.binders(exercise) if i > index], default=until + 1)
        # As in `cg = logged(cg)`, or `cg.calls = 0` after the definition.
        start = 0 if exercise in self.statements[index].names.uses else index
        own = [i for i in self.providers[exercise] if start <= i < min(replaced, until + 1)]
        return [self.statements[i] for i in self.needed(own, until, but=exercise)]
