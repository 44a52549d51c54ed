"""Telling a student what their two estimates are, as functions of u."""

import numpy as np

from trpo_lab.homework.exercise import Finding
from trpo_lab.homework.experiments.bench import Bench, Findings, fit, mixture, same, spelled


def _formulas(bench: Bench) -> Findings:
    u = np.append(bench.rng.uniform(0.3, 3, 10), [0.999, 1.001])
    log_p = bench.rng.uniform(-3, -1.5, len(u))
    result = bench(log_p, log_p + np.log(u))
    if result.shape != (2, len(u)):
        return
    k1, k3 = result
    terms = {"log u": np.log(u), "u": u, "1/u": 1 / u, "1": u * 0 + 1, "(log u)^2": np.log(u) ** 2}
    terms |= {"u log u": u * np.log(u), "|log u|": np.abs(np.log(u))}
    terms |= {f"p * {name}": np.exp(log_p) * terms[name] for name in ("log u", "u", "1")}
    is_of_the_form = fit(k3 + np.log(u), u - 1) is not None
    wrong = {"k1": not same(k1, -np.log(u)), "k3": not is_of_the_form or k3.min() < -1e-7}
    for name, yours in (("k1", k1), ("k3", k3)):
        if wrong[name] and (weights := mixture(yours, terms)):
            negative = " It can be negative." * bool(name == "k3" and yours.min() < -1e-7)
            formula = spelled(weights, {}).replace(" * 1 ", " ")
            yield Finding(name, f"With u = q / p, your {name} is {formula}.{negative}")
        elif wrong[name] and yours.min() == 0:
            yield Finding(name, f"Your {name} is cut off at 0, which biases it.")
        elif wrong[name] and name == "k3":
            yield Finding(name, "Your k3 is not k1 plus a multiple of (u - 1).")


EXPERIMENTS = [_formulas]
