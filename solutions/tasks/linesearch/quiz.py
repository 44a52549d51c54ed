from fractions import Fraction
from random import Random

from solutions.by_hand import ByHand, one_of, show, table

IN_TRAINING = {
    "adds_step": "The trials go uphill, and are refused, so the policy hardly ever moves.",
    "full_step": "The KL limit no longer holds, so one bad step can ruin the policy.",
    "expected_not_shrunk": "Updates that need much backtracking are lost. Others are as before.",
}


def by_hand(rng: Random) -> ByHand | None:
    start, expected = rng.randrange(20, 61, 10), rng.choice([40, 80, 120, 160])
    share, delta = one_of(rng, "0.2 0.4"), one_of(rng, "0.01 0.02 0.05")
    lengths = [Fraction(1, 2**k) for k in range(4)]
    needed = [share * t * expected for t in lengths]
    gains = [need + rng.choice([-3, -2, -1, 1, 2, 3]) for need in needed]
    first = one_of(rng, "1.5 2.5 5 7") * delta
    kls = [round(first * t * t, 3) for t in lengths]
    reasons = [
        "is over the KL limit" if kl > delta else "gains too little" if gain < need else ""
        for kl, gain, need in zip(kls, gains, needed, strict=True)
    ]
    if all(reasons) or delta in kls or 0 in kls or gains[0] < needed[0]:
        return None
    k = reasons.index("")
    if gains[k] >= needed[0]:  # it would pass unshortened too
        return None
    names = ["1", "½", "¼", "⅛"]
    rows = {"length": names, "loss": [start - gain for gain in gains], "KL": kls}
    return ByHand(
        "The line search",
        f"The loss is {start}, and the full step is expected to lower it by {expected}. "
        f"accept_ratio is {show(share)}, and the KL limit {show(delta)}. Which trial is accepted, "
        "and why not an earlier one?" + table(rows),
        f"length {names[k]}",
        "; ".join(f"{t} {why}" for t, why in zip(names, reasons[:k], strict=False))
        + f". The gains are {show(gains)}, where {show(needed)} are needed.",
    )
