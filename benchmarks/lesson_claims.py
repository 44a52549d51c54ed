"""Every claim that the lesson makes about a random result, on seeds that it does not use.

Claims about the two-state problem are exact, and are held by tests/test_lesson.py.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import torch

from trpo_lab import load_functions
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

    damped = batch.fisher() + 0.01 * torch.eye(len(batch.theta))
    conjugate, steepest = neural.gain_shares(FNS, damped, batch.gradient(), 10).values()
    yield "5: ten CG iterations get 99%, ahead of descent", conjugate[-1] > max(0.99, steepest[-1])
    steps = neural.damped_steps(batch, [1e-8, 1e-2, 10], 0.01)
    values, (bare, usual, heavy) = steps["eigenvalues"], steps["ratios"]
    yield "5: most eigenvalues are practically zero", np.median(values) < 1e-10 * values[0]
    yield "5: undamped overshoots; overdamped falls short", bare > 10 and heavy < 0.5 < usual < 1.5

    step = neural.line_search(batch, damping=1e-4, cg_iters=20, max_kl=0.02, fisher_fraction=1)[
        "step"
    ]
    yield "6: the KL refuses the first trial", step.trials[0].refusal == "KL over the limit"
    yield "6: a shorter one is accepted", step.outcome == "accepted"

    lettered = hunt.runs(FNS, seed)
    runs = {bug: lettered[letter] for letter, bug in hunt.key(seed).items()}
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
    natural, trpo = (experiments.scan(FNS, m, "max_kl", limits, seeds) for m in ("natural", "trpo"))
    p, n, t = (np.median(scan.returns, 1) for scan in (plain, natural, trpo))
    yield "8: the plain gradient learns less", p.max() < min(n.max(), t.max())
    yield "8: limits of 0.001 and 1 are poor", all(max(m[0], m[3]) < 0.7 * m.max() for m in (n, t))
    yield "8: TRPO keeps the limit", (trpo.largest_kls <= np.c_[limits]).all()
    ratios = natural.largest_kls / np.c_[limits]
    yield "8: without the search, steps overshoot", (ratios.max(1) > 1).all() and ratios.max() > 3
    yield "8: at 0.01 the returns are much alike", 0.5 < n[1] / t[1] < 2

    variants: dict[str, dict] = {str(k): {"cg_iters": k} for k in (1, 3, 10)}
    variants["difference"] = {"fvp": "finite_diff"}
    runs = experiments.compare(FNS, "Pendulum-v1", variants, seeds, steps=48_400)
    last = {
        k: [np.nanmean(column(run, "return")[-3:]) for run in group] for k, group in runs.items()
    }
    one, three, ten, difference = (np.median(values) for values in last.values())
    yield "8: 1 < 3 < 10 CG iterations", one < -900 and one < three < ten and ten > -500
    spread = max(np.ptp(last["10"]), np.ptp(last["difference"]))
    yield "8: the products differ less than seeds do", abs(ten - difference) < spread
    backtracks = np.concatenate([column(run, "backtracks") for run in runs["10"]])
    yield "6: the first or second trial usually passes", (backtracks <= 1).mean() > 0.7


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", type=int, default=2, help="of three seeds each")
    count = 3 * parser.parse_args().groups
    torch.set_num_threads(1)
    sources = [one_seed(seed) for seed in range(3, 3 + count)]
    sources += [three_seeds(range(first, first + 3)) for first in range(3, 3 + count, 3)]
    results = defaultdict(list)
    for claims in sources:
        for claim, holds in claims:
            results[claim].append(bool(holds))
    for claim, held in sorted(results.items()):
        print(f"{sum(held)} of {len(held)}  part {claim}")


if __name__ == "__main__":
    main()
