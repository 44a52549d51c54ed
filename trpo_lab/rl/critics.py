"""The critic: a network that estimates the value function. `baselines.py` has alternatives.

A critic sees observations (N, ...) and the steps since their episodes began (N,).
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from trpo_lab.rl.adam import Adam, minibatches
from trpo_lab.rl.networks import MLP
from trpo_lab.settings import Settings


class Critic:
    """The interface, and the critic that always says 0."""

    def __init__(self, obs_size: int, settings: Settings, rng: np.random.Generator) -> None:
        self.device, self.rng = settings.device, rng
        self.memory: dict[str, Tensor] = {}  # what fit() has learnt

    def predict(self, obs: Tensor, times: Tensor) -> Tensor:
        return obs.new_zeros(len(obs))

    def fit(self, obs: Tensor, times: Tensor, returns: Tensor, settings: Settings) -> None:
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
        self.memory = {"units": torch.tensor([0.0, 1.0], device=settings.device)}

    def inputs(self, obs: Tensor, times: Tensor) -> Tensor:
        return obs.flatten(1)

    @torch.no_grad()
    def predict(self, obs: Tensor, times: Tensor) -> Tensor:
        mean, std = self.memory["units"]
        return mean + std * self.net(self.inputs(obs, times))[:, 0]

    @torch.no_grad()
    def rescale(self, returns: Tensor) -> Tensor:
        """Adopt the units of these returns without changing any prediction (PopArt)."""
        old_mean, old_std = self.memory["units"]
        mean = returns.mean()
        std = returns.std(correction=0).clamp(min=0.1 * old_std).clamp(min=1e-6)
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
        self.adam = Adam(self.params)

    def fit(self, obs: Tensor, times: Tensor, returns: Tensor, settings: Settings) -> None:
        # A common offset is fitted at once: Adam would take many batches, and bend the shape too.
        self.memory["units"][0] += (returns - self.predict(obs, times)).mean()
        inputs, targets = self.inputs(obs, times), self.rescale(returns)
        for _ in range(settings.critic_epochs):
            for rows in minibatches(len(obs), settings.critic_minibatch, self.rng):
                loss = torch.nn.functional.mse_loss(self.net(inputs[rows]), targets[rows])
                grads = torch.autograd.grad(loss, self.params)
                self.adam.step(grads, settings.critic_lr, weight_decay=2 * settings.critic_l2)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"adam": self.adam.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.adam.load_state_dict(state["adam"])
