"""Probe environments: each is so small that one thing alone can go wrong in it.

The idea is Andy Jones's, from "Debugging RL, Without the Agonizing Pain". An observation is the
state, one-hot.
"""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from trpo_lab.homework.checks.loop.lent import BOUND, Refused, refuse_the_trainer


class Tiny(gym.Env):
    """Subclasses say where an episode starts, and what an action does."""

    n_states, n_starts, time_limit = 2, 1, 0

    def __init__(self, numbers: list[float], seed: int, on_step: Callable[[], None]) -> None:
        self.numbers, self.on_step, self.np_random = numbers, on_step, np.random.default_rng(seed)
        self.observation_space = gym.spaces.Box(0, 1, (self.n_states,))
        self.action_space = self.actions()
        self.action_space.seed(seed)
        self.is_over = True

    def actions(self) -> gym.Space:
        return gym.spaces.Discrete(2)

    def move(self, action: Any) -> tuple[int, float, bool]:
        """The next state, the reward, and whether that state is terminal."""
        raise NotImplementedError

    def observations(self) -> np.ndarray:
        return np.eye(self.n_states, dtype=np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        refuse_the_trainer()
        self.state, self.time, self.is_over = int(self.np_random.integers(self.n_starts)), 0, False
        return self.observations()[self.state], {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.on_step()
        if self.is_over:
            raise Refused("step was called outside an episode. Reset after each end, of any kind.")
        if (shape := tuple(np.shape(action))) != self.action_space.shape:
            raise Refused(f"an action here has the shape {self.action_space.shape}, not {shape}.")
        self.state, reward, terminated = self.move(action)
        self.time += 1
        self.is_over = terminated or self.time == self.time_limit
        return self.observations()[self.state], reward, terminated, self.time == self.time_limit, {}


class Value(Tiny):
    """One step, from either state, which pays that state's number."""

    n_starts = 2

    def move(self, action: Any) -> tuple[int, float, bool]:
        return 0, self.numbers[self.state], True


class Discount(Tiny):
    """Three states in a row. Only the last step pays."""

    n_states = 3

    def move(self, action: Any) -> tuple[int, float, bool]:
        return (0, self.numbers[0], True) if self.state == 2 else (self.state + 1, 0.0, False)


class TimeLimit(Tiny):
    """From the first state to the second, and there for good. Each step pays its state's number."""

    time_limit = 2

    def move(self, action: Any) -> tuple[int, float, bool]:
        return 1, self.numbers[self.state], False


class Credit(Tiny):
    """In each of two states, the action with its number leads to a state that pays a step later.

    The others pay a little at once.
    """

    n_states, n_starts = 4, 2

    def actions(self) -> gym.Space:
        return gym.spaces.Discrete(3)

    def move(self, action: Any) -> tuple[int, float, bool]:
        if self.state >= 2:
            return self.state, float(self.state == 2), True
        return (2, 0.0, False) if action == self.numbers[self.state] else (3, 0.1, False)


class Aim(Tiny):
    """One step, which pays less the further the action is from the numbers."""

    n_states = 1

    def actions(self) -> gym.Space:
        return gym.spaces.Box(-BOUND, BOUND, (len(self.numbers),))

    def move(self, action: Any) -> tuple[int, float, bool]:
        miss = np.clip(np.asarray(action), -BOUND, BOUND) - self.numbers
        return 0, 1 - float(miss @ miss) / 4, True


class Bandit(Tiny):
    """One step, which pays the action's number. Scaling cannot change its observation, of 0."""

    n_states = 1

    def observations(self) -> np.ndarray:
        return np.zeros((1, 1), np.float32)

    def move(self, action: Any) -> tuple[int, float, bool]:
        return 0, self.numbers[int(action)], True
