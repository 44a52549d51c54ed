"""Time to a solved task, and steps a second, beside sb3-contrib's TRPO. About ten minutes.

Both get the same settings and one torch thread, take turns seed by seed, and are evaluated after
every batch on the same 100 episodes of Gymnasium's own environment. Set-up and evaluation are not
timed.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from statistics import median
from time import perf_counter
from typing import Any

import torch
from sb3_contrib import TRPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from trpo_lab import load_functions
from trpo_lab.presets import settings_for
from trpo_lab.runs.evaluation import FIRST_SEED, episode_totals
from trpo_lab.settings import Settings
from trpo_lab.train import Trainer

GOAL = {"CartPole-v1": 475, "Pendulum-v1": -200}
BEST_EPISODE = {"CartPole-v1": 500, "Pendulum-v1": 0}
FUNCTIONS = load_functions(solutions=True)
Learner = tuple[Callable[[], int], Callable[[Any], Any]]  # (one batch -> steps so far, act)


def shared_settings(env: str, seed: int) -> Settings:
    """Our preset, without the two settings that sb3-contrib has no counterpart for."""
    return settings_for(env, seed=seed, fisher_fraction=1.0, accept_ratio=0.0)


def ours(env: str, s: Settings) -> Learner:
    trainer = Trainer(env, FUNCTIONS, s)
    return lambda: trainer.iterate()["env_steps"], trainer.policy.act


def theirs(env: str, s: Settings, stagger: bool = True) -> Learner:
    plain = make_vec_env(env, s.n_envs, seed=s.seed)
    scaled = VecNormalize(plain, norm_reward=False) if s.normalize_obs else None
    layers = {"pi": list(s.hidden), "vf": list(s.critic_hidden)}
    model = TRPO(
        "MlpPolicy",
        scaled or plain,
        n_steps=s.horizon,
        gamma=s.gamma,
        gae_lambda=s.gae_lambda,
        normalize_advantage=s.normalize_advs,
        cg_max_steps=s.cg_iters,
        cg_damping=s.damping,
        line_search_shrinking_factor=s.backtrack_ratio,
        line_search_max_iter=s.max_backtracks,
        learning_rate=s.critic_lr,
        batch_size=s.critic_minibatch,
        n_critic_updates=s.critic_epochs,
        policy_kwargs={"net_arch": layers, "log_std_init": s.init_log_std},
        device="cpu",
        seed=s.seed,
    )
    critic = model.policy.mlp_extractor.value_net
    for index in range(1, len(critic), 2):
        critic[index] = torch.nn.ReLU()
    model.learn(0)  # resets the environments, whose time limits can then be staggered like ours
    for index, one in enumerate(plain.get_attr("env") if stagger else ()):
        one.set_wrapper_attr("_elapsed_steps", index * one.spec.max_episode_steps // s.n_envs)

    def one_batch() -> int:
        model.target_kl = s.at(model.num_timesteps // (s.n_envs * s.horizon)).max_kl
        return model.learn(1, reset_num_timesteps=False).num_timesteps

    def act(obs: Any) -> Any:
        return model.predict(scaled.normalize_obs(obs) if scaled else obs, deterministic=True)[0]

    return one_batch, act


def is_solved(act: Callable[[Any], Any], env: str) -> bool:
    """The mean of 100 episodes, given up as soon as perfect ones could no longer save it."""
    total = 0.0
    for done in range(25, 101, 25):
        total += episode_totals(act, env, 25, FIRST_SEED + done - 25)[0].sum()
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
    parser.add_argument("--seeds", type=int, nargs="*", default=range(1000, 1030))
    text = "ours alone staggers its episodes, and takes the Fisher on part of the batch"
    parser.add_argument("--unequal", action="store_true", help=text)
    args = parser.parse_args()
    seeds = args.seeds
    torch.set_num_threads(1)
    for env in GOAL:
        s = shared_settings(env, seed=0)
        rates = steps_a_second(
            {
                "sb3-contrib": theirs(env, s),
                "ours": ours(env, s),
                "ours on SyncVectorEnv": ours(env, replace(s, fast_envs=False)),
            }
        )
        for name, rate in rates.items():
            print(
                f"{env} {name}: {rate:,.0f} steps/s, {rate / rates['sb3-contrib']:.1f}x", flush=True
            )
    for env in GOAL if seeds else ():
        results = []
        for seed in seeds:
            s = settings_for(env, seed=seed) if args.unequal else shared_settings(env, seed)
            learners = ours(env, s), theirs(env, s, stagger=not args.unequal)
            results.append([time_to_solve(learner, env) for learner in learners])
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
