"""Returns at the end of training, with the presets and the reference functions."""

import argparse
from statistics import mean, median, stdev

from trpo_lab import load_functions, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="+", metavar="ENV")
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 3), metavar=("FIRST", "COUNT"))
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--fvp", default="autograd")
    args = parser.parse_args()
    functions = load_functions(solutions=True)
    for env in args.envs:
        summaries = []
        for seed in range(args.seeds[0], sum(args.seeds)):
            done = run(
                env, functions, progress=False, seed=seed, eval_episodes=args.episodes, fvp=args.fvp
            )
            print(f"seed {seed}: {done.describe()}", flush=True)
            summaries.append(done.summary)
        returns = [summary["eval_return"] for summary in summaries]
        print(
            f"{env}, {args.fvp}: worst {min(returns):.1f}, median {median(returns):.1f}, "
            f"mean {mean(returns):.1f} +- {stdev(returns) if returns[1:] else 0:.1f}; "
            f"median {median(summary['train_seconds'] for summary in summaries):.1f} s of training",
            flush=True,
        )


if __name__ == "__main__":
    main()
