"""Figures of the chapter on constraints. What is over the limit is always shaded."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.patches import Circle, Patch

from trpo_lab.figures.style import BLUE, GREEN, GREY, RED, Picture, panels, series
from trpo_lab.figures.training import Groups, learning_curves
from trpo_lab.rl.point_circle import RADIUS, STRIP

Array = np.ndarray
_UNSAFE: dict[str, Any] = {"color": RED, "alpha": 0.12}


def cases(cuts: Mapping[str, Mapping[str, Any]]) -> Picture:
    """A panel for each title, and its arguments of `_cut`."""
    figure, axes = panels(len(cuts), width=3.6, height=4.7, sharey=True)
    for ax, (title, cut) in zip(axes, cuts.items(), strict=True):
        _cut(ax, **cut)
        ax.set_title(f"{title}\nc = {cut['c']:.2f}")
        ax.label_outer()
    _legend(figure, axes[0], "predicted to be over the limit", 3)
    return figure


def diagnosis(cut: Mapping[str, Any]) -> Picture:
    figure, (ax,) = panels(width=6, height=5)
    _cut(ax, **cut)
    ax.set_title("Another problem than the one below, with two parameters")
    _legend(figure, ax, "where b.d is under c", 2)
    return figure


def _cut(
    ax: Any, F: Array, g: Array, b: Array, c: float, delta: float, d: Any, best: Any = None
) -> None:
    turn = np.linspace(0, 2 * np.pi, 721)
    edge = (
        np.linalg.solve(np.linalg.cholesky(F).T, [np.cos(turn), np.sin(turn)]) * (2 * delta) ** 0.5
    )
    reach = 1.5 * np.abs(edge).max()
    line = np.linspace(-reach, reach, 2)
    grid = np.stack(np.meshgrid(line, line), -1)
    ax.contour(line, line, grid @ g, 10, colors="#bbbbbb", linewidths=0.6, linestyles="solid")
    ax.contourf(line, line, grid @ b, [-1e9, c], colors=RED, alpha=_UNSAFE["alpha"])
    ax.contour(line, line, grid @ b, [c], colors=RED, linestyles="solid")
    ax.plot(*edge, color=BLUE, label="the KL limit")
    ax.plot([], [], color="#bbbbbb", linewidth=0.6, label="equal gain (highest at TRPO's step)")
    ax.plot(*edge[:, (g @ edge).argmax()], "o", color=BLUE, ms=11, mfc="none", label="TRPO's step")
    if best is not None:
        ax.plot(*best, "*", color=GREEN, markersize=15, label="the right step")
    if d is not None:
        label = "your step" if np.isfinite(d).all() else "you give no step"
        ax.plot(*np.c_[[0, 0], d], "s-", color="black", ms=5, markevery=[1], label=label)
    ax.plot(0, 0, ".", color="black")
    ax.set(xlim=line, ylim=line, xlabel="d[0]", ylabel="d[1]", aspect="equal")
    ax.grid(False)


def _legend(figure: Picture, ax: Any, unsafe: str, columns: int) -> None:
    handles = [*ax.get_legend_handles_labels()[0], Patch(label=unsafe, **_UNSAFE)]
    figure.legend(handles=handles, loc="outside lower center", ncols=columns)


def paths(walked: Mapping[str, Any], corners: Array, best: Any) -> Picture:
    """`walked` holds `exact.Path`s, and `best` is an `exact.Optimum`."""
    figure, (plane, gains, costs) = panels(3, width=3.9, height=4.3)
    plane.fill(*corners.T, fill=False, color=GREY, linewidth=0.8, label="all policies")
    for index, (label, path) in enumerate(walked.items()):
        width = {"linewidth": 7 / 2**index, "alpha": 1 if index else 0.35}  # they overlap
        plane.plot(path.costs, path.returns, label=label, color=series(index)["color"], **width)
        gains.plot(path.returns, **series(index))
        costs.plot(path.costs, **series(index))
    star = {"color": "black", "markersize": 16, "mfc": "none"}
    plane.plot(best.limit, best.value, "*", label="the best safe policy", **star)
    plane.axvspan(best.limit, 10, linewidth=0, **_UNSAFE)
    plane.set(xlabel="true cost", ylabel="true return", title="The paths", xlim=(0, 10))
    plane.set_ylim(7, None)
    gains.axhline(best.value, color="black", linewidth=0.8)
    gains.set(xlabel="updates", title="True return (line: the best safe one)")
    costs.set(xlabel="updates", title="True cost")
    _over(costs, best.limit)
    _legend(figure, plane, "over the limit", 6)
    return figure


def _over(ax: Any, limit: float) -> None:
    top = max(ax.get_ylim()[1], 1.2 * limit)
    ax.axhspan(limit, top, linewidth=0, **_UNSAFE)
    ax.set_ylim(None, top)


def prices(values: Sequence[float], ends: Array, limit: float) -> Picture:
    """`ends` is the last return and cost at each price: (prices, 2)."""
    figure, axes = panels(2)
    for ax, numbers, name in zip(axes, ends.T, ("return", "cost"), strict=True):
        ax.plot(values, numbers, "o:", color=BLUE, label="TRPO with a penalty")
        ax.set(xlabel="the fixed price of a unit of cost", title=f"The {name} after training")
    _over(axes[1], limit)
    _legend(figure, axes[0], "over the limit", 2)
    return figure


def swings(walked: Mapping[str, Any], best: Any) -> Picture:
    figure, (costs, multipliers) = panels(2, height=3.8)
    for index, (label, path) in enumerate(walked.items()):
        costs.plot(path.costs, label=label, **series(index))
        multipliers.plot(path.multipliers, **series(index))
    multipliers.axhline(best.price, color="black", linewidth=0.8)
    costs.set(xlabel="updates", title="True cost")
    multipliers.set(xlabel="updates", title="Your multiplier (line: the right price)")
    _over(costs, best.limit)
    _legend(figure, costs, "over the limit", 4)
    return figure


def curves(groups: Groups, limit: float, *more: str) -> Picture:
    """The return, the cost, and any `more` columns of the log."""
    figure = learning_curves(groups, "PointCircle-v0", ["return", "cost", *more])
    _over(figure.axes[1], limit)
    return figure


def tracks(episodes: Mapping[str, Array]) -> Picture:
    """For each title, positions: (steps, episodes, 2)."""
    figure, axes = panels(len(episodes), width=3.3, height=4, sharey=True)
    reach = 1.6 * RADIUS
    for ax, (title, positions) in zip(axes, episodes.items(), strict=True):
        for side in (-1, 1):
            ax.axvspan(side * STRIP, side * reach, linewidth=0, **_UNSAFE)
        lines = ax.plot(positions[..., 0], positions[..., 1], color=BLUE, linewidth=0.8, alpha=0.6)
        lines[0].set_label("episodes")
        look = {"fill": False, "linestyle": "--", "zorder": 3, "label": "where it pays best"}
        ax.add_patch(Circle((0, 0), RADIUS, **look))
        ax.set(title=title, xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
        ax.grid(False)
    _legend(figure, axes[0], "each step here costs 1", 3)
    return figure
