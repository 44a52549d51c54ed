"""One sample at a time, on each side of each clip; and then how several are joined."""

import numpy as np

from trpo_lab.homework.exercise import Finding
from trpo_lab.homework.experiments.bench import Bench, Findings, first_same, same

C, OLD = 0.3, -1.4
RATIOS = {"under 1 - c": 0.45, "within the range": 1.13, "over 1 + c": 1.9}
FREE, CLIPPED = "the unclipped term", "the clipped term"


def _one(bench: Bench, w: float, adv: float) -> float:
    samples = np.array([[OLD], [OLD + np.log(w)], [adv]]).repeat(2, 1)
    return float(bench(*samples, clip_range=C))


def _samples(bench: Bench) -> Findings:
    w, adv = RATIOS["within the range"], 1.7
    inside = _one(bench, w, adv)
    scales = {
        "": 1,
        "Your loss has the sign of the objective: it falls as a good action gets rarer.": -1,
        "Your loss adds the samples up, and does not average them.": 2,
        "Your loss adds the samples up, and has the sign of the objective.": -2,
    }
    said = next((text for text, k in scales.items() if same(inside, -k * w * adv)), None)
    if said is None:
        yield from _no_ratio(bench, abs(inside / adv), w)
        return
    if said:
        yield Finding("sign" if scales[said] == -1 else "sum", said)
    wrong = []
    for sign in (1, -1):
        for place, w in RATIOS.items():
            yours = _one(bench, w, sign * adv) / (-scales[said] * sign * adv)
            edge = 1 + C * np.sign(w - 1)
            helped = place != "within the range" and sign * (w - 1) > 0
            if not same(yours, edge if helped else w):
                known = {FREE: w, CLIPPED: edge, "0": 0, "the other bound": 2 - edge}
                known["a clip at 0.2, whatever clip_range is"] = 1 + 0.2 * np.sign(w - 1)
                known["a clip of log w, and not of w"] = np.exp(edge - 1)
                known["1 / (1 + c) for the bound"] = 1 / (1 + C)
                what = first_same(yours, known) or f"a ratio of {yours:.3g} (c = {C}, w = {w})"
                wrong.append(f"with Adv {'><'[sign < 0]} 0 and w {place}, you take {what}")
    if wrong:
        yield Finding("regions", f"These are wrong: {'; '.join(wrong)}.")
    elif abs(scales[said]) == 1:
        yield from _together(bench)


def _no_ratio(bench: Bench, yours: float, w: float) -> Findings:
    known = {
        "the old probability over the new": 1 / w,
        "the logarithm of the ratio": np.log(w),
        "a ratio of log-probabilities": (OLD + np.log(w)) / OLD,
        "the new log-probability": -OLD - np.log(w),
        "c itself, as if the range were round 0, and not round 1": C,
        "the new probability": np.exp(OLD) * w,
    }
    if what := first_same(yours, known):
        yield Finding("ratio", f"In place of w, you use {what}.")
    elif yours == 0 or np.isnan(yours):
        yield Finding("standardised", "Equal advantages give no loss. Do you standardise them?")


def _together(bench: Bench) -> Findings:
    ws, advs = np.array([0.4, 1.8, 0.5, 1.6, 1.1]), np.array([1.0, 2, -1.5, -0.6, 0.8])
    alone = np.mean([_one(bench, *sample) for sample in zip(ws, advs, strict=True)])
    if not same(bench(ws * 0 + OLD, np.log(ws) + OLD, advs, clip_range=C), alone):
        yield Finding(
            "together",
            "Each sample alone is right, but a batch's loss is not the mean of theirs. Do you "
            "average before you choose between the terms, or broadcast?",
        )


EXPERIMENTS = [_samples]
