"""Following a multiplier: how it moves well above 0, and what becomes of it there."""

import numpy as np

from trpo_lab.homework.exercise import Finding
from trpo_lab.homework.experiments.bench import Bench, Findings, first_same, mixture, same, spelled


def _moves(bench: Bench) -> Findings:
    """The move is told in the student's own terms, where it is a sum of them."""
    start, limit, lr = (bench.rng.uniform(x, 1.5 * x, 8) for x in (40, 4, 0.2))
    told = {}
    for side, sign in (("Over", 1), ("Under", -1)):
        cost = limit + sign * bench.rng.uniform(1.2, 2.8, 8)
        rows = np.array([start, cost, limit, lr]).T.tolist()
        results = np.array([bench(*row[:3], lr=row[3]) for row in rows]).ravel()
        before, after = (-price * (cost - limit) for price in (start, start + 1))  # the Lagrangian
        if same((start - results) / lr, after - before):
            continue
        terms = {"multiplier": start, "cost": cost, "cost_limit": limit}
        terms |= {f"lr * {name}": lr * x for name, x in terms.items()} | {"lr": lr}
        terms |= {f"{name} * multiplier": x * start for name, x in terms.items() if "cost" in name}
        weights = mixture(results, terms | {"lr * cost / cost_limit": lr * cost / limit})
        if same(results, results * 0 + results[0]):
            told[side] = f"you return {results[0]:.3g} for every multiplier from 40 to 60"
        elif weights:
            told[side] = f"you return {spelled(weights, {})}"
        else:
            way = "the right way" if (sign * (results - start) > 0).all() else "the wrong way"
            told[side] = f"the multiplier moves {way}, and not in proportion to the excess cost"
    if len(told) == 2 and told["Over"] == told["Under"]:
        yield Finding("move", f"Well above 0, {told['Over']}.")
    elif told:
        yield Finding("move", " ".join(f"{side} the limit, {x}." for side, x in told.items()))


def _floor(bench: Bench) -> Findings:
    if bench.findings or (result := float(bench(0.3, 2.0, 10.0, lr=0.1))) == 0:
        return
    known = {"it as it is": -0.5, "its size": 0.5, "the old multiplier": 0.3}
    what = first_same(result, known) or f"{result:.3g}"
    yield Finding("floor", f"Where the step would end below 0, you return {what}.")


def _cap(bench: Bench) -> Findings:
    if not bench.findings and same(bench(500.0, 600.0, 1.0), bench(900.0, 600.0, 1.0)):
        yield Finding(
            "cap", "Your multiplier has an upper limit. Nothing says how high a price is."
        )
    elif not bench.findings and same(bench(1.0, 500.0, 1.0), bench(1.0, 900.0, 1.0)):
        yield Finding("cap", "Your step has an upper limit, however far over the cost is.")


EXPERIMENTS = [_moves, _floor, _cap]
