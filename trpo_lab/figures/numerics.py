"""Figures of the Fisher products, conjugate gradients and the line search."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from trpo_lab.figures.style import BLUE, GREEN, GREY, MARKERS, ORANGE, RED, Picture, panels, series

Array = np.ndarray


def finite_diff_errors(epsilons: Sequence[float], errors: Mapping[str, Sequence[float]]) -> Picture:
    figure, (ax,) = panels(width=6.5)
    for index, (name, values) in enumerate(errors.items()):
        ax.loglog(epsilons, values, label=name, marker=MARKERS[index], **series(index))
    ax.axvline(1e-5, color=GREY, linewidth=0.8, label="the default eps")
    ax.set(
        xlabel="eps", ylabel="relative error", title="Your finite difference, against the dense F"
    )
    ax.legend()
    return figure


def product_costs(costs: Mapping[str, Array]) -> Picture:
    figure, (time, error) = panels(2, height=3.2)
    sizes = costs["parameters"]
    time.loglog(sizes, costs["dense"], marker="o", label="forming F", **series(0))
    time.loglog(sizes, costs["product"], marker="s", label="your product", **series(1))
    time.set(ylabel="seconds", title="Cost")
    time.legend()
    error.loglog(sizes, costs["error"].clip(1e-17), marker="s", **series(1))
    error.set(ylabel="relative error", ylim=(1e-18, 1), title="Your product against the dense F")
    for ax in (time, error):
        ax.set_xticks(sizes, [f"{n:.0f}" for n in sizes])
        ax.set_xticks([], minor=True)
        ax.set_xlabel("parameters")
    return figure


def solvers(A: Array, b: Array, paths: Mapping[str, Array], shares: Mapping[str, Array]) -> Picture:
    figure, (plane, real) = panels(2, height=4)
    solution, points = np.linalg.solve(A, b), np.concatenate(list(paths.values()))
    margin = 0.15 * np.ptp(points, axis=0).max()
    middle, reach = (points.min(0) + points.max(0)) / 2, np.ptp(points, axis=0).max() / 2 + margin
    lines = np.linspace(middle - reach, middle + reach, 100).T
    gaps = np.stack(np.meshgrid(*lines), -1) - solution
    plane.contour(*lines, np.sqrt((gaps @ A * gaps).sum(-1)), 10, colors="#bbbbbb", linewidths=0.8)
    for index, name in enumerate(paths):
        look = series(index) | {"marker": MARKERS[index], "markersize": 4, "label": name}
        plane.plot(*paths[name].T, **look)
        real.plot(np.arange(1, len(shares[name]) + 1), shares[name], **look)
    plane.plot(*solution, "k*", markersize=13, label="solution")
    plane.set(xlabel="$x_1$", ylabel="$x_2$", title="Two states: solving F x = (1, 1)")
    plane.grid(False)
    plane.set_aspect("equal")
    plane.legend(handles=plane.lines[-1:], loc="upper left", fontsize=9)
    real.set(xlabel="iterations", ylabel="share of the exact solution's gain", ylim=(0, 1.1))
    real.set_title("A neural policy")
    for k in (k for k in (1, 3, 10) if k <= len(shares["conjugate gradients"])):
        share = shares["conjugate gradients"][k - 1]
        real.annotate(f"{share:.0%}", (k, share), (-6, 7), textcoords="offset points", color=BLUE)
    real.locator_params(axis="x", integer=True)
    real.legend(loc="lower right", fontsize=9)
    return figure


def damping(steps: Mapping[str, Array], usual: float) -> Picture:
    figure, (spectrum, kl) = panels(2)
    eigenvalues = steps["eigenvalues"].clip(1e-16)
    spectrum.semilogy(eigenvalues, label="F", **series(0))
    spectrum.semilogy(eigenvalues + usual, label=f"F + {usual:g} I", **series(1))
    spectrum.set(xlabel="eigenvalues, largest first", ylabel="curvature", title="The spectrum")
    spectrum.legend()
    kl.loglog(steps["dampings"], steps["ratios"], marker="o", label="full step", **series(0))
    kl.axhline(1, color=GREY, linestyle="--", label="as the model predicts")
    kl.set(xlabel="damping", ylabel=r"true KL / $\delta$", title="The step that your CG finds")
    kl.legend()
    return figure


def line_search(search: Mapping[str, Any]) -> Picture:
    """`search` comes from `neural.line_search`."""
    figure, (gain, kl, truth) = panels(3, width=3.6, height=4.1)
    fractions, step, settings = search["fractions"], search["step"], search["settings"]
    predicted = search["expected"] * fractions
    gain.plot(fractions, predicted, "--", color=GREY, label="predicted gain")
    gain.plot(fractions, search["gains"], color=BLUE, label="actual gain")
    gain.plot(fractions, settings.accept_ratio * predicted, ":", color="black", label="accept line")
    gain.set(ylabel="fall in the surrogate loss")
    kl.plot(fractions, search["kls"], color=BLUE, label="true KL")
    kl.plot(fractions, settings.max_kl * fractions**2, "--", color=GREY, label="quadratic model")
    kl.axhline(settings.kl_slack * settings.max_kl, color="black", linestyle=":", label="KL limit")
    kl.set(ylabel="KL")
    kl.set(yscale="log", ylim=(settings.max_kl / 100, None))
    tried, returns = np.array(sorted(search["returns"].items())).T
    truth.plot(tried, returns, color=BLUE, label="measured by running it")
    truth.axhline(returns[0], color=GREY, linestyle="--", label="the old policy's")
    truth.set(ylabel="episode return, unseen by the search")
    for ax in (gain, kl, truth):
        ax.set_xlabel("fraction of the full step")
        ax.legend(fontsize=9)
    looks = {"accepted": (GREEN, "o"), "KL over the limit": (RED, "X")}
    marks = {}
    for k, trial in enumerate(step.trials):
        accepted = step.outcome == "accepted" and trial is step.trials[-1]
        why = "accepted" if accepted else trial.refusal
        colour, marker = looks.get(why, (ORANGE, "s"))
        heights = trial.improvement, trial.kl, np.interp(trial.fraction, tried, returns)
        for ax, height in zip((gain, kl, truth), heights, strict=True):
            (marks[why],) = ax.plot(trial.fraction, height, marker, color=colour, markersize=9)
            ax.annotate(
                k, (trial.fraction, height), (-3, 8), textcoords="offset points", fontsize=9
            )
    labels = [why if why == "accepted" else f"refused: {why}" for why in marks]
    figure.legend(marks.values(), labels, loc="outside lower center", ncols=3)
    figure.suptitle("Your line search on a real batch; trials are numbered")
    return figure
