"""Your my_trpo on CartPole, watched from inside the environment."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from trpo_lab.rl.metrics import Row
from trpo_lab.rl.torch_state import seeded
from trpo_lab.runs.callbacks import bar

ENV = "CartPole-v1"


class Logged(gym.Wrapper):
    """Notes, for every step, the return of the episode that it ends, or NaN."""

    def __init__(self, log: list[float], seed: int) -> None:
        super().__init__(gym.make(ENV))
        self.log, self.total = log, 0.0
        self.env.reset(seed=seed)

    def reset(self, **options: Any) -> Any:
        self.total = 0.0
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        _, reward, terminated, truncated, _ = result = self.env.step(action)
        self.total += float(reward)
        self.log.append(self.total if terminated or truncated else np.nan)
        return result


def train(
    fns: Any, seed: int, iterations: int = 20, batch_size: int = 600, max_kl: float = 0.02
) -> tuple[list[Row], float]:
    """The learning curve, and the last policy's mean return with its most likely actions."""
    log: list[float] = []
    seeds = count(1000 * seed)
    with seeded(seed):
        policy, _ = fns.my_trpo(
            fns, lambda: Logged(log, next(seeds)), iterations, batch_size, max_kl=max_kl
        )
    history: list[Row] = []
    for end in range(batch_size, len(log) + 1, batch_size):
        if ended := [x for x in log[end - batch_size : end] if not np.isnan(x)]:
            history.append({"env_steps": end, "return": float(np.mean(ended))})
    return history, _score(policy)


def runs(fns: Any, seeds: Sequence[int], **options: Any) -> list[list[Row]]:
    results = [train(fns, seed, **options) for seed in bar(seeds, desc="my_trpo", unit="run")]
    scores = ", ".join(f"{score:.0f}" for _, score in results)
    print(f"With their most likely actions, the last policies score {scores}. The most is 500.")
    return [history for history, _ in results]


@torch.no_grad()
def _score(policy: Any, episodes: int = 20) -> float:
    envs = gym.make_vec(ENV, episodes)
    obs, _ = envs.reset(seed=0)
    steps, running = 0, np.ones(episodes, dtype=bool)
    while running.any():
        steps += running.sum()
        obs, _, terminated, truncated, _ = envs.step(policy(torch.tensor(obs)).mode.numpy())
        running &= ~(terminated | truncated)
    return steps / episodes
