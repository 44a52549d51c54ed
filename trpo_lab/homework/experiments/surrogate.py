"""Taking a surrogate loss apart: its derivative in an advantage is that sample's weight."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch

from trpo_lab.homework.exercise import Finding
from trpo_lab.homework.experiments.bench import (
    Array,
    Bench,
    Findings,
    Inconclusive,
    listed,
    multiple,
    same,
)
from trpo_lab.homework.experiments.policies import (
    N,
    Pair,
    by_family,
    ignored_parameters,
    odd_cases,
    wrong_factor,
)

GAPS = np.array([1, 0.02, 2, 0.05, 3, 0.4, 4])  # ratios near 1, and far from it
_ADVANTAGES: dict[str, Callable[[Array], Array]] = {
    "": lambda a: a,
    "less their mean": lambda a: a - a.mean(),
    "less their mean, and divided by their spread": lambda a: (a - a.mean()) / a.std(),
    "divided by their spread": lambda a: a / a.std(),
    "divided by their norm": lambda a: a / np.linalg.norm(a),
    "divided by the largest of them": lambda a: a / np.abs(a).max(),
    "without their signs": np.abs,
    "as signs alone": np.sign,
    "squared": np.square,
    "exponentiated": np.expm1,
    "with the negative ones set to 0": lambda a: a.clip(0),
    "rounded to whole numbers": np.trunc,
}


def _weights(old: Array, new: Array) -> Iterator[tuple[str, str, Array]]:
    """What a weight may be. `old` and `new` are log-probabilities, (N, action dimensions)."""
    by_dimension, old, new = np.exp(new - old), old.sum(1), new.sum(1)
    p, q = np.exp(old), np.exp(new)
    w = q / p
    yield from [
        ("", "", w),
        ("ratio_inverted", "the old probability over the new", 1 / w),
        ("no_exp", "the difference of the log-probabilities", new - old),
        ("log_prob_times_advantage", "the new log-probability", new),
        ("log_probs_divided", "the new log-probability over the old", new / old),
        ("log_probs_divided", "the old log-probability over the new", old / new),
        ("log_probs_divided", "exp of a quotient of log-probabilities", np.exp(new / old)),
        ("same_weight", "", w**0),
        (
            "per_dimension",
            "made by adding or averaging a ratio for each action dimension",
            by_dimension.sum(1),
        ),
        (
            "per_dimension",
            "that of log-probabilities averaged over the action dimensions",
            w ** (1 / by_dimension.shape[1]),
        ),
        ("per_dimension", "the ratio of the first action dimension alone", by_dimension[:, 0]),
        ("per_dimension", "the ratio of the last action dimension alone", by_dimension[:, -1]),
    ]
    others = {
        "the old log-probability": old,
        "the new probability alone": q,
        "the old probability alone": p,
        "the difference of the two probabilities": q - p,
        "the product of the two probabilities": q * p,
        "the sum of the two log-probabilities": old + new,
        "the new probability less the old log-probability": q - old,
        "the new probability over the old log-probability": q / old,
        "the new log-probability over the old probability": new / p,
        "exp of a difference of probabilities, not of log-probabilities": np.exp(q - p),
        "exp of the ratio": np.exp(w),
        "a power of 2 or 10 in place of exp": 2 ** (new - old),
        "a power of 10 or 2 in place of exp": 10 ** (new - old),
        "the ratio less 1": w - 1,
        "the square of the ratio": w**2,
        "the ratio or its inverse, whichever is larger": np.maximum(w, 1 / w),
        "the ratio times the new log-probability": w * new,
        "the ratio times the new probability": w * q,
        "the ratio times its own logarithm": w * (new - old),
    }
    yield from (("wrong_weight", words, weight) for words, weight in others.items())


def _one_family(bench: Bench, family: str, shape: tuple[int, ...]) -> Findings:
    pair = Pair.draw(bench, family, shape, GAPS)
    old, new = pair.dists()
    actions, other_actions = old.sample().numpy(), old.sample().numpy()

    def loss(advs: Array, pair: Pair = pair, actions: Array = actions) -> float:
        return float(bench(*pair.dists(), actions, advs).mean())

    batches = bench.rng.normal(0.5, 2, (5, N))
    losses = np.array([loss(advs) for advs in batches])
    if not same(loss(batches[0]), losses[0]):
        return
    if same(losses, losses * 0 + losses[0]):
        yield Finding("ignores_advantages", "The advantages have no effect on your result.")
        return
    with torch.no_grad():
        log_probs = [
            getattr(d, "base_dist", d).log_prob(torch.tensor(actions)).reshape(N, -1).numpy()
            for d in (old, new)
        ]
    weights = list(_weights(*log_probs))
    if multiple(losses, (weights[0][2] ** batches).mean(1)):
        yield Finding("exponent", "Each advantage is the ratio's exponent, and not its factor.")
        return
    if abs(extra := float(np.nan_to_num(loss(np.zeros(N))))) > 1e-9:
        yield _extra_term(lambda pair: loss(np.zeros(N), pair), pair, bench, shape)
    for change, changed in _ADVANTAGES.items():
        used = np.array([changed(advs) for advs in batches])
        for name, words, w in weights:
            if factor := -multiple(losses - extra, used @ w / N):
                if change:
                    yield Finding("changed_advantages", f"You use the advantages {change}.")
                if name == "same_weight":
                    yield _same_weight(factor, weights[0][2])
                    return
                if name:
                    yield Finding(name, f"The weight that you give a sample is {words}.")
                yield from _scale(factor, shape, w, name, "spread" in change)
                return
    if same(loss(batches[0], actions=other_actions), losses[0]):
        yield Finding("ignores_actions", "Which actions were taken has no effect on your result.")
    else:
        yield from ignored_parameters(pair, partial(loss, batches[0]))
        yield from _sample_by_sample(lambda advs: loss(advs) - extra, weights[0][2], batches[0])


def _same_weight(weight: float, ratios: Array) -> Finding:
    words = "All samples of a batch get the same weight"
    for name, what, value in (
        ("weight_is_one", "1, whatever the two policies say of their actions", 1),
        ("unpaired", "the mean or sum of all their ratios", ratios.mean()),
        ("same_weight", "the product of all their ratios", ratios.prod()),
        ("same_weight", "the geometric mean of all their ratios", ratios.prod() ** (1 / N)),
    ):
        if any(same(abs(weight), value * N**k, 1e-3) for k in range(3)):
            return Finding(name, f"{words}: {what}.")
    return Finding("same_weight", f"{words}. Each should get its own ratio.")


def _scale(factor: float, shape: tuple[int, ...], w: Array, name: str, spread: bool) -> Findings:
    if spread and same(abs(factor), ((N - 1) / N) ** 0.5):  # the other definition of a spread
        factor = np.sign(factor)
    if factor < 0 and not name:
        yield Finding("gain", "A larger advantage raises your result.")
    elif factor < 0 and (w > 0).all():
        yield Finding("sign", "A larger advantage raises your result, which is to be minimised.")
    if not name and (same(abs(factor), 1 / w.mean()) or same(abs(factor), 1 / w.sum())):
        yield Finding("weights_normalised", "The weights of a batch always have the same total.")
    elif not name or same(abs(factor), N):
        yield from wrong_factor(abs(factor), shape)


def _extra_term(
    at_zero: Callable[[Pair], float], pair: Pair, bench: Bench, shape: tuple[int, ...]
) -> Finding:
    pairs = [Pair.draw(bench, pair.family, shape) for _ in range(3)]
    terms = {
        "a multiple of the new policy's entropy": lambda p, q: q.entropy(),
        "a multiple of the KL": torch.distributions.kl_divergence,
    }
    values = np.array([at_zero(one) for one in pairs])
    found = (
        f": it holds {words}"
        for words, term in terms.items()
        if multiple(values, np.array([term(*one.dists()).mean().item() for one in pairs]))
    )
    return Finding(
        "extra_term",
        f"With every advantage 0, your loss is {at_zero(pair):.3g} and not 0"
        f"{next(found, ', so the advantages are not a factor of all of it')}.",
    )


def _sample_by_sample(loss: Callable[[Array], float], ratios: Array, advs: Array) -> Findings:
    up, down = (np.array([loss(sign * one) * sign for one in np.eye(N)]) for sign in (1, -1))
    mild = np.abs(np.log(ratios)).argsort()[:2]
    factor = multiple(up[mild], ratios[mild])
    if same(up, down) and same(loss(advs), up @ advs) and (up == 0).any():
        used = f"Only these samples of a batch of {N} count: {listed(up.nonzero())} (from 0)."
        yield Finding("samples_left_out", used)
    elif factor and not (same(up, factor * ratios) and same(down, up)):
        worst = np.abs(np.log(np.abs([up, down]) / abs(factor) / ratios)).max(0).argmax()
        yield Finding(
            "far_ratios",
            "Ratios near 1 get the right weight, and others do not, as with a clamp or a guard: "
            f"one of {ratios[worst]:.3g} weighs {up[worst] / factor:.3g} with a positive "
            f"advantage, and {down[worst] / factor:.3g} with a negative one.",
        )
    elif not same(loss(advs), up @ advs):
        scales = "doubles" if same(loss(2 * advs), 2 * loss(advs)) else "does not double"
        yield Finding(
            "not_linear",
            "The loss is not a weighted sum of the advantages: something else is done to them, "
            f"or to the terms. Doubling them {scales} the loss.",
        )
    else:
        yield Finding(
            "wrong_weight",
            f"The advantages are used as they should be, but their weights are not the ratios: "
            f"ratios of {listed(ratios[:3])} get the weights {listed(-N * up[:3])}.",
        )


def _is_right(bench: Bench, pair: Pair) -> bool:
    old, new = pair.dists()
    actions = old.sample()
    ratios = np.exp(np.subtract(*(d.log_prob(actions).tolist() for d in (new, old))))
    if ratios.min() < 1e-9:  # a right answer may lose these to rounding
        raise Inconclusive
    advs = bench.rng.uniform(1, 2, len(ratios)) / ratios  # so that every sample counts alike
    return same(bench(old, new, actions, advs), -ratios @ advs / len(advs))


EXPERIMENTS = [partial(by_family, measure=_one_family), partial(odd_cases, is_right=_is_right)]
