"""Deciding which answers are in use, and turning an answer into a function."""

import __future__

import builtins
import linecache
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from trpo_lab import kit
from trpo_lab.errors import CheckFailed, LabError, NotWrittenYet
from trpo_lab.functions import TRPO_NEEDS, Functions
from trpo_lab.homework import toggle
from trpo_lab.homework.answers.find import Answer, Found, find_answers, find_in
from trpo_lab.homework.assignment import Assignment, current

REFERENCE, GIVEN = "the REFERENCE solution", "the given function"
PACKAGE_FILE = kit.ROOT / "trpo_lab" / "exercises.py"
# What the lesson's first cells import, for a notebook that has lost them.
_USUAL_IMPORTS = """
import math
import numpy as np
import torch
from torch import Tensor
from torch.distributions import Distribution
"""


def notebooks(assignment: Assignment) -> list[Path]:
    """The student's own, in this copy of the lab."""
    folders = assignment.home / "lab", assignment.home  # nbgrader has no lab/
    paths = [folder / f"{name}.ipynb" for name in assignment.chapters for folder in folders]
    return [path for path in paths if path.exists()]


def reference_answers(assignment: Assignment) -> dict[str, Answer]:
    answers = find_answers(toggle.reference_file(), assignment.exercises).answers()
    for file in assignment.references:
        answers |= find_answers(file, [file.stem]).answers()
    return {name: replace(answer, origin=REFERENCE) for name, answer in answers.items()}


def given_answers(assignment: Assignment) -> dict[str, Answer]:
    given = assignment.given
    return {name: Answer(name, GIVEN, {"": [(name, 1, given[name])]}) for name in given}


def find_current(assignment: Assignment, *files: Path) -> Found:
    """The notebook's, else the package's, else while solutions are on the reference's."""
    root = files[0].parent.parent if files else assignment.home
    usual = [*notebooks(assignment), root / "trpo_lab" / "exercises.py"]
    found = find_in([file for file in files or usual if file.exists()], root, assignment.exercises)
    if found.unreadable:
        raise LabError(" ".join(found.unreadable))
    if on := toggle.switched_on(assignment.exercises):
        stand_ins = {n: [a] for n, a in reference_answers(assignment).items() if n in on}
        found.attempts = stand_ins | found.attempts
    return found


def select(assignment: Assignment, path: str | Path | None, solutions: bool) -> Found:
    """The answers that `--answers PATH`, `--solutions` or neither stand for."""
    if solutions and path:
        raise LabError("Give --answers or --solutions, not both.")
    if solutions:
        return Found({name: [answer] for name, answer in reference_answers(assignment).items()})
    found = find_answers(Path(path), assignment.exercises) if path else find_current(assignment)
    if path and not found.seen:
        raise LabError(f"{path}: {why_nothing(found.unreadable)}")
    found.attempts |= {name: [answer] for name, answer in given_answers(assignment).items()}
    for name, (first, *others) in found.attempts.items() if path else ():
        if rival := next((a for a in others if a.file != first.file), None):
            raise LabError(
                f"{first.file} and {rival.file} hold different answers to {name}. "
                "Give the path of the one that you mean."
            )
    return found


def why_nothing(unreadable: list[str]) -> str:
    return " ".join(["None of the exercises was found.", *unreadable[:3]])


def load_functions(path: str | Path | None = None, solutions: bool = False) -> Functions:
    """The functions from a notebook, script or folder; the reference; or the current answers.

    Their code runs in this process. For other people's code, use `trpo-lab grade`.
    """
    return functions_from(select(current(), path, solutions).answers())


def functions_from(answers: dict[str, Answer]) -> Functions:
    """What TRPO needs. A further exercise, written or not, does not hold training up."""
    if missing := [current().exercises[n].label for n in TRPO_NEEDS if n not in answers]:
        raise NotWrittenYet(f"Training waits. Not written: {', '.join(missing)}.")
    return Functions(**{name: load(answers[name]) for name in TRPO_NEEDS})


def load(answer: Answer) -> Callable[..., Any]:
    """Run the answer's statements, and nothing else of its file."""
    if answer.syntax_error:
        raise CheckFailed(f"{answer.exercise} has a syntax error in {answer.syntax_error}")
    loader = _Loader(answer)
    function = getattr(loader.module(""), answer.exercise, None)
    if not callable(function):
        raise CheckFailed(f"{answer.exercise} could not be defined. {loader.failure}")
    function.origin = answer.origin
    return function


class _Loader:
    """Runs an answer's modules in namespaces of their own, outside `sys.modules`."""

    def __init__(self, answer: Answer) -> None:
        self.sources = answer.modules
        self.loaded: dict[str, ModuleType] = {}
        self.failure = ""

    def module(self, name: str) -> ModuleType:
        if name not in self.loaded:
            self.loaded[name] = module = ModuleType(name or "__main__")
            scope = vars(module)
            scope["__builtins__"] = vars(builtins) | {"__import__": self._import}
            exec(_USUAL_IMPORTS, scope)
            failed = [piece for piece in self.sources[name] if not self._ran(piece, scope)]
            for piece in failed:  # cells may have been reordered
                self._ran(piece, scope)
        return self.loaded[name]

    def _ran(self, piece: tuple[str, int, str], scope: dict[str, Any]) -> bool:
        where, line, text = piece
        source = "\n" * (line - 1) + text + "\n"
        filename = f"{where} [{hash(source):x}]"
        linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
        try:
            exec(compile(source, filename, "exec", __future__.annotations.compiler_flag), scope)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a failed import matters only if the answer needs it
            self.failure = f"{where}, line {line}: {type(error).__name__}: {error}"
            scope.setdefault("__failures__", {})[text] = self.failure
            return False
        scope.get("__failures__", {}).pop(text, None)
        return True

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        if name and name in self.sources:
            found: Any = self.module(name)
            for part in () if fromlist else reversed(name.split(".")[1:]):
                found = SimpleNamespace(**{part: found})  # `import a.b` binds a
            return found
        inner = {item: f"{name}.{item}".lstrip(".") for item in fromlist or ()}
        if inner and all(full in self.sources for full in inner.values()):
            return SimpleNamespace(**{item: self.module(full) for item, full in inner.items()})
        if level:  # relative to trpo_lab/exercises.py
            name = f"trpo_lab.{name}".rstrip(".")
        return builtins.__import__(name, None, None, fromlist)
