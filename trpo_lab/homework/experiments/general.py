"""Experiments that need to know nothing of the exercise."""

import dis
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch.distributions import Distribution

from trpo_lab.homework.checks.observe import observe_one
from trpo_lab.homework.exercise import Finding
from trpo_lab.homework.experiments.bench import Bench, Findings, multiple, same

Function = Callable[..., Any]
_DATA = (Distribution, torch.nn.Module, dict, list)
OTHER = 0.0  # as a response: the result changes, and not by a factor


def outside_names(fn: Function) -> Findings:
    """A misspelt or forgotten name is no NameError where the lesson has a variable of that name."""
    fn = inspect.unwrap(fn)
    reads = dict(_global_data(fn, [fn])) if inspect.isfunction(fn) else {}
    if reads:
        names = " and ".join(f"`{name}` ({what})" for name, what in list(reads.items())[:3])
        yield Finding(
            "reads_a_global",
            f"Your function reads {names} from outside itself: that is no parameter and no local "
            "variable, so it holds whatever another cell left there.",
        )


def _global_data(fn: Any, followed: list[Function]) -> Iterator[tuple[str, str]]:
    codes = [fn.__code__]
    for code in codes:
        codes += filter(inspect.iscode, code.co_consts)
        for name in (i.argval for i in dis.get_instructions(code) if i.opname == "LOAD_GLOBAL"):
            value = fn.__globals__.get(name)
            if name.isupper() and len(name) > 1:  # a constant of the student's own
                continue
            if isinstance(value, torch.Tensor | np.ndarray):
                yield name, f"of shape {tuple(value.shape)}"
            elif isinstance(value, float | int):
                yield name, f"now {value:g}"
            elif inspect.isfunction(value) and value.__globals__ is fn.__globals__:
                if value not in followed:
                    followed.append(value)
                    for inner, what in _global_data(value, followed):
                        yield inner, f"{what}, by way of `{name}`"
            elif isinstance(value, _DATA) or type(value).__module__.startswith("trpo_lab."):
                yield name, f"a {type(value).__name__}"


def responses(
    fn: Function, requests: list[dict[str, Any]], keep_time: Callable[[], None] = lambda: None
) -> dict[str, float]:
    """For each argument, the factor by which the result changes when the argument is halved."""
    factors: dict[str, set[float]] = {}
    for request in requests[:8]:
        data = request["inputs"].get("data", {})
        before = np.array(observe_one(fn, request).value if data else [])
        for name, value in data.items():
            keep_time()
            if (changed := _halved(value)) != value and before.any():
                inputs = request["inputs"] | {"data": data | {name: changed}}
                after = np.array(observe_one(fn, request | {"inputs": inputs}).value)
                factor = 1 if same(after, before, 1e-9) else round(multiple(after, before), 6)
                is_power = factor in (0.25, 0.5, 1, 2, 4)
                factors.setdefault(name, set()).add(factor if is_power else OTHER)
    return {name: found.pop() if len(found) == 1 else OTHER for name, found in factors.items()}


def _halved(data: Any) -> Any:
    """An argument as PlainProbe takes it. A whole number is rounded down, and a flag inverted."""
    match data:
        case ["Tensor", values, *rest]:
            return ["Tensor", _halved(values), *rest]
        case ["dict", items]:
            return ["dict", [[key, _halved(x)] for key, x in items]]
        case list():
            return list(map(_halved, data))
    if isinstance(data, bool):
        return not data
    return data / 2 if isinstance(data, float) else data // 2 if isinstance(data, int) else data


def arguments(
    fn: Function, requests: list[dict[str, Any]], right: dict[str, float], bench: Bench
) -> Findings:
    for name, factor in responses(fn, requests, bench.keep_time).items():
        wanted = right.get(name, factor)
        if factor == 1 != wanted:
            yield Finding(f"ignores_{name}", f"Changing `{name}` has no effect on your result.")
        elif factor != wanted != OTHER:
            should = "change nothing" if wanted == 1 else f"multiply the result by {wanted:g}"
            does = f"is multiplied by {factor:g}" if factor else "changes in another way"
            yield Finding(f"response_to_{name}", f"Halving `{name}` should {should}. Yours {does}.")
