"""GRPO's advantages, for which the other answers to a prompt are the baseline."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from solutions.task import Mistake, Rng, Task
from solutions.tasks.shared import listed, uniform
from trpo_lab.homework.checks.probes import NumbersProbe
from trpo_lab.homework.exercise import Case


def cases(rng: Rng) -> Iterator[Case]:
    def groups(prompts: int, size: int) -> np.ndarray:
        """With a mean and a spread of their own, and no two rewards alike."""
        ranks = rng.permuted(np.tile(np.arange(size), (prompts, 1)), axis=1)
        rows = np.arange(1, prompts + 1)[:, None]
        return rows * (ranks + uniform(rng, 0, 0.6, prompts, size)) - 2

    def case(title: str, part: str, rewards: np.ndarray, **options: Any) -> Case:
        return Case(title, part, listed(rewards=rewards) | {"options": options}, 1e-5)

    yield case("2 groups of 3", "core", groups(2, 3))
    yield case("one group", "core", groups(1, 4))
    yield case("as many groups as answers", "core", groups(4, 4))
    yield case("groups of 2", "core", groups(3, 2))
    tied = np.vstack([groups(1, 4), np.full(4, rng.integers(1, 9) / 4), [0, 0, 1, 0]])
    yield case("a group of equal rewards", "eps", tied)
    yield case("a large eps", "eps", groups(2, 3), eps=float(uniform(rng, 0.3, 0.6)))
    yield case("rewards that differ by about eps", "eps", groups(2, 3) / 1e4)
    yield case("scale=False", "unscaled", groups(2, 3), scale=False)
    yield case("scale=False, with a large eps", "unscaled", groups(3, 4), eps=0.5, scale=False)
    yield replace(case("float32", "conventions", groups(3, 5)), dtype="float32")


STD = "rewards.std(dim=1, keepdim=True)"
MISTAKES = [
    Mistake(
        "whole_batch",
        "You standardise all groups together. An answer to an easy prompt then looks good, "
        "whatever it is.",
        {"(dim=1, keepdim=True)": "()"},
    ),
    Mistake(
        "columns",
        "You compare answers to different prompts. A group is a row.",
        {"dim=1": "dim=0"},
    ),
    Mistake(
        "population_std",
        "Your std divides by G, as NumPy's does by default. The docstring asks for the sample's.",
        {".std(": ".std(correction=0, "},
    ),
    Mistake("variance", "You divide by the variance, and not by the std.", {".std(": ".var("}),
    Mistake(
        "eps_under_root",
        "Your eps is added to the variance, and not to the std.",
        {f"{STD} + eps": "(rewards.var(dim=1, keepdim=True) + eps).sqrt()"},
        part="eps",
    ),
    Mistake(
        "eps_ignored",
        "The argument eps is not added to your std.",
        *({"+ eps": x} for x in ("", "+ 1e-8", "+ 1e-4")),
        {f"{STD} + eps": f"{STD}.clamp(min=eps)"},
        part="eps",
    ),
    Mistake(
        "scale_ignored",
        "You divide by the std even with scale=False.",
        {"if scale": "if True"},
    ),
]

TASK = Task(
    "group_advantages",
    cases,
    points={"core": 4, "eps": 2, "unscaled": 2, "conventions": 1},
    about={
        "core": "each group is standardised on its own",
        "eps": "groups whose rewards hardly differ",
        "unscaled": "scale=False",
    },
    mistakes=MISTAKES,
    probe=NumbersProbe,
    experiments="trpo_lab.homework.experiments.ppo.groups:EXPERIMENTS",
    chapter="ppo",
    lesson="part 4",
)
