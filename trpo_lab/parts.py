"""The parts of a trainer, as its settings choose them. Only here is `methods/` loaded for one."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

import numpy as np
from gymnasium import Space
from gymnasium.vector import VectorEnv
from torch import Tensor

from trpo_lab.errors import LabError
from trpo_lab.functions import Functions
from trpo_lab.rl import baselines
from trpo_lab.rl.critics import AdamCritic, Critic
from trpo_lab.rl.envs import EnvSource, fast_version, make_vector_env
from trpo_lab.rl.heads import GaussianHead
from trpo_lab.rl.observations import Encoder
from trpo_lab.rl.own_network import Network
from trpo_lab.rl.policies import Policy
from trpo_lab.rl.shares import WHOLE, Share
from trpo_lab.settings import METHODS, Settings
from trpo_lab.step import Problem, Step

if TYPE_CHECKING:
    from trpo_lab.methods.constrained import Constraint

Update = Callable[[Functions, Problem, Settings], Step]  # checkpoints keep its state_dict, if any


def make_envs(env: EnvSource, settings: Settings, share: Share) -> VectorEnv:
    n_envs = len(range(settings.n_envs)[share.envs(settings.n_envs)])
    # A fast environment has one generator for all its members, so it cannot be divided.
    fast = settings.fast_envs and share is WHOLE and fast_version(env) is not None
    if settings.workers > 1 and not fast:
        from trpo_lab.methods.workers import Workers

        return Workers(env, n_envs, settings.workers)
    return make_vector_env(env, n_envs, fast)


def make_policy(
    obs_space: Space, act_space: Space, settings: Settings, network: Network | None
) -> Policy:
    policy = _policy(obs_space, act_space, settings, network)
    anneals = settings.final_log_std is not None
    if settings.use_sde or anneals:
        if not isinstance(policy.head, GaussianHead):
            name = "use_sde" if settings.use_sde else "final_log_std"
            raise LabError(f"{name} needs continuous actions, a Box, and not {act_space}.")
        if settings.use_sde:
            from trpo_lab.methods.sde import SdeHead

            policy.head = SdeHead(policy.head.space, policy.body.n_features, settings)
        policy.head.log_std.requires_grad_(not anneals)
    if not policy.trained:
        raise LabError("network builds a module that has no parameter to train.")
    if own := policy.own_network:
        if oddity := own.oddity():
            warnings.warn(f"Your network {oddity}", stacklevel=1)
        if METHODS[settings.method].uses_fisher:
            own.require_product(settings.fvp)
    return policy


def _policy(
    obs_space: Space, act_space: Space, settings: Settings, network: Network | None
) -> Policy:
    """A network that fits only the observations as they come, or flattened, gets them so."""
    try:
        return Policy(obs_space, act_space, settings, network)
    except Exception as error:
        shape, plain = (Encoder(obs_space, x).network_shape for x in (settings.images, False))
        if shape == plain:
            raise
        try:
            policy = Policy(obs_space, act_space, replace(settings, images=False), network)
        except Exception:
            raise error from None
        warnings.warn(
            f"Your network failed on the shape {shape} ({error!r}), so it gets {plain}, with "
            "bytes unscaled. If that is meant, set images=False.",
            stacklevel=1,
        )
        return policy


def make_critic(obs_size: int, settings: Settings, rng: np.random.Generator) -> Critic:
    if settings.critic == "lstm":
        from trpo_lab.methods.lstm_critic import LstmCritic

        return LstmCritic(obs_size, settings, rng)
    kinds = {
        "zero": Critic,
        "time": baselines.TimeCritic,
        "linear": baselines.LinearCritic,
        "adam": AdamCritic,
        "lbfgs": baselines.LbfgsCritic,
    }
    return kinds[settings.critic](obs_size, settings, rng)


def make_constraint(
    obs_size: int, settings: Settings, rng: np.random.Generator
) -> "Constraint | None":
    if settings.cost_limit is not None and not settings.is_constrained:
        others = " or ".join(name for name, method in METHODS.items() if method.is_constrained)
        text = f"The method {settings.method} ignores cost_limit. Use {others}."
        warnings.warn(text, stacklevel=1)
    if not (settings.is_constrained or settings.cost_penalty):
        return None
    from trpo_lab.methods.constrained import Constraint

    return Constraint(make_critic(obs_size, settings, rng), settings)


def make_update(
    theta: Tensor, settings: Settings, rng: np.random.Generator, constraint: "Constraint | None"
) -> Update | None:
    """The method's own step, if it has one."""
    if not METHODS[settings.method].has_own_step:
        return None
    return import_module(f"trpo_lab.methods.{settings.method}").Update(theta, rng, constraint)
