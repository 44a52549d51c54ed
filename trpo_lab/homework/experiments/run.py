"""Running an exercise's experiments, in the process that holds the function."""

import io
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from functools import partial
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch

from trpo_lab.homework.checks.excuses import excusing
from trpo_lab.homework.checks.observe import undisturbed
from trpo_lab.homework.exercise import Behaviour, Finding
from trpo_lab.homework.experiments import general
from trpo_lab.homework.experiments.bench import Bench


def investigate(
    fn: Callable[..., Any],
    experiments: str,
    requests: list[dict[str, Any]],
    responses: dict[str, float],
    seconds: float = 1.0,
) -> tuple[list[Finding], dict[str, Any]]:
    """The findings, and what there is to draw. See `Exercise.investigation` for the arguments.

    After `seconds` of processor time, no further call is made.
    """
    bench = Bench(excusing(fn, requests[0], Behaviour()), seconds)
    planned = [
        partial(general.outside_names, fn),
        partial(general.arguments, fn, requests, responses, bench),
        *(partial(one, bench) for one in (resolve_name(experiments) if experiments else ())),
    ]
    quietly = redirect_stdout(io.StringIO())
    with undisturbed(), torch.enable_grad(), np.errstate(all="ignore"), quietly:
        for experiment in planned:
            # A wrong function may return anything. What was found until then still holds.
            with suppress(Exception):
                bench.findings.extend(experiment())
    return bench.findings, bench.sketch
