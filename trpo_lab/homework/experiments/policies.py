"""What the experiments on the surrogate and on the KL share: one family at a time."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from trpo_lab.homework.checks.probes import KlProbe
from trpo_lab.homework.exercise import Behaviour, Finding
from trpo_lab.homework.experiments.bench import Array, Bench, Findings, Inconclusive, same

N, DIMENSIONS, ACTIONS = 7, 3, 5  # no two alike, so that a factor tells which one it is
FAMILIES = {
    "categorical": ("Categorical", (N, ACTIONS)),
    "Gaussian": ("Normal", (N, DIMENSIONS)),
    "Bernoulli": ("Bernoulli", (N, DIMENSIONS)),
    "multi-categorical": ("Categorical", (N, DIMENSIONS, ACTIONS)),
}


@dataclass
class Pair:
    """An old and a new policy. Each parameter has a row for each state."""

    family: str
    old: dict[str, Array]
    new: dict[str, Array]

    @classmethod
    def draw(cls, bench: Bench, family: str, shape: tuple[int, ...], gap: Any = 1.0) -> "Pair":
        """`gap`, for all states or for each, is how far the new policy moves."""
        first, move, spread, stretch = bench.rng.uniform(-1, 1, (4, *shape))
        gap = np.reshape(gap, [-1] + [1] * (len(shape) - 1))
        if family != "Normal":
            return cls(family, {"logits": first}, {"logits": first + gap * move})
        old = {"mean": first, "std": np.exp(spread / 2)}
        new = {"mean": first + gap * move / 2, "std": old["std"] * np.exp(gap * stretch / 3)}
        return cls(family, old, new)

    def dists(self) -> list[Any]:
        return list(KlProbe(vars(self), torch.float64, Behaviour()).args.values())

    def picked(self, index: Any) -> "Pair":
        old, new = ({k: x[index] for k, x in side.items()} for side in (self.old, self.new))
        return replace(self, old=old, new=new)


def by_family(bench: Bench, measure: Callable[[Bench, str, tuple[int, ...]], Findings]) -> Findings:
    """A finding that does not hold for every family says for which it does."""
    holds: dict[str, list[str]] = {}
    messages: dict[str, str] = {}
    tried = 0
    for words, (family, shape) in FAMILIES.items():
        with suppress(Inconclusive):
            for finding in measure(bench, family, shape):
                holds.setdefault(finding.name, []).append(words)
                messages.setdefault(finding.name, finding.message)
            tried += 1
    for name, message in messages.items():
        if len(holds[name]) < max(tried, 2):
            message = f"For {' and '.join(holds[name])} policies: {message[0].lower()}{message[1:]}"
        yield Finding(name, message)


def odd_cases(bench: Bench, is_right: Callable[[Bench, Pair], bool]) -> Findings:
    """For a function in which nothing has been found so far."""
    if bench.findings:
        return
    axis = "is an axis of length 1 squeezed away, or taken for another?"
    guard = "is something clamped, or a number added to guard it?"
    for words, family, shape, gap, why in (
        ("one action dimension", "Normal", (N, 1), 1, axis),
        ("a batch of one state", "Normal", (1, DIMENSIONS), 1, axis),
        ("a batch of one state", "Categorical", (1, ACTIONS), 1, axis),
        ("policies far apart", "Categorical", (N, ACTIONS), 8, guard),
        ("policies far apart", "Normal", (N, DIMENSIONS), 4, guard),
        ("policies almost equal", "Categorical", (N, ACTIONS), 0.01, guard),
        ("policies almost equal", "Normal", (N, DIMENSIONS), 0.01, guard),
        ("30 action dimensions, where every action is improbable", "Normal", (N, 30), 0.3, guard),
    ):
        usual = next(usual for name, usual in FAMILIES.values() if name == family)
        with suppress(Inconclusive):
            pairs = Pair.draw(bench, family, usual), Pair.draw(bench, family, shape, gap)
            if [is_right(bench, pair) for pair in pairs] == [True, False]:
                words = f"Your result is right on an ordinary batch, but not with {words}: {why}"
                yield Finding("odd_case", words)
                return


def ignored_parameters(pair: Pair, result: Callable[[Pair], float]) -> Findings:
    for side in ("old", "new"):
        params = getattr(pair, side)
        moved = [replace(pair, **{side: params | {k: 1.3 * x}}) for k, x in params.items()]
        idle = [
            k for k, m in zip(params, moved, strict=True) if same(result(m), result(pair), 1e-9)
        ]
        if idle:
            what = f"the {side} policy" + f"'s {idle[0]}" * (len(idle) < len(params))
            yield Finding(f"ignores_{side}", f"Changing {what} has no effect on your result.")


def wrong_factor(factor: float, shape: tuple[int, ...]) -> Findings:
    """For a result that is `factor` (> 0) times the mean over the states."""
    columns = "actions" if shape[-1] == ACTIONS else "action dimensions"
    entries = int(np.prod(shape[1:]))
    for name, value, words in (
        ("", 1, ""),
        ("summed", N, "You add the states up: a batch of {N} gives {N} times their mean."),
        ("n_minus_one", N / (N - 1), "You divide the total of {N} states by one less than {N}."),
        ("divided_twice", 1 / N, "You divide by the number of states twice."),
        ("too_many_terms", N**2, "The result is {N} x {N} times the mean of {N} states."),
        ("extra_average", 1 / shape[-1], "You divide by the number of {columns} too."),
        ("extra_average", 1 / shape[1], "You divide by the number of action dimensions too."),
        ("extra_average", 1 / entries, "You divide by the number of entries of a state too."),
        (
            "wrong_axis",
            N / shape[-1],
            "You add up over the states, and average over the {columns}.",
        ),
        ("counted_again", shape[-1], "Each state counts once for each of its {columns}."),
        ("other_logarithm", 1 / np.log(2), "The result is in bits: its logarithm has base 2."),
        ("other_logarithm", 1 / np.log(10), "The result is that of a logarithm to base 10."),
    ):
        if same(factor, value):
            yield from [Finding(name, words.format(N=N, columns=columns))] if name else []
            return
    per_state = next((k for k in (2, 0.5) if same(factor * N, k)), 0)
    fraction = f", which is {per_state} / {N}" * bool(per_state)
    yield Finding("factor", f"For {N} states, the result is scaled by {factor:.4g}{fraction}.")
