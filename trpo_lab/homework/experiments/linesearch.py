"""Following a line search with a scripted f: its schedule, its threshold, and what it returns."""

import math
from contextlib import suppress

import numpy as np

from trpo_lab.homework.exercise import Finding
from trpo_lab.homework.experiments.bench import (
    Array,
    Bench,
    Findings,
    Inconclusive,
    first_same,
    listed,
    mixture,
    multiple,
    same,
    spelled,
)
from trpo_lab.homework.experiments.searches import (
    ACCEPT,
    DX,
    EXPECTED,
    RATIO,
    TRIALS,
    X0,
    Run,
    Search,
    gains,
)
from trpo_lab.homework.experiments.thresholds import acceptance


def _search(bench: Bench) -> Findings:
    search = Search(bench)
    if not search.longest().points:
        search.options["atol"] = 1e3
        if not search.longest().points:
            words = "You never evaluate the f that you are given anywhere but at x0."
            search.options["atol"] = 1e-7
            words += " Has your first trial length 0?" * (search.longest().calls_at_x0 > 0)
            yield Finding("no_trial", words)
            return
        words = "You search only when expected_improvement is under atol, and not when it is over."
        yield Finding("atol_reversed", words)
    refused = search.longest()
    yield from _schedule(refused)
    yield from _giving_up(search, refused)
    if len(refused.points) > 3 and (good := (yield from acceptance(search, refused))):
        yield from _after_accepting(search, refused, good)
        if good > 0:
            yield from _not_finite(search, good)
        if search.options["atol"] < 1:
            yield from _nothing_to_gain(search, good)


def _schedule(refused: Run) -> Findings:
    yours = refused.fractions
    if not all(yours):
        off = yours.index(0)
        weights = mixture(refused.points[off], {"x0": X0, "dx": DX, "(a vector of ones)": X0**0})
        place = spelled(weights, {"backtrack_ratio": RATIO}) or "somewhere else"
        words = f"Trial {off} is off the line from x0 along dx: it is at {place}."
        yield Finding("off_the_line", words)
        return
    if len(yours) == 1 and refused.calls > 4:
        yield Finding("never_shrinks", "You try the same point every time: the step never shrinks.")
        return
    if max(yours) < 0:
        yield Finding("adds_step")
    tried = np.abs(yours if min(yours) > 0 or max(yours) < 0 else [])[:5]
    k = np.arange(len(yours[:5]))
    schedules = {
        "": RATIO**k,
        "the full step is never tried": RATIO ** (k + 1),
        "the step grows": RATIO**-k,
        "the step grows by backtrack_ratio each time, as if it were multiplied by k": RATIO
        * (k + 1),
        "the step is cut by backtrack_ratio, and not to it": (1 - RATIO) ** k,
        "the factor itself shrinks, so that the cuts compound": RATIO ** k.cumsum(),
        "the cuts compound, and the full step is never tried": RATIO ** (k + 1).cumsum(),
        "each trial sets out from the one before": (RATIO**k).cumsum(),
        "each trial sets out from the one before, after a cut": (RATIO ** (k + 1)).cumsum(),
        "the step is cut twice each time": RATIO ** (2 * k),
        "base and exponent have changed places": (k + 1) ** RATIO,
        "the step is halved, whatever backtrack_ratio says": 0.5**k,
        "the factor is 0.8, whatever backtrack_ratio says": 0.8**k,
    }
    if not same(tried, schedules[""]):
        how = first_same(tried, schedules) or _pattern(np.array(yours[:5]))
        yield Finding(
            "wrong_schedule",
            f"With backtrack_ratio = {RATIO}, the fractions of dx that you try are "
            f"{listed(yours[:5])}: {how}.",
        )


def _pattern(tried: Array) -> str:
    if len(tried) > 2 and same(np.diff(tried)[1:], np.diff(tried)[:-1]):
        return "they change by equal amounts, and not by a factor"
    if len(tried) > 2 and same(tried[1:] / tried[:-1], tried[1:] * 0 + tried[1] / tried[0]):
        return f"each is {tried[1] / tried[0]:.3g} times the one before, from {tried[0]:.3g}"
    return "not its powers"


def _giving_up(search: Search, refused: Run) -> Findings:
    count = len(refused.points)
    if refused.result is None:
        words = f"When every trial is refused, you go on past max_backtracks = {TRIALS}."
        yield Finding("endless", words)
        return
    if count == 1 and refused.calls <= 4:
        if all(same(search.run(gains(g)).result, refused.points[0]) for g in (-9, 0, 9)):
            yield Finding("accepts_all", "You return the first trial, whatever f is there.")
        else:
            yield Finding("one_trial")
        return
    if 1 < count != TRIALS:
        fewer = len(search.run(gains(search.refusal), max_backtracks=TRIALS - 1).points)
        tried = count if count < 30 else "dozens of"  # the shortest steps cannot be told apart
        words = f"With max_backtracks = {TRIALS}, you try {tried} points."
        yield Finding("wrong_count", words + " Changing it changes nothing." * (fewer == count))
    if not same(refused.result, X0):
        words = f"When every trial is refused, you return {_what(refused, count - 1)}, and not x0."
        yield Finding("keeps_a_refused_step", words)


def _what(run: Run, k: int) -> str:
    """The result in words, where trial k was the last that mattered."""
    result, step = run.result, X0 - run.points[k]
    if result is None or not result.shape:
        return "None" if result is None or np.isnan(result) else "a single number"
    candidates = {
        "x0": X0,
        "that last trial": run.points[k],
        "the full step": X0 - DX,
        "the trial before": run.points[k - 1],
        "a point one cut further than the last that you tried": X0 - RATIO * step,
        "zeros": 0 * X0,
        "the step itself": step,
        "minus the step": -step,
        "the point on the other side of x0": X0 + step,
        "dx": DX,
        "the very last trial": run.points[-1],
    }
    mixed = spelled(mixture(result, {"x0": X0, "dx": DX}), {})
    return first_same(result, candidates) or mixed or "something else"


def _after_accepting(search: Search, refused: Run, good: float) -> Findings:
    run = search.run(gains(search.refusal, search.refusal, good, 2 * good, good))
    if len(run.points) > 3:
        kept = [k for k, x in enumerate(run.points) if same(run.result, x)]
        what = f"trial {kept[0]}" if kept else _what(run, 2)
        words = f"Trial 2 is good enough, but you go on to trial {len(run.points) - 1}"
        if kept != [2]:
            yield Finding("goes_on", f"{words}, and return {what}.")
    elif not same(run.result, run.points[2]):
        words = (
            f"You stop at the first good trial, but then return {_what(run, 2)}, not that point."
        )
        yield Finding("wrong_result", words)


def _not_finite(search: Search, good: float) -> Findings:
    usual = search.run(gains(search.refusal, search.refusal, good))
    for word, gain in (("inf", -math.inf), ("NaN", math.nan)):
        with suppress(Inconclusive):
            run = search.run(gains(gain, gain, good))
            if run.result is None or (len(run.points) == 1 and run.calls > 4):
                does = "try the same point again and again"
            elif len(run.points) == 1:
                does = "give up" if same(run.result, X0) else "accept it"
            elif not same(run.points[:3], usual.points[:3]):
                does = "go on with other trials than after any other refusal"
            else:
                continue
            yield Finding(
                f"{word.lower()}_{does.split()[0]}", f"When f is {word} at a trial, you {does}."
            )


def _nothing_to_gain(search: Search, good: float) -> Findings:
    def run(expected: float, atol: float) -> Run:
        return search.run(gains(search.refusal, search.refusal, good), expected, atol=atol)

    def moves(expected: float, atol: float) -> bool:
        return not same(run(expected, atol).result, X0)

    if not moves(0.6, 1e-7):
        return
    idle = run(0.3, 0.5)
    if not idle.points and moves(0.3, 0.5):
        idle.points = [X0 - DX]
        what = _what(idle, 0).replace("that last trial", "the full step")
        yield Finding("wrong_idle", f"When expected_improvement < atol, you return {what}, not x0.")
    elif moves(0.3, 0.5):
        words = "With expected_improvement = 0.3 and atol = 0.5, you search all the same."
        yield Finding("atol_unheeded", words)
    elif moves(-1, 1e-7):
        words = "You search when expected_improvement is negative, which is under atol too."
        yield Finding("negative_expected", words)
    elif not moves(0.6, 0.5):
        words = "With expected_improvement = 0.6 and atol = 0.5, you give up before a good trial."
        yield Finding("atol_too_strict", words)


def _sketch(bench: Bench) -> Findings:
    """A parabola on which trial 2 gains too little, and trial 3 is the first to gain enough."""
    search, curve = Search(bench), np.polynomial.Polynomial([0, 1, -1.8]) * EXPECTED
    run = search.run(lambda k: curve(multiple(X0 - search.points[k], DX)))
    at_x0 = same(run.result, X0)
    kept = (
        0 if run.result is None or run.result.shape != X0.shape else multiple(X0 - run.result, DX)
    )
    if (
        run.points
        and all(run.fractions)
        and not same([*run.fractions, kept], RATIO ** np.r_[:4, 3])
    ):
        bench.sketch = {"gain": curve, "needed": ACCEPT * EXPECTED, "tried": run.fractions[:8]}
        bench.sketch |= {"ratio": RATIO, "kept": kept if kept or at_x0 else None}
    yield from ()


EXPERIMENTS = [_search, _sketch]
