"""Settings tuned for particular tasks."""

from dataclasses import replace
from typing import Any

from trpo_lab.errors import LabError
from trpo_lab.settings import Settings, require_setting

_MUJOCO: dict[str, Any] = {
    "steps": 1_000_000,
    "n_envs": 16,
    "hidden": (64, 64),
    "normalize_obs": True,
    "gae_lambda": 0.9,
    "damping": 0.03,
    "fisher_fraction": 1.0,
    "critic_hidden": (64, 64),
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
    "MountainCarContinuous": {  # for use_sde=True
        "n_envs": 16,
        "horizon": 512,  # the first batch must be long enough to reach the flag
        "hidden": (64, 64),
        "init_log_std": 0.5,
        "sde_sample_freq": 4,
        "max_kl": 0.05,
    },
    "PointCircle": {
        "steps": 210_000,
        "horizon": 81,  # an episode and its reset, so that a batch's cost is that of one policy
        "stagger": False,
        "hidden": (16, 16),
        "init_log_std": -0.5,
        "gamma": 0.97,
        "gae_lambda": 0.9,
        "cost_gae_lambda": 0.9,
        "multiplier_lr": 0.1,
        "fisher_fraction": 0.15,
        "cg_iters": 8,
        "critic_epochs": 2,
        "critic_minibatch": 1024,
    },
    "Hopper": {
        **_MUJOCO,
        "horizon": 128,
        "init_log_std": -0.3,
        "final_log_std": -1.8,
        "gamma": 0.995,  # with 0.99 it hops fast, and falls
        "gae_lambda": 0.95,
        "max_kl": 0.04,
        "kl_decay": 0.005,
    },
    "HalfCheetah": {
        **_MUJOCO,
        "init_log_std": -1.2,  # with more noise it flips over, and learns to slide on its back
        "gamma": 0.97,
        "kl_decay": 0.001,
        "critic_epochs": 5,
    },
}

_PPO: dict[str, Any] = {"lr": 0.01, "lr_decay": True, "epochs": 6, "minibatch": 1024}
FOR_METHODS = {("CartPole", "ppo"): _PPO, ("Pendulum", "ppo"): _PPO}  # on top of the task's preset

NO_PRESET = "none"


def preset_for(env: object, preset: str | None = None) -> str:
    """The name of the preset that is asked for, else of the one for this id, else "none"."""
    if preset is None:
        task = env.partition("-")[0] if isinstance(env, str) else ""
        return task if task in PRESETS else NO_PRESET
    names = {name.lower(): name for name in (*PRESETS, NO_PRESET)}
    if (task := str(preset).strip().partition("-")[0].lower()) not in names:
        raise LabError(f"There is no preset {preset!r}. Choose from: {', '.join(names.values())}.")
    return names[task]


def settings_for(env: object, *, preset: str | None = None, **changes: Any) -> Settings:
    """The defaults, then the preset, by default that of this environment id, then `changes`."""
    for name in changes:
        require_setting(name)
    task, method = preset_for(env, preset), str(changes.get("method"))
    settings = Settings(**PRESETS.get(task, {}) | FOR_METHODS.get((task, method), {}) | changes)
    # A run shorter than one batch makes one small batch.
    n_envs = min(settings.n_envs, settings.steps)
    return replace(settings, n_envs=n_envs, horizon=min(settings.horizon, settings.steps // n_envs))
