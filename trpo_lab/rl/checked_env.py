"""An environment that is held to Gymnasium's interface, so that a slip in it gets named."""

import re
from collections.abc import Iterator
from functools import reduce
from numbers import Real
from operator import getitem
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from trpo_lab.errors import LabError

Keys = tuple[Any, ...]  # the way to a part of nested Dicts and Tuples
NEW_API = (
    "Gymnasium's is reset(self, *, seed=None, options=None) -> (observation, info) and "
    "step(self, action) -> (observation, reward, terminated, truncated, info)."
)


class Checked(gym.Wrapper):
    """Rewards become floats, and `info` keeps only its numbers."""

    def __init__(self, env: Any) -> None:
        if isinstance(env, gym.vector.VectorEnv):
            raise LabError("Make one environment, not a vector of them: n_envs sets their number.")
        if not isinstance(env, gym.Env):
            old = f" Is it written for the old Gym API? {NEW_API}" if hasattr(env, "step") else ""
            raise LabError(f"env must make a gymnasium.Env, but it returned {env!r}.{old}")
        for name in ("observation_space", "action_space"):
            if not isinstance(getattr(env, name, None), gym.Space):
                raise LabError(f"The environment's {name} must be set, to one of gymnasium.spaces.")
        super().__init__(env)
        self.parts = list(parts_of(env.observation_space))

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        try:
            result: Any = self.env.reset(seed=seed, options=options)
        except TypeError as error:
            if not re.search("unexpected keyword argument '(seed|options)'", str(error)):
                raise
            raise _old_api("reset does not take seed and options") from error
        if not (isinstance(result, tuple | list) and len(result) == 2 and _is_info(result[1])):
            raise _old_api("reset does not return (observation, info)")
        return self._observation(result[0], "reset"), {}

    def step(self, action: Any) -> Any:
        result = _cost_in_info(self.env.step(action))
        count = len(result) if isinstance(result, tuple | list) else 1
        if count != 5:
            raise _old_api(f"step returns {count} value{'s' * (count != 1)}, not five")
        obs, reward, terminated, truncated, info = result
        if not _is_info(info):
            raise LabError(f"The environment's step must return a dict as info, not {info!r}.")
        return (
            self._observation(obs, "step"),
            _number(reward, "the reward"),
            bool(_number(terminated, "terminated")),
            bool(_number(truncated, "truncated")),
            _numbers(info),
        )

    def _observation(self, obs: Any, source: str) -> Any:
        for keys, space in self.parts:
            try:
                fault = _fault(np.asarray(reduce(getitem, keys, obs)), space)
            except (LookupError, TypeError, ValueError):
                fault = "is missing, or is no array,"
            if fault:
                raise LabError(
                    f"The observation{''.join(f'[{key!r}]' for key in keys)} from {source} {fault} "
                    f"but observation_space says {space}, of shape {space.shape}."
                )
        return obs


def _cost_in_info(result: Any) -> Any:
    """Safety-Gymnasium's step gives six values: the cost follows the reward."""
    if not (isinstance(result, tuple | list) and len(result) == 6 and _is_info(result[5])):
        return result
    obs, reward, cost, terminated, truncated, info = result
    return obs, reward, terminated, truncated, {**(info or {}), "cost": _number(cost, "the cost")}


class _FiveValues(gym.Wrapper):
    def step(self, action: Any) -> Any:
        return _cost_in_info(self.env.step(action))


def with_five_values(env: gym.Env) -> gym.Env:
    """The time limit that `gym.make` adds would fail on six values."""
    layer = env
    while isinstance(layer, gym.Wrapper):
        if type(layer) is gym.wrappers.TimeLimit:
            layer.env = _FiveValues(layer.env)
        layer = layer.env
    return env


def parts_of(space: spaces.Space, keys: Keys = ()) -> Iterator[tuple[Keys, spaces.Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from parts_of(part, (*keys, key))
    elif isinstance(
        space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
    ):
        yield keys, space
    else:
        raise LabError(
            f"The observation space {space} is not supported. Use Box, Discrete, MultiDiscrete, "
            "MultiBinary, or a Dict or Tuple of those."
        )


def _fault(x: np.ndarray, space: Any) -> str:
    if x.shape != space.shape:
        return f"has shape {x.shape},"
    if x.dtype != space.dtype and not np.can_cast(x.dtype, space.dtype, "same_kind"):
        return f"holds {x.dtype},"
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):  # these become one-hot
        return "" if space.contains(x.astype(space.dtype)) else f"is {x},"
    return ""


def _old_api(what: str) -> LabError:
    return LabError(f"The environment's {what}. Is it written for the old Gym API? {NEW_API}")


def _is_info(info: Any) -> bool:
    return info is None or isinstance(info, dict)


def _is_number(x: Any) -> bool:
    if isinstance(x, float | int | np.bool_ | Real):
        return True
    array = np.asarray(x) if hasattr(x, "shape") else None
    return array is not None and array.size == 1 and array.dtype.kind in "biuf"


def _number(x: Any, what: str) -> float:
    if not _is_number(x):
        raise LabError(f"The environment's step must give one number as {what}, not {x!r}.")
    return float(x.item() if isinstance(x, np.ndarray) else x)


def _numbers(info: dict[Any, Any] | None, prefix: str = "") -> dict[str, float]:
    """As floats: a vector environment would round all to the type of the first that it sees."""
    found: dict[str, float] = {}
    for key, x in (info or {}).items():
        name = f"{prefix}{key}"
        if isinstance(x, dict):
            found |= _numbers(x, f"{name}/")
        elif _is_number(x) and not name.startswith("_"):
            found[name] = _number(x, name)
    return found
