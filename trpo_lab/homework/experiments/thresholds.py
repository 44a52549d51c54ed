"""Which gains a line search accepts, found by bisection."""

from collections.abc import Generator
from itertools import groupby
from typing import Any

import numpy as np

from trpo_lab.homework.exercise import Finding
from trpo_lab.homework.experiments.bench import Findings, boundary, formula, listed, same
from trpo_lab.homework.experiments.searches import ACCEPT, EXPECTED, RATIO, START, Run, Search

GAINS = (-90.0, -9.0, -1.5, -0.3, -1e-3, 1e-3, 0.05, 0.3, 0.7, 1.5, 9.0, 90.0)


def _accepts(
    search: Search, k: int, gain: float, before: float | None = None, **options: Any
) -> bool:
    """Whether the search ends at trial k, or keeps it, when all the others are refused."""
    others = search.refusal if before is None else before
    run = search.run(lambda i: gain if i == k else others, **options)
    if len(run.points) <= k + 1:
        return len(run.points) == k + 1
    return same(run.result, run.points[k]) and not same(run.points[k], search.given_up)


def _threshold(search: Search, k: int, **options: Any) -> float:
    """The largest gain at which the decision on trial k changes; NaN if it never does."""
    accepted = [_accepts(search, k, gain, **options) for gain in GAINS]
    changes = [i for i in range(1, len(GAINS)) if accepted[i] != accepted[i - 1]]
    if not changes:
        return np.nan
    low, high = GAINS[changes[-1] - 1], GAINS[changes[-1]]
    return round(boundary(lambda gain: _accepts(search, k, gain, **options), low, high), 6)


def acceptance(search: Search, refused: Run) -> Generator[Finding, None, float | None]:
    """Returns a gain that is accepted, if there is one."""
    accepted = [_accepts(search, 2, gain) for gain in GAINS]
    pattern = [key for key, _ in groupby(accepted)]
    if pattern == [False]:
        words = "No trial ends your search or is kept, however far f falls or rises there."
        yield Finding("never_accepts", words)
        return None
    if pattern == [True, False]:
        edge = _threshold(search, 2)
        words = f"f falls by less than {edge:.3g}, or rises: the comparison is the wrong way round"
        if edge <= 0:
            words = "f rises, and refuse one at which it falls: your improvement has the wrong sign"
        yield Finding("accepts_the_worse", f"You accept a trial at which {words}.")
    elif pattern == [True, False, True]:
        yield Finding("size_of_change", "You accept a trial at which f rises by a lot.")
    elif pattern == [False, True, False]:
        words = "You refuse a trial for gaining too much. Any gain above the share is enough."
        yield Finding("refuses_large_gains", words)
    if pattern in ([False, True], [True, False, True]):
        yield from _demands(search, refused)
    good = [gain for gain, is_accepted in zip(GAINS, accepted, strict=True) if is_accepted]
    return good[-1] if pattern[-1] else good[0] if pattern[0] else good[len(good) // 2]


def _demands(search: Search, refused: Run) -> Findings:
    needs = np.array([_threshold(search, k) for k in range(4 - (len(refused.points) < 5))])
    fractions = np.abs(refused.fractions) if all(refused.fractions) else RATIO ** np.arange(4)
    fractions, due = fractions[: len(needs)], RATIO ** np.arange(len(needs))  # made, or meant
    if np.isnan(needs).any():
        k = int(np.isnan(needs).argmax())
        does = "accept" if _accepts(search, k, 0) else "refuse"
        yield Finding("trial_not_tested", f"You {does} trial {k}, whatever f is there.")
        return
    if not same(_threshold(search, 2, before=-7.0), needs[2]) and search.refusal < 0:
        words = "What you ask of a trial depends on f at an earlier trial. The baseline is f(x0)."
        yield Finding("baseline_moves", words)
    elif not same(_threshold(search, 2, start=START + 1), needs[2]):
        words = (
            "Adding a constant to f changes which trials you accept. Only its fall should count."
        )
        yield Finding("depends_on_level", words)
    elif np.abs(needs).max() < 1e-5:
        yield Finding("any_gain", "The least gain that you accept is 0.")
    elif not any(same(needs, ACCEPT * EXPECTED * x) for x in (fractions, due)):
        symbols = {"accept_ratio": ACCEPT, "fraction": fractions, "expected_improvement": EXPECTED}
        yours = formula(needs, symbols) or formula(
            needs, {"backtrack_ratio": RATIO} | {"fraction": fractions}
        )
        shares = needs / fractions / EXPECTED
        name = (
            "expected_not_shrunk" if same(needs, needs * 0 + ACCEPT * EXPECTED) else "wrong_demand"
        )
        words = f"The least gain that you accept is {yours or 'not the one in the docstring'}. "
        words += f"With accept_ratio = {ACCEPT}, your first three trials need {listed(shares[:3])} "
        yield Finding(name, words + "times what is expected of them." + _ignored(search, needs[2]))
    elif search.options["atol"] < 1 and not same(_threshold(search, 2, atol=0.5), needs[2]):
        words = "atol changes which trials you accept. It is a test of expected_improvement alone."
        yield Finding("atol_in_the_test", words)
    if not same(_threshold(search, 2, y0=None), needs[2]):
        words = "When y0 is None, you measure the gain from something other than f(x0)."
        yield Finding("wrong_baseline", words)


def _ignored(search: Search, need: float) -> str:
    changes = {"accept_ratio": {"accept_ratio": 0.4}, "expected_improvement": {"expected": 2.5}}
    idle = [name for name, change in changes.items() if same(_threshold(search, 2, **change), need)]
    return f" Changing {' or '.join(idle)} does not change what trial 2 must gain." * bool(idle)
