"""Scoring and recording a policy, always on Gymnasium's own environment."""

import io
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import SyncVectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array
from PIL import Image

from trpo_lab.errors import LabError
from trpo_lab.files import write_atomic
from trpo_lab.rl.envs import EnvSource, make_env
from trpo_lab.rl.policies import Policy
from trpo_lab.rl.torch_state import torch_threads

FIRST_SEED = 1_000_000
MAX_EPISODE_STEPS = 10_000  # for environments with no time limit of their own
SIDE_BY_SIDE = 25


def evaluate(
    policy: Policy, env: EnvSource, episodes: int = 100, seed: int = FIRST_SEED
) -> np.ndarray:
    """The return of each episode with the most likely action. Episode i is reset with seed + i."""
    with torch_threads(1):
        return episode_returns(policy.act, env, episodes, seed)


def episode_returns(
    act: Callable[[Any], np.ndarray], env: EnvSource, episodes: int, seed: int = FIRST_SEED
) -> np.ndarray:
    if episodes < 1 or seed < 0:
        raise LabError("An evaluation needs at least one episode, and a seed of 0 or more.")
    n, returns = min(episodes, SIDE_BY_SIDE), []
    with closing(SyncVectorEnv([lambda: make_env(env)] * n)) as envs:
        for first in range(seed, seed + episodes, n):
            obs, _ = envs.reset(seed=first)
            totals, running = np.zeros(n), np.ones(n, dtype=bool)
            for _ in range(MAX_EPISODE_STEPS):
                obs, rewards, terminated, truncated, _ = envs.step(act(obs))
                totals[running] += rewards[running]
                running &= ~(terminated | truncated)
                if not running.any():
                    break
            returns.append(totals)
    return np.concatenate(returns)[:episodes]


def play(
    policy: Policy, env: gym.Env, look: Callable[[Any], Any], steps: int, seed: int = FIRST_SEED
) -> list[Any]:
    """`look(observation)` at each step of one episode."""
    obs, _ = env.reset(seed=seed)
    seen, space = [look(obs)], env.observation_space
    for _ in range(steps):
        empty: Any = create_empty_array(space, 1)
        obs, _, terminated, truncated, _ = env.step(policy.act(concatenate(space, [obs], empty))[0])
        seen.append(look(obs))
        if terminated or truncated:
            break
    return seen


def record(policy: Policy, env: EnvSource, path: Path, seed: int = FIRST_SEED) -> None:
    """Save an episode, up to 500 steps of it, as a GIF."""
    if path.exists():
        raise LabError(f"{path} exists. Choose another name.")
    with make_env(env, render_mode="rgb_array") as one:

        def frame(obs: Any) -> Image.Image:
            image = Image.fromarray(np.asarray(one.render()))
            image.thumbnail((360, 360))
            return image

        try:
            first, *rest = play(policy, one, frame, 500, seed)
        except gym.error.DependencyNotInstalled as error:
            raise LabError("Recording needs a renderer: pip install pygame-ce") from error
        milliseconds = max(20, 1000 // one.metadata.get("render_fps", 30))
    buffer = io.BytesIO()
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0)
    write_atomic(path, buffer.getvalue())
