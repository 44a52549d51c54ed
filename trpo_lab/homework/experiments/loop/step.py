"""Catching the full step on its way into the line search, and measuring its way and its length."""

import numpy as np
import torch

from trpo_lab.homework.checks.loop.step import StepProbe
from trpo_lab.homework.exercise import Behaviour, Finding
from trpo_lab.homework.experiments.bench import Bench, Findings, multiple, same

MAX_KL, DAMPING, KEPT = 0.07, 0.6, 0.64


def _full_step(bench: Bench) -> Findings:
    H, (g, theta) = bench.positive_definite(3, 4), bench.rng.uniform(1, 2, (2, 3))
    inputs = {"theta": theta, "g": g, "H": H, "loss_bend": 1.7, "kl_bend": 20, "kept": KEPT}
    options = {"max_kl": MAX_KL, "damping": DAMPING}
    probe = StepProbe(inputs | {"options": options}, torch.float64, Behaviour())
    result = bench(*probe.args.values(), **options)
    if not probe.searched:
        yield Finding("no_search", "You do not call fns.linesearch.")
        dx = theta - result
    else:
        x0, dx = (probe.searched[name].detach().numpy() for name in ("x0", "dx"))
        if not same(x0, theta):
            yield Finding("start", "Your line search does not start from theta.")
        if not same(result, x0 - KEPT * dx):
            is_step = same(np.abs(result), np.abs(KEPT * dx))
            what = "the step, and not the new parameters" if is_step else "another point"
            yield Finding("result", f"In place of the line search's point, you return {what}.")

    def damped(amount: float) -> np.ndarray:
        return H + amount * np.eye(3)

    F = damped(DAMPING)
    matrices = {
        "": F,
        "the Hessian without damping": H,
        "the Hessian with the default damping, and not the argument": damped(0.01),
        "the Hessian with a damping of 0.1, whatever the argument": damped(0.1),
        "the Hessian with the damping added twice": damped(2 * DAMPING),
        "the Hessian of the loss, and not of the KL": damped(DAMPING) + 0.7 * H,
        "the identity, in place of F": np.eye(3),
        "the inverse of F, in place of F": np.linalg.inv(F),
    }
    solves = {name: multiple(dx, np.linalg.solve(A, g)) for name, A in matrices.items()}
    used = next((name for name, factor in solves.items() if factor), None)
    if used is None:
        if dx.any():
            yield Finding("direction", "Your full step does not lie along F^-1 g.")
        return
    if used:
        yield Finding("direction", f"Your direction solves for g with {used}.")
    if solves[used] < 0:
        yield Finding("uphill", "Your step goes up the loss. The line search subtracts its dx.")
    if not probe.searched:
        return
    shares = {name: dx @ A @ dx / 2 / MAX_KL for name, A in matrices.items()}
    exact = next((name for name, share in shares.items() if same(share, 1)), None)
    if exact not in (None, "", used):
        yield Finding("length", f"You measure the step's length with {exact}.")
    elif exact is None:
        yield Finding("length", _length(shares[used], abs(solves[used])))


def _length(share: float, factor: float) -> str:
    if same(factor, 1):
        return "Your full step is CG's solution as it is: it is not scaled to the trust region."
    if same(share * MAX_KL, 0.01):
        return "Your step is scaled to the default max_kl, whatever the argument says."
    if same(share, factor**2):
        return "Your scale is the square of the right one. The KL is quadratic in the step."
    if any(same(share, x) for x in (0.25, 0.5, 2, 4)):
        return f"The quadratic model's KL for your full step is {share:.2g} times max_kl."
    return "Your step is scaled wrongly: the quadratic model's KL for it is not max_kl."


EXPERIMENTS = [_full_step]
