"""Generalised advantages, with the two ways in which an episode ends told apart."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from solutions.task import Mistake, Rng, Task
from solutions.tasks.shared import listed, signed, uniform
from trpo_lab.homework.checks.probes import NumbersProbe
from trpo_lab.homework.exercise import Case

TERMINAL, LIMIT = "an episode terminates", "a time limit ends an episode"


def cases(rng: Rng) -> Iterator[Case]:
    def case(title: str, part: str, *columns: str, **options: float) -> Case:
        """In a column, x is a step that terminates, t one that is truncated, and b one of both."""
        steps = np.array([list(column) for column in columns]).T
        steps = steps[:, 0] if len(columns) == 1 and "(T, 1)" not in title else steps
        values, after = uniform(rng, 1, 2, *steps.shape), uniform(rng, 2.5, 4, *steps.shape)
        after[:-1] = np.where(steps[:-1] == ".", values[1:], after[:-1])
        inputs = listed(rewards=signed(rng, 0.5, 1.5, *steps.shape), values=values)
        inputs |= listed(next_values=after)
        inputs["terminated"] = np.isin(steps, ["x", "b"]).tolist()
        inputs["truncated"] = np.isin(steps, ["t", "b"]).tolist()
        drawn = {"gamma": float(uniform(rng, 0.8, 0.9)), "lam": float(uniform(rng, 0.5, 0.7))}
        inputs["options"] = {} if "default" in title else drawn | options
        return Case(title, part, inputs, 1e-5, edge=bool(options))

    yield case("one step", "core", ".")
    yield case("three steps of one episode", "core", "...")
    yield case("the default gamma and lam", "core", ".....")
    yield case("lam = 0", "core", "...", lam=0.0)
    yield case("gamma = 0", "core", "...", gamma=0.0)
    yield case("gamma = lam = 1", "core", "....", gamma=1.0, lam=1.0)
    yield case(TERMINAL, "termination", ".x..")
    yield case("episodes terminate at the first step and the last", "termination", "x.xx.x")
    yield case(LIMIT, "truncation", ".t..")
    yield case("time limits at the first step and the last", "truncation", "t.tt.t")
    both = case("a terminal state at the time limit", "termination", ".b..")
    yield replace(both, rests_on=[LIMIT], edge=True)
    for side_by_side in (
        case("two environments", "environments", "..x..", ".t..."),
        case("as many environments as steps", "environments", ".x.", "...", "t.x"),
        case("one environment, as (T, 1)", "environments", ".x.t."),
    ):
        yield replace(side_by_side, rests_on=[TERMINAL, LIMIT])
    yield replace(case("float32", "conventions", ".x..t."), dtype="float32")
    long = case("400 steps, with a small lam", "core", "." * 400, lam=0.1)
    yield replace(long, telling=False, tolerance=1e-4)


ENDS = "~(terminated | truncated)"
MISTAKES = [
    Mistake(
        "limit_as_terminal",
        "A time limit counts as a terminal state. The episode was only interrupted there: the "
        "state that it had reached still has a future.",
        {"* ~terminated": f"* {ENDS}"},
    ),
    Mistake(
        "limit_ignored",
        "At a time limit, your sum runs on into the next episode, for whose rewards these actions "
        "deserve no credit.",
        {ENDS: "~terminated"},
    ),
    Mistake(
        "terminal_valued",
        "A terminal state keeps whatever value the critic gives it. Nothing follows it.",
        {" * ~terminated": ""},
    ),
    Mistake(
        "runs_on",
        "Your sum runs on from each episode into the next.",
        {" * goes_on[t]": ""},
    ),
    Mistake(
        "end_misplaced",
        "Your sum is cut one step too early. The flag of step t is about what follows step t.",
        {"goes_on[t]": "goes_on[t + 1]"},
    ),
    Mistake(
        "no_lam",
        "lam has no effect, so your sum is that of lam = 1.",
        {"gamma * lam": "gamma"},
    ),
    Mistake(
        "no_gamma_in_sum",
        "Later TD errors fade by lam alone. They lie in the future, and are discounted too.",
        {"gamma * lam": "lam"},
    ),
    Mistake(
        "returns",
        "You return the critic's target, which is the advantage plus the value.",
        {"return advs": "return advs + values"},
    ),
    Mistake(
        "forwards",
        "Each advantage gets only one later TD error. An entry is read before its own sum is "
        "complete: in which order must they be filled?",
        {"reversed(range(len(advs) - 1))": "range(len(advs) - 1)"},
    ),
]

TASK = Task(
    "gae",
    cases,
    points={"core": 4, "termination": 2, "truncation": 3, "environments": 2, "conventions": 1},
    about={
        "core": "the sum, within one episode",
        "termination": "episodes that reach a terminal state",
        "truncation": "episodes that a time limit ends",
        "environments": "several environments side by side",
    },
    mistakes=MISTAKES,
    probe=NumbersProbe,
    experiments="trpo_lab.homework.experiments.loop.advantages:EXPERIMENTS",
    chapter="loop",
    lesson="part 1",
    is_open_book=True,
)
