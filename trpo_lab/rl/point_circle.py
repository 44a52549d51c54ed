"""PointCircle-v0: a point that is paid for running round a circle wider than its safe strip.

The task is that of Achiam et al. (2017), with simpler physics. A state, which is also the
observation, is the position and the velocity, (x, y, vx, vy). An action is a force.
"""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box

from trpo_lab.rl.array_envs import ArrayEnvs

RADIUS, STRIP = 1.0, 0.5  # the safe strip is |x| <= STRIP
STEPS, DT, THRUST, DRAG = 80, 0.1, 4.0, 2.0
START = 0.1  # an episode begins within this of rest at the centre


def move(state: np.ndarray, force: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The next state, the reward and the cost, from a state (4, ...) and a force (2, ...)."""
    vx, vy = velocity = state[2:] + DT * (THRUST * force.clip(-1, 1) - DRAG * state[2:])
    x, y = state[:2] + DT * velocity
    # Angular momentum, anticlockwise, which is worth less away from the circle.
    reward = (x * vy - y * vx) / (1 + 4 * (np.hypot(x, y) - RADIUS) ** 2)
    return np.array([x, y, vx, vy]), reward, 1.0 * (np.abs(x) > STRIP)


class PointCircle(gym.Env):
    def __init__(self) -> None:
        self.observation_space, self.action_space = Box(-np.inf, np.inf, (4,)), Box(-1, 1, (2,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.state = self.np_random.uniform(-START, START, 4)
        return self.state.astype(np.float32), {}

    def step(self, action: np.ndarray) -> Any:
        self.state, reward, cost = move(self.state, np.asarray(action))
        return self.state.astype(np.float32), float(reward), False, False, {"cost": float(cost)}


class PointCircleVectorEnv(ArrayEnvs):
    max_episode_steps = STEPS

    def __init__(self, num_envs: int) -> None:
        one: Any = PointCircle()
        super().__init__(num_envs, one.observation_space, one.action_space)

    def starts(self, n: int) -> np.ndarray:
        return self.np_random.uniform(-START, START, (n, 4)).T

    def move(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        state, rewards, costs = move(self.state, actions.T)
        return state, rewards, {"cost": costs}

    def observe(self) -> np.ndarray:
        return self.state.T.astype(np.float32)


if "PointCircle-v0" not in gym.registry:
    gym.register("PointCircle-v0", f"{__name__}:PointCircle", max_episode_steps=STEPS)
