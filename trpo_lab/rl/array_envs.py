"""Many environments as one array, for tasks whose episodes end only at a time limit."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space


class ArrayEnvs(VectorEnv):
    """`state` is (numbers of a state, E). A subclass gives the three methods at the end."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
    max_episode_steps: int

    def __init__(self, num_envs: int, observations: Box, actions: Box) -> None:
        self.num_envs = num_envs
        self.single_observation_space, self.single_action_space = observations, actions
        self.observation_space = batch_space(observations, num_envs)
        self.action_space = batch_space(actions, num_envs)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.state = self.starts(self.num_envs)
        self.steps = np.zeros(self.num_envs, dtype=np.int64)
        self.prev_done = np.zeros(self.num_envs, dtype=bool)
        return self.observe(), {}

    def step(self, actions: np.ndarray) -> Any:
        self.state, rewards, info = self.move(actions)
        self.steps += 1
        if self.prev_done.any():
            self.state[:, self.prev_done] = self.starts(int(self.prev_done.sum()))
            for array in (self.steps, rewards, *info.values()):
                array[self.prev_done] = 0
        info |= {f"_{key}": ~self.prev_done for key in info}  # which members gave it
        self.prev_done = truncated = self.steps >= self.max_episode_steps
        return self.observe(), rewards, np.zeros_like(truncated), truncated, info

    def starts(self, n: int) -> np.ndarray:
        """The first states of n episodes."""
        raise NotImplementedError

    def move(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        """The next state, the rewards, and the numbers for `info`."""
        raise NotImplementedError

    def observe(self) -> np.ndarray:
        raise NotImplementedError
