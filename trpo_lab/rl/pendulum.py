"""Pendulum-v1 for many environments at once. A test holds it to Gymnasium's, step for step."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

MAX_SPEED, MAX_TORQUE, DT, GRAVITY = 8.0, 2.0, 0.05, 10.0  # mass and length are 1


class PendulumVectorEnv(VectorEnv):
    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
    max_episode_steps = 200

    def __init__(self, num_envs: int) -> None:
        self.num_envs = num_envs
        high = np.array([1, 1, MAX_SPEED], dtype=np.float32)
        self.single_observation_space = Box(-high, high)
        self.single_action_space = Box(-MAX_TORQUE, MAX_TORQUE, (1,))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.state = self._starts(self.num_envs)  # (2, E): angle from upright, angular speed
        self.steps = np.zeros(self.num_envs, dtype=np.int64)
        self.prev_done = np.zeros(self.num_envs, dtype=bool)
        return self._observe(), {}

    def step(self, actions: np.ndarray) -> Any:
        angle, speed = self.state
        torque = actions[:, 0].clip(-MAX_TORQUE, MAX_TORQUE)
        tilt = (angle + np.pi) % (2 * np.pi) - np.pi
        rewards = -(tilt**2 + 0.1 * speed**2 + 0.001 * torque**2)
        speed = (speed + (1.5 * GRAVITY * np.sin(angle) + 3 * torque) * DT).clip(
            -MAX_SPEED, MAX_SPEED
        )
        self.state = np.array([angle + speed * DT, speed])
        self.steps += 1
        if self.prev_done.any():
            self.state[:, self.prev_done] = self._starts(int(self.prev_done.sum()))
            self.steps[self.prev_done] = 0
            rewards[self.prev_done] = 0.0
        self.prev_done = truncated = self.steps >= self.max_episode_steps
        return self._observe(), rewards, np.zeros_like(truncated), truncated, {}

    def _starts(self, n: int) -> np.ndarray:
        return self.np_random.uniform([-np.pi, -1], [np.pi, 1], (n, 2)).T

    def _observe(self) -> np.ndarray:
        angle, speed = self.state
        return np.array([np.cos(angle), np.sin(angle), speed], dtype=np.float32).T
