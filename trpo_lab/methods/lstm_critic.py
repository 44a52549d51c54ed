"""A critic that remembers its episode, for tasks in which one observation does not tell all."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from trpo_lab.methods.lstm import LstmRegressor
from trpo_lab.rl.critics import Critic
from trpo_lab.rl.rollouts import Batch, Rollout
from trpo_lab.settings import Settings


class LstmCritic(Critic):
    """Its state carries on from batch to batch, and is cleared where an episode begins."""

    def __init__(self, obs_size: int, settings: Settings, rng: np.random.Generator) -> None:
        super().__init__(obs_size, settings, rng)
        hidden, l2 = settings.critic_hidden, settings.critic_l2
        self.net = LstmRegressor(obs_size, 1, hidden, l2, settings.seed).to(settings.device)

    @torch.no_grad()
    def values(self, rollout: Rollout) -> np.ndarray:
        return self.net(*self._inputs(rollout))[0][..., 0].numpy(force=True)

    def learn(self, batch: Batch, returns: np.ndarray, settings: Settings) -> None:
        obs, state, starts = self._inputs(batch.rollout)
        obs, starts = obs[:-1], starts[:-1]  # the last observation is the next batch's first
        valid = torch.as_tensor(batch.rollout.valid, device=obs.device)
        where: dict[str, Any] = {"state": state, "starts": starts, "valid": valid}
        self.net.fit(obs, returns[..., None], settings.lstm_iters, share=batch.share, **where)
        with torch.no_grad():
            self.memory["state"] = self.net(obs, state, starts)[1]

    def _inputs(self, rollout: Rollout) -> tuple[Tensor, Tensor | None, Tensor]:
        starts = torch.as_tensor(rollout.times == 0, device=rollout.obs.device)
        state = None if starts[0].all() else self.memory.get("state")
        return rollout.obs.flatten(2).double(), state, starts

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"net": self.net.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.net.load_state_dict(state["net"])
