"""Every claim that the lesson makes about a random result, on seeds that it does not use.

Claims about the two-state problem are exact, and are held by tests/test_lesson.py.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import torch

from trpo_lab import evaluate, load_functions
from trpo_lab.figures.training import column
from trpo_lab.lesson import experiments, hunt, neural

FNS = load_functions(solutions=True)
Claims = Iterator[tuple[str, object]]


def one_seed(seed: int) -> Claims:
    batch, epsilons = neural.Batch(FNS, seed), np.logspace(-13, 0, 27)
    errors = {k: np.array(v) for k, v in neural.finite_diff_errors(batch, list(epsilons)).items()}
    single, double = errors["float32"], errors["float64"]
    yield "4: both errors form a V", all(min(e[0], e[-1]) > 10 * e.min() for e in (single, double))
    yield "4: float32's valley is shallow", single.min() > 1000 * double.min()
    yield "4: at the default eps, float32 is many times worse", single[16] > 20 * double[16]
    costs = neural.product_costs(FNS, [2, 16], seed)
    gaps = costs["dense"] / costs["product"]
    yield (
        "4: the product is exact; the gap widens",
        costs["error"].max() < 1e-12 < gaps[1] - gaps[0],
    )

    trained = neural.Batch(FNS, seed, iterations=20, method="natural")
    damped = trained.fisher() + 0.01 * torch.eye(len(trained.theta))
    conjugate, steepest = neural.gain_shares(FNS, damped, trained.gradient(), 10).values()
    print(f"seed {seed}: 1, 3 and 10 CG iterations get {conjugate[[0, 2, 9]].round(2)}")
    yield "5: three CG iterations leave a good deal", conjugate[0] < conjugate[2] < 0.85
    yield "5: ten get most, well ahead of descent", conjugate[-1] > max(0.8, steepest[-1] + 0.1)
    steps = neural.damped_steps(batch, [1e-8, 1e-2, 10], 0.01)
    values, (bare, usual, heavy) = steps["eigenvalues"], steps["ratios"]
    large = int((torch.linalg.eigvalsh(damped) > 0.02).sum())
    yield "5: a trained policy has more large eigenvalues", large > (values > 0.01).sum()
    yield "5: most eigenvalues are practically zero", np.median(values) < 1e-10 * values[0]
    yield "5: undamped overshoots; overdamped falls short", bare > 10 and heavy < 0.5 < usual < 1.5

    trained = neural.Batch(FNS, seed, iterations=28)
    search = neural.line_search(trained, damping=1e-4, cg_iters=30, max_kl=0.05)
    step, returns = search["step"], search["returns"]
    old, full, kept = (
        returns[0],
        returns[1],
        returns[step.trials[-1].fraction if step.outcome == "accepted" else 0],
    )
    print(f"seed {seed}: return {old:.0f}; full step {full:.0f}; after the search {kept:.0f}")
    yield "6: the policy has learnt Pendulum", old > -300
    yield "6: the full step's KL is many times the limit", step.trials[0].kl > 3 * 0.05
    yield "6: the full step ruins the policy", full < old - 300
    yield "6: the search avoids most of the harm", old - kept < (old - full) / 2

    policy = experiments.trained(FNS, "Pendulum-v1", method="first_order", seed=seed).policy
    yield "9: first_order solves Pendulum", evaluate(policy, "Pendulum-v1").mean() > -200

    runs = {bug: hunt.history(FNS, bug, seed) for bug in hunt.CLUES}
    end = {bug: np.nanmean(column(run, "return")[-4:]) for bug, run in runs.items()}
    over = {bug for bug, run in runs.items() if column(run, "kl").max() > 0.04}
    gain = {bug: np.median(column(run, "actual_improvement")) for bug, run in runs.items()}
    yield "8: hunt: healthy climbs", end["healthy"] > 2 * runs["healthy"][0]["return"]
    yield "8: hunt: two do not improve", end["wrong sign"] < 15 < end["KL too large"] < 35
    yield "8: hunt: one alone breaks the limit", over == {"no line search"}
    yield "8: hunt: tiny gains", gain["KL too large"] < gain["healthy"] / 4


def three_seeds(seeds: range) -> Claims:
    limits = [0.001, 0.01, 0.1, 1]
    plain = experiments.scan(FNS, "gradient", "lr", [0.03, 0.3, 1, 3, 30], seeds)
    adam = np.median(experiments.scan(FNS, "first_order", "lr", limits, seeds, epochs=1).returns, 1)
    natural, trpo = (experiments.scan(FNS, m, "max_kl", limits, seeds) for m in ("natural", "trpo"))
    p, n, t = (np.median(scan.returns, 1) for scan in (plain, natural, trpo))
    print(f"seeds {seeds}:", *(x.round() for x in (p, adam, n, t)))
    yield "8: a KL limit is ahead of the plain gradient", 1.3 * p.max() < max(n.max(), t.max())
    yield "8: usually, it is ahead of Adam too", adam.max() < max(n.max(), t.max())
    yield "8: a limit of 0.001 crawls", all(m[0] < 0.7 * m.max() for m in (n, t))
    yield "8: TRPO learns at 0.01 and 0.1", min(t[1], t[2]) > 50
    yield "8: TRPO keeps the limit", (trpo.largest_kls <= np.c_[limits]).all()
    ratios = natural.largest_kls / np.c_[limits]
    yield "8: without the search, steps overshoot", (ratios.max(1) > 1).all() and ratios.max() > 3
    yield "8: at 0.01 the returns are much alike", 0.5 < n[1] / t[1] < 2

    def ends(runs: dict[str, list]) -> list[list[float]]:
        return [[np.nanmean(column(run, "return")[-2:]) for run in x] for x in runs.values()]

    variants: dict[str, dict] = {str(k): {"cg_iters": k} for k in (1, 3, 10)}
    runs = experiments.compare(FNS, "Pendulum-v1", variants, seeds, steps=42_000)
    one, three, ten = np.median(ends(runs), 1)
    print(f"seeds {seeds}: 1, 3 and 10 CG iterations reach {one:.0f}, {three:.0f} and {ten:.0f}")
    yield "8: 1 < 3 < 10 CG iterations", one < -900 and one < three < ten and ten > -500
    variants = {name: {"fvp": name} for name in ("autograd", "finite_diff")}
    exact, rough = ends(experiments.compare(FNS, "CartPole-v1", variants, seeds, steps=19_000))
    spread = max(np.ptp(exact), np.ptp(rough))
    yield "8: the products differ less than seeds do", abs(np.mean(exact) - np.mean(rough)) < spread
    backtracks = np.concatenate([column(run, "backtracks") for run in runs["10"]])
    yield "6: the first or second trial usually passes", (backtracks <= 1).mean() > 0.7


def report(one_seed: Callable[[int], Claims], three_seeds: Callable[[range], Claims]) -> None:
    parser = argparse.ArgumentParser(description="How often each claim holds.")
    parser.add_argument("--groups", type=int, default=2, help="of three seeds each")
    parser.add_argument("--first", type=int, default=100, help="the first seed")
    args = parser.parse_args()
    seeds = range(args.first, args.first + 3 * args.groups)
    torch.set_num_threads(1)
    sources = [one_seed(seed) for seed in seeds]
    sources += [three_seeds(range(first, first + 3)) for first in seeds[::3]]
    results = defaultdict(list)
    for claims in sources:
        for claim, holds in claims:
            results[claim].append(bool(holds))
    for claim, held in sorted(results.items()):
        print(f"{sum(held)} of {len(held)}  part {claim}")


if __name__ == "__main__":
    report(one_seed, three_seeds)
