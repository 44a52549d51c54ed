"""Making Gymnasium environments, spreading their time limits, and saving their state."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from gymnasium.vector import SyncVectorEnv, VectorEnv

from trpo_lab.errors import LabError
from trpo_lab.rl.pendulum import PendulumVectorEnv

EnvSource = str | Callable[[], gym.Env]  # a Gymnasium id, or a function that makes one env
_FAST = {"CartPole-v1": CartPoleVectorEnv, "Pendulum-v1": PendulumVectorEnv}


def make_env(env: EnvSource, **options: Any) -> gym.Env:
    if callable(env):
        return env(**options)
    if not isinstance(env, str):
        raise LabError("Give a Gymnasium id, or a function that makes a new environment each time.")
    try:
        return gym.make(env, disable_env_checker=True, **options)
    except (gym.error.Error, ImportError) as error:
        raise LabError(f"Cannot make the environment {env!r}: {error}") from error


def make_vector_env(env: EnvSource, n_envs: int, fast: bool) -> VectorEnv:
    if fast and isinstance(env, str) and env in _FAST:
        return _FAST[env](n_envs)
    return SyncVectorEnv([lambda: HeadStart(make_env(env))] * n_envs)


class HeadStart(gym.Wrapper):
    """Truncates the current episode after `steps_left` steps, once that is set."""

    steps_left = np.inf

    def reset(self, **options: Any) -> Any:
        self.steps_left = np.inf
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        obs, reward, terminated, truncated, info = self.env.step(action)
        self.steps_left -= 1
        return obs, reward, terminated, truncated or self.steps_left <= 0, info


def stagger(envs: Any) -> np.ndarray:
    """Spread the first time limits evenly; returns which episodes were shortened, (E,).

    Environments that all truncate together would show a short batch one phase of the episode.
    """
    shares = np.arange(envs.num_envs) / envs.num_envs
    if not isinstance(envs, SyncVectorEnv):
        envs.steps[:] = shares * envs.max_episode_steps
        return envs.steps > 0
    members: Any = envs.envs
    limit = members[0].spec and members[0].spec.max_episode_steps
    head_starts = (shares * (limit or 0)).astype(int)
    for env, head_start in zip(members, head_starts, strict=True):
        if head_start:
            env.steps_left = limit - head_start
    return head_starts > 0


def get_state(envs: Any) -> dict[str, Any]:
    """Everything that decides a fast environment's future. Gymnasium has no general way."""
    if isinstance(envs, SyncVectorEnv):
        return {}
    arrays = {name: getattr(envs, name) for name in ("state", "steps", "prev_done")}
    return arrays | {"rng": envs.np_random.bit_generator.state}


def set_state(envs: Any, state: dict[str, Any]) -> None:
    envs.np_random.bit_generator.state = state["rng"]
    vars(envs).update({name: np.asarray(state[name]) for name in state if name != "rng"})
