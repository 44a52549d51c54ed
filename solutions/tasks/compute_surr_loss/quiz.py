from random import Random

from solutions.by_hand import ByHand, dot, is_short, one_of, show, small, table

_REVERSED = (
    "The gradient is reversed, so each update favours the worse actions. The line search agrees, "
    "as it measures the same loss."
)
IN_TRAINING = {
    "gain": _REVERSED,
    "ratio_inverted": _REVERSED,
    "ratio_always_one": "The loss does not depend on the new policy, which so never moves.",
}


def by_hand(rng: Random) -> ByHand | None:
    old = [one_of(rng, "0.1 0.2 0.3 0.4 0.6") for _ in range(3)]
    ratios, advs = [one_of(rng, "0.5 1.5 2 3") for _ in range(3)], small(rng, 3, 4)
    new, total = [p * ratio for p, ratio in zip(old, ratios, strict=True)], dot(ratios, advs)
    slips = 0, dot([1 / ratio for ratio in ratios], advs), sum(advs)
    if max(new) >= 1 or total in slips or not is_short(total / 3):
        return None
    rows = {"sample": [1, 2, 3], "old probability": old, "new probability": new, "advantage": advs}
    return ByHand(
        "The surrogate",
        "What is the surrogate loss, which TRPO minimises, of this batch?" + table(rows),
        show(-total / 3),
        f"The ratios are {show(ratios)}. Times the advantages, they add up to {show(total)}; "
        "divide by 3, and negate.",
    )
