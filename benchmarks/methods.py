"""What goes beyond TRPO: gSDE, the recurrent critic, the forecast, and workers. Five minutes."""

import argparse
import time
from statistics import median
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from trpo_lab import LstmRegressor, compare, load_functions, run

FUNCTIONS = load_functions(solutions=True)


def sde() -> None:
    variants: dict[str, Any] = {"without": {}, "gSDE": {"use_sde": True}}
    variants |= {f"{label}, no preset": x | {"preset": "none"} for label, x in variants.items()}
    done = compare("MountainCarContinuous-v0", FUNCTIONS, variants, range(10))
    for label, scores in done.scores().items():
        print(f"{label}: {sum(scores > 90)} of 10 pass 90: {scores.round(1)}")


def blind_cartpole() -> gym.Env:
    env: Any = gym.make("CartPole-v1")
    space = gym.spaces.Box(env.observation_space.low[::2], env.observation_space.high[::2])
    return gym.wrappers.TransformObservation(env, lambda obs: obs[::2], space)


def memory() -> None:
    variants: dict[str, Any] = {"MLP": {}, "LSTM": {"critic": "lstm"}}
    for target in ("returns", "gae"):
        options: dict[str, Any] = {"preset": "none", "steps": 60_000, "critic_target": target}
        done = compare(blind_cartpole, FUNCTIONS, variants, range(5), **options)
        print(target, done.table("explained_variance"), done.scores("explained_variance"), sep="\n")
        print(done.table("train_seconds"))


def forecast() -> None:
    """Fitted to 50 free swings; given 20 steps of each of 100 others, it forecasts 20 more."""
    env = gym.make("Pendulum-v1")

    def swing(seed: int) -> list[Any]:
        return [env.reset(seed=seed)[0], *(env.step(np.zeros(1))[0] for _ in range(39))]

    swings = np.array([swing(1000 + seed) for seed in range(150)]).swapaxes(0, 1)
    seen, (past, future) = swings[:, :50], np.split(swings[:, 50:], 2)
    model = LstmRegressor(3, 3).fit(seen[:-1], seen[1:])
    ours, still = (((x - future) ** 2).mean((0, 2)) for x in (model.forecast(past, 20), past[-1]))
    print(f"mean squared error {ours.mean():.3f}; repeating the last state {still.mean():.2f}")
    print(f"better on {sum(ours < still)} of {len(ours)}")


class Slow(gym.Wrapper):
    """CartPole, which keeps the processor busy for a millisecond a step."""

    def __init__(self) -> None:
        super().__init__(gym.make("CartPole-v1"))

    def step(self, action: Any) -> Any:
        end = time.thread_time() + 0.001
        while time.thread_time() < end:
            pass
        return super().step(action)


def workers() -> None:
    options: dict[str, Any] = {"preset": "none", "steps": 10_240, "eval_episodes": 1}
    rates: dict[int, list[float]] = {1: [], 2: []}
    for count in [1, 2] * 3:
        summary = run(Slow, FUNCTIONS, workers=count, progress=False, **options).summary
        rates[count].append(summary["env_steps"] / summary["train_seconds"])
    one, two = map(median, rates.values())
    print(f"steps a second: {one:.0f} with one worker, {two:.0f} with two: {two / one:.2f} times")


def main() -> None:
    parts = {part.__name__: part for part in (sde, memory, forecast, workers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    torch.set_num_threads(1)
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
