"""Taking a KL apart: the terms of one state, then the dimensions, then the batch."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from trpo_lab.homework.exercise import Finding
from trpo_lab.homework.experiments.bench import (
    Array,
    Bench,
    Findings,
    Inconclusive,
    fit,
    mixture,
    multiple,
    same,
    spelled,
)
from trpo_lab.homework.experiments.policies import (
    Pair,
    by_family,
    ignored_parameters,
    odd_cases,
    wrong_factor,
)

Kl = Callable[[Pair], float]
Candidate = tuple[str, str, Array]  # a name, its words, and its value at each state
_SUMMARIES: dict[str, Callable[[Array], Array]] = {
    "": lambda x: x.mean(-1),
    "the largest of the states' values": lambda x: x.max(-1),
    "the smallest of the states' values": lambda x: x.min(-1),
    "the median of the states' values": lambda x: np.median(x, -1),
    "the first state's value alone": lambda x: x[:, 0],
    "the last state's value alone": lambda x: x[:, -1],
    "the other states' values without the first": lambda x: x[:, 1:].sum(-1),
    "the other states' values without the last": lambda x: x[:, :-1].sum(-1),
    "the norm of the states' values": lambda x: np.linalg.norm(x, axis=-1),
    "the square root of the states' mean": lambda x: np.sqrt(x.mean(-1)),
}


@torch.no_grad()
def _candidates(pair: Pair) -> Iterator[Candidate]:
    old, new = pair.dists()
    p, q = (getattr(d, "base_dist", d) for d in (old, new))
    there, back = (torch.distributions.kl_divergence(*d) for d in ((p, q), (q, p)))
    found = [
        ("", "", there),
        ("reversed_direction", "the KL with its arguments swapped", back),
        ("symmetric", "the sum or mean of both directions", there + back),
        ("cross_entropy", "the KL plus the old policy's entropy", there + p.entropy()),
        ("wrong_terms", "the cross-entropy from the new policy to the old", back + q.entropy()),
        ("wrong_terms", "the difference of the two entropies", q.entropy() - p.entropy()),
        ("wrong_terms", "the KL plus twice the old policy's entropy", there + 2 * p.entropy()),
    ]
    if there.ndim > 1:
        found += [
            ("per_dimension", "the KL of the first action dimension alone", there[:, 0]),
            ("per_dimension", "the KL of the last action dimension alone", there[:, -1]),
            ("per_dimension", "the product of the action dimensions' KLs", there.prod(1)),
            ("per_dimension", "the largest of the action dimensions' KLs", there.amax(1)),
        ]
    if pair.family == "Normal":
        at_mean = p.log_prob(p.loc) - q.log_prob(p.loc)
        found.append(("wrong_terms", "the log-ratio at the old policy's mean alone", at_mean))
    elif pair.family == "Bernoulli":
        on = p.probs * (p.probs / q.probs).log()
        found.append(("one_outcome", "the term of the outcome 1 alone, without that of 0", on))
        found += _discrete(*(torch.stack([d.probs, 1 - d.probs], -1) for d in (p, q)))
        softmaxed = _discrete(p.logits.softmax(-1), q.logits.softmax(-1))[0][2]
        found.append(("wrong_terms", "that of one choice among the dimensions", softmaxed))
    else:
        found += _discrete(p.probs, q.probs)
    for name, words, terms in found:
        yield name, words, terms.reshape(len(terms), -1).sum(1).numpy()


def _discrete(p: torch.Tensor, q: torch.Tensor) -> list[tuple[str, str, torch.Tensor]]:
    """Sums over the actions. p is the old policy, and q the new."""
    log_p, log_q = p.log(), q.log()
    gap, p2, q2 = log_p - log_q, p.softmax(-1), q.softmax(-1)
    likeliest = p.argmax(-1, keepdim=True)
    terms = {
        "": p * gap,
        "the log-ratios, weighted by log-probabilities": log_p * gap,
        "the log-ratios, with no weights": gap,
        "the log-ratios, weighted by the ratios": p / q * gap,
        "the terms' absolute values": p * gap.abs(),
        "the positive terms alone": p * gap.clamp(0),
        "the squared log-ratios": p * gap**2,
        "ratios, with no logarithm taken": p * p / q,
        "inverted ratios, with no logarithm taken": q * q / p,
        "differences of probabilities, with no logarithm taken": p * (p - q),
        "squared differences of probabilities": (p - q) ** 2,
        "absolute differences of probabilities": (p - q).abs(),
        "quotients of logarithms, not logarithms of quotients": p * log_p / log_q,
        "terms with the new probabilities where their logarithms belong": p * (log_p - q),
        "terms with the old probabilities where their logarithms belong": p * (p - log_q),
        "swapped terms, with probabilities where logarithms belong": q * (log_q - p),
        "terms whose weight reaches only the first logarithm": p * log_p - log_q,
        "terms whose new probability is outside the logarithm": p * log_p / q,
        "terms whose probabilities went through a second softmax": p2 * (p2 / q2).log(),
        "terms whose new probabilities went through a second softmax": p * (p / q2).log(),
        "the likeliest action's term alone": (p * gap).gather(-1, likeliest),
    }
    return [("wrong_terms", f"made of {words}", x) for words, x in terms.items()]


def _one_family(bench: Bench, family: str, shape: tuple[int, ...]) -> Findings:
    def kl(pair: Pair) -> float:
        return float(bench(*pair.dists()).mean())

    pairs = [Pair.draw(bench, family, shape) for _ in range(4)]
    values = np.array([kl(pair) for pair in pairs])
    if not same(kl(pairs[0]), values[0]):
        return
    candidates = list(zip(*map(_candidates, pairs), strict=True))
    for summary, summarised in _SUMMARIES.items():
        for candidate in candidates:
            name, words, _ = candidate[0]
            if factor := multiple(values, summarised(np.array([x for *_, x in candidate]))):
                yield from _terms(name, words, factor)
                if summary:
                    scale = _scale(abs(factor), shape[0])
                    yield Finding("wrong_summary", f"For a batch you return {summary}{scale}.")
                elif name in ("", "reversed_direction") or same(abs(factor), shape[0]):
                    yield from wrong_factor(abs(factor), shape)
                return
    yield from _piece_by_piece(bench, kl, pairs[0], shape)


def _scale(factor: float, states: int) -> str:
    if same(factor * states, 1):
        return ", over the number of states"
    return "" if same(factor, 1) else f", times {factor:.3g}"


def _terms(name: str, words: str, factor: float) -> Findings:
    if factor < 0 and name == "reversed_direction":
        words = "minus the KL with its arguments swapped, as when the new policy gives the weights"
        yield Finding("wrong_terms", f"Your value for one state is {words}.")
        return
    if name:
        yield Finding(name, f"Your value for one state is {words}.")
    if factor < 0 and name != "wrong_terms":
        yield Finding("sign", "The result has the wrong sign, as with a ratio upside down.")


def _piece_by_piece(bench: Bench, kl: Kl, pair: Pair, shape: tuple[int, ...]) -> Findings:
    yield from ignored_parameters(pair, kl)
    singles = np.array([kl(pair.picked([i, i])) for i in range(shape[0])])
    if same(kl(pair), singles.sum() / 2):
        yield from wrong_factor(shape[0], shape)
    elif not same(kl(pair), singles.mean()):
        yield Finding("wrong_summary", "Your value for a batch is not the mean of its states' own.")
    if pair.family != "Categorical" or len(shape) > 2:
        apart = np.array([kl(pair.picked((slice(None), [d]))) for d in range(shape[1])])
        if not same(kl(pair), apart.sum()):
            how = "the mean" if same(kl(pair), apart.mean()) else "not the sum"
            words = f"Your value for several action dimensions is {how} of those for each alone."
            unmoved = replace(pair, new=pair.old)
            if abs(kl(unmoved)) > 1e-6 > abs(kl(unmoved.picked((slice(None), [0])))):
                words += " A constant is counted once for a state, and not once for a dimension."
            yield Finding("per_dimension", words)
    one = pair.picked((slice(1), slice(1)) if len(shape) > 2 or shape[1] == 3 else slice(1))
    right = next(_candidates(one))[2].item()
    if same(kl(one), right):
        return
    terms = _gaussian_terms if pair.family == "Normal" else _discrete_terms
    found = list(terms(bench, kl, one))
    if not found and abs(equal := kl(replace(one, new=one.old))) > 1e-6:
        found = [Finding("not_zero", f"For two equal policies you get {equal:.3g}, not 0.")]
    yield from found or [
        Finding(
            "wrong_terms",
            f"The slip is in the terms of a single state: for one whose KL is {right:.3g}, you "
            f"get {kl(one):.3g}. For equal policies you rightly get 0.",
        )
    ]


def _discrete_terms(bench: Bench, kl: Kl, one: Pair) -> Findings:
    """The value for one choice as a sum of weights times logarithms."""
    pairs = [Pair.draw(bench, one.family, one.old["logits"].shape, 2) for _ in range(16)]
    p, q = np.exp([[x.old["logits"].ravel(), x.new["logits"].ravel()] for x in pairs]).swapaxes(
        0, 1
    )
    if one.family == "Bernoulli":
        logs = weights = {"p": p / (1 + p), "q": q / (1 + q)}
        logs |= {f"(1 - {name})": 1 - x for name, x in logs.items()}
        over = ""
    else:
        logs = {"p": p / p.sum(1, keepdims=True), "q": q / q.sum(1, keepdims=True)}
        weights, over = logs | {"1": p**0}, "the sum over the actions of "
    terms = {
        f"{a} * log {b}": (w * np.log(x)).sum(1)
        for a, w in weights.items()
        for b, x in logs.items()
    }
    if found := mixture(np.array([kl(pair) for pair in pairs]), terms, most=4):
        words = f"With p the old probability and q the new, you compute {over}{spelled(found, {})}."
        yield Finding("wrong_terms", words)


def _gaussian_terms(bench: Bench, kl: Kl, one: Pair) -> Findings:
    """The value for one dimension as a sum of likely terms, grouped by what they depend on."""
    pairs = [Pair.draw(bench, "Normal", (1, 1), 3) for _ in range(36)]
    m, s, n, t = np.array([[*p.old.values(), *p.new.values()] for p in pairs]).reshape(-1, 4).T
    d = m - n
    groups = {
        "term with the logarithm": {
            "log(new std / old std)": np.log(t / s),
            "log(new std)": np.log(t),
        },
        "term of the two stds": {
            "old std^2 / new std^2": (s / t) ** 2,
            "new std^2 / old std^2": (t / s) ** 2,
            "old std / new std": s / t,
            "new std / old std": t / s,
            "old std^2 / new std": s**2 / t,
            "old std / new std^2": s / t**2,
            "old std^2": s**2,
            "old std^2 * new std^2": (s * t) ** 2,
            "old std^4 / new std^4": (s / t) ** 4,
        },
        "term in d, the difference of the means,": {
            "d^2 / new std^2": (d / t) ** 2,
            "d^2 / old std^2": (d / s) ** 2,
            "d^2 / new std": d**2 / t,
            "d^2 / new std^4": d**2 / t**4,
            "d^2": d**2,
            "d^2 * new std^2": (d * t) ** 2,
            "d / new std^2": d / t**2,
            "|d| / new std^2": np.abs(d) / t**2,
            "(old mean^2 - new mean^2) / new std^2": (m**2 - n**2) / t**2,
        },
        "constant": {"1": d**0},
    }
    terms = {name: x for group in groups.values() for name, x in group.items()}
    weights = [
        fit(np.array(values), *terms.values())
        for values in ([kl(p) for p in pairs], [next(_candidates(p))[2].item() for p in pairs])
    ]
    if not (weights[0] and weights[1]):
        yield from _gaussian_parts(kl, one)
        return
    yours, right = (dict(zip(terms, np.round(w, 3) + 0.0, strict=True)) for w in weights if w)
    slips = []
    for what, group in groups.items():
        if what == "constant" and (gap := yours["1"] - right["1"]):
            slips.append(f"a constant of {gap:.3g} is left over")
        elif any(yours[name] != right[name] for name in group):
            sum_ = " + ".join(f"{yours[name]:g} * {name}" for name in group if yours[name])
            slips.append(f"your {what} " + (f"is {sum_}" if sum_ else "is missing, or cancels"))
    if slips:
        words = "; ".join(slips)
        yield Finding("gaussian_slip", f"In one dimension, {words}.")


def _gaussian_parts(kl: Kl, pair: Pair) -> Findings:
    equal = kl(replace(pair, new=pair.old))
    for name in pair.old:
        moved = replace(pair, new=pair.old | {name: pair.new[name]})
        if not same(rise := kl(moved) - equal, right := next(_candidates(moved))[2].item()):
            words = (
                f"When only the {name} moves, your value changes by {rise:.3g}, not {right:.3g}."
            )
            yield Finding(f"gaussian_{name}", words)


def _is_right(bench: Bench, pair: Pair) -> bool:
    value = bench(*pair.dists())
    if not same(bench(*pair.dists()), value):  # an estimate from samples is right by chance
        raise Inconclusive
    return same(value, next(_candidates(pair))[2].mean(), 1e-2)


EXPERIMENTS = [partial(by_family, measure=_one_family), partial(odd_cases, is_right=_is_right)]
