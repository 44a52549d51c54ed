"""What a failing cg or linesearch did, beside what it should have done."""

from typing import Any

import numpy as np

from trpo_lab.figures.style import BLUE, GREEN, GREY, RED, Picture, panels


def draw(sketch: dict[str, Any]) -> Picture:
    if "F" in sketch:
        from trpo_lab.figures.constraints import diagnosis

        return diagnosis(sketch)
    return cg_paths(**sketch) if "A" in sketch else trials(**sketch)


def cg_paths(A: np.ndarray, b: np.ndarray, yours: list[Any], right: list[Any]) -> Picture:
    figure, (ax,) = panels(width=6, height=4)
    ours, theirs = np.array(right), np.array(yours)
    centre, reach = ours[-1] / 2, 1.2 * np.abs(ours[-1]).max()
    in_view = theirs[np.abs(theirs - centre).max(1) < 3 * reach]
    both = np.concatenate([ours, in_view])
    low, high = both.min(0) - reach / 4, both.max(0) + reach / 4
    grid = np.stack(np.meshgrid(*np.linspace(low, high, 60).T), -1)
    height = ((grid - ours[-1]) @ A * (grid - ours[-1])).sum(-1) ** 0.5
    ax.contour(*grid.T, height.T, 12, colors=GREY, linewidths=0.5, alpha=0.5)
    ax.plot(*ours.T, "o-", color=BLUE, linewidth=3, markersize=9, alpha=0.6, label="a right cg")
    ax.plot(*theirs.T, "s--", color=RED, markersize=4, label="yours, for cg_iters = 0, 1, 2, ...")
    for k, x in enumerate(theirs[:4]):
        if k == 0 or not np.allclose(x, theirs[k - 1]):
            ax.annotate(str(k), x, (6, 6), textcoords="offset points", color=RED)
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), xlabel="x[0]", ylabel="x[1]")
    ax.set_title("Two unknowns: two iterations should reach the centre")
    ax.grid(False)
    ax.legend()
    return figure


def trials(
    gain: np.polynomial.Polynomial,
    needed: float,
    ratio: float,
    tried: list[float],
    kept: float | None,
) -> Picture:
    figure, (ax,) = panels(width=6, height=4)
    fractions = np.array(tried)
    t = np.linspace(min(0, *tried, kept or 0) - 0.05, max(1, *tried, kept or 0) + 0.05, 200)
    ax.plot(t, -gain(t), color=GREY, label="f along the step")
    ax.plot(t[t >= 0], -needed * t[t >= 0], ":", color=GREEN, label="low enough to accept")
    right = ratio ** np.arange(4)
    ax.plot(
        right, -gain(right), "o", color=BLUE, ms=11, mfc="none", label="a right search's trials"
    )
    ax.plot(fractions, -gain(fractions), "s", color=RED, markersize=4, label="your trials")
    for k, x in enumerate(fractions):
        ax.annotate(str(k), (x, -gain(x)), (-4, 10), textcoords="offset points", color=RED)
    if kept is not None:
        ax.plot(kept, -gain(kept), "x", color="black", markersize=13, label="what you return")
    ax.set(xlabel="fraction of dx subtracted from x0", ylabel="f - f(x0)")
    ax.set_title(f"Your search, with backtrack_ratio = {ratio}")
    ax.legend()
    return figure
