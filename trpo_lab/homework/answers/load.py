"""Turning an answer's statements into a function."""

import __future__

import builtins
import linecache
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

from trpo_lab.errors import CheckFailed, NotWrittenYet
from trpo_lab.functions import FURTHER, TRPO_NEEDS, Functions
from trpo_lab.homework.answers.find import Answer
from trpo_lab.homework.assignment import current

# What the lesson's first cells import, for a notebook that has lost them.
USUAL_IMPORTS = """
import math
from collections.abc import Callable
import numpy as np
import torch
from torch import Tensor
from torch.distributions import Distribution
"""


def functions_from(answers: dict[str, Answer]) -> Functions:
    """What the trainer can use. An exercise that TRPO does not need never holds it up."""
    if missing := [current().exercises[n].label for n in TRPO_NEEDS if n not in answers]:
        raise NotWrittenYet(f"Training waits. Not written: {', '.join(missing)}.")
    further = {name: _load_or_defer(answers[name]) for name in FURTHER if name in answers}
    return Functions(**{name: load(answers[name]) for name in TRPO_NEEDS}, **further)


def _load_or_defer(answer: Answer) -> Callable[..., Any]:
    """An answer that cannot be loaded says so when it is called."""
    try:
        return load(answer)
    except CheckFailed:
        return lambda *args, **options: load(answer)


def load(answer: Answer) -> Callable[..., Any]:
    """Run the answer's statements, and nothing else of its file."""
    if answer.syntax_error:
        raise CheckFailed(f"{answer.exercise} has a syntax error in {answer.syntax_error}")
    loader = _Loader(answer)
    function = getattr(loader.module(""), answer.exercise, None)
    if not callable(function):
        raise CheckFailed(f"{answer.exercise} could not be defined. {loader.failure}")
    with suppress(AttributeError):  # a bound method takes none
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
            notebook = dict.fromkeys(("display", "get_ipython", "test_once"), MagicMock())
            scope["__builtins__"] = notebook | vars(builtins) | {"__import__": self._import}
            exec(USUAL_IMPORTS, scope)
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
