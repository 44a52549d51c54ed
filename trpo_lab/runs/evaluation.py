"""Scoring and recording a policy, always on Gymnasium's own environment."""

from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.vector import SyncVectorEnv

from trpo_lab.errors import LabError
from trpo_lab.files import write_atomic
from trpo_lab.rl.envs import EnvSource, configured, make_env
from trpo_lab.rl.heads import make_head
from trpo_lab.rl.observations import Encoder
from trpo_lab.rl.policies import Policy
from trpo_lab.rl.torch_state import torch_threads

FIRST_SEED = 1_000_000
MAX_EPISODE_STEPS = 10_000  # for environments with no time limit of their own
SIDE_BY_SIDE = 25


def evaluate(
    policy: Policy,
    env: EnvSource,
    episodes: int = 100,
    seed: int = FIRST_SEED,
    env_kwargs: Mapping[str, Any] | None = None,
) -> np.ndarray:
    """The return of each episode with the most likely action. Episode i is reset with seed + i."""
    return returns_and_costs(policy, configured(env, env_kwargs), episodes, seed)[0]


def returns_and_costs(
    policy: Policy, env: EnvSource, episodes: int, seed: int = FIRST_SEED
) -> tuple[np.ndarray, np.ndarray | None]:
    """As `evaluate`, with each episode's sum of info["cost"], if there is one."""
    require_fit(policy, env)
    with torch_threads(1):
        return episode_totals(policy.act, env, episodes, seed)


def record(
    policy: Policy,
    env: EnvSource,
    path: str | Path,
    seed: int = FIRST_SEED,
    env_kwargs: Mapping[str, Any] | None = None,
) -> None:
    """Save an episode with the most likely actions, up to 500 steps of it, as a GIF."""
    from trpo_lab.runs import video  # the grader evaluates, and need not load matplotlib

    if Path(path).exists():
        raise LabError(f"{path} exists. Choose another name.")
    env = configured(env, env_kwargs)
    require_fit(policy, env)
    write_atomic(Path(path), video.episode(policy, env, seed))


def require_fit(policy: Policy, env: EnvSource) -> None:
    if not hasattr(policy, "act"):
        raise LabError(f"Give a policy, such as a run's .policy, not a {type(policy).__name__}.")
    if isinstance(policy, Policy):  # anything else that can act is taken on trust
        with closing(make_env(env)) as one:
            sees, does = Encoder(one.observation_space), make_head(one.action_space, 0.0)
        alike = isinstance(policy.head, type(does)) and policy.head.size == does.size
        if not alike or sees.size != policy.obs_size:
            raise LabError("This policy was made for other observations or actions than these.")


def episode_totals(
    act: Callable[[Any], np.ndarray], env: EnvSource, episodes: int, seed: int = FIRST_SEED
) -> tuple[np.ndarray, np.ndarray | None]:
    if episodes < 1 or seed < 0:
        raise LabError("An evaluation needs at least one episode, and a seed of 0 or more.")
    made = [make_env(env) for _ in range(min(episodes, SIDE_BY_SIDE))]
    members = list({id(one.unwrapped): one for one in made}.values())  # `env` may have only one
    n, rounds, has_cost = len(members), [], False
    with closing(SyncVectorEnv([members.pop] * n)) as envs:
        for first in range(seed, seed + episodes, n):
            obs, _ = envs.reset(seed=first)
            totals, running = np.zeros((2, n)), np.ones(n, dtype=bool)
            for _ in range(MAX_EPISODE_STEPS):
                obs, rewards, terminated, truncated, info = envs.step(act(obs))
                totals += np.where(running, [rewards, info.get("cost", np.zeros(n))], 0)
                has_cost |= "cost" in info
                running &= ~(terminated | truncated)
                if not running.any():
                    break
            rounds.append(totals)
    returns, costs = np.hstack(rounds)[:, :episodes]
    return returns, costs if has_cost else None
