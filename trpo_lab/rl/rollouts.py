"""Running the policy in a vector environment."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from torch import Tensor

from trpo_lab.errors import LabError
from trpo_lab.rl import envs as env_tools
from trpo_lab.rl.policies import Policy
from trpo_lab.rl.shares import Share
from trpo_lab.settings import Settings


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
    costs: np.ndarray  # (T, E), from info["cost"]; 0 where there is none
    terminated: np.ndarray  # (T, E)
    truncated: np.ndarray  # (T, E)
    valid: np.ndarray  # (T, E)
    episodes: np.ndarray  # (3, K): return, cost and length of the K whole episodes that ended
    infos: dict[str, np.ndarray]  # by key, the numbers that the steps gave in `info`

    @property
    def episode_returns(self) -> list[float]:
        return self.episodes[0].tolist()


class Batch:
    """A rollout's N transitions, in random order."""

    def __init__(self, rollout: Rollout, share: Share, rng: np.random.Generator) -> None:
        self.rollout = rollout
        self.order, self.share = share.shuffled(rollout.valid, rng)
        self.obs, self.acts = self.pick(rollout.obs), self.pick(rollout.acts)
        self.times = self.pick(rollout.times)

    def pick(self, array: np.ndarray | Tensor) -> Tensor:
        """(N, ...) from (T, E, ...)."""
        flat = torch.as_tensor(array, device=self.rollout.obs.device).flatten(0, 1)
        return flat.index_select(0, torch.as_tensor(self.order, device=flat.device))


class Collector:
    """Collects batch after batch; episodes carry on from one to the next."""

    def __init__(
        self,
        envs: VectorEnv,
        policy: Policy,
        rng: np.random.Generator,
        settings: Settings,
        share: Share,
    ) -> None:
        self.envs, self.policy, self.rng, self.share = envs, policy, rng, share
        self.n_envs, self.stagger = settings.n_envs, settings.stagger
        self.mine = share.envs(self.n_envs)
        self.reset()

    def reset(self) -> None:
        n, seed = self.envs.num_envs, int(self.rng.integers(2**31)) + self.mine.start
        self.obs = self.policy.encode(self.envs.reset(seed=seed)[0])
        require_finite(self.obs, "a first observation")
        self.time, self.ended = np.zeros(n, dtype=np.int64), np.zeros(n, dtype=bool)
        self.earned, self.spent = np.zeros(n), np.zeros(n)  # reward and cost of each episode
        shares = self.stagger * np.arange(self.n_envs)[self.mine] / self.n_envs
        self.shortened = env_tools.stagger(self.envs, shares)

    def collect(self, horizon: int) -> Rollout:
        if horizon == 1 and any(self.share.gather(self.ended.all())):
            horizon = 2  # a batch of nothing but resets would have no sample in it
        actor, head, encode = self.policy.actor(), self.policy.head, self.policy.encode
        obs, steps, infos = [self.obs], [], []
        for noise in islice(head.noises(self.rng, self.n_envs), horizon):
            acts = actor(obs[-1], noise[self.mine])
            seen, rewards, terminated, truncated, info = self.envs.step(head.to_env(acts))
            obs.append(encode(seen))
            require_finite(obs[-1], "an observation")
            steps.append((acts, rewards, terminated, truncated))
            infos.append(info)

        raw_obs = np.array(obs)
        acts, rewards, terminated, truncated = map(np.array, zip(*steps, strict=True))
        require_finite(rewards, "a reward")
        costs = np.array([info.get("cost", np.zeros(len(self.obs))) for info in infos])
        valid, times, episodes = self._follow(rewards, costs, terminated, truncated)
        self.obs = obs[-1]
        return Rollout(
            obs=self.policy.inputs(raw_obs),
            raw_obs=raw_obs[:-1],
            times=times,
            acts=acts,
            rewards=rewards.astype(np.float64),
            costs=costs,
            terminated=terminated,
            truncated=truncated,
            valid=valid,
            episodes=episodes,
            infos=_by_key(infos),
        )

    def _follow(
        self, rewards: np.ndarray, costs: np.ndarray, terminated: np.ndarray, truncated: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Follow the episodes through a batch, for a Rollout's `valid`, `times` and `episodes`."""
        ended = terminated | truncated
        valid = ~np.vstack([self.ended, ended[:-1]])
        gains = np.stack([rewards, costs, np.ones(valid.shape)], axis=1)  # (T, 3, E)
        totals = [np.array([self.earned, self.spent, self.time])]
        for gain, goes_on in zip(gains, valid, strict=True):
            totals.append((totals[-1] + gain) * goes_on)
        sums = np.stack(totals, axis=1)  # (3, T + 1, E)
        times = sums[2].astype(np.int64)
        cut_short = self.shortened & (ended.cumsum(0) == 1) & ~terminated
        self.earned, self.spent, self.time = sums[0, -1], sums[1, -1], times[-1]
        self.ended, self.shortened = ended[-1], self.shortened & ~ended.any(0)
        return valid, times, sums[:, 1:][:, ended & ~cut_short]

    def state_dict(self) -> dict[str, Any]:
        """Empty where the environments' own state cannot be saved."""
        envs = env_tools.get_state(self.envs)
        names = ("obs", "time", "earned", "spent", "ended", "shortened")
        return {"envs": envs} | {name: getattr(self, name) for name in names} if envs else {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if not (state and env_tools.get_state(self.envs)):
            return self.reset()
        env_tools.set_state(self.envs, state["envs"])
        vars(self).update({name: np.asarray(state[name]) for name in state if name != "envs"})


def _by_key(infos: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Under "_key", a vector environment marks the members that gave "key"."""
    found = defaultdict(list)
    for info in infos:
        for key in info:
            if f"_{key}" in info:
                found[key].append(info[key][info[f"_{key}"]])
    return {key: np.concatenate(values) for key, values in found.items()}


def require_finite(values: np.ndarray, what: str) -> None:
    if not np.isfinite(values).all():
        raise LabError(
            f"The environment returned {what} that is NaN or infinite. "
            "The batch was dropped, and the policy is as it was before."
        )
