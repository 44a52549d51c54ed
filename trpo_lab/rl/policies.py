"""The policy: a network and a head, seen by TRPO as a function of one flat vector."""

import math
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor, nn
from torch.distributions import Distribution

from trpo_lab.errors import LabError
from trpo_lab.rl.heads import make_head
from trpo_lab.rl.networks import MLP, Network
from trpo_lab.rl.observations import Normalizer, encode, encoded_shape
from trpo_lab.settings import Settings


class Policy(nn.Module):
    def __init__(
        self, obs_space: Space, act_space: Space, settings: Settings, network: Network | None = None
    ) -> None:
        super().__init__()
        shape = encoded_shape(obs_space)
        self.obs_space, self.obs_size = obs_space, math.prod(shape)
        self.own_network = network is not None
        self.normalizer = Normalizer(shape) if settings.normalize_obs else None
        self.head = make_head(act_space, settings.init_log_std)
        if network is None:
            # A small last layer makes the first policy nearly uniform.
            sizes = [self.obs_size, *settings.hidden, self.head.size]
            self.net: nn.Module = MLP(sizes, torch.tanh, out_gain=0.01)
        else:
            self.net = _build(network, shape, self.head.size)
        self.eval()  # dropout would make the policy differ from itself
        self.trained = {name: p for name, p in self.named_parameters() if p.requires_grad}

    def forward(self, obs: Tensor) -> Distribution:
        return self.head(self.net(obs))

    def theta(self) -> Tensor:
        """A copy of the trained parameters, (P,)."""
        return torch.cat([p.detach().flatten() for p in self.trained.values()])

    @torch.no_grad()
    def set_theta(self, theta: Tensor) -> None:
        for name, value in self._unflatten(theta).items():
            self.trained[name].copy_(value)

    def dists(self, theta: Tensor, obs: Tensor) -> Distribution:
        """pi_theta(. | obs), computed in theta's dtype. The policy itself is not touched."""
        tensors = self._unflatten(theta)
        if self.own_network:  # its buffers and frozen weights must follow theta's dtype too
            for name, tensor in (*self.named_parameters(), *self.named_buffers()):
                if name not in tensors and tensor.is_floating_point():
                    tensors[name] = tensor.to(theta.dtype)
        return torch.func.functional_call(
            self, tensors, obs.to(theta.dtype), tie_weights=self.own_network
        )

    def _unflatten(self, theta: Tensor) -> dict[str, Tensor]:
        pieces = theta.split([p.numel() for p in self.trained.values()])
        pairs = zip(self.trained.items(), pieces, strict=True)
        return {name: piece.view(p.shape) for (name, p), piece in pairs}

    def encode(self, observations: Any) -> np.ndarray:
        return encode(self.obs_space, observations)

    def inputs(self, encoded: np.ndarray) -> Tensor:
        obs = torch.from_numpy(encoded).to(next(iter(self.trained.values())).device)
        return obs if self.normalizer is None else self.normalizer(obs)

    def observe(self, encoded: np.ndarray) -> None:
        """Let the normaliser, if there is one, learn from a rollout's (T, E, ...)."""
        if self.normalizer is not None:
            self.normalizer.update(torch.from_numpy(encoded).flatten(0, 1).to(self.normalizer.mean))

    def sample(self, encoded: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        with torch.inference_mode():
            return self.head.choose(self.net(self.inputs(encoded)).cpu().numpy(), rng)

    def act(self, observations: Any, rng: np.random.Generator | None = None) -> np.ndarray:
        """Actions for a vector environment: sampled, or without `rng` the most likely ones."""
        return self.head.to_env(self.sample(self.encode(observations), rng))


def _build(network: Network, shape: tuple[int, ...], n_outputs: int) -> nn.Module:
    wanted = f"a module that maps (N, {', '.join(map(str, shape))}) to (N, {n_outputs})"
    if isinstance(network, nn.Module):
        raise LabError(f"network must be a function (obs_shape, n_outputs) that builds {wanted}.")
    net = network(shape, n_outputs).eval()
    try:
        got = tuple(net(torch.zeros(2, *shape)).shape)
    except RuntimeError as error:
        raise LabError(f"network must build {wanted}, but it raised: {error}") from error
    if got != (2, n_outputs):
        raise LabError(f"network must build {wanted}, but for N = 2 it gave {got}.")
    return net
