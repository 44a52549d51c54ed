from fractions import Fraction
from random import Random

from solutions.by_hand import ByHand, show, small, table


def by_hand(rng: Random) -> ByHand:
    rewards, values, half = small(rng, 2), rng.sample(range(2, 13, 2), 3), Fraction(1, 2)
    is_terminal = rng.random() < half
    later = [values[1], 0 if is_terminal else values[2]]
    errors = [r + half * v - now for r, v, now in zip(rewards, later, values, strict=False)]
    end = "in a terminal state" if is_terminal else "at a time limit"
    rows = {"step": [0, 1], "reward": rewards, "value": values[:2], "next value": values[1:]}
    return ByHand(
        "GAE",
        f"An episode ends {end} after two steps. With γ and λ both ½, what are their advantages?"
        + table(rows),
        show([errors[0] + half * half * errors[1], errors[1]]),
        f"The TD errors are {show(errors)}; the first step also gets γλ of the second's.",
    )
