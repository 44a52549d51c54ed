"""The backtracking line search.

A case lists, for trial k = 0, 1, ..., the share of the expected improvement that is real. No
share is near the accept ratio, so `>` and `>=` agree.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

from solutions.task import Mistake, Rng, Task
from solutions.tasks.shared import listed, signed, uniform
from trpo_lab.homework.checks.probes import LinesearchProbe
from trpo_lab.homework.exercise import Case


def cases(rng: Rng) -> Iterator[Case]:
    def draw(low: float, high: float) -> float:
        return float(uniform(rng, low, high))

    def case(
        title: str,
        part: str,
        shares: list[Any],
        expected: float | None = None,
        y0: bool = False,
        **options: float,
    ) -> Case:
        start = float(signed(rng, 1, 4))
        inputs = listed(x0=signed(rng, 0.5, 2, 3), dx=signed(rng, 0.5, 2, 3)) | {
            "expected_improvement": draw(1.5, 3) if expected is None else expected,
            "f(x0)": start,
            "shares": shares,
            "options": options | ({"y0": start} if y0 else {}),
        }
        dtype = "float32" if part == "conventions" else "float64"
        shown = {"shares": {"actual / expected gain": _by_trial(shares)}}
        return Case(title, part, inputs, 1e-5, dtype, shown=shown)

    good, poor, bad = draw(0.7, 0.9), draw(0.03, 0.06), draw(-0.9, -0.3)
    k = int(rng.integers(2, 5))
    yield case("the full step is good", "core", [good])
    yield case("the first trials make f worse", "core", [bad] * k + [good])
    yield case("y0 is given", "core", [bad, draw(1.2, 1.6)], y0=True)
    yield (small := case("the first gain is too small", "refusals", [poor, good]))
    yield case("the first gain is next to nothing", "refusals", [0.001, good])
    yield (later := case("a later trial would gain more", "refusals", [bad, draw(0.2, 0.3), good]))
    yield case("the first trials are outside the trust region", "refusals", ["inf"] * k + [good])
    yield replace(case("the first trial is NaN", "refusals", ["nan", "inf", good]), edge=True)
    shares = [bad] * (k + 4) + [draw(0.13, 0.2)]
    yield (short := case("only a short step is good", "refusals", shares))
    yield case("no trial gains enough", "refusals", [poor])
    yield (none := case("every trial makes f worse", "refusals", [bad], y0=True))
    yield case("every trial is outside the trust region", "refusals", ["inf"])

    def setting(title: str, shares: list[Any], *rests_on: Case, **options: Any) -> Case:
        """A case that a fault in accepting or in giving up would fail too says which."""
        return replace(
            case(title, "settings", shares, **options), rests_on=[c.title for c in rests_on]
        )

    ratio = draw(0.4, 0.6)
    shares = [bad, poor, draw(0.13, 0.15)]
    yield setting("another backtrack_ratio", shares, small, later, short, backtrack_ratio=ratio)
    yield setting("only the 15th trial is good", [bad] * 14 + [good], short)
    yield setting("only the 16th trial would be good", [bad] * 15 + [good], none)
    yield setting("too few trials allowed", [bad] * k + [good], none, max_backtracks=k)
    yield setting("just enough trials allowed", [bad] * k + [good], short, max_backtracks=k + 1)
    yield setting("more trials allowed", [bad] * 17 + [good], short, max_backtracks=20)
    # The second trial passes even if it is held to the full step's gain: that is another fault.
    yield setting("a higher accept_ratio", [draw(0.3, 0.4), 0.9], small, later, accept_ratio=ratio)
    yield setting("a lower accept_ratio", [bad, poor, good], later, short, accept_ratio=0.01)
    for title, shares, expected, atol in (
        ("a negative expected improvement", [good], -draw(0.5, 2), {}),
        ("a negative expected improvement, though f falls", [bad], -draw(0.5, 2), {}),
        ("an expected improvement under the default atol", [good], 3e-8, {}),
        ("a higher atol", [good], draw(0.2, 0.4), {"atol": 0.5}),
        ("just over atol", [bad] * 3 + [good], 0.6, {"atol": 0.5}),
        ("a lower atol", [good], 5e-8, {"atol": 1e-12}),
    ):
        rests_on = [small, later, short] if expected > atol.get("atol", 1e-7) else []
        yield replace(setting(title, shares, *rests_on, expected=expected, **atol), edge=True)
    yield case("float32", "conventions", [bad, good])


def _by_trial(shares: list[Any]) -> str:
    """Such as "0.04 for k = 0 to 2, and 0.8 for every later k"."""
    shares = [f"(f is {share})" if isinstance(share, str) else share for share in shares]
    starts = [k for k, share in enumerate(shares) if k == 0 or share != shares[k - 1]]
    spans = [
        f"{shares[k]} for k = {k}" + (f" to {end - 1}" if end > k + 1 else "")
        for k, end in pairwise(starts)
    ]
    last = f"and {shares[-1]} for every later k" if spans else f"{shares[0]} for every k"
    return ", ".join([*spans, last])


TEST = "y0 - f(x) >= accept_ratio * fraction * expected_improvement"
GUARD = "if expected_improvement < atol:"
ACCEPT, GIVE_UP = "            return x\n", "            return x\n    return x0"
LOOP = "    for k in"


def _ignoring(name: str, *values: float) -> Mistake:
    forms = ({GUARD: f"{name} = {value}\n    {GUARD}"} for value in values)
    return Mistake(
        f"ignores_{name}", f"{name} has no effect on your search.", *forms, part="settings"
    )


MISTAKES = [
    Mistake(
        "full_step",
        "You return the full step even when it was refused.",
        {ACCEPT: "            return x0 - dx\n"},
        {TEST: "True"},
        {GIVE_UP: "            return x\n    return x0 - dx"},
        near=False,
    ),
    Mistake(
        "last_refused",
        "When no trial is accepted, you keep the last one, which was refused like the rest.",
        {GIVE_UP: "            return x\n    return x"},
    ),
    Mistake(
        "two_negatives",
        "A step that makes f worse is accepted when it was also expected to: two negatives make "
        "a fine ratio. A negative expected improvement is under atol too.",
        {GUARD: "if abs(expected_improvement) < atol:"}
        | {TEST: "(y0 - f(x)) / (fraction * expected_improvement) >= accept_ratio"},
    ),
    Mistake(
        "expected_not_shrunk",
        "Short steps are held to the gain expected of the full one, which they cannot meet.",
        {"accept_ratio * fraction *": "accept_ratio *"},
    ),
    Mistake(
        "any_gain",
        "Any fall in f is accepted, however small it is beside the one that was expected.",
        {TEST: "f(x) < y0"},
    ),
    Mistake(
        "shrinks_first",
        "The step is shortened before the first trial, so the full step is never tried.",
        {"**k": "**(k + 1)"},
        {"range(max_backtracks)": "range(1, max_backtracks)"},
    ),
    Mistake(
        "adds_step",
        "Your trials go uphill. Look at which way dx points in the docstring.",
        {"x0 - fraction": "x0 + fraction"},
    ),
    Mistake(
        "no_stop",
        "The search goes on after a trial is accepted, and ends with a needlessly short step.",
        {LOOP: f"    kept = x0\n{LOOP}", GIVE_UP: "            kept = x\n    return kept"},
    ),
    Mistake(
        "returns_step",
        "You return the step. The caller wants the point that it leads to.",
        *(
            {ACCEPT: f"            return {step}\n", "return x0": f"return {none}"}
            for step in ("x0 - x", "x - x0")
            for none in ("x0", "x0 * 0")
        ),
    ),
    Mistake(
        "returns_fraction",
        "You return the fraction of the step. The caller wants the point that it leads to.",
        *(
            {ACCEPT: "            return fraction\n", "return x0": f"return {none}"}
            for none in ("x0", "0.0")
        ),
    ),
    Mistake(
        "best_trial",
        "You return the best of the acceptable trials. Each costs a pass over the batch: the "
        "first is the one that is asked for.",
        {
            LOOP: f"    good = []\n{LOOP}",
            GIVE_UP: "            good.append(x)\n    return min(good, key=f, default=x0)",
        },
    ),
    Mistake(
        "accepts_nan",
        "A trial where f is NaN is accepted. Every comparison with NaN is False, so a test for "
        "refusing lets it through.",
        {TEST: f"not {TEST.replace('>=', '<')}"},
    ),
    Mistake(
        "one_trial",
        "You give up after the first trial. Is a return inside the loop that belongs after it?",
        {GIVE_UP: "            return x\n        return x0"},
    ),
    Mistake(
        "steps_pile_up",
        "Each trial sets out from the one before, so they get further and further from x0.",
        {LOOP: f"    x = x0\n{LOOP}", "x0 - fraction": "x - fraction"},
    ),
    Mistake(
        "size_of_change",
        "A large rise in f counts as an improvement: the sign of the change is lost.",
        {"y0 - f(x) >=": "abs(y0 - f(x)) >="},
    ),
    _ignoring("backtrack_ratio", 0.8, 0.5, 0.9),
    _ignoring("max_backtracks", 15, 10),
    _ignoring("accept_ratio", 0.1),
    Mistake(
        "ignores_atol",
        "atol has no effect on your search.",
        *({GUARD: f"if expected_improvement < {limit}:"} for limit in (1e-7, 0)),
        {GUARD: "if False:"},
        {
            GUARD: "if False:",
            TEST: "(y0 - f(x)) / (fraction * expected_improvement) >= accept_ratio",
        },
    ),
    Mistake(
        "one_too_many",
        "You make one trial more than max_backtracks.",
        {"range(max_backtracks)": "range(max_backtracks + 1)"},
    ),
    Mistake(
        "one_too_few",
        "You make one trial fewer than max_backtracks.",
        {"range(max_backtracks)": "range(max_backtracks - 1)"},
    ),
    Mistake(
        "atol_on_each_trial",
        "You hold each shortened step to atol. It is a test of the full step's expected gain.",
        {"x = x0": "if fraction * expected_improvement < atol: break\n        x = x0"},
    ),
    Mistake(
        "gives_up_outside",
        "After a trial where f is inf or NaN, you try no shorter step. One may well be inside the "
        "trust region.",
        {f"        if {TEST}": f"        if not f(x) < 1e99: break\n        if {TEST}"},
    ),
]

TASK = Task(
    "linesearch",
    cases,
    points={"core": 6, "refusals": 7, "settings": 5, "conventions": 2},
    about={
        "core": "takes a good step, and backtracks from a bad one",
        "refusals": "small gains, inf, NaN, and giving up",
        "settings": "backtrack_ratio, max_backtracks, accept_ratio and atol",
    },
    continuous=False,
    mistakes=MISTAKES,
    probe=LinesearchProbe,
    experiments="trpo_lab.homework.experiments.linesearch:EXPERIMENTS",
    lesson="part 6",
)
