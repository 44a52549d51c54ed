from fractions import Fraction
from random import Random

from solutions.by_hand import ByHand, one_of, show


def by_hand(rng: Random) -> ByHand | None:
    start, lr = one_of(rng, "0.1 0.2 0.3 0.5"), one_of(rng, "0.1 0.2")
    limit = rng.choice([10, 15, 20, 25])
    costs = [limit + rng.randint(-8, 8) for _ in range(2)]
    first = max(Fraction(0), start + lr * (costs[0] - limit))
    second = max(Fraction(0), first + lr * (costs[1] - limit))
    if limit in costs or not second:
        return None
    return ByHand(
        "The price of cost",
        f"The multiplier is {show(start)}, its learning rate {show(lr)}, and the cost limit "
        f"{limit}. Two batches cost {show(costs)}. What is the multiplier after each?",
        show([first, second]),
        "Each time, add the rate times the cost over the limit, and never go below 0.",
    )
