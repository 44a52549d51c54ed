"""Pendulum-v1 for many environments at once. A test holds it to Gymnasium's, step for step."""

import numpy as np
from gymnasium.spaces import Box

from trpo_lab.rl.array_envs import ArrayEnvs

MAX_SPEED, MAX_TORQUE, DT, GRAVITY = 8.0, 2.0, 0.05, 10.0  # mass and length are 1


class PendulumVectorEnv(ArrayEnvs):
    """A state is the angle from upright, and the angular speed."""

    max_episode_steps = 200

    def __init__(self, num_envs: int) -> None:
        high = np.array([1, 1, MAX_SPEED], dtype=np.float32)
        super().__init__(num_envs, Box(-high, high), Box(-MAX_TORQUE, MAX_TORQUE, (1,)))

    def starts(self, n: int) -> np.ndarray:
        return self.np_random.uniform([-np.pi, -1], [np.pi, 1], (n, 2)).T

    def move(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        angle, speed = self.state
        torque = actions[:, 0].clip(-MAX_TORQUE, MAX_TORQUE)
        tilt = (angle + np.pi) % (2 * np.pi) - np.pi
        rewards = -(tilt**2 + 0.1 * speed**2 + 0.001 * torque**2)
        speed = (speed + (1.5 * GRAVITY * np.sin(angle) + 3 * torque) * DT).clip(
            -MAX_SPEED, MAX_SPEED
        )
        return np.array([angle + speed * DT, speed]), rewards, {}

    def observe(self) -> np.ndarray:
        angle, speed = self.state
        return np.array([np.cos(angle), np.sin(angle), speed], dtype=np.float32).T
