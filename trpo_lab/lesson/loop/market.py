"""The task of the hunt: a walk past five stalls, with noisy takings."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

GAMMA, NOISE = 0.9, 1.0
# At each stall there are three wares, whose mean takings these are. The last stall ends the walk.
MEANS = np.array([[1, 0.7, 0.4], [0.5, 1, 0.6], [0.3, 0.7, 1], [0.7, 1, 0.4], [1, 0.5, 0.7]])
N_STATES, N_ACTIONS = MEANS.shape


def true_return(probs: np.ndarray) -> float:
    return float(GAMMA ** np.arange(N_STATES) @ (probs * MEANS).sum(1))


BEST_RETURN = true_return(MEANS == 1)


class Collect:
    """`collect` for the loop. It notes the true return of each policy that it is given."""

    def __init__(self, episodes: int = 200, seed: int = 0) -> None:
        self.episodes, self.rng = episodes, np.random.default_rng(seed)
        self.returns: list[float] = []

    def __call__(self, probs: np.ndarray) -> tuple[np.ndarray, ...]:
        self.returns.append(true_return(probs))
        states = np.tile(np.arange(N_STATES), self.episodes)
        acts = (self.rng.random((len(states), 1)) > probs.cumsum(1)[states, :-1]).sum(1)
        rewards = MEANS[states, acts] + NOISE * self.rng.normal(size=len(states))
        return states, acts, rewards, (states + 1) % N_STATES, states == N_STATES - 1


def curves(
    loop: Callable[..., Any],
    seeds: Sequence[int] = range(10),
    episodes: int = 200,
    iterations: int = 40,
    **options: float,
) -> np.ndarray:
    """The true return before each update, (seeds, iterations)."""
    collectors = [Collect(episodes, seed) for seed in seeds]
    for collect in collectors:
        loop(collect, N_STATES, N_ACTIONS, iterations, **options)
    return np.array([collect.returns for collect in collectors])
