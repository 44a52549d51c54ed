"""Making Gymnasium environments, spreading their time limits, and saving their state."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from gymnasium.vector import SyncVectorEnv, VectorEnv

from trpo_lab.errors import LabError, takes
from trpo_lab.rl.checked_env import Checked, with_five_values
from trpo_lab.rl.own_modules import import_beside
from trpo_lab.rl.pendulum import PendulumVectorEnv
from trpo_lab.rl.point_circle import PointCircleVectorEnv

_FAST = {
    "CartPole-v1": CartPoleVectorEnv,
    "Pendulum-v1": PendulumVectorEnv,
    "PointCircle-v0": PointCircleVectorEnv,
}


@dataclass(frozen=True)
class Configured:
    """An environment's id or function, with the keyword arguments to make it with."""

    env: str | Callable[..., gym.Env]
    kwargs: dict[str, Any]


EnvSource = str | Callable[..., gym.Env] | Configured  # an id, or a function that makes one env


def configured(env: EnvSource, kwargs: Mapping[str, Any] | None) -> EnvSource:
    if not isinstance(kwargs, Mapping | None):
        raise LabError(f"env_kwargs must be a dict from names to values, not {kwargs!r}.")
    source, before = unpacked(env)
    return Configured(source, before | dict(kwargs)) if kwargs else env


def unpacked(env: EnvSource) -> tuple[str | Callable[..., gym.Env], dict[str, Any]]:
    return (env.env, env.kwargs) if isinstance(env, Configured) else (env, {})


def name_of(env: EnvSource) -> str:
    source = unpacked(env)[0]
    if isinstance(source, str):
        return source
    name = getattr(source, "__name__", "")
    return name if name.isidentifier() else "your environment"


def make_env(env: EnvSource) -> gym.Env:
    source, kwargs = unpacked(env)
    if isinstance(source, str) and ":" in source:  # module:Id-v0, or module:function
        module, _, name = source.rpartition(":")
        source = getattr(import_beside(module), name, name)
    if isinstance(source, str):
        try:
            return Checked(with_five_values(gym.make(source, disable_env_checker=True, **kwargs)))
        except (gym.error.Error, ImportError, TypeError) as error:
            raise LabError(f"Cannot make the environment {source!r}: {error}") from error
    if not callable(source):
        raise LabError(
            "env must be a Gymnasium id, or a function or class that makes a new environment "
            f"each time, not {source!r}."
        )
    if not takes(source, **kwargs):
        raise LabError(
            f"Your environment cannot be made with env_kwargs={kwargs}: see its arguments."
        )
    return Checked(source(**kwargs))


def fast_version(env: EnvSource) -> Callable[[int], VectorEnv] | None:
    return _FAST.get(env) if isinstance(env, str) else None


def make_vector_env(env: EnvSource, n_envs: int, fast: bool) -> VectorEnv:
    vectorised = fast_version(env) if fast else None
    return vectorised(n_envs) if vectorised else SideBySide(env, n_envs)


class SideBySide(SyncVectorEnv):
    def __init__(self, env: EnvSource, n_envs: int) -> None:
        super().__init__([lambda: HeadStart(make_env(env))] * n_envs)
        if len({id(member.unwrapped) for member in self.envs}) < n_envs:
            raise LabError("env returns the same environment each time. It must make a new one.")
        self.member_id = self.envs[0].spec and self.envs[0].spec.id

    def stagger(self, shares: np.ndarray) -> np.ndarray:
        members: Any = self.envs
        limit = members[0].spec and members[0].spec.max_episode_steps
        head_starts = (shares * (limit or 0)).astype(int)
        for env, head_start in zip(members, head_starts, strict=True):
            if head_start:
                env.steps_left = limit - head_start
        return head_starts > 0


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


def stagger(envs: Any, shares: np.ndarray) -> np.ndarray:
    """Take these shares off the first time limits; returns which episodes were shortened, (E,).

    Environments that all truncate together would show a short batch one phase of the episode.
    """
    if hasattr(envs, "stagger"):
        return envs.stagger(shares)
    envs.steps[:] = shares * envs.max_episode_steps
    return envs.steps > 0


def get_state(envs: Any) -> dict[str, Any]:
    """Everything that decides a fast environment's future. Gymnasium has no general way."""
    if type(envs) not in _FAST.values():
        return {}
    arrays = {name: getattr(envs, name) for name in ("state", "steps", "prev_done")}
    return arrays | {"rng": envs.np_random.bit_generator.state}


def set_state(envs: Any, state: dict[str, Any]) -> None:
    envs.np_random.bit_generator.state = state["rng"]
    vars(envs).update({name: np.asarray(state[name]) for name in state if name != "rng"})
