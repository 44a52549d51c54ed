"""Calling a function on one case, and writing down what it did. Nothing is judged here."""

import inspect
import io
import linecache
import random
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trpo_lab.checks.probes import PROBES, Probe
from trpo_lab.checks.suite import Behaviour
from trpo_lab.networks import seeded

MAX_NUMBERS, MAX_TEXT = 200, 600


def observe(
    exercise: str, fn: Callable[..., Any], requests: list[dict[str, Any]]
) -> list[Behaviour]:
    defaults = _defaults(fn)
    with _undisturbed():
        behaviours = [_observe_one(exercise, fn, r, twice=i < 2) for i, r in enumerate(requests)]
    behaviours[0].defaults = defaults
    return behaviours


def _observe_one(
    exercise: str, fn: Callable[..., Any], request: dict[str, Any], twice: bool
) -> Behaviour:
    seen, printed = Behaviour(), _ShortText()
    with torch.enable_grad(), redirect_stdout(printed):
        probe = PROBES[exercise](request["inputs"], getattr(torch, request["dtype"]), seen)
        before = {name: (x.detach().clone(), x.requires_grad) for name, x in probe.watched.items()}
        try:
            result = probe.call(fn)
            seen.calls, seen.printed, tried = probe.calls, printed.getvalue(), seen.tried[:20]
            seen.changed = list(_changes(probe, before))
            _describe(result, probe)
            if isinstance(result, Tensor) and not seen.changed:
                seen.repeatable = not twice or torch.allclose(
                    result, probe.call(fn), equal_nan=True
                )
                probe.examine(fn, result)
            seen.tried = tried
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # sys.exit and pytest.skip are mistakes like any other
            seen.error = f"{type(error).__name__}: {error}".removesuffix(": ")[:MAX_TEXT]
            seen.line = _own_line(error, fn)[:MAX_TEXT]
            seen.printed, seen.tried = printed.getvalue(), seen.tried[:20]
    return seen


def _describe(result: Any, probe: Probe) -> None:
    seen = probe.seen
    if not isinstance(result, Tensor):
        seen.kind = type(result).__name__
        if isinstance(result, float | int | np.ndarray | np.number):
            seen.shape = list(np.shape(result))
            seen.value = np.ravel(result)[:MAX_NUMBERS].astype(float).tolist()
        return
    seen.shape, seen.dtype = list(result.shape), str(result.dtype).removeprefix("torch.")
    seen.value = result.detach().flatten()[:MAX_NUMBERS].double().tolist()
    if probe.leaves and result.requires_grad:
        with suppress(RuntimeError):  # the graph is spent or broken: there is no gradient
            grads = torch.autograd.grad(
                result.sum(), probe.leaves, retain_graph=True, materialize_grads=True
            )
            seen.grad = torch.cat([g.flatten() for g in grads]).tolist()


def _changes(probe: Probe, before: dict[str, tuple[Tensor, bool]]) -> Iterator[str]:
    for name, x in probe.watched.items():
        values, required_grad = before[name]
        if not torch.equal(x, values):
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
    earlier = scope.get("__failures__", {}).values() if isinstance(error, NameError) else ()
    return "\n".join([f"line {number}, in {frame.f_code.co_name}:  {text}", *earlier])


def _defaults(fn: Callable[..., Any]) -> dict[str, float]:
    try:
        parameters = inspect.signature(fn).parameters.values()
    except (TypeError, ValueError):
        return {}
    return {p.name: float(p.default) for p in parameters if isinstance(p.default, int | float)}


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Give the code under test torch's usual settings, and put the caller's state back after."""
    dtype, python_state, numpy_state = (
        torch.get_default_dtype(),
        random.getstate(),
        np.random.get_state(),
    )
    torch.set_default_dtype(torch.float32)
    try:
        with seeded(0), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        torch.set_default_dtype(dtype)
        random.setstate(python_state)
        np.random.set_state(numpy_state)


class _ShortText(io.StringIO):
    def write(self, text: str) -> int:
        super().write(text[: max(0, MAX_TEXT - self.tell())])
        return len(text)
