"""The multiplier's step."""

from collections.abc import Iterator

from solutions.task import Mistake, Rng, Task
from solutions.tasks.shared import uniform
from trpo_lab.homework.checks.probes import NumbersProbe
from trpo_lab.homework.exercise import Case


def cases(rng: Rng) -> Iterator[Case]:
    def case(
        title: str, part: str, start: float, over: float, limit: float = 10, **options: float
    ) -> Case:
        """The numbers are near these."""
        start, over, limit = (
            round(x * float(uniform(rng, 1, 1.4)), 2) for x in (start, over, limit)
        )
        inputs = {"multiplier": start, "cost": round(limit + over, 2), "cost_limit": limit}
        return Case(title, part, inputs | {"options": options}, 1e-5, edge=not limit)

    yield case("over the limit", "core", 0.5, 4, lr=0.1)
    yield case("under the limit", "core", 2, -3, lr=0.2)
    yield case("at the limit", "core", 0.5, 0, lr=0.1)
    yield case("the first step, from 0", "core", 0, 5, lr=0.05)
    yield case("the default lr", "core", 0.3, 6)
    yield case("far over the limit, with a large multiplier", "core", 150, 400, lr=2.0)
    yield case("a limit of 0", "core", 0.5, 2, 0, lr=0.1)
    yield case("a step that would end below 0", "floor", 0.2, -6, lr=0.1)
    yield case("under the limit, from 0", "floor", 0, -3, lr=0.1)


GAP = "(cost - cost_limit)"
MISTAKES = [
    Mistake(
        "wrong_way",
        "The price falls while the policy costs too much. Look at the sign of the Lagrangian's "
        "slope in the multiplier, and at which way a descent goes.",
        {"+ lr": "- lr"},
    ),
    Mistake(
        "no_floor",
        "Your multiplier can end below 0. The policy would then be paid for its cost.",
        {"max(0.0, ": "("},
    ),
    Mistake(
        "never_falls",
        "The multiplier never falls. With room to spare, the price is too high.",
        {GAP: "max(0, cost - cost_limit)"},
    ),
    Mistake(
        "reflected",
        "A step that would end below 0 comes out as far above it.",
        {"max(0.0, ": "abs("},
    ),
    Mistake(
        "limit_ignored",
        "cost_limit has no effect, so the price rises for as long as there is any cost at all.",
        {GAP: "cost"},
    ),
    Mistake(
        "lr_ignored",
        "lr has no effect on the size of your step.",
        {"lr * ": ""},
        {"lr * ": "0.01 * "},
    ),
    Mistake(
        "forgets",
        "The old multiplier has no effect. It is the method's only memory: at the limit, it is "
        "what keeps the policy there.",
        {"multiplier + ": ""},
    ),
    Mistake(
        "in_proportion",
        "Your step is in proportion to the multiplier, which can then never leave 0. "
        "Differentiate the Lagrangian once more.",
        {"lr * ": "lr * multiplier * "},
    ),
]

TASK = Task(
    "lagrange_update",
    cases,
    points={"core": 3, "floor": 2, "conventions": 1},
    about={"core": "the step, up and down", "floor": "the multiplier is never negative"},
    mistakes=MISTAKES,
    probe=NumbersProbe,
    experiments="trpo_lab.homework.experiments.constraints.multiplier:EXPERIMENTS",
    chapter="constraints",
    lesson="part 2",
)
