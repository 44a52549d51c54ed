"""The estimators k1 and k3 of a KL divergence."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from solutions.task import Mistake, Rng, Task
from solutions.tasks.shared import listed, uniform
from trpo_lab.homework.checks.probes import NumbersProbe
from trpo_lab.homework.exercise import Case


def cases(rng: Rng) -> Iterator[Case]:
    def case(title: str, *gaps: float, low: float = -3) -> Case:
        """The gaps are about log q - log p."""
        log_p = low + uniform(rng, -1, 1, len(gaps))
        log_q = log_p + (np.array(gaps) * uniform(rng, 1, 1.5, len(gaps))).round(3)
        inputs = listed(log_p=log_p, log_q=log_q) | {"tracked": ["log_p", "log_q"]}
        return Case(title, "core", inputs, 1e-5, shown={"tracked": {}})

    yield case("two samples", 0.6, -0.4)
    yield case("one sample", -0.8)
    yield case("six samples, of which one has q = p", 0.3, -1, 0, 1.1, -0.1, -2)
    yield replace(case("q far under p", -30, -12, 0.5), edge=True)
    yield replace(case("q far over p", 8, 0.5, low=-20), edge=True)
    yield replace(case("very rare samples", 0.5, -0.7, low=-900), edge=True)
    single = case("float32", 0.9, -0.5, 0.2)
    yield replace(single, part="conventions", dtype="float32", tolerance=1e-4)


MISTAKES = [
    Mistake(
        "swapped",
        "Your u is p / q. The samples come from p, so it is q / p whose mean is 1.",
        {"log_p - log_q": "log_q - log_p"},
    ),
    Mistake(
        "k3_inverted",
        "Your k1 is right, but k3 is made from p / q. It is never negative, but it is biased: "
        "under p, it is q / p whose mean is 1.",
        {"k1 + torch.expm1(-k1)": "torch.expm1(k1) - k1"},
    ),
    Mistake(
        "k2",
        "Your second estimate is half the square of k1. That is k2, which is biased.",
        {"k1 + torch.expm1(-k1)": "k1**2 / 2"},
    ),
    Mistake(
        "averaged",
        "You average over the samples. A penalty needs the estimate of each.",
        {"k1, k1 + torch.expm1(-k1)": "k1.mean(), (k1 + torch.expm1(-k1)).mean()"},
    ),
    Mistake(
        "order",
        "The two estimates come in the wrong order.",
        {"k1, k1 + torch.expm1(-k1)": "k1 + torch.expm1(-k1), k1"},
    ),
    Mistake(
        "underflow",
        "For very rare samples your u is 0 / 0. Subtract the logarithms first.",
        {"torch.expm1(-k1)": "log_q.exp() / log_p.exp() - 1"},
        {"log_p - log_q": "-(log_q.exp() / log_p.exp()).log()"},
    ),
]

TASK = Task(
    "sampled_kl",
    cases,
    points={"core": 6, "gradient": 2, "conventions": 1},
    about={"core": "both estimates, for each sample"},
    mistakes=MISTAKES,
    probe=NumbersProbe,
    experiments="trpo_lab.homework.experiments.ppo.estimates:EXPERIMENTS",
    chapter="ppo",
    lesson="part 3",
)
