"""Learning curves and dashboards."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import EngFormatter, MaxNLocator

from trpo_lab.errors import LabError
from trpo_lab.figures.style import BLUE, GREY, MARKERS, RED, Picture, panels, series
from trpo_lab.rl.metrics import GLOSSARY, plain

History = Sequence[Mapping[str, Any]]
Groups = Mapping[str, Sequence[History]]  # label -> one history for each seed
Band = Callable[[np.ndarray], tuple[np.ndarray, ...]]  # (seeds, points) -> line, bottom, top
MOST_PANELS = 12
_BAND = " (line: median of seeds; band: worst to best)"
_STEP_SIZES = {"lr": "learning rate", "max_kl": r"KL limit $\delta$"}


def column(history: History, name: str) -> np.ndarray:
    """With nan where a row has no number of that name."""
    cells = [plain(row.get(name)) for row in history]
    return np.array([np.nan if isinstance(x, str) else x for x in cells], dtype=float)


def columns_of(groups: Groups) -> list[str]:
    """Those that hold a number."""
    runs = [run for runs in groups.values() for run in runs]
    names = dict.fromkeys(name for run in runs for row in run for name in row)
    return [name for name in names if any(np.isfinite(column(run, name)).any() for run in runs)]


def extremes(values: np.ndarray) -> tuple[np.ndarray, ...]:
    return np.median(values, 0), values.min(0), values.max(0)


def learning_curves(
    groups: Groups, title: str, columns: Sequence[str] = (), band: Band = extremes
) -> Picture:
    """A panel for each column: by default the return, the cost, and those of the user's own."""
    known = columns_of(groups)
    if unknown := [name for name in columns if name not in (*known, "return")]:
        raise LabError(f"No run has numbers under {unknown[0]}. There are: {', '.join(known)}.")
    own = [name for name in known if name == "cost" or name not in (*GLOSSARY, "version")]
    names = columns or ["return", *own][:MOST_PANELS]
    across = len(names) if len(names) <= 3 else 2 if len(names) == 4 else 3
    width, height = (7, 3.8) if across == 1 else (4.2, 3)
    figure, axes = panels(across, -(-len(names) // across), width, height)
    for ax, name in zip(axes, names, strict=False):
        _bands(ax, groups, name, band, legend=ax is axes[0])
        ax.set_ylabel("return in training" if name == "return" else name, parse_math=False)
    for ax in axes[len(names) :]:
        ax.remove()
    heading: Any = axes[0].set_title if across == 1 else figure.suptitle
    heading(_titled(title, groups) if band is extremes else title, parse_math=False)
    return figure


def _titled(title: str, groups: Groups) -> str:
    several = any(len(runs) > 1 for runs in groups.values())
    return title + _BAND * several


def _bands(ax: Any, groups: Groups, name: str, band: Band, legend: bool) -> None:
    for index, (label, runs) in enumerate(groups.items()):
        # In some batches no episode ends, and seeds differ a little in their step counts.
        known = [(column(run, "env_steps"), column(run, name)) for run in runs]
        known = [(x[np.isfinite(y)], y[np.isfinite(y)]) for x, y in known if np.isfinite(y).any()]
        if not known:
            why = "no episode has ended" if name == "return" else "not logged"
            ax.plot([], [], label=f"{label} ({why})", **series(index))
            continue
        steps = max((x for x, _ in known), key=len)
        middle, low, high = band(np.array([np.interp(steps, x, y) for x, y in known]))
        marker = "o" if len(steps) == 1 else ""
        ax.plot(steps, middle, label=label, marker=marker, **series(index))
        colour = series(index)["color"]
        ax.fill_between(steps, low, high, color=colour, alpha=0.15, linewidth=0)
    _steps_axis(ax)
    for text in ax.legend(fontsize=9).get_texts() if legend else ():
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
        ax.set_ylabel(_title(name))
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
            ax.set_title(_title(name) if row == 0 else "")
            if name == "return":
                ax.set_ylabel(label, fontweight="bold")
                ax.set_ylim(0, 1.05 * max(np.nanmax(column(h, name)) for h in runs.values()))
    for ax in axes[-len(names) :]:
        _steps_axis(ax)
    return figure


def _title(name: str) -> str:
    return "KL" if name == "kl" else name.replace("_", " ")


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


def step_sizes(scans: Mapping[str, Any]) -> Picture:
    """A panel for each method's `experiments.Scan`."""
    figure, axes = panels(len(scans), width=2.7, height=3.3, sharey=True)
    for index, (ax, (method, scan)) in enumerate(zip(axes, scans.items(), strict=True)):
        _scan_band(ax, index, method, scan.values, scan.returns)
        ax.set(xlabel=_STEP_SIZES.get(scan.setting, scan.setting), title=method, ylim=(0, 510))
    axes[0].set_ylabel("return after ten batches")
    figure.suptitle("CartPole" + _BAND)
    return figure


def limit_kept(scans: Mapping[str, Any]) -> Picture:
    """Scans over max_kl: what each method earned, and how far it overstepped."""
    figure, (returns, kls) = panels(2)
    for index, (label, scan) in enumerate(scans.items()):
        _scan_band(returns, index, label, scan.values, scan.returns)
        _scan_band(kls, index, label, scan.values, scan.largest_kls / np.c_[scan.values])
    kls.axhline(1, color=GREY, linewidth=0.8)
    returns.set(xlabel=_STEP_SIZES["max_kl"], ylabel="return after ten batches", ylim=(0, 510))
    kls.set(xlabel=_STEP_SIZES["max_kl"], ylabel=r"largest KL of a step / $\delta$", yscale="log")
    kls.legend()
    figure.suptitle("CartPole" + _BAND)
    return figure


def _scan_band(
    ax: Any, index: int, label: str, values: Sequence[float], scores: np.ndarray
) -> None:
    values, scores = sorted(values), scores[np.argsort(values)]
    ax.semilogx(
        values, np.median(scores, 1), marker=MARKERS[index % 5], label=label, **series(index)
    )
    colour = series(index)["color"]
    ax.fill_between(values, scores.min(1), scores.max(1), color=colour, alpha=0.15, linewidth=0)
