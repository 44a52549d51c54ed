"""Training with a cost: a fixed penalty, TRPO-Lagrangian, and CPO.

    maximise the return   subject to   the expected cost of an episode <= cost_limit

A penalty and a multiplier change only the advantages. CPO changes the step: see `cpo.py`.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from trpo_lab.errors import LabError
from trpo_lab.functions import Functions
from trpo_lab.rl.advantages import advantages_and_targets
from trpo_lab.rl.critics import Critic
from trpo_lab.rl.metrics import Row, critic_metrics
from trpo_lab.rl.rollouts import Batch, require_finite
from trpo_lab.settings import Settings


class Constraint:
    """The cost's own critic, and the multiplier, which is the price of a unit of cost."""

    def __init__(self, critic: Critic, settings: Settings) -> None:
        self.critic, self.multiplier = critic, settings.cost_penalty
        self.length = 0.0  # of an episode, as far as is known
        self.row: Row = {}

    def penalty(self, fns: Functions, batch: Batch, settings: Settings) -> Tensor:
        """Take in a batch. Returns what its cost takes off each of its advantages, (N,)."""
        self.cost = self._episode_cost(batch)
        costly = replace(batch.rollout, rewards=batch.rollout.costs)  # a cost adds up the same way
        values = self.critic.values(costly)
        advs, self.targets = advantages_and_targets(
            costly, values, replace(settings, gae_lambda=settings.cost_gae_lambda)
        )
        self.advs = batch.pick(advs).float()
        fit = critic_metrics(batch.pick(values[:-1]), batch.pick(self.targets), batch.share)
        self.row = {"cost_explained_variance": fit["explained_variance"]}
        if settings.method == "lagrangian":
            self.multiplier = float(
                fns.further("lagrange_update")(
                    self.multiplier, self.cost, settings.cost_limit, lr=settings.multiplier_lr
                )
            )
            self.row["cost_multiplier"] = self.multiplier
        return self.multiplier * self.advs

    def learn(self, batch: Batch, settings: Settings) -> Row:
        """Fit the critic. Returns the columns for the log."""
        self.critic.learn(batch, self.targets, settings)
        return self.row

    def _episode_cost(self, batch: Batch) -> float:
        """The mean over the episodes that ended; if none did, a step's cost times their length."""
        rollout, share = batch.rollout, batch.share
        if not self.length and not any(share.gather("cost" in rollout.infos)):
            raise LabError(
                "This environment has no cost: no step of the first batch gave one number as "
                'info["cost"]. Give it in every step, and make it 0 where the step is safe.'
            )
        require_finite(rollout.costs, "a cost")
        _, costs, lengths = np.hstack(share.gather(rollout.episodes))
        if len(costs):
            self.length = float(lengths.mean())
            return float(costs.mean())
        self.length = float(max(self.length, *share.gather(rollout.times.max())))
        return self.length * float(share.moments(batch.pick(rollout.costs))[0])

    def state_dict(self) -> dict[str, Any]:
        critic = self.critic.state_dict()
        return {"critic": critic, "multiplier": self.multiplier, "length": self.length}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.critic.load_state_dict(state["critic"])
        self.multiplier, self.length = state["multiplier"], state["length"]
