"""Time to a solved task, and steps a second, beside sb3-contrib's TRPO. About 20 minutes.

Both use one torch thread, take turns seed by seed, and are evaluated after every batch on the
same 100 episodes of Gymnasium's own environment. Set-up and evaluation are not timed.
"""

import argparse
from collections.abc import Callable
from statistics import median
from time import perf_counter
from typing import Any

import torch
from sb3_contrib import TRPO
from stable_baselines3.common.env_util import make_vec_env

from trpo_lab import load_functions
from trpo_lab.presets import settings_for
from trpo_lab.runs.evaluation import FIRST_SEED, episode_returns
from trpo_lab.train import Trainer

GOAL = {"CartPole-v1": 475, "Pendulum-v1": -200}
BEST_EPISODE = {"CartPole-v1": 500, "Pendulum-v1": 0}
ZOO: dict[str, dict[str, Any]] = {
    "CartPole-v1": {
        "n_steps": 512,
        "batch_size": 512,
        "cg_damping": 1e-3,
        "gae_lambda": 0.98,
        "n_critic_updates": 20,
    },
    "Pendulum-v1": {
        "n_steps": 1024,
        "gamma": 0.9,
        "n_critic_updates": 15,
        "use_sde": True,
        "sde_sample_freq": 4,
    },
}
FUNCTIONS = load_functions(solutions=True)
Learner = tuple[Callable[[], int], Callable[[Any], Any]]  # (one batch -> steps so far, act)


def ours(env: str, **settings: Any) -> Learner:
    trainer = Trainer(env, FUNCTIONS, settings_for(env, **settings))
    return lambda: trainer.iterate()["env_steps"], trainer.policy.act


def theirs(model: TRPO) -> Learner:
    def one_batch() -> int:
        return model.learn(1, reset_num_timesteps=False).num_timesteps

    return one_batch, lambda obs: model.predict(obs, deterministic=True)[0]


def is_solved(act: Callable[[Any], Any], env: str) -> bool:
    """The mean of 100 episodes, given up as soon as perfect ones could no longer save it."""
    total = 0.0
    for done in range(25, 101, 25):
        total += episode_returns(act, env, 25, FIRST_SEED + done - 25).sum()
        if total + (100 - done) * BEST_EPISODE[env] < 100 * GOAL[env]:
            return False
    return True


def time_to_solve(learner: Learner, env: str) -> tuple[float, int, bool]:
    """A run that is unsolved at 100k steps counts with its time so far."""
    (one_batch, act), seconds, steps, solved = learner, 0.0, 0, False
    while steps < 100_000 and not solved:
        start = perf_counter()
        steps = one_batch()
        seconds += perf_counter() - start
        solved = is_solved(act, env)
    return seconds, steps, solved


def matched(env: str) -> TRPO:
    """sb3-contrib with our environment count, batch, networks, CG and critic steps."""
    s = settings_for(env)
    model = TRPO(
        "MlpPolicy",
        make_vec_env(env, s.n_envs, seed=0),
        n_steps=s.horizon,
        batch_size=s.critic_minibatch,
        n_critic_updates=s.critic_epochs,
        cg_max_steps=s.cg_iters,
        cg_damping=s.damping,
        policy_kwargs={"net_arch": {"pi": list(s.hidden), "vf": list(s.critic_hidden)}},
        device="cpu",
        seed=0,
    )
    critic = model.policy.mlp_extractor.value_net
    for index in range(1, len(critic), 2):
        critic[index] = torch.nn.ReLU()
    return model


def steps_a_second(learners: dict[str, Learner], batches: int = 15) -> dict[str, float]:
    steps = {name: one_batch() for name, (one_batch, _) in learners.items()}  # warm up
    rates: dict[str, list[float]] = {name: [] for name in learners}
    for _ in range(batches):
        for name, (one_batch, _) in learners.items():
            start, before = perf_counter(), steps[name]
            steps[name] = one_batch()
            rates[name].append((steps[name] - before) / (perf_counter() - start))
    return {name: median(values) for name, values in rates.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="*", default=range(1000, 1010))
    seeds = parser.parse_args().seeds
    torch.set_num_threads(1)
    for env in GOAL:
        rates = steps_a_second(
            {
                "sb3-contrib": theirs(matched(env)),
                "ours": ours(env, fisher_fraction=1.0),  # theirs uses the whole batch
                "ours on SyncVectorEnv": ours(env, fisher_fraction=1.0, fast_envs=False),
            }
        )
        for name, rate in rates.items():
            print(
                f"{env} {name}: {rate:,.0f} steps/s, {rate / rates['sb3-contrib']:.1f}x", flush=True
            )
    for env in GOAL if seeds else ():
        results = []
        for seed in seeds:
            model = TRPO(
                "MlpPolicy", make_vec_env(env, 2, seed=seed), seed=seed, device="cpu", **ZOO[env]
            )
            results.append(
                [time_to_solve(one, env) for one in (ours(env, seed=seed), theirs(model))]
            )
            print(f"{env} seed {seed} (seconds, steps, solved): {results[-1]}", flush=True)
        medians = []
        for name, runs in zip(("ours", "sb3-contrib"), zip(*results, strict=True), strict=True):
            seconds, steps, solved = zip(*runs, strict=True)
            medians.append(median(seconds))
            print(
                f"{env} {name}: median {medians[-1]:.2f} s, {median(steps):,.0f} steps, "
                f"{sum(solved)} solved"
            )
        print(f"{env}: {medians[1] / medians[0]:.1f} times less time", flush=True)


if __name__ == "__main__":
    main()
