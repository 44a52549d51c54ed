"""The policy: a network and a head, seen by TRPO as a function of one flat vector."""

from collections.abc import Callable
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor, nn
from torch.distributions import Distribution
from torch.nn.utils import parameters_to_vector

from trpo_lab.rl.heads import make_head
from trpo_lab.rl.networks import MLP
from trpo_lab.rl.observations import Encoder, Normalizer
from trpo_lab.rl.own_network import Network, OwnNetwork
from trpo_lab.rl.shares import WHOLE, Share
from trpo_lab.settings import Settings


class Policy(nn.Module):
    def __init__(
        self, obs_space: Space, act_space: Space, settings: Settings, network: Network | None = None
    ) -> None:
        super().__init__()
        self.encode = Encoder(obs_space, settings.images)
        self.obs_space, self.obs_size = obs_space, self.encode.size
        self.normalizer = Normalizer(self.encode.shape) if settings.normalize_obs else None
        self.head = make_head(act_space, settings.init_log_std)
        self.own_network = (
            OwnNetwork(network, self.encode, self.head.size) if network is not None else None
        )
        if self.own_network:
            self.net: Any = self.own_network.module
        else:  # a small last layer makes the first policy nearly uniform
            self.net = MLP([self.obs_size, *settings.hidden, self.head.size], torch.tanh, 0.01)
        self.eval()  # dropout would make the policy differ from itself

    @property
    def body(self) -> MLP | OwnNetwork:
        return self.own_network or self.net

    @cached_property
    def trained(self) -> dict[str, Tensor]:
        """The head's parameters, and then the network's."""
        return {name: p for name, p in self.named_parameters() if p.requires_grad}

    def forward(self, obs: Tensor) -> Distribution:
        return self.dists(parameters_to_vector(self.trained.values()), obs)

    def theta(self) -> Tensor:
        """A copy of the trained parameters, (P,)."""
        return torch.cat([p.detach().flatten() for p in self.trained.values()])

    @torch.no_grad()
    def set_theta(self, theta: Tensor) -> None:
        for p, value in zip(self.trained.values(), chain(*self.split(theta)), strict=True):
            p.copy_(value)

    def dists(self, theta: Tensor, obs: Tensor) -> Distribution:
        """pi_theta(. | obs), computed in theta's dtype. The policy itself is not touched."""
        head, weights = self.split(theta)
        return self.head(*self.body.at(weights, obs.to(theta.dtype)), *head)

    def split(self, theta: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """The head's parameters and the network's, each in its shape."""
        params, n = self.trained.values(), int("head.log_std" in self.trained)
        pieces = theta.split_with_sizes([p.numel() for p in params])
        shaped = [
            x if p.ndim == 1 else x.view(p.shape) for x, p in zip(pieces, params, strict=True)
        ]
        return shaped[:n], shaped[n:]

    def scaling(self) -> Callable[[np.ndarray], np.ndarray]:
        return self.normalizer.frozen() if self.normalizer else lambda encoded: encoded

    def inputs(self, encoded: np.ndarray) -> Tensor:
        device = next(iter(self.trained.values())).device
        return torch.from_numpy(self.scaling()(encoded)).to(device)

    def observe(self, encoded: np.ndarray, share: Share = WHOLE) -> None:
        """Let the normaliser, if there is one, learn from a rollout's (T, E, ...)."""
        if self.normalizer:
            obs = torch.from_numpy(encoded).flatten(0, 1).to(self.normalizer.mean)
            self.normalizer.update(obs, share)

    def actor(self) -> Callable[[np.ndarray, np.ndarray | None], np.ndarray]:
        """(encoded observations, the head's noise) -> actions, for the policy as it is now."""
        scale, outputs, choose = self.scaling(), self.body.frozen(), self.head.choose
        return lambda encoded, noise: choose(*outputs(scale(encoded)), noise)

    def act(self, observations: Any, rng: np.random.Generator | None = None) -> np.ndarray:
        """Actions for a vector environment: sampled, or without `rng` the most likely ones."""
        encoded = self.encode(observations)
        noise = None if rng is None else next(self.head.noises(rng, len(encoded)))
        return self.head.to_env(self.actor()(encoded, noise))
