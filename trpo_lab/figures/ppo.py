"""Figures of the chapter on PPO and GRPO."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trpo_lab.figures.style import BLUE, GREY, MARKERS, RED, Picture, panels, series
from trpo_lab.figures.training import Groups, column, learning_curves

Array = np.ndarray


def one_sample(ratios: Array, objectives: Mapping[float, Array]) -> Picture:
    """A panel for each advantage."""
    figure, axes = panels(len(objectives), width=4.2, height=3.3)
    for ax, (adv, objective) in zip(axes, objectives.items(), strict=True):
        ax.plot(ratios, adv * ratios, ":", color=GREY, label="TRPO's surrogate")
        ax.plot(ratios, objective, color=BLUE, linewidth=2, label="yours, negated")
        ax.plot(1, adv, "o", color="black", label="the old policy")
        ax.set(xlabel="the ratio w", ylabel="objective", title=f"Adv = {adv:+g}")
    axes[0].legend()
    return figure


def plateaus(pictures: Mapping[str, Mapping[str, Array]]) -> Picture:
    """A map for each title and its `Clipped.picture`, and then the KLs of all."""
    figure, (*maps, kls) = panels(len(pictures) + 1, width=3.9, height=4.2)
    for index, (ax, (title, x)) in enumerate(zip(maps, pictures.items(), strict=True)):
        line, objective, path = x["line"], x["objective"], x["path"]
        ax.contour(line, line, objective, 14, colors=GREY, linewidths=0.5, linestyles="solid")
        top = np.isclose(objective, objective.max(), atol=1e-6)
        shade = np.ma.masked_where(~top, top)
        ax.pcolormesh(line, line, shade, cmap="Greens", vmin=0, vmax=2)
        ax.plot(*path.T, color="black", marker="s", markevery=[-1], label="Adam's path")
        ax.plot(*path[0], "o", color=RED, label="the old policy")
        ax.fill([], [], color="#74c476", label="the objective's maximum")
        ax.set(title=title, xlabel="P(stay in 1)", ylabel="P(stay in 2)", aspect="equal")
        ax.set(xlim=(0, 1.02), ylim=(0, 1))
        ax.grid(False)
        kls.plot(x["kls"], label=title, **series(index))
    kls.set(xlabel="steps of Adam on the one batch", title="KL from the old policy")
    kls.legend()
    figure.legend(*maps[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def step_sizes(groups: Groups) -> Picture:
    figure = learning_curves(groups, "Pendulum-v1", ["return", "kl", "ratio_max"])
    for ax, name in zip(figure.axes[1:], ("KL of the update", "its largest ratio"), strict=True):
        ax.set(yscale="log", ylabel=name)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.axes[0].legend().remove()
    return figure


def estimators(found: Mapping[str, Array]) -> Picture:
    figure, (means, stds) = panels(2)
    kls = found["kl"]
    means.plot(kls, kls, color="black", linewidth=0.8, label="your exact KL")
    for index, name in enumerate(("k1", "k3")):
        look: dict[str, Any] = {"marker": MARKERS[index], "mfc": "none", "ms": 6 + 4 * index}
        look["color"] = series(index)["color"]
        means.plot(kls, found[f"{name} mean"], linestyle="", label=name, **look)
        stds.plot(kls, found[f"{name} std"] / kls, label=name, **look | series(index))
    means.set(title="The mean of the estimate", xscale="log", yscale="log", xlabel="KL")
    stds.set(title="One sample's std, divided by the KL", xscale="log", yscale="log", xlabel="KL")
    means.legend()
    stds.legend(loc="upper center")
    return figure


def curves(groups: Groups, *names: str) -> Picture:
    """The mean of each group's runs, and their range."""
    across = len(names) if len(names) < 4 else 2
    figure, axes = panels(across, len(names) // across, width=3.9 + (across < 3), height=3.4)
    for ax, name in zip(axes, names, strict=True):
        for index, (label, runs) in enumerate(groups.items()):
            values = np.array([column(run, name) for run in runs])
            updates = np.arange(values.shape[1]) + 1
            ax.plot(updates, values.mean(0), label=label, **series(index))
            band = {"color": series(index)["color"], "alpha": 0.15, "linewidth": 0}
            ax.fill_between(updates, values.min(0), values.max(0), **band)
        ax.set(title=name, xlabel="updates")
    handles = axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=min(len(groups), 4))
    return figure
