from fractions import Fraction
from random import Random

from solutions.by_hand import ByHand, dot, is_short, one_of, show, small, table


def by_hand(rng: Random) -> ByHand | None:
    ratios, advs = [one_of(rng, "0.5 0.7 1.1 1.5 2") for _ in range(3)], small(rng, 3, 5)
    clipped = [min(max(w, Fraction(4, 5)), Fraction(6, 5)) for w in ratios]
    terms = [min(w * a, c * a) for w, c, a in zip(ratios, clipped, advs, strict=True)]
    total = sum(terms, Fraction(0))
    if total in (0, dot(ratios, advs), dot(clipped, advs)) or not is_short(total / 3):
        return None
    return ByHand(
        "Clipping",
        "With clip_range 0.2, what is PPO's loss for this batch?"
        + table({"sample": [1, 2, 3], "probability ratio": ratios, "advantage": advs}),
        show(-total / 3),
        f"The lesser terms are {show(terms)}; take their mean, and negate it.",
    )
