"""Running the policy in a vector environment."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from torch import Tensor

from trpo_lab.errors import LabError
from trpo_lab.rl import envs as env_tools
from trpo_lab.rl.policies import Policy


@dataclass(frozen=True)
class Rollout:
    """T steps of E environments. Step t leads from obs[t] to obs[t + 1].

    Gymnasium resets an environment on the step after its episode ends. So obs[t + 1] is always
    the true last observation, and the step that follows it is no transition: `valid` is False.
    """

    obs: Tensor  # (T + 1, E, ...), as the policy saw them
    raw_obs: np.ndarray  # (T, E, ...), before normalisation
    times: np.ndarray  # (T + 1, E), steps since the episode began
    acts: np.ndarray  # (T, E, ...), as sampled: not clipped, counted from 0
    rewards: np.ndarray  # (T, E)
    terminated: np.ndarray  # (T, E)
    truncated: np.ndarray  # (T, E)
    valid: np.ndarray  # (T, E)
    episode_returns: list[float]  # of the whole episodes that ended


class Collector:
    """Collects batch after batch; episodes carry on from one to the next."""

    def __init__(
        self, envs: VectorEnv, policy: Policy, rng: np.random.Generator, stagger: bool
    ) -> None:
        self.envs, self.policy, self.rng, self.stagger = envs, policy, rng, stagger
        self.reset()

    def reset(self) -> None:
        n = self.envs.num_envs
        self.obs = self.policy.encode(self.envs.reset(seed=int(self.rng.integers(2**31)))[0])
        self.time = np.zeros(n, dtype=np.int64)
        self.earned = np.zeros(n)
        self.ended = np.zeros(n, dtype=bool)
        self.shortened = env_tools.stagger(self.envs) if self.stagger else np.zeros(n, dtype=bool)

    def collect(self, horizon: int) -> Rollout:
        obs, times, steps = [self.obs], [self.time], []
        returns: list[float] = []
        # A batch of nothing but resets would have no sample in it.
        for _ in range(max(horizon, 2 if self.ended.all() else 1)):
            acts = self.policy.sample(self.obs, self.rng)
            seen, rewards, terminated, truncated, _ = self.envs.step(self.policy.head.to_env(acts))
            valid = ~self.ended
            steps.append((acts, rewards, terminated, truncated, valid))
            self.obs = self.policy.encode(seen)
            self.time = (self.time + 1) * valid
            self.earned = np.where(valid, self.earned + rewards, 0.0)
            self.ended = terminated | truncated
            obs.append(self.obs)
            times.append(self.time)
            if self.ended.any():
                whole = terminated | (truncated & ~self.shortened)
                returns += self.earned[whole].tolist()
                self.shortened = self.shortened & ~self.ended
            require_finite(self.obs, rewards)

        raw_obs = np.stack(obs)
        acts, rewards, terminated, truncated, valid = map(np.stack, zip(*steps, strict=True))
        with torch.no_grad():
            inputs = self.policy.inputs(raw_obs)
        return Rollout(
            obs=inputs,
            raw_obs=raw_obs[:-1],
            times=np.stack(times),
            acts=acts,
            rewards=rewards.astype(np.float64),
            terminated=terminated,
            truncated=truncated,
            valid=valid,
            episode_returns=returns,
        )

    def state_dict(self) -> dict[str, Any]:
        """Empty where the environments' own state cannot be saved."""
        envs = env_tools.get_state(self.envs)
        names = ("obs", "time", "earned", "ended", "shortened")
        return {"envs": envs} | {name: getattr(self, name) for name in names} if envs else {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if not state:
            return self.reset()
        env_tools.set_state(self.envs, state["envs"])
        vars(self).update({name: np.asarray(state[name]) for name in state if name != "envs"})


def require_finite(obs: np.ndarray, rewards: np.ndarray) -> None:
    for what, values in (("an observation", obs), ("a reward", rewards)):
        if not np.isfinite(values).all():
            raise LabError(
                f"The environment returned {what} that is NaN or infinite. "
                "The batch was dropped, and the policy is as it was before."
            )
