"""Reading an instructor's own exercise, which is one file. `example.py` shows its form."""

import ast
import difflib
import inspect
import math
import random
import runpy
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from solutions.task import BEGIN, END, Mistake, Rng, Task
from trpo_lab.errors import LabError
from trpo_lab.homework.checks.observe import undisturbed
from trpo_lab.homework.exercise import Case

MAX_CASES = 100
_KEYS = ("POINTS", "MISTAKES", "TOLERANCE", "CHAPTER")


def read_task(file: Path) -> Task:
    """Runs the file: it is the instructor's."""
    with _blaming(file):
        scope = runpy.run_path(str(file))
        function = _function(file, scope)
        task = Task(
            file.stem,
            lambda rng: [],
            _points(scope),
            mistakes=list(map(_mistake, scope.get("MISTAKES", ()))),
            chapter=scope.get("CHAPTER", "trpo"),
            text=inspect.cleandoc(scope["__doc__"] or ""),
            file=file,
        )
        _require_plain_source(task, scope)

    def cases(rng: Rng) -> list[Case]:
        with _blaming(file), undisturbed():
            seed = int(rng.integers(2**31))  # for cases that draw from a global generator
            for generator in (torch.manual_seed, np.random.seed, random.seed):
                generator(seed)
            return _cases(task, scope, function, rng)

    return replace(task, cases=cases)


@contextmanager
def _blaming(file: Path) -> Iterator[None]:
    try:
        yield
    except LabError as error:
        raise LabError(f"{file}: {error}") from error
    except SyntaxError as error:
        raise LabError(f"{file}, line {error.lineno}: {error.msg}") from error
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        where = [f", line {frame.lineno}" for frame in frames if frame.filename == str(file)]
        raise LabError(f"{file}{''.join(where[-1:])}: {type(error).__name__}: {error}") from error


def _function(file: Path, scope: dict[str, Any]) -> Callable[..., Any]:
    function = scope.get(file.stem)
    if not inspect.isfunction(function) or function.__code__.co_filename != str(file):
        raise LabError(f"it has no `def {file.stem}`. Name the file after the exercise's function.")
    if not function.__doc__:
        raise LabError(f"{file.stem} needs a docstring, which is the contract that students get.")
    if not callable(scope.get("cases")):
        raise LabError("it needs a function `cases(rng)`.")
    if type(scope.get("TOLERANCE", 0)) not in (int, float):
        raise LabError("TOLERANCE must be a number, such as 1e-4.")
    for name in scope.keys() - _KEYS:
        near = difflib.get_close_matches(
            name.upper(), [k for k in _KEYS if k not in scope], 1, 0.85
        )
        if near and not callable(scope[name]):
            raise LabError(f"{name} would be ignored. Did you mean {near[0]}?")
    return function


def _points(scope: dict[str, Any]) -> dict[str, float]:
    points: Any = scope.get("POINTS")
    parts = points if isinstance(points, dict) else {"core": points}
    numbers = all(type(x) in (int, float) and 0 <= x < math.inf for x in parts.values())
    if not (numbers and "core" in parts and all(str(part).isidentifier() for part in parts)):
        raise LabError('it needs POINTS = 10, or by parts, POINTS = {"core": 8, "conventions": 2}.')
    return parts


def _mistake(wrong: Any) -> Mistake:
    if not inspect.isfunction(wrong) or not wrong.__doc__:
        raise LabError("each of MISTAKES must be a function, with the message as its docstring.")
    return Mistake(wrong.__name__, " ".join(wrong.__doc__.split()), wrong)


def _require_plain_source(task: Task, scope: dict[str, Any]) -> None:
    """Students get the stub and `arguments`, and nothing else of the file."""
    definitions = [s for s in task.source.statements if task.name in s.names.binds]
    if len(definitions) > 1:
        raise LabError(f"{task.name} is defined more than once.")
    assert isinstance(definitions[0].node, ast.FunctionDef)
    before, begun, rest = definitions[0].text.partition(BEGIN)
    if begun and (len(ast.parse(before).body[0].body) > 1 or rest.partition(END)[2].strip()):  # type: ignore[attr-defined]
        raise LabError("all that follows the docstring is the answer. Put starter code in a hint.")
    if any(task.name in s.names.binds for s in task.source.providing({"arguments"})):
        raise LabError(f"`arguments` goes to students, so it must not use {task.name}.")
    for statement in task.source.providing({task.name, "arguments"}):
        if statement.text.startswith(("from solutions", "import solutions")):
            raise LabError("students do not have `solutions`, so an answer cannot import it.")


def _cases(task: Task, scope: dict[str, Any], function: Callable[..., Any], rng: Rng) -> list[Case]:
    signature = inspect.signature(function)
    cases: list[Case] = []
    source = "\n".join(statement.text for statement in task.source.providing({"arguments"}))
    for item in scope["cases"](rng):
        match item:
            case [str(title), dict(data), *more] if len(more) <= 1:
                part = more[0] if more else "core"
            case _:
                raise LabError(
                    'cases must yield "title", dict(name=value, ...) and perhaps "part".'
                )
        if part not in task.points:
            raise LabError(f"the case {title!r} counts for {part!r}, which is not in POINTS.")
        if any(title == case.title for case in cases):
            raise LabError(f"two cases have the title {title!r}.")
        if len(cases) == MAX_CASES:
            raise LabError(f"there are more than {MAX_CASES} cases.")
        encoded = {name: _encoded(value) for name, value in data.items()}
        try:
            signature.bind(**scope.get("arguments", dict)(**data))
        except TypeError as error:
            raise LabError(f"the case {title!r} does not fit the parameters: {error}") from error
        # As in the kit's exercises, a student may rename the parameters that have no default.
        required = [p for p in signature.parameters.values() if p.default is p.empty]
        positional = [p.name for p in required if p.kind is p.POSITIONAL_OR_KEYWORD]
        inputs = {"data": encoded, "source": source, "positional": positional}
        shown = {"data": {k: _plain(x) for k, x in data.items()}, "source": {}, "positional": {}}
        cases.append(Case(title, part, inputs, scope.get("TOLERANCE", 1e-4), shown=shown))
    used = {case.part for case in cases} | {"conventions", "gradient"}
    if unused := [part for part in task.points if part not in used]:
        raise LabError(f"no case counts for {unused[0]!r}, so any answer would earn it.")
    return cases


def _encoded(value: Any) -> Any:
    """The JSON from which PlainProbe builds this argument again."""
    match value:
        case torch.Tensor():
            dtype = str(value.dtype).removeprefix("torch.")
            return ["Tensor", value.tolist(), dtype, value.requires_grad]
        case np.ndarray():
            return ["ndarray", value.tolist(), value.dtype.name]
        case np.generic():
            return value.item()
        case dict():
            return ["dict", [[key, _encoded(item)] for key, item in value.items()]]
        case tuple() | list():
            return ["list" if isinstance(value, list) else "tuple", list(map(_encoded, value))]
        case None | str() | int() | float():
            return value
    raise LabError(
        f"a case holds a {type(value).__name__}, which cannot be stored as data. "
        "Give its numbers, and build it in a function `arguments`."
    )


def _plain(value: Any) -> Any:
    """For the student to read."""
    if isinstance(value, dict):
        return str({key: _plain(item) for key, item in value.items()})
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    return value.tolist() if hasattr(value, "tolist") else value
