"""Figures of the two-state problem, and of why a step in parameters is not a step in policy."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from trpo_lab.figures.style import BLUE, GREEN, GREY, MARKERS, RED, Picture, panels, series

Array = np.ndarray


def same_step(stds: Sequence[float], step: float) -> Picture:
    figure, axes = panels(len(stds), height=3, sharex=True)
    actions = np.linspace(-3, 3.5, 1300)
    for ax, std in zip(axes, stds, strict=True):
        old, new = (
            np.exp(-(((actions - mean) / std) ** 2) / 2) / std / math.sqrt(2 * math.pi)
            for mean in (0, step)
        )
        shared = math.erfc(abs(step) / std / math.sqrt(8))
        ax.plot(actions, old, label="before", **series(0))
        ax.plot(actions, new, label="after", **series(1))
        ax.fill_between(actions, np.minimum(old, new), color=GREY, alpha=0.25, label="shared")
        ax.set(title=f"std {std:g}: {shared:.0%} shared", xlabel="action", ylabel="density")
    axes[0].legend()
    figure.suptitle(f"The same step: the mean moves by {step:g}")
    return figure


def _returns(ax: Any, line: Array, returns: Array) -> None:
    a, b = line >= -3, line >= -4  # the part of the plane that paths go through
    contours = ax.contour(
        line[a], line[b], returns[b][:, a], np.arange(2, 19, 2), colors="#aaaaaa", linewidths=0.8
    )
    ax.clabel(contours, fmt="%g", fontsize=8, colors=GREY)
    ax.set(xlabel=r"$\theta_1$: logit of staying in 1", ylabel=r"$\theta_2$: logit of staying in 2")
    ax.set_aspect("equal")
    ax.grid(False)


def climbs(
    paths: Mapping[str, tuple[Array, Array]], landscape: tuple[Array, Array], best: float
) -> Picture:
    figure, (plane, curve) = panels(2, height=4.4)
    _returns(plane, *landscape)
    plane.set(xlim=(-3, 10), ylim=(-4, 10), title="Paths over the true return")
    for index, (label, (thetas, returns)) in enumerate(paths.items()):
        look = series(index) | {"marker": MARKERS[index % 5], "markersize": 4}
        plane.plot(*thetas.T, markevery=max(1, len(thetas) // 30), **look)
        result = (
            "not there after " * bool(returns[-1] < 0.95 * best) + f"{len(returns) - 1} updates"
        )
        curve.plot(returns, label=f"{label}: {result}", markevery=[-1], **look)
    curve.axhline(0.95 * best, color=GREY, linewidth=0.8)
    curve.text(0.1, 0.957 * best, "95% of the best return", color=GREY, fontsize=9)
    curve.set(xlabel="updates", ylabel="true return", title="Return after each update")
    curve.set_xscale("symlog", linthresh=1, linscale=0.3)
    curve.set(xlim=(0, None), ylim=(None, best))
    figure.legend(loc="outside lower center", ncols=min(len(paths), 3) if len(paths) != 4 else 2)
    return figure


def surrogate(wide: tuple[Array, Array], near: tuple[Array, Array]) -> Picture:
    """Each view is distances, and rows of true return, surrogate and lower bound."""
    figure, axes = panels(2)
    for ax, (distances, curves), title in zip(axes, (wide, near), ("Far", "Close up"), strict=True):
        for index, label in enumerate(("true return", "your surrogate", "lower bound")):
            ax.plot(distances, curves[index], label=label, **series(index))
        low, high = curves[:2].min(), curves[:2].max()
        ax.set_ylim(low - 0.1 * (high - low), high + 0.1 * (high - low))
        ax.axvline(0, color=GREY, linewidth=0.8)
        ax.set(title=title, xlabel="distance from the old policy", ylabel="return")
        ax.locator_params(nbins=6)
    best = near[1][2].argmax()
    axes[1].plot(near[0][best], near[1][2, best], "o", color=GREEN, label="the bound's best step")
    axes[0].legend()
    axes[1].legend()
    return figure


def overpromise(changes: Array, curves: Array) -> Picture:
    """`curves` are the true return and the surrogate, for each change of the bias."""
    figure, (ax,) = panels(width=7, height=4)
    old = np.interp(0, changes, curves[0])
    for index, label in enumerate(("true return", "your surrogate")):
        ax.plot(changes, curves[index], label=label, **series(index))
        end = changes[-1], curves[index, -1]
        look = {"color": series(index)["color"], "va": "center", "fontweight": "bold"}
        ax.annotate(f"{end[1] - old:+.1f}", end, (5, 0), textcoords="offset points", **look)
    ax.axhline(old, color=GREY, linewidth=0.8, label="the old policy's return")
    false = (curves[0] < old) & (old < curves[1])
    label = "a gain is promised, and the return falls"
    ax.fill_between(changes, *curves, where=false, color=RED, alpha=0.12, label=label)
    ax.set(xlabel="change in the bias", ylabel="return", title="One neuron, and a long step")
    ax.margins(x=0.1)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def kl_bowl(distances: Array, kls: Mapping[str, Array]) -> Picture:
    figure, axes = panels(3, width=3.3, height=3.1)
    for index, (label, values) in enumerate(kls.items()):
        slope = np.gradient(values, distances, edge_order=2)
        curves = (values, slope, np.gradient(slope, distances, edge_order=2))
        for ax, curve in zip(axes, curves, strict=True):
            ax.plot(distances, curve, label=label, **series(index))
            ax.plot(0, np.interp(0, distances, curve), "o", color=series(index)["color"])
    for ax, title in zip(axes, ("your KL", "its slope", "its curvature"), strict=True):
        ax.axhline(0, color=GREY, linewidth=0.8)
        ax.set(ylabel=title, xlabel="distance from the old policy")
    axes[0].legend()
    figure.suptitle("At the old policy (dots): zero, flat, and curved")
    return figure


def trust_region(region: Mapping[str, Any], delta: float) -> Picture:
    """`region` comes from `two_state.Around.region`."""
    figure, (ax,) = panels(width=7.8, height=5.2)
    centre, F, g = region["centre"], region["fisher"], region["gradient"]
    angles = np.linspace(0, 2 * np.pi, 200)
    unit = np.stack([np.cos(angles), np.sin(angles)], 1)

    def to_ellipse(directions: Array) -> Array:
        return directions * np.sqrt(2 * delta / (directions @ F * directions).sum(-1))[..., None]

    ellipse, plain, natural = map(to_ellipse, (unit, g, np.linalg.solve(F, g)))
    reach = 1.35 * np.abs(ellipse).max()
    ax.set(xlim=centre[0] + [-reach, reach], ylim=centre[1] + [-reach, reach], autoscale_on=False)
    lines, return_at = np.linspace(centre - reach, centre + reach, 60).T, region["return_at"]
    returns = return_at(np.stack(np.meshgrid(*lines), -1))
    contours = ax.contour(*lines, returns, 9, colors="#aaaaaa", linewidths=0.8)
    ax.clabel(contours, fmt="%g", fontsize=8, colors=GREY)
    ax.plot([], [], color="#aaaaaa", linewidth=0.8, label="true return")
    ax.contour(*np.moveaxis(region["grid"], -1, 0), region["kls"], [delta], colors="black")
    ax.plot([], [], color="black", label=r"your KL $= \delta$")
    ax.plot(*(centre + ellipse).T, "--", color=BLUE, label="Fisher ellipse")
    circle = centre + np.linalg.norm(plain) * unit
    ax.plot(*circle.T, ":", color=RED, linewidth=2, label="Euclidean circle")
    for step, colour, marker, name in ((plain, RED, "s", "plain"), (natural, BLUE, "^", "natural")):
        gain = return_at(centre + step) - return_at(centre)
        label = f"{name} gradient:\ntrue gain {gain:.2f}"
        ends = np.stack([centre, centre + step]).T
        ax.plot(
            *ends,
            color=colour,
            linewidth=2.5,
            marker=marker,
            markersize=9,
            markevery=[1],
            label=label,
        )
    ax.plot(*centre, "ko", label="old policy")
    ax.set(
        xlabel=rf"$\theta_\mathrm{{{region['names'][0]}}}$",
        ylabel=rf"$\theta_\mathrm{{{region['names'][1]}}}$",
        title=rf"The trust region at $\delta$ = {delta:g}",
    )
    ax.set_aspect("equal")
    ax.grid(False)
    figure.legend(loc="outside right center", frameon=False)
    return figure
