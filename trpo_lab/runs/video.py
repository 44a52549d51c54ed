"""An episode as a GIF: as the environment renders it, or else drawn from its observations."""

import warnings
from collections.abc import Callable
from contextlib import closing
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array
from PIL import Image

from trpo_lab.errors import LabError
from trpo_lab.figures import animation
from trpo_lab.parts import make_policy
from trpo_lab.rl.envs import EnvSource, configured, make_env
from trpo_lab.rl.observations import Encoder
from trpo_lab.rl.policies import Policy
from trpo_lab.rl.torch_state import seeded
from trpo_lab.runs.log import Run
from trpo_lab.settings import Settings

MOST_STEPS = 500


def episode(policy: Policy, env: EnvSource, seed: int) -> bytes:
    (seen,), draw, fps = _film([policy], env, MOST_STEPS, seed, 360)
    return animation.gif([draw(x, animation.BLUE) for x in seen], max(20, int(1000 / fps)))


def before_and_after(run: Run, seed: int) -> bytes:
    settings, env = Settings(**run.summary["settings"]), run.env
    with make_env(env) as one, seeded(settings.seed):
        untrained = make_policy(one.observation_space, one.action_space, settings, run.network)
    # The lesson's tasks look the same with or without a renderer.
    known = animation.TASKS.get(env.partition("-")[0]) if isinstance(env, str) else None
    policies, size = [untrained, run.policy], animation.SIZE - 30
    episodes, draw, _ = _film(policies, env, animation.STEPS, seed, size, render=not known)
    named = dict(zip(("before", "after"), episodes, strict=True))
    return animation.side_by_side(named, draw, known[1] if known else "ended at ")


def _film(
    policies: list[Policy], env: EnvSource, steps: int, seed: int, size: int, render: bool = True
) -> tuple[list[list[Any]], animation.Draw, float]:
    """What is seen at each step of each policy's episode, how to draw it, and frames a second."""
    renderer = _rendering(env, seed) if render else None
    with closing(renderer or make_env(env)) as one:
        fps, encode = one.metadata.get("render_fps") or 30, Encoder(one.observation_space)
        images = [name for name, shape in encode.shapes.items() if _is_picture(shape)]

        def look(observations: Any) -> Image.Image | np.ndarray:
            if renderer:
                return animation.fitted(np.asarray(one.render()), size)
            if not images:
                return encode(observations)[0]
            return animation.fitted(encode.each(observations)[images[0]][0], size)

        episodes = [_play(policy, one, look, steps, seed) for policy in policies]
    if renderer or images:
        return episodes, lambda picture, colour: picture, fps
    task = animation.TASKS.get(one.spec.name if one.spec else "")
    if task and one.observation_space == one.unwrapped.observation_space:
        return episodes, animation.sketch(task[0]), fps
    return episodes, animation.bars([obs for episode in episodes for obs in episode]), fps


def _is_picture(shape: tuple[int, ...]) -> bool:
    return len(shape) > 1 and min(shape[-2:]) > 2


def _rendering(env: EnvSource, seed: int) -> gym.Env | None:
    """The environment, set to render to an array, if it can."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Gymnasium's, for an environment that cannot render
            one: Any = make_env(configured(env, {"render_mode": "rgb_array"}))
    except (LabError, TypeError):  # it takes no such argument, but may well read the attribute
        one = make_env(env)
    one.unwrapped.render_mode = "rgb_array"
    one.reset(seed=seed)
    try:
        if np.ndim(one.render()) in (2, 3):
            return one
    except NotImplementedError:
        pass
    except (gym.error.DependencyNotInstalled, ImportError) as error:
        warnings.warn(f"The observations are drawn, for want of a renderer: {error}", stacklevel=1)
    one.close()
    return None


def _play(
    policy: Policy, env: gym.Env, look: Callable[[Any], Any], steps: int, seed: int
) -> list[Any]:
    obs, over, seen = env.reset(seed=seed)[0], False, []
    while True:
        empty: Any = create_empty_array(env.observation_space, 1)
        batch = concatenate(env.observation_space, [obs], empty)
        seen.append(look(batch))
        if over or len(seen) > steps:
            return seen
        obs, _, terminated, truncated, _ = env.step(policy.act(batch)[0])
        over = terminated or truncated
