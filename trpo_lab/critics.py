"""Five estimates of the value function, from none at all to a neural network.

Each sees observations (N, ...) and the steps since their episodes began (N,).
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from trpo_lab.networks import MLP, Adam
from trpo_lab.settings import Settings

TIME_SCALE = 100  # brings episode times to about the size of observations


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


class TimeCritic(Critic):
    """The mean return at each step of an episode, interpolated where a batch has none."""

    def predict(self, obs: Tensor, times: Tensor) -> Tensor:
        if not self.memory:
            return super().predict(obs, times)
        seen, means = self.memory["times"].cpu().numpy(), self.memory["means"].cpu().numpy()
        return torch.as_tensor(np.interp(times.cpu().numpy(), seen, means)).to(obs)

    def fit(self, obs: Tensor, times: Tensor, returns: Tensor, settings: Settings) -> None:
        seen, index = times.unique(return_inverse=True)
        self.memory = {"times": seen, "means": index.bincount(returns) / index.bincount()}


class LinearCritic(Critic):
    """Ridge regression on o, o^2, t, t^2, t^3 and 1 (Duan et al., 2016)."""

    def features(self, obs: Tensor, times: Tensor) -> Tensor:
        o, t = obs.flatten(1).clamp(-10, 10).double(), times[:, None].double() / TIME_SCALE
        return torch.cat([o, o**2, t, t**2, t**3, torch.ones_like(t)], dim=1)

    def predict(self, obs: Tensor, times: Tensor) -> Tensor:
        if not self.memory:
            return super().predict(obs, times)
        return (self.features(obs, times) @ self.memory["weights"]).float()

    def fit(self, obs: Tensor, times: Tensor, returns: Tensor, settings: Settings) -> None:
        X = self.features(obs, times)
        gram = X.T @ X / len(X)
        gram.diagonal().add_(settings.critic_l2 + 1e-6)  # solvable with equal features too
        self.memory = {"weights": torch.linalg.solve(gram, X.T @ returns.double() / len(X))}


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


class LbfgsCritic(NetworkCritic):
    """Sees the time too, and is fitted by L-BFGS on this batch together with the one before."""

    extra_inputs = 1

    def inputs(self, obs: Tensor, times: Tensor) -> Tensor:
        return torch.cat([obs.flatten(1), times[:, None] / TIME_SCALE], dim=1)

    def fit(self, obs: Tensor, times: Tensor, returns: Tensor, settings: Settings) -> None:
        batch = torch.cat([self.inputs(obs, times), returns[:, None]], dim=1)
        both = torch.cat([batch, self.memory.get("previous", batch[:0])])
        self.memory["previous"] = batch
        inputs, targets = both[:, :-1], self.rescale(both[:, -1])
        lbfgs = torch.optim.LBFGS(
            self.params, max_iter=settings.critic_epochs, line_search_fn="strong_wolfe"
        )

        def loss() -> Tensor:
            lbfgs.zero_grad()
            penalty = settings.critic_l2 * sum(p.square().sum() for p in self.params)
            total = torch.nn.functional.mse_loss(self.net(inputs), targets) + penalty
            total.backward()
            return total.detach()

        lbfgs.step(loss)


def minibatches(n: int, size: int, rng: np.random.Generator) -> tuple[Tensor, ...]:
    """The rows 0 .. n - 1, shuffled, in nearly equal parts of at most `size`."""
    return torch.from_numpy(rng.permutation(n)).tensor_split(-(-n // size))


def make_critic(obs_size: int, settings: Settings, rng: np.random.Generator) -> Critic:
    kinds = {
        "zero": Critic,
        "time": TimeCritic,
        "linear": LinearCritic,
        "adam": AdamCritic,
        "lbfgs": LbfgsCritic,
    }
    return kinds[settings.critic](obs_size, settings, rng)
