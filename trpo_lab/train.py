"""The training loop: collect, estimate advantages, step, fit the critic, record."""

from collections.abc import Callable, Iterable
from time import perf_counter
from typing import Any

import numpy as np
from torch import Tensor

from trpo_lab import parts
from trpo_lab.functions import Functions
from trpo_lab.rl import metrics
from trpo_lab.rl.advantages import advantages_and_targets, standardise
from trpo_lab.rl.envs import EnvSource
from trpo_lab.rl.metrics import Row
from trpo_lab.rl.own_network import Network
from trpo_lab.rl.rollouts import Batch, Collector, Rollout
from trpo_lab.rl.shares import WHOLE, Share
from trpo_lab.rl.torch_state import seeded, torch_device, torch_threads
from trpo_lab.settings import Settings
from trpo_lab.step import Problem, trpo_step


class Trainer:
    """A policy, a critic and their environments. `trpo_lab.run` checks `fns` and builds one."""

    def __init__(
        self,
        env: EnvSource,
        fns: Functions,
        settings: Settings,
        network: Network | None = None,
        share: Share = WHOLE,
    ) -> None:
        self.env, self.fns, self.settings, self.share = env, fns, settings, share
        self.device = torch_device(settings.device)
        self.rng = np.random.default_rng(settings.seed)  # the only randomness after set-up
        envs = parts.make_envs(env, settings, share)
        try:
            spaces = envs.single_observation_space, envs.single_action_space
            with seeded(settings.seed), torch_threads(settings.threads):
                self.policy = parts.make_policy(*spaces, settings, network).to(self.device)
                self.critic = parts.make_critic(self.policy.obs_size, settings, self.rng)
                self.constraint = parts.make_constraint(self.policy.obs_size, settings, self.rng)
            self.collector = Collector(envs, self.policy, self.rng, settings, share)
        except BaseException:
            envs.close()
            raise
        other = parts.make_update(self.policy.theta(), settings, self.rng, self.constraint)
        self.update = other or trpo_step
        self.history: list[Row] = []

    def train(self, callbacks: Iterable["Callback"] = ()) -> list[Row]:
        """Iterate until the steps are used up, or a callback returns True."""
        callbacks = list(callbacks)
        with torch_threads(self.settings.threads):
            while len(self.history) < self.settings.iterations:
                row = self.iterate()
                stops = [callback(self, row) for callback in callbacks]
                if any(self.share.gather(any(x is True or x is np.True_ for x in stops))):
                    break
        return self.history

    def iterate(self) -> Row:
        """One iteration: the three numbered steps of the paper's section 6, then the critic."""
        start, done = perf_counter(), len(self.history)
        settings = self.settings.at(done)
        if (log_std := settings.log_std_at(done)) is not None:
            self.policy.get_parameter("head.log_std").fill_(log_std)
        rollout = self.collector.collect(settings.horizon)
        collected = perf_counter()

        batch, problem, values, returns = self._estimate(rollout)
        step = self.update(self.fns, problem, settings)  # trpo_step, unless `method` has its own
        old, new = (problem.dists(theta, batch.obs) for theta in (problem.theta_old, step.theta))
        if step.outcome == "accepted":
            self.policy.set_theta(step.theta)

        # After the step, so that a batch's advantages never come from a critic fitted to it.
        self.critic.learn(batch, returns, settings)
        of_the_cost = self.constraint.learn(batch, settings) if self.constraint else {}
        # Last of all, so that the step saw the observations just as the rollout did.
        self.policy.observe(rollout.raw_obs, self.share)

        before = self.history[-1] if self.history else {"env_steps": 0, "train_seconds": 0.0}
        row = {
            "iteration": done + 1,
            "env_steps": before["env_steps"] + batch.share.count(len(batch.obs)),
            "max_kl": settings.max_kl,
            **metrics.episode_metrics(batch),
            **metrics.step_metrics(step),
            **metrics.policy_metrics(old, new, batch),
            **metrics.critic_metrics(batch.pick(values), batch.pick(returns), batch.share),
            **of_the_cost,
            "rollout_seconds": collected - start,
            "update_seconds": (end := perf_counter()) - collected,
            "train_seconds": before["train_seconds"] + end - start,
        }
        self.history.append(row)
        return row

    def _estimate(self, rollout: Rollout) -> tuple[Batch, Problem, np.ndarray, np.ndarray]:
        """The critic's values and the returns that it should learn stay in time's order, (T, E)."""
        settings, values = self.settings, self.critic.values(rollout)
        advs, returns = advantages_and_targets(rollout, values, settings)

        batch = Batch(rollout, self.share, self.rng)
        weights = batch.pick(advs).float()
        if self.constraint:
            weights = weights - self.constraint.penalty(self.fns, batch, settings)
        if settings.normalize_advs:
            weights = standardise(weights, batch.share)
        theta = self.policy.theta()
        problem = Problem(self.policy.dists, theta, batch.obs, batch.acts, weights, batch.share)
        return batch, problem, values[:-1], returns

    def estimate(self, rollout: Rollout) -> tuple[Problem, Tensor, Tensor, Tensor]:
        """For a loop of your own: N shuffled transitions, and their times, values and returns."""
        batch, problem, values, returns = self._estimate(rollout)
        return problem, batch.times, batch.pick(values), batch.pick(returns).float()


Callback = Callable[[Trainer, Row], Any]
