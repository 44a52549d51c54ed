"""Running a file's statements in order, as IPython would, but carrying on past errors."""

import __future__

import ast
import asyncio
import builtins
import errno
import inspect
import linecache
import os
import re
import sys
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from types import ModuleType
from typing import Any

import trpo_lab
from trpo_lab.homework import stubs
from trpo_lab.homework.answers.cells import LESSON, NOTEBOOK, OWN, STANDBY, Document
from trpo_lab.homework.answers.folders import path_in
from trpo_lab.homework.answers.load import USUAL_IMPORTS
from trpo_lab.homework.answers.source import Source
from trpo_lab.homework.answers.statements import Statement
from trpo_lab.homework.answers.work import Work
from trpo_lab.homework.checks import session

from .inert import Inert
from .modules import Finder
from .versions import Versions

Scope = dict[str, Any]
# After one of these, the rest of a cell may well have run on the student's machine.
_NOT_THEIR_FAULT = (ImportError, OSError, EOFError, NameError)
_ALWAYS_MATTER = {"test_once", "sys", "get_ipython"}
_MAY_DEFINE_ANYTHING = re.compile(r"import +\*|_magic\(.(run|writefile)|\bexec\(|\bglobals\(\)\[")


@dataclass
class Plan:
    """What to replay, and how."""

    document: int
    skip: list[str]  # statements that have stopped a worker
    lean: bool  # leave out whatever no exercise is seen to need
    drawing: bool  # let Matplotlib work
    strict: bool  # take every error to have happened on the student's machine too


class Replay:
    def __init__(
        self, work: Work, root: Path, plan: Plan, versions: Versions, begin: Callable[[str], None]
    ) -> None:
        """`begin` is told of each statement before it runs."""
        self.document, self.plan, self.versions = work.documents[plan.document], plan, versions
        self.root, self.begin, self.at = root, begin, ""
        self.finder = Finder(work, root, self.run_file, plan.drawing)
        self.main, self.shell = ModuleType("__main__"), None
        self.answers_use = set(versions.held)  # global names
        self.repairs: list[str] = []
        self.problems: list[str] = []  # failures that may have cost any exercise its definition
        self.failures: dict[str, str] = {}  # a statement's text -> its error

    def run(self, given: Collection[str]) -> None:
        """`given` is the code of the functions that were handed out solved."""
        scope, file = vars(self.main), path_in(self.root, self.document.name)
        file.parent.mkdir(parents=True, exist_ok=True)
        os.chdir(file.parent)
        self.finder.install()
        sys.modules["__main__"] = self.main
        if self.document.kind != NOTEBOOK:
            scope |= {"__file__": str(file), "__package__": "trpo_lab"}
        lab = {"test_once": self.test_once, "my_functions": Inert()}
        for namespace in (trpo_lab, session, builtins):
            vars(namespace).update(lab)
        vars(builtins).update(display=Inert(), get_ipython=self.get_ipython)
        exec("\n".join([USUAL_IMPORTS, *given]), scope)
        if "IPython" in self.document.text:  # its own get_ipython must find the shell too
            self.get_ipython()
        self.run_file(self.document, scope)

    def get_ipython(self) -> Any:
        if self.shell is None:
            from .shell import new_shell  # most notebooks never need it

            self.shell = new_shell(self.main, self.finder)  # type: ignore[assignment]
        return self.shell

    def test_once(self, fn: Any, exercise: str | None = None) -> None:
        callers = sys._getframe(1).f_globals
        self.versions.tested(session.name_of(fn, exercise, callers, self.versions.held), fn)

    def run_file(self, document: Document, scope: Scope) -> None:
        """The main file, or one that it imports or runs."""
        is_main, outer = document is self.document, self.at
        source = Source(document, self.versions.held)
        self.repairs += source.repairs
        roots = (index for name in self.versions.held for index in source.binders(name))
        self.answers_use.update(*(source.statements[i].names.uses for i in source.needed(roots)))
        scope["__failures__"] = self.failures
        again: list[tuple[Statement, list[int]]] = []
        statements = self.chosen(source)
        for _, cell in groupby((s for s in statements if s.cell.kind != STANDBY), lambda s: s.cell):
            self.event("pre_run_cell", None)
            again += self.run_cell(list(cell), scope, document)
            self.event("post_execute")
            if is_main and document.kind == NOTEBOOK:
                self.versions.end_of_cell(scope)
        for statement, before in again:  # the cells may have been run in another order
            names = statement.names
            unchanged = before == [id(scope.get(name)) for name in names.binds]
            if unchanged and (names.binds or names.amends) and not names.is_experiment:
                self.step(statement, scope, is_main)
        if is_main:
            self.stand_by(source, scope)
        elif outer:
            self.at = outer
            self.begin(outer)

    def run_cell(
        self, statements: list[Statement], scope: Scope, document: Document
    ) -> Iterator[tuple[Statement, list[int]]]:
        """Yields each statement that lacked a name, with what the names that it sets then held.

        IPython leaves a cell at its first error. We go on, but replace no name that is in use,
        unless the error may be one that only the grader has.
        """
        in_use: set[str] = set()
        may_replace, inert_uses = True, Inert.uses
        for statement in statements:
            names = statement.names
            if in_use & (names.binds | names.amends):
                if not may_replace:
                    self.versions.failed(names.binds, f"{statement.place}: its cell fails above it")
                    continue
                is_import = isinstance(statement.node, ast.Import | ast.ImportFrom)
                if (names.binds | names.amends) & self.answers_use and not is_import:
                    self.versions.guess()
            error = self.step(statement, scope, document is self.document)
            if isinstance(error, NameError) and "test_once" not in names.uses:
                yield statement, [id(scope.get(name)) for name in names.binds]
            if error and document.kind == NOTEBOOK and may_replace and statement.cell.kind == OWN:
                is_ours = isinstance(error, _NOT_THEIR_FAULT) or inert_uses != Inert.uses
                in_use, may_replace = _in_use(scope), is_ours and not self.plan.strict

    def stand_by(self, source: Source, scope: Scope) -> None:
        """Definitions that no cell runs count for the exercises that have no other."""
        missing = self.versions.unwritten(scope)
        kept = _in_use(scope) | (self.versions.held.keys() - missing)
        spare = {i for i, s in enumerate(source.statements) if s.cell.kind == STANDBY and s.node}
        roots = spare & {index for name in missing for index in source.binders(name)}
        for index in source.needed(roots) if roots else ():
            if index in spare and not source.statements[index].names.binds & kept:
                self.step(source.statements[index], scope, is_main=True)
        self.versions.finish(scope, standby=missing)

    def chosen(self, source: Source) -> list[Statement]:
        """The student's statements, and those of the lesson that they need."""

        def is_root(statement: Statement) -> bool:
            names = statement.names
            if isinstance(statement.node, ast.Import | ast.ImportFrom | ast.FunctionDef):
                return True
            if statement.cell.kind == LESSON or not self.plan.lean:
                return statement.cell.kind != LESSON
            matters = names.binds & self.versions.held.keys() or names.uses & _ALWAYS_MATTER
            return bool(matters or _MAY_DEFINE_ANYTHING.search(statement.text))

        roots = (i for i, statement in enumerate(source.statements) if is_root(statement))
        return [source.statements[index] for index in source.needed(roots)]

    def step(self, statement: Statement, scope: Scope, is_main: bool) -> BaseException | None:
        """Run one statement. Returns what it raised."""
        self.at = f"{statement.place} ({statement.text[:200].splitlines()[0][:60]})"
        at, error, binds = self.at, None, statement.names.binds if is_main else set()
        if statement.error:
            failure = f"a syntax error in {statement.error}"
        elif at in self.plan.skip:
            failure = f"{at} did not end"
        else:
            self.begin(at)
            if is_main:
                self.versions.before(statement, scope, self.document.kind)
            error = _execute(statement, scope)
            failure = f"{statement.place}: {_describe(error)}" if error else ""
        if is_main:
            self.versions.after(scope)
        self.failures.pop(statement.text, None)
        if failure and statement.cell.kind != LESSON:
            self.failures[statement.text] = failure
            self.versions.failed(binds, failure)
            is_missing = isinstance(error, ImportError | OSError)
            may_define = is_missing and _MAY_DEFINE_ANYTHING.search(statement.text)
            in_a_module = not is_main and statement.names.binds & self.versions.held.keys()
            if may_define or in_a_module or getattr(error, "errno", 0) == errno.ENOSPC:
                self.problems.append(failure)
        return error

    def event(self, name: str, *args: Any) -> None:
        if self.shell:  # for %autoreload
            self.shell.events.trigger(name, *args)


def _execute(statement: Statement, scope: Scope, flags: int = 0) -> BaseException | None:
    cell, node = statement.cell, statement.node
    assert node
    filename = f"{cell.where} [{hash(cell.text):x}]"
    if filename not in linecache.cache:
        linecache.cache[filename] = (len(cell.text), None, cell.text.splitlines(True), filename)
    shown = isinstance(node, ast.Expr)
    tree: Any = ast.Expression(node.value) if isinstance(node, ast.Expr) else ast.Module([node], [])
    try:
        options = flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        code = compile(tree, filename, "eval" if shown else "exec", options)
        value = eval(code, scope)
        if code.co_flags & inspect.CO_COROUTINE:
            value = asyncio.run(value)
        is_output = value is not None and cell.text.rstrip().endswith(statement.text)
        if is_output and scope.get("_") is scope.get("__output__"):  # unless they have taken `_`
            scope["_"] = scope["__output__"] = value
    except BaseException as error:  # sys.exit ends only its cell
        if isinstance(error, MemoryError) or "can't allocate memory" in repr(error.args):
            os._exit(1)  # what it has taken would be missed by the answers: have it left out
        is_definition = isinstance(node, ast.FunctionDef | ast.ClassDef | ast.AnnAssign)
        if isinstance(error, NameError) and is_definition and not flags:
            # An annotation may name something from a package that the grader lacks.
            return _execute(statement, scope, __future__.annotations.compiler_flag)
        return error
    return None


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:300]


def _in_use(scope: Scope) -> set[str]:
    own = {n: x for n, x in scope.items() if inspect.isfunction(x) and x.__globals__ is scope}
    return scope.keys() - {name for name, x in own.items() if stubs.progress(x) != stubs.WRITTEN}
