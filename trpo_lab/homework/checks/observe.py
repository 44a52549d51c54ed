"""Calling a function on one case, and writing down what it did. Nothing is judged here."""

import inspect
import io
import linecache
import random
import re
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from itertools import islice
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trpo_lab.homework import stubs
from trpo_lab.homework.checks.compare import close
from trpo_lab.homework.checks.excuses import defaults_of, excusing
from trpo_lab.homework.checks.probes import Probe
from trpo_lab.homework.exercise import MAX_NUMBERS, Behaviour, Value
from trpo_lab.rl.torch_state import seeded, uncompiled

MAX_TEXT = 600


def observe(fn: Callable[..., Any], requests: list[dict[str, Any]]) -> list[Behaviour]:
    with undisturbed():
        behaviours = [observe_one(fn, x, i < 2 and not x["once"]) for i, x in enumerate(requests)]
    behaviours[0].defaults = defaults_of(fn)
    behaviours[0].unfinished = stubs.progress(inspect.unwrap(fn)) != stubs.WRITTEN
    return behaviours


def observe_one(fn: Callable[..., Any], request: dict[str, Any], twice: bool = False) -> Behaviour:
    seen, printed = Behaviour(), _ShortText()
    excused = excusing(fn, request, seen)
    with torch.enable_grad(), redirect_stdout(printed):
        dtype = getattr(torch, request["dtype"])
        probe = resolve_name(request["probe"])(request["inputs"], dtype, seen)
        before = {name: (x.detach().clone(), x.requires_grad) for name, x in probe.watched.items()}
        try:
            result = probe.call(excused)
            seen.calls, seen.printed, tried = probe.calls, printed.getvalue(), seen.tried[:20]
            seen.changed = [*_changes(probe, before), *probe.changes()]
            _describe(result, seen)
            grads = _gradients(result, list(probe.leaves.values()))
            seen.grad = [x for grad in grads for x in grad.flatten().tolist()]
            for name, grad in zip(probe.leaves, grads, strict=False):
                seen.signs[f"reaches {name}"] = not (grad.abs() <= 1e-9).all()  # NaN too
            if twice and not seen.changed:
                _describe(probe.call(excused), again := Behaviour())
                seen.repeatable = close(again.value, seen.value, 1e-5)
            if isinstance(result, Tensor) and not seen.changed:
                probe.examine(excused, result)
            seen.tried = tried
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # sys.exit and pytest.skip are mistakes like any other
            seen.error = f"{type(error).__name__}: {error}".removesuffix(": ")[:MAX_TEXT]
            seen.line = _own_line(error, fn)[:MAX_TEXT]
            seen.printed, seen.tried = printed.getvalue(), seen.tried[:20]
    return seen


def _walk(result: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The result and all that is nested in it, each with the indices that lead there."""
    yield path, result
    if isinstance(result, dict | tuple | list):
        for key, item in result.items() if isinstance(result, dict) else enumerate(result):
            yield from _walk(item, f"{path}[{key!r}]")


def _describe(result: Any, seen: Behaviour) -> None:
    room = MAX_NUMBERS + 1  # one more than a right result can have
    for path, item in islice(_walk(result), room + 1):
        one = seen.items.setdefault(path, Value()) if path else seen
        one.kind = type(item).__name__
        if isinstance(item, Tensor):
            one.kind, one.dtype = "Tensor", str(item.dtype).removeprefix("torch.")
            one.shape, one.value = list(item.shape), item.flatten()[:room].double().tolist()
        elif isinstance(item, str):
            one.kind = repr(str(item)[:MAX_TEXT])
        elif isinstance(item, float | int | np.ndarray | np.generic):
            array = np.asarray(item)
            one.kind = "ndarray" if array.ndim else type(array.item()).__name__
            one.shape, one.value = list(array.shape), array.ravel()[:room].astype(float).tolist()
            one.dtype = array.dtype.name if array.ndim else ""
        elif isinstance(item, dict | tuple | list):
            one.kind = next(k.__name__ for k in (dict, tuple, list) if isinstance(item, k))
        room -= len(one.value)
    seen.value += [x for _, item in sorted(seen.items.items()) for x in item.value]


def _gradients(result: Any, leaves: list[Tensor]) -> tuple[Tensor, ...]:
    items = sorted(islice(_walk(result), MAX_NUMBERS + 1), key=lambda pair: pair[0])
    tensors = [x.flatten() for _, x in items if isinstance(x, Tensor)]
    if leaves and any(x.requires_grad for x in tensors):
        with suppress(RuntimeError):  # the graph is spent or broken: there is no gradient
            flat = torch.cat(tensors)
            # Unequal weights, as the plain sum of (say) a softmax has no gradient to compare.
            total = flat @ torch.linspace(1, 2, len(flat), dtype=flat.dtype)
            return torch.autograd.grad(total, leaves, retain_graph=True, materialize_grads=True)
    return ()


def _changes(probe: Probe, before: dict[str, tuple[Tensor, bool]]) -> Iterator[str]:
    for name, x in probe.watched.items():
        values, required_grad = before[name]
        if x.shape != values.shape or not x.allclose(values, 0, 0, equal_nan=True):
            yield f"{name} was overwritten"
        elif x.is_leaf and x.grad is not None:
            yield f"{name}.grad was filled"
        elif x.requires_grad != required_grad:
            yield f"{name}.requires_grad was switched"


def _own_line(error: BaseException, fn: Callable[..., Any]) -> str:
    """The innermost line that belongs to the student's file."""
    scope = getattr(inspect.unwrap(getattr(fn, "func", fn)), "__globals__", {})
    own = [(f, n) for f, n in traceback.walk_tb(error.__traceback__) if f.f_globals is scope]
    if not own:
        return ""
    frame, number = own[-1]
    text = linecache.getline(frame.f_code.co_filename, number).strip()
    missing = getattr(error, "name", None) if isinstance(error, NameError) else None
    failures = scope.get("__failures__", {}) if missing else {}  # a statement's text -> its error
    earlier = [why for text, why in failures.items() if re.search(rf"\b{missing}\b|\*$|%run", text)]
    return "\n".join([f"line {number}, in {frame.f_code.co_name}:  {text}", *earlier])


@contextmanager
def undisturbed() -> Iterator[None]:
    """Give the code under test torch's usual settings, and put the caller's state back after."""
    dtype, python_state, numpy_state = (
        torch.get_default_dtype(),
        random.getstate(),
        np.random.get_state(),
    )
    torch.set_default_dtype(torch.float32)
    try:
        with seeded(0), uncompiled(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        torch.set_default_dtype(dtype)
        random.setstate(python_state)
        np.random.set_state(numpy_state)


class _ShortText(io.StringIO):
    def write(self, text: str) -> int:
        super().write(text[: max(0, MAX_TEXT - self.tell())])
        return len(text)
