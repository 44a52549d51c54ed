"""The critic: a network that estimates the value function. `baselines.py` has alternatives.

A critic sees observations (N, ...) and the steps since their episodes began (N,).
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from trpo_lab.rl.networks import MLP
from trpo_lab.rl.optimisers import Adam
from trpo_lab.rl.rollouts import Batch, Rollout
from trpo_lab.rl.shares import WHOLE, Share
from trpo_lab.settings import Settings


class Critic:
    """The interface, and the critic that always says 0."""

    def __init__(self, obs_size: int, settings: Settings, rng: np.random.Generator) -> None:
        self.device, self.rng = settings.device, rng
        self.memory: dict[str, Tensor] = {}  # what fit() has learnt

    def values(self, rollout: Rollout) -> np.ndarray:
        """V(s_t), (T + 1, E)."""
        times = torch.as_tensor(rollout.times, device=self.device)
        values = self.predict(rollout.obs.flatten(0, 1), times.flatten())
        return values.cpu().numpy().reshape(times.shape)

    def learn(self, batch: Batch, returns: np.ndarray, settings: Settings) -> None:
        """`returns` is (T, E). A critic without memory can take the samples in any order."""
        self.fit(batch.obs, batch.times, batch.pick(returns).float(), settings, batch.share)

    def predict(self, obs: Tensor, times: Tensor) -> Tensor:
        return obs.new_zeros(len(obs))

    def fit(
        self, obs: Tensor, times: Tensor, returns: Tensor, settings: Settings, share: Share = WHOLE
    ) -> None:
        """Learn from one batch."""

    def state_dict(self) -> dict[str, Any]:
        return {"memory": self.memory}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.memory = {key: x.to(self.device) for key, x in state["memory"].items()}


class NetworkCritic(Critic):
    """An MLP that predicts returns in units of their spread, whatever the scale of the rewards."""

    extra_inputs = 0

    def __init__(self, obs_size: int, settings: Settings, rng: np.random.Generator) -> None:
        super().__init__(obs_size, settings, rng)
        sizes = [obs_size + self.extra_inputs, *settings.critic_hidden, 1]
        self.net = MLP(sizes, torch.relu, out_gain=0.0).to(settings.device)
        self.params: list[Tensor] = list(self.net.parameters())
        self.memory = {"units": torch.tensor([0.0, 1.0]).to(self.params[0])}

    def inputs(self, obs: Tensor, times: Tensor) -> Tensor:
        return obs.flatten(1)

    @torch.no_grad()
    def predict(self, obs: Tensor, times: Tensor) -> Tensor:
        mean, std = self.memory["units"]
        return mean + std * self.net(self.inputs(obs, times))[:, 0]

    @torch.no_grad()
    def rescale(self, returns: Tensor, share: Share) -> Tensor:
        """Adopt the units of these returns without changing any prediction (PopArt)."""
        old_mean, old_std = self.memory["units"]
        mean, var = share.moments(returns)
        std = var.sqrt().clamp(min=0.1 * old_std).clamp(min=1e-6)
        weight, bias = self.params[-2:]
        weight *= old_std / std
        bias.copy_((old_std * bias + old_mean - mean) / std)
        self.memory["units"] = torch.stack([mean, std])
        return ((returns - mean) / std)[:, None]

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"net": self.net.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.net.load_state_dict(state["net"])


class AdamCritic(NetworkCritic):
    """Fitted by Adam on minibatches."""

    def __init__(self, obs_size: int, settings: Settings, rng: np.random.Generator) -> None:
        super().__init__(obs_size, settings, rng)
        self.theta = parameters_to_vector(self.params).detach()
        vector_to_parameters(self.theta, self.params)  # they are now views of theta
        self.adam = Adam(self.theta)

    def fit(
        self, obs: Tensor, times: Tensor, returns: Tensor, settings: Settings, share: Share = WHOLE
    ) -> None:
        # A common offset is fitted at once: Adam would take many batches, and bend the shape too.
        self.memory["units"][0] += share.mean(
            (returns - self.predict(obs, times)).mean(0), len(obs)
        )
        data = torch.cat([self.inputs(obs, times), self.rescale(returns, share)], dim=1)
        weights = [p.detach() for p in self.params]
        with torch.inference_mode():
            for _ in range(settings.critic_epochs):
                for rows, part in share.minibatches(len(data), settings.critic_minibatch, self.rng):
                    g = self.gradient(weights, data.index_select(0, rows.to(data.device)))
                    g = part.mean(g, len(rows)).add_(self.theta, alpha=2 * settings.critic_l2)
                    self.adam.step(g, settings.critic_lr)

    def gradient(self, weights: list[Tensor], data: Tensor) -> Tensor:
        """Of the mean squared error on rows (input, target). By hand, which is quicker."""
        *hs, out = self.net.activations(weights, data[:, :-1])
        delta, grads = (out - data[:, -1]) * (2 / len(data)), []
        for k in reversed(range(len(hs))):
            grads += [delta.sum(1), (delta @ hs[k].T).flatten()]
            if k:
                delta = (weights[2 * k].T @ delta).mul_(hs[k].sign())  # the slope of ReLU
        return torch.cat(grads[::-1])

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"adam": self.adam.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.adam.load_state_dict(state["adam"])
