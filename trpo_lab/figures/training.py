"""Learning curves and dashboards."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import EngFormatter, MaxNLocator

from trpo_lab.figures.style import BLUE, GREY, MARKERS, RED, Picture, panels, series

History = Sequence[Mapping[str, Any]]
Groups = Mapping[str, Sequence[History]]  # label -> one history for each seed


def column(history: History, name: str) -> np.ndarray:
    return np.array([row[name] for row in history], dtype=float)


def learning_curves(groups: Groups, title: str) -> Picture:
    figure, (ax,) = panels(width=7, height=3.8)
    _bands(ax, groups, "return")
    ax.set_ylabel("return in training")
    ax.set_title(_titled(title, groups), parse_math=False)
    return figure


def return_and_kl(groups: Groups, title: str) -> Picture:
    figure, (left, right) = panels(2)
    _bands(left, groups, "return")
    left.set_ylabel("return in training")
    _bands(right, groups, "kl")
    right.set(ylabel="KL of each step", yscale="log")
    right.get_legend().remove()
    figure.suptitle(_titled(title, groups))
    return figure


def _titled(title: str, groups: Groups) -> str:
    several = any(len(runs) > 1 for runs in groups.values())
    return title + " (line: median of seeds; band: worst to best)" * several


def _bands(ax: Any, groups: Groups, name: str) -> None:
    for index, (label, runs) in enumerate(groups.items()):
        # In some batches no episode ends, and seeds differ a little in their step counts.
        known = [(column(run, "env_steps"), column(run, name)) for run in runs]
        known = [(x[np.isfinite(y)], y[np.isfinite(y)]) for x, y in known if np.isfinite(y).any()]
        if not known:
            ax.plot([], [], label=f"{label} (no episode has ended)", **series(index))
            continue
        steps = max((x for x, _ in known), key=len)
        values = np.array([np.interp(steps, x, y) for x, y in known])
        marker = "o" if len(steps) == 1 else ""
        ax.plot(steps, np.median(values, 0), label=label, marker=marker, **series(index))
        colour = series(index)["color"]
        ax.fill_between(steps, values.min(0), values.max(0), color=colour, alpha=0.15, linewidth=0)
    _steps_axis(ax)
    for text in ax.legend(fontsize=9).get_texts():
        text.set_parse_math(False)  # labels may be the names of users' folders


def _steps_axis(ax: Any) -> None:
    ax.set_xlabel("environment steps")
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))


def dashboard(history: History, title: str) -> Picture:
    """One run, in six panels."""
    figure, axes = panels(3, 2, width=3.4, height=2.6)
    names = ("return", "kl", "improvement", "entropy", "explained_variance", "backtracks")
    for ax, name in zip(axes, names, strict=True):
        _panel(ax, history, name, legend=True)
        ax.set_ylabel(name.replace("_", " "))
        _steps_axis(ax)
    figure.suptitle(title)
    return figure


def line_up(runs: Mapping[str, History]) -> Picture:
    """Several runs, a row each."""
    names = ("return", "kl", "improvement", "explained_variance")
    figure, axes = panels(len(names), len(runs), width=2.7, height=1.7, sharex=True)
    for row, (label, history) in enumerate(runs.items()):
        for ax, name in zip(axes[row * len(names) :], names, strict=False):
            _panel(ax, history, name, legend=row == 0)
            ax.set_title(name.replace("_", " ") if row == 0 else "")
            if name == "return":
                ax.set_ylabel(label, fontweight="bold")
                ax.set_ylim(0, 1.05 * max(np.nanmax(column(h, name)) for h in runs.values()))
    for ax in axes[-len(names) :]:
        _steps_axis(ax)
    return figure


def _panel(ax: Any, history: History, name: str, legend: bool) -> None:
    steps = column(history, "env_steps")
    if name == "improvement":
        ax.plot(steps, column(history, "expected_improvement"), "--", color=RED, label="expected")
    values = column(history, "actual_improvement" if name == "improvement" else name)
    known = np.isfinite(values)
    label = {"improvement": "actual", "kl": "step"}.get(name)
    ax.plot(
        steps[known], values[known], "." if name == "backtracks" else ".-", color=BLUE, label=label
    )
    if name == "kl":
        limit = column(history, "max_kl")
        ax.plot(steps, limit, "--", color=GREY, label="limit")
        ax.set_ylim(-0.05 * limit.max(), 1.3 * max(limit.max(), values.max()))
    elif name == "explained_variance":
        ax.set_ylim(-0.5, 1.05)
    elif name == "backtracks":
        ax.set_ylim(-0.2, max(2, values.max()) + 0.2)
        ax.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    if legend and label:
        ax.legend(fontsize=8)


def step_size_scan(
    results: Mapping[str, tuple[str, Sequence[float], np.ndarray]], ylabel: str, title: str
) -> Picture:
    """A panel a method: (name of its step size, sizes, scores as sizes x seeds)."""
    figure, axes = panels(len(results), width=3.4, height=3.3, sharey=True)
    for index, (method, (xlabel, sizes, scores)) in enumerate(results.items()):
        ax, colour = axes[index], series(index)["color"]
        ax.plot(sizes, np.median(scores, 1), marker=MARKERS[index], **series(index))
        ax.fill_between(sizes, scores.min(1), scores.max(1), color=colour, alpha=0.15, linewidth=0)
        ax.set(xscale="log", xlabel=xlabel, title=method)
    axes[0].set_ylabel(ylabel)
    figure.suptitle(f"{title} (line: median of seeds; band: worst to best)")
    return figure
