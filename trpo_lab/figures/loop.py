"""Figures of the chapter on the whole loop."""

from collections.abc import Mapping, Sequence

import numpy as np

from trpo_lab.figures.style import MARKERS, Picture, panels, series

Array = np.ndarray


def time_limits(limits: Sequence[int], learnt: Mapping[str, Array], true: float) -> Picture:
    figure, (ax,) = panels(width=6.2)
    ax.axhline(true, color="black", linewidth=0.8, label="the true value")
    for index, (flag, values) in enumerate(learnt.items()):
        label = f"the time limit counts as {flag}"
        ax.plot(limits, values, label=label, marker=MARKERS[index], **series(index))
    ax.set(xscale="log", xlabel="time limit, in steps", ylabel="the critic's value")
    ax.set(ylim=(0, 1.1 * true), title="What a critic learns, where each step pays 1")
    ax.legend()
    return figure


def trade_off(lams: Array, critics: Mapping[str, Array], samples: int) -> Picture:
    """For each critic, the squared bias and the variance: (2, lams)."""
    figure, axes = panels(3, width=3.7, height=3.8)
    for index, (label, (bias, variance)) in enumerate(critics.items()):
        error = bias + variance / samples
        axes[0].plot(lams, bias, label=label, **series(index))
        axes[1].plot(lams, variance, **series(index))
        best = {"marker": MARKERS[index], "markevery": [error.argmin()], "clip_on": False}
        axes[2].plot(lams, error, **series(index) | best)
    titles = (
        "Squared bias",
        "Variance",
        f"Squared error of a mean of {samples}\n(marked: the least)",
    )
    for ax, title in zip(axes, titles, strict=True):
        ax.set(xlabel="λ", title=title)
    figure.legend(loc="outside lower center", ncols=3, title="the critic")
    return figure


def almost(curves: Mapping[str, Array], best: float) -> Picture:
    """For each title, the true returns: (seeds, iterations)."""
    figure, axes = panels(len(curves), width=5, sharey=True)
    for index, (ax, (title, runs)) in enumerate(zip(axes, curves.items(), strict=True)):
        colour = series(index)["color"]
        ax.plot(runs.T, color=colour, linewidth=0.6, alpha=0.4)[0].set_label("single runs")
        ax.plot(runs.mean(0), color=colour, linewidth=2.5, label="their mean")
        ax.axhline(best, color="black", linewidth=0.8, label="the best policy")
        ax.set(title=title, xlabel="updates")
        ax.legend(loc="lower right")
    axes[0].set_ylabel("true return")
    return figure
