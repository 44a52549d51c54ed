"""Settings tuned for particular tasks."""

from dataclasses import replace
from typing import Any

from trpo_lab.settings import Settings, require_setting

_MUJOCO: dict[str, Any] = {
    "steps": 1_000_000,
    "n_envs": 16,
    "hidden": (64, 64),
    "normalize_obs": True,
    "gae_lambda": 0.9,
    "damping": 0.03,
    "fisher_fraction": 1.0,
    "critic_minibatch": 256,
    "critic_lr": 0.001,
}

PRESETS: dict[str, dict[str, Any]] = {
    "CartPole": {
        "n_envs": 64,
        "horizon": 48,
        "hidden": (16,),
        "normalize_obs": True,
        "gamma": 0.999,  # drifting off the track is punished only hundreds of steps later
        "max_kl": 0.08,
        "kl_decay": 0.7,
        "damping": 0.5,
        "fisher_fraction": 0.1,
        "cg_iters": 4,
        "critic_hidden": (16, 16),
        "critic_epochs": 3,
        "critic_minibatch": 1024,
        "critic_lr": 0.015,
        "kl_penalty": 1.0,
    },
    "Pendulum": {
        "n_envs": 64,
        "horizon": 36,
        "hidden": (16, 16),
        "init_log_std": 0.5,
        "gamma": 0.97,
        "gae_lambda": 0.8,
        "max_kl": 0.08,
        "kl_decay": 0.25,
        "fisher_fraction": 0.2,
        "critic_epochs": 8,
        "critic_lr": 0.02,
        "kl_penalty": 1.0,
    },
    "Acrobot": {
        "n_envs": 16,
        "normalize_obs": True,
        "gae_lambda": 0.8,
        "max_kl": 0.03,
        "kl_decay": 0.1,
        "entropy_bonus": 0.03,
        "damping": 0.03,
        "critic_epochs": 5,
        "kl_penalty": 1.0,
    },
    "Hopper": {
        **_MUJOCO,
        "horizon": 256,
        "init_log_std": -0.7,
        "gamma": 0.997,
        "max_kl": 0.05,
        "kl_decay": 0.008,
        "entropy_bonus": 0.003,
        "critic_hidden": (128, 128),
    },
    "HalfCheetah": {
        **_MUJOCO,
        "init_log_std": -1.2,  # with more noise it flips over, and learns to slide on its back
        "gamma": 0.97,
        "kl_decay": 0.001,
        "critic_hidden": (64, 64),
        "critic_epochs": 5,
    },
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
