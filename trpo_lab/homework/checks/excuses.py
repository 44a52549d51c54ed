"""Slips that are noted and then undone, so that they do not hide whether the numbers are right."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trpo_lab.homework.exercise import Behaviour

Function = Callable[..., Any]


def excusing(fn: Function, request: dict[str, Any], seen: Behaviour) -> Function:
    """`fn` with the stub's default values, and with its result in the form that was asked for."""
    own = defaults_of(fn) if request["defaults"] else {}
    restored = {name: x for name, x in request["defaults"].items() if own.get(name, x) != x}

    def excused(*args: Any, **options: Any) -> Any:
        result = fn(*args, **restored | options)
        if request["form"] and request["form"][0] in ("Tensor", "ndarray"):
            result, seen.wrapped = _unwrapped(result, *request["form"])
        return result

    return excused


def defaults_of(fn: Function) -> dict[str, float]:
    try:
        parameters = inspect.signature(fn).parameters.values()
    except (TypeError, ValueError):
        return {}
    return {p.name: p.default for p in parameters if type(p.default) in (int, float, bool)}


def _unwrapped(result: Any, kind: str, ndim: int) -> tuple[Any, str]:
    """The result as a `kind` with `ndim` dimensions if it plainly is one, and what it came in."""
    if isinstance(result, tuple | list) and not all(isinstance(x, float) for x in result):
        # Only the first item that fits is looked at, so returning several guesses gains nothing.
        fitting = (x for x in result if isinstance(x, Tensor | np.ndarray) and x.ndim == ndim)
        item = next(fitting, None) if len(result) <= 3 else None
        if item is None:
            return result, ""
        return _unwrapped(item, kind, ndim)[0], f"a {type(result).__name__} of {len(result)} things"
    numbers, came_as = result, ""
    if isinstance(result, np.ndarray) and result.dtype.kind in "fiub" and kind == "Tensor":
        numbers, came_as = torch.from_numpy(result.copy()), "a NumPy array"
    elif isinstance(result, float | np.floating | tuple | list):
        numbers, came_as = torch.from_numpy(np.array(result)), f"a {type(result).__name__}"
    elif isinstance(result, Tensor) and kind == "ndarray":
        came_as = "a tensor"
    if not isinstance(numbers, Tensor):
        return result, ""
    shape = tuple(numbers.shape)
    if len(shape) > ndim and ndim <= 1 and math.prod(shape) == (max(shape) if ndim else 1):
        numbers, came_as = numbers.reshape([-1] * ndim), f"{came_as or 'a tensor'} of shape {shape}"
    if numbers.ndim != ndim:
        return result, ""
    return numbers if kind == "Tensor" else numbers.detach().numpy(), came_as
