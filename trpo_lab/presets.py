"""Settings tuned for particular tasks."""

from dataclasses import replace
from typing import Any

from trpo_lab.settings import Settings, require_setting

_MUJOCO: dict[str, Any] = {}

PRESETS: dict[str, dict[str, Any]] = {
    "CartPole": {"horizon": 32},
    "Pendulum": {"gamma": 0.95, "gae_lambda": 0.9},
    "Acrobot": {},
    "Hopper": _MUJOCO,
    "HalfCheetah": _MUJOCO,
}


def settings_for(env: object, **changes: Any) -> Settings:
    """The defaults, then the preset for this environment id if there is one, then `changes`."""
    for name in changes:
        require_setting(name)
    preset = PRESETS.get(str(env).partition("-")[0], {})
    settings = Settings(**preset | changes)
    # A run shorter than one batch makes one small batch.
    n_envs = min(settings.n_envs, settings.steps)
    return replace(settings, n_envs=n_envs, horizon=min(settings.horizon, settings.steps // n_envs))
