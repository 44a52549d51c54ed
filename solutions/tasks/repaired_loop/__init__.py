"""The hunt for a silent bug. Nothing that a student is told may say of what kind it is."""

from collections.abc import Iterator

from solutions.task import Mistake, Rng, Task
from solutions.tasks.shared import uniform
from trpo_lab.homework.checks.loop.tables import TableProbe
from trpo_lab.homework.exercise import Case

TOTALS = {"np.add.at(totals, (states, acts), surprises)": "totals[states, acts] += surprises"}
COUNTS = {"np.add.at(counts, (states, acts), 1)": "counts[states, acts] += 1"}
SPOILT = (
    "On this case the broken loop is right, and yours is not. So you have changed something that "
    "was right. Go back to a copy of it, and hold each line to the docstring."
)
UNMENDED = (
    "You have changed the loop, and it still does not do what the docstring says. Tuning will not "
    "mend it: find a batch on which one iteration differs from what you work out by hand."
)


def cases(rng: Rng) -> Iterator[Case]:
    def case(n_states: int, n_actions: int, iterations: int, steps: int, **options: float) -> Case:
        title = f"{n_states} states, {iterations} iterations of {steps} steps"
        inputs = {"n_states": n_states, "n_actions": n_actions, "iterations": iterations}
        inputs |= {"steps in a batch": steps, "seed": int(rng.integers(10**6))}
        meaning = SPOILT if steps <= n_states else UNMENDED
        made = Case(title, "core", inputs | {"options": options}, 1e-5, shown={"seed": {}})
        made.meaning, made.rests_on = meaning, [x for x in first if x != title]
        return made

    first = ["4 states, 6 iterations of 4 steps"]
    yield case(4, 3, 6, 4, gamma=float(uniform(rng, 0.5, 0.7)), lr=float(uniform(rng, 0.3, 0.6)))
    first.append("2 states, 2 iterations of 12 steps")
    yield case(2, 2, 2, 12)
    yield case(5, 3, 4, 30, gamma=float(uniform(rng, 0.5, 0.7)))
    yield case(3, 2, 3, 20, lr=2000.0)


MISTAKES = [
    Mistake(
        "unrepaired",
        "Your loop does just what the broken one does. The bug is still there.",
        TOTALS | COUNTS,
        near=False,
    ),
    Mistake(
        "half_repaired",
        "You have mended one line. The same slip is made once more.",
        TOTALS,
        COUNTS,
    ),
]

TASK = Task(
    "repaired_loop",
    cases,
    points={"core": 10},
    about={"core": "the loop does what its docstring says"},
    mistakes=MISTAKES,
    probe=TableProbe,
    chapter="loop",
    lesson="part 5",
    secret="add.at(totals",
)
