"""The gradient, CG, the step's length and the line search, joined."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from solutions.exercises import linesearch, natural_step
from solutions.task import Mistake, Rng, Task
from solutions.tasks.shared import listed, positive_definite, signed, uniform
from trpo_lab.homework.checks.loop.step import StepProbe
from trpo_lab.homework.exercise import Behaviour, Case

SEARCH = {
    "no_limit": "Your f lets the search accept a point whose KL is over max_kl.",
    "tight_limit": "Your f refuses a point whose KL is within max_kl.",
    "not_the_loss": "Within the trust region, your f does not rise and fall as the loss does.",
    "expectation": "Your expected_improvement is not the fall in the loss that its gradient "
    "predicts for a step of your dx downhill.",
    "y0": "Your y0 is not f(x0).",
    "options": "You change an option of cg or linesearch.",
}


def cases(rng: Rng) -> Iterator[Case]:
    def case(title: str, part: str, n: int, kl: float, loss: float = 0, **options: float) -> Case:
        """`kl` and `loss` say how far each bends away from its model, over the full step."""
        options = {name: round(x * float(uniform(rng, 1, 1.3)), 3) for name, x in options.items()}
        H, g = positive_definite(rng, np.linspace(0.5, 3, n)), signed(rng, 0.6, 1.5, n)
        g *= {"a short g": 0.01, "g = 0": 0}.get(title, 1)
        limit = options.get("max_kl", 0.01)
        gain = (2 * limit * g @ np.linalg.solve(H, g)) ** 0.5
        inputs = listed(theta=signed(rng, 0.2, 0.5, n), g=g, H=H)
        inputs |= {"loss_bend": round(loss * gain / limit, 2), "kl_bend": round(kl / limit, 2)}
        inputs["options"] = options
        inputs["kept"] = _kept(inputs)
        shown = {"g": {"gradient of f_loss": inputs["g"]}, "H": {"Hessian of f_kl": inputs["H"]}}
        shown |= {
            "loss_bend": {},
            "kl_bend": {},
            "kept": {"share of dx that a right search keeps": inputs["kept"]},
        }
        return Case(title, part, inputs, 2e-5, shown=shown)

    yield case("the full step is good", "core", 2, -0.1)
    yield case("a larger max_kl", "core", 4, -0.1, 0.2, max_kl=0.1)
    yield case("a short g", "core", 3, -0.1, max_kl=0.05)
    yield case("with more damping", "damping", 3, 0, max_kl=0.05, damping=0.5)
    yield replace(case("damping = 0", "damping", 3, -0.1, damping=0.0), edge=True)
    yield replace(case("the KL outgrows its model", "search", 3, 3, max_kl=0.04), signs=SEARCH)
    yield replace(case("the loss bends upwards", "search", 3, -0.1, 0.97), signs=SEARCH)
    yield case("no point is good enough", "search", 2, 0, 90)
    yield replace(case("g = 0", "core", 3, 0), edge=True)
    yield replace(case("float32", "conventions", 5, 1, max_kl=0.03), dtype="float32")


def _kept(inputs: dict) -> float:
    """The fraction of the reference's full step that the real line search keeps."""
    probe, kept = StepProbe(inputs, torch.float64, Behaviour()), [0.0]

    def search(f, x0, dx, expected):  # type: ignore[no-untyped-def]
        kept.append(round(float((x0 - linesearch(f, x0, dx, expected)).norm() / dx.norm()), 9))

    probe.args["fns"].linesearch = search
    probe.call(natural_step)
    return kept[-1]


MISTAKES = [
    *(Mistake(name, text, sign=name) for name, text in SEARCH.items()),
    Mistake(
        "never_stretched",
        "You only ever shorten CG's solution. A short one must be stretched to the edge too.",
        {".sqrt() * x": ".sqrt().clamp(max=1) * x"},
    ),
    Mistake(
        "no_guard",
        "With a gradient of 0 there is no direction, and your step's length divides by 0.",
        {"not x.any()": "False"},
    ),
]

TASK = Task(
    "natural_step",
    cases,
    points={"core": 5, "damping": 2, "search": 4, "conventions": 1},
    about={
        "core": "the direction and the length of the full step",
        "damping": "the damping, in both",
        "search": "the line search, on the true loss and the true KL",
    },
    mistakes=MISTAKES,
    probe=StepProbe,
    experiments="trpo_lab.homework.experiments.loop.step:EXPERIMENTS",
    chapter="loop",
    lesson="part 2",
    is_open_book=True,
)
