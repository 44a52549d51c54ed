"""PPO's clipped surrogate."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from solutions.task import Mistake, Rng, Task
from solutions.tasks.shared import listed, uniform
from trpo_lab.homework.checks.probes import NumbersProbe
from trpo_lab.homework.exercise import Case

CLIPPED = "every side of both clips"


def cases(rng: Rng) -> Iterator[Case]:
    def case(
        title: str, part: str, *samples: tuple[float, int], low: float = 0, **c: float
    ) -> Case:
        """A sample is about this ratio, and the sign of its advantage."""
        (ratios, signs), n = np.array(samples).T, len(samples)
        old = low + uniform(rng, -3, -1.5, n)
        new = old + (np.log(ratios) * uniform(rng, 1, 1.15, n)).round(3)
        # Unequal sizes, so that the terms cannot cancel.
        advs = np.where(signs > 0, uniform(rng, 1.8, 2.5, n), -uniform(rng, 0.3, 0.5, n))
        inputs = listed(old_log_probs=old, new_log_probs=new, advs=advs)
        inputs |= {"tracked": ["new_log_probs"], "options": c}
        return Case(title, part, inputs, 1e-5, shown={"tracked": {}})

    every = [(w, sign) for w in (0.5, 0.75, 0.9, 1.1, 1.25, 1.8) for sign in (1, -1)]
    yield case("no ratio is out of range", "core", (1.1, 1), (0.9, -1), (0.93, 1))
    yield case("new policy equal to the old", "core", (1, 1), (1, -1), (1, 1), (1, 1))
    yield case("one sample", "core", (1.12, -1))
    yield case("good actions, out of range", "clipping", (1.5, 1), (0.6, 1), (1.05, 1))
    yield case("bad actions, out of range", "clipping", (1.5, -1), (0.6, -1), (1.05, -1))
    yield case(CLIPPED, "clipping", *every)
    yield case("a wider clip_range", "clipping", *every, clip_range=0.4)
    yield case("a narrower clip_range", "clipping", *every, clip_range=0.05)
    yield replace(case("a bad action, 30 times as likely", "clipping", (30, -1), (1, 1)), edge=True)
    yield replace(case("very rare actions", "core", (1.1, 1), (0.9, -1), low=-900), edge=True)
    yield replace(case("float32", "conventions", *every), dtype="float32", tolerance=1e-4)


BOTH = "torch.minimum(w * advs, clipped * advs)"
MISTAKES = [
    Mistake(
        "always_clipped",
        "You always take the clipped term. A sample that has moved the wrong way then gives no "
        "gradient, and can never be brought back.",
        {BOTH: "(clipped * advs)"},
    ),
    Mistake("unclipped", "Nothing is clipped: this is TRPO's surrogate.", {BOTH: "(w * advs)"}),
    Mistake(
        "optimistic",
        "You take the better of the two terms. Mind what a minus sign does to a minimum.",
        {"minimum": "maximum"},
    ),
    Mistake(
        "smaller_ratio",
        "You choose between the ratios before you multiply by the advantage. That is right only "
        "where the advantage is positive.",
        {BOTH: "(torch.minimum(w, clipped) * advs)"},
    ),
    Mistake(
        "sign",
        "Your result is the objective, which is maximised. A loss is minimised.",
        {"-torch": "torch"},
    ),
    Mistake(
        "range_ignored",
        "clip_range has no effect: you always clip at 0.2.",
        {"clip_range": "0.2"},
    ),
    Mistake(
        "ratio_inverted",
        "Your ratio is the old probability over the new.",
        {"new_log_probs - old_log_probs": "old_log_probs - new_log_probs"},
    ),
    Mistake(
        "underflow",
        "For very rare actions your ratio is 0 / 0. Subtract the logarithms first.",
        {"(new_log_probs - old_log_probs).exp()": "new_log_probs.exp() / old_log_probs.exp()"},
    ),
]

TASK = Task(
    "ppo_clip_loss",
    cases,
    points={"core": 3, "clipping": 5, "gradient": 3, "conventions": 1},
    about={"core": "the loss while no ratio is out of range", "clipping": "and when some are"},
    mistakes=MISTAKES,
    probe=NumbersProbe,
    experiments="trpo_lab.homework.experiments.ppo.clipping:EXPERIMENTS",
    chapter="ppo",
    lesson="part 1",
)
