"""The training loop: collect, estimate advantages, step, fit the critic, record."""

from collections.abc import Callable, Iterable
from time import perf_counter
from typing import Any

import numpy as np
import torch

from trpo_lab.functions import Functions
from trpo_lab.rl.advantages import explained_variance, gae, standardise
from trpo_lab.rl.baselines import make_critic
from trpo_lab.rl.envs import EnvSource, make_vector_env
from trpo_lab.rl.networks import Network
from trpo_lab.rl.policies import Policy
from trpo_lab.rl.record import Row, step_metrics
from trpo_lab.rl.rollouts import Collector, Rollout
from trpo_lab.rl.torch_state import seeded, torch_device, torch_threads
from trpo_lab.settings import Settings
from trpo_lab.step import Problem, Step, trpo_step


class Trainer:
    """A policy, a critic and their environments. `trpo_lab.run` checks `fns` and builds one."""

    def __init__(
        self, env: EnvSource, fns: Functions, settings: Settings, network: Network | None = None
    ) -> None:
        self.env, self.fns, self.settings = env, fns, settings
        self.device = torch_device(settings.device)
        self.rng = np.random.default_rng(settings.seed)  # the only randomness after set-up
        envs = make_vector_env(env, settings.n_envs, settings.fast_envs)
        with seeded(settings.seed), torch_threads(settings.threads):
            self.policy = Policy(
                envs.single_observation_space, envs.single_action_space, settings, network
            ).to(self.device)
            self.critic = make_critic(self.policy.obs_size, settings, self.rng)
        self.collector = Collector(envs, self.policy, self.rng, settings.stagger)
        self.update: Callable[[Functions, Problem, Settings], Step] = trpo_step
        if settings.method not in ("trpo", "natural"):
            from trpo_lab.methods import make_update

            self.update = make_update(settings.method, self.policy.theta(), self.rng)
        self.history: list[Row] = []

    def train(self, callbacks: Iterable["Callback"] = ()) -> list[Row]:
        """Iterate until the steps are used up, or a callback returns True."""
        callbacks = list(callbacks)
        with torch_threads(self.settings.threads):
            while len(self.history) < self.settings.iterations:
                row = self.iterate()
                stops = [callback(self, row) for callback in callbacks]
                if any(stop is True or stop is np.True_ for stop in stops):
                    break
        return self.history

    def iterate(self) -> Row:
        """One iteration: the three numbered steps of the paper's section 6, then the critic."""
        start = perf_counter()
        settings = self.settings.at(len(self.history))
        rollout = self.collector.collect(settings.horizon)
        collected = perf_counter()

        problem, times, values, returns = self.estimate(rollout)
        step = self.update(self.fns, problem, settings)
        entropy = problem.dists(step.theta, problem.obs).entropy().mean().item()
        if step.outcome == "accepted":
            self.policy.set_theta(step.theta)

        # After the step, so that a batch's advantages never come from a critic fitted to it.
        self.critic.fit(problem.obs, times, returns, settings)
        # Last of all, so that the step saw the observations just as the rollout did.
        self.policy.observe(rollout.raw_obs)
        end = perf_counter()

        before = self.history[-1] if self.history else {"env_steps": 0, "train_seconds": 0.0}
        episodes = rollout.episode_returns
        row = {
            "iteration": len(self.history) + 1,
            "env_steps": before["env_steps"] + int(rollout.valid.sum()),
            "episodes": len(episodes),
            "return": float(np.mean(episodes)) if episodes else float("nan"),
            "entropy": entropy,
            "explained_variance": explained_variance(values, returns),
            "max_kl": settings.max_kl,
            **step_metrics(step),
            "rollout_seconds": collected - start,
            "update_seconds": end - collected,
            "train_seconds": before["train_seconds"] + end - start,
        }
        self.history.append(row)
        return row

    def estimate(
        self, rollout: Rollout
    ) -> tuple[Problem, torch.Tensor, torch.Tensor, torch.Tensor]:
        """A shuffled batch of N transitions, with its episode times, values and returns, (N,)."""
        obs = rollout.obs.flatten(0, 1)
        times = torch.as_tensor(rollout.times, device=self.device).flatten()
        values = self.critic.predict(obs, times).cpu().numpy().reshape(rollout.times.shape)
        advs = gae(rollout, values, self.settings.gamma, self.settings.gae_lambda)
        order = self.rng.permutation(np.flatnonzero(rollout.valid))

        def pick(array: np.ndarray) -> torch.Tensor:
            return torch.as_tensor(array.reshape(-1, *array.shape[2:])[order], device=self.device)

        weights = pick(advs).float()
        if self.settings.normalize_advs:
            weights = standardise(weights)
        problem = Problem(
            self.policy.dists, self.policy.theta(), obs[order], pick(rollout.acts), weights
        )
        return problem, times[order], pick(values), pick(advs + values[:-1]).float()


Callback = Callable[[Trainer, Row], Any]
