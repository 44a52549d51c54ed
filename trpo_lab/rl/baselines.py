"""Other estimates of the value function than the usual critic."""

import numpy as np
import torch
from torch import Tensor

from trpo_lab.rl.critics import Critic, NetworkCritic
from trpo_lab.rl.optimisers import lbfgs
from trpo_lab.rl.shares import WHOLE, Share
from trpo_lab.settings import Settings

TIME_SCALE = 100  # brings episode times to about the size of observations


class TimeCritic(Critic):
    """The mean return at each step of an episode, interpolated where a batch has none."""

    def predict(self, obs: Tensor, times: Tensor) -> Tensor:
        if not self.memory:
            return super().predict(obs, times)
        seen, means = self.memory["times"].cpu().numpy(), self.memory["means"].cpu().numpy()
        return torch.as_tensor(np.interp(times.cpu().numpy(), seen, means)).to(obs)

    def fit(
        self, obs: Tensor, times: Tensor, returns: Tensor, settings: Settings, share: Share = WHOLE
    ) -> None:
        times, returns = torch.cat(share.gather(times)), torch.cat(share.gather(returns))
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

    def fit(
        self, obs: Tensor, times: Tensor, returns: Tensor, settings: Settings, share: Share = WHOLE
    ) -> None:
        X = self.features(obs, times)
        gram = share.mean(X.T @ X / len(X), len(X))
        gram.diagonal().add_(settings.critic_l2 + 1e-6)  # solvable with equal features too
        moment = share.mean(X.T @ returns.double() / len(X), len(X))
        self.memory = {"weights": torch.linalg.solve(gram, moment)}


class LbfgsCritic(NetworkCritic):
    """Sees the time too, and is fitted by L-BFGS on this batch together with the one before."""

    extra_inputs = 1

    def inputs(self, obs: Tensor, times: Tensor) -> Tensor:
        return torch.cat([obs.flatten(1), times[:, None].float() / TIME_SCALE], dim=1)

    def fit(
        self, obs: Tensor, times: Tensor, returns: Tensor, settings: Settings, share: Share = WHOLE
    ) -> None:
        batch = torch.cat([self.inputs(obs, times), returns[:, None]], dim=1)
        both = torch.cat([batch, self.memory.get("previous", batch[:0])])
        self.memory["previous"] = batch
        inputs, targets = both[:, :-1], self.rescale(both[:, -1], share)

        def error() -> Tensor:
            return torch.nn.functional.mse_loss(self.net(inputs), targets)

        lbfgs(self.params, error, len(both), settings.critic_epochs, settings.critic_l2, share)
