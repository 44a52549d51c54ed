"""Questions for a paper quiz, with small numbers: their form, and those that are of no exercise.

An exercise keeps its own in `tasks/<name>/quiz.py`, which may have `by_hand`, and `IN_TRAINING`:
for the name of a diagnosis, what that mistake does to a run.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from importlib import import_module
from importlib.util import find_spec
from random import Random
from typing import Any

from solutions.task import Task

Number = Fraction | int


@dataclass(frozen=True)
class ByHand:
    title: str
    text: str  # Markdown
    answer: str
    working: str


Draw = Callable[[Random], ByHand | None]  # None if the numbers are awkward, or hide a usual slip


def drawn(draw: Draw, rng: Random) -> ByHand:
    while not (question := draw(rng)):
        continue
    return question


def quiz_part(task: Task, name: str) -> Any:
    module = f"solutions.tasks.{task.name}.quiz"
    return None if task.is_own or not find_spec(module) else vars(import_module(module)).get(name)


def one_of(rng: Random, numbers: str) -> Fraction:
    return Fraction(rng.choice(numbers.split()))


def small(rng: Random, count: int, most: int = 3) -> list[int]:
    """Whole numbers other than 0."""
    return [rng.choice([-1, 1]) * rng.randint(1, most) for _ in range(count)]


def dot(a: Iterable[Number], b: Iterable[Number]) -> Fraction:
    return Fraction(sum(x * y for x, y in zip(a, b, strict=True)))


def is_short(*numbers: Number, places: int = 2) -> bool:
    return all((x * 10**places).denominator == 1 for x in numbers)


def show(x: Number | list[Any]) -> str:
    if isinstance(x, list):
        return "(" + ",\N{NO-BREAK SPACE}".join(map(show, x)) + ")"
    return f"{float(x):g}".replace("-", "−")


def table(rows: dict[str, Any]) -> str:
    """The first row is the header."""
    lines = [
        "| " + " | ".join([name, *(x if isinstance(x, str) else show(x) for x in row)]) + " |"
        for name, row in rows.items()
    ]
    return "\n".join(["", "", lines[0], "|--" * (lines[0].count("|") - 1) + "|", *lines[1:], "\n"])


def _fisher(rng: Random) -> tuple[list[int], str]:
    diagonal = rng.sample(range(1, 9), 2)
    return diagonal, f"The Fisher matrix F is diagonal, with the entries {show(diagonal)}."


def step_length(rng: Random) -> ByHand | None:
    (F, about_F), x, scale = _fisher(rng), small(rng, 2), one_of(rng, "0.05 0.1 0.2 0.25")
    xFx = dot(F, [entry**2 for entry in x])
    delta = scale**2 * xFx / 2
    if delta > 0.25 or not is_short(delta, places=3):
        return None
    return ByHand(
        "A step's length",
        f"{about_F} The direction is x = {show(x)}, and the KL limit is δ = {show(delta)}. Which "
        "step d along x just reaches the limit, by the quadratic model of the KL?",
        f"d = {show([scale * entry for entry in x])}",
        f"x·Fx = {show(xFx)}, and √(2δ / x·Fx) = {show(scale)}.",
    )


def direction(rng: Random) -> ByHand:
    (F, about_F), x = _fisher(rng), small(rng, 2, 4)
    damping = one_of(rng, "0.5 1 2")
    g = [(f + damping) * entry for f, entry in zip(F, x, strict=True)]
    return ByHand(
        "The natural gradient",
        f"{about_F} The damping is {show(damping)}, and the gradient is g = {show(g)}. What is the "
        "natural gradient x, before it is scaled?",
        f"x = {show(x)}",
        f"Divide g by the damped diagonal, {show([f + damping for f in F])}.",
    )


def predicted_kl(rng: Random) -> ByHand:
    (F, about_F), d = _fisher(rng), [Fraction(x, 10) for x in small(rng, 2)]
    kl = dot(F, [entry**2 for entry in d]) / 2
    return ByHand(
        "A step's KL",
        f"{about_F} What KL does the quadratic model predict for the step d = {show(d)}? And for "
        "half of that step?",
        f"{show(kl)}, and {show(kl / 4)}",
        "d·Fd / 2; half the step has a quarter of the KL.",
    )


def _two_actions(rng: Random) -> list[Fraction]:
    p = one_of(rng, "0.1 0.2 0.25 0.3 0.4 0.6 0.7 0.75 0.8 0.9")
    return [p, 1 - p]


def advantages(rng: Random) -> ByHand:
    p, Q = _two_actions(rng), rng.sample(range(0, 21, 2), 2)
    V = dot(p, Q)
    return ByHand(
        "Advantages",
        "In one state, a policy has two actions. What is each one's advantage?"
        + table({"action": ["left", "right"], "probability": p, "expected return after it": Q}),
        show([q - V for q in Q]),
        f"The state's value is {show(V)}; subtract it from each return.",
    )


def fisher_information(rng: Random) -> ByHand:
    p, k = _two_actions(rng), rng.choice([-20, -10, -5, 5, 10, 20])
    scores = [k * p[1], -k * p[0]]
    return ByHand(
        "The Fisher matrix",
        "A policy has one state, and one parameter θ. What is its Fisher matrix, a single number?"
        + table({"action": ["left", "right"], "probability": p, "slope of log π in θ": scores}),
        show(dot(p, [score**2 for score in scores])),
        "The mean of the squared slopes, weighted by the probabilities.",
    )


# Everyone gets the first. The others stand in for exercises that a student has not solved.
OF_THE_LESSON: list[Draw] = [step_length, direction, predicted_kl, advantages, fisher_information]
