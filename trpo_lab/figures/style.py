"""One look for all figures. Series differ in line or marker as well as in colour."""

import io
from pathlib import Path
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from trpo_lab.files import write_atomic

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, RED, GREEN, ORANGE, PINK, SKY = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
)
GREY = "#555555"
_COLOURS = (BLUE, RED, GREEN, ORANGE, PINK, SKY, "black")
_LINES = ("-", "--", "-.", ":")
MARKERS = "os^Dv"


class Picture(Figure):
    """A Figure that a notebook can show without pyplot and its global state."""

    def _repr_png_(self) -> bytes:
        for ax in self.axes:
            ax.minorticks_off()  # on a log scale, they take most of the time to draw
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=90)
        return buffer.getvalue()


def panels(
    columns: int = 1, rows: int = 1, width: float = 4.6, height: float = 3.5, **options: Any
) -> tuple[Picture, list[Any]]:
    figure = Picture((width * columns, height * rows), layout="constrained", facecolor="white")
    FigureCanvasAgg(figure)
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(alpha=0.25)
    return figure, axes


def series(index: int) -> dict[str, Any]:
    return {"color": _COLOURS[index % len(_COLOURS)], "linestyle": _LINES[index % len(_LINES)]}


def save_figure(figure: Picture, path: Path) -> None:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=path.suffix[1:] or "png", dpi=120)
    write_atomic(path, buffer.getvalue())
