"""Telling a student what their two estimates are, as functions of u."""

import re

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
    fits = fit(k3 + np.log(u), u - 1) is not None
    wrong = {"k1": not same(k1, -np.log(u)), "k3": not fits or k3.min() < -1e-7}
    for name, yours in (("k1", k1), ("k3", k3)):
        if wrong[name] and (weights := mixture(yours, terms)):
            flaws = " It can be negative." * bool(name == "k3" and yours.min() < -1e-7)
            flaws += " That is not k1 plus a multiple of (u - 1)." * (name == "k3" and not fits)
            formula = re.sub(r" \* 1( |$)", r"\1", spelled(weights, {}))
            yield Finding(name, f"With u = q / p, your {name} is {formula}.{flaws}")
        elif wrong[name] and yours.min() == 0:
            yield Finding(name, f"Your {name} is cut off at 0, which biases it.")
        elif wrong[name] and name == "k3":
            yield Finding(name, "Your k3 is not k1 plus a multiple of (u - 1).")


def _far_apart(bench: Bench) -> Findings:
    log_p, gaps = np.full(2, -40.0), np.array([25.0, 35])
    for log_q in (log_p - gaps, log_p + gaps) if not bench.findings else ():
        if any(near == far for near, far in bench(log_p, log_q)):
            yield Finding("clamped", "Far from u = 1, an estimate stops changing. That biases it.")
            return


EXPERIMENTS = [_formulas, _far_apart]
