"""What only a notebook can show: a slider, a live curve, an animation, source code."""

import gc
import inspect
import time
import traceback
from base64 import b64encode
from collections.abc import Callable
from html import escape
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import Code, DisplayHandle, Image, Markdown, display

from trpo_lab.errors import LabError
from trpo_lab.figures.style import Picture
from trpo_lab.figures.training import learning_curves
from trpo_lab.homework import toggle
from trpo_lab.homework.assignment import current
from trpo_lab.rl.envs import name_of
from trpo_lab.rl.metrics import GLOSSARY, Row
from trpo_lab.runs import video
from trpo_lab.runs.evaluation import FIRST_SEED
from trpo_lab.runs.log import Run
from trpo_lab.train import Callback, Trainer


def welcome() -> None:
    gc.freeze()  # or the collector goes through all of torch's objects, again and again
    if shell := get_ipython():
        shell.set_custom_exc((KeyboardInterrupt,), _interrupted)
    names = [exercise.name for exercise in current().graded]
    if on := sorted(toggle.switched_on(names), key=names.index):
        print(f"SOLUTIONS ARE ON. The reference stands in for blank exercises: {', '.join(on)}.")
    else:
        print("The set-up works. On to part 1.")


def _interrupted(shell: Any, kind: type, error: Any, stack: Any, tb_offset: Any = None) -> None:
    """Show the student's own lines, in place of the whole stack of the lab and torch."""
    own = [(f, n) for f, n in traceback.walk_tb(stack) if _is_the_students(f.f_globals)]
    places = traceback.StackSummary.extract(iter(own[-3:]))
    lines = [
        f"  line {x.lineno}, in {x.name.replace('<module>', 'this cell')}:  {x.line}"
        for x in places
    ]
    error._render_traceback_ = lambda: [
        "Interrupted. Your variables and functions are kept.",
        *lines,
    ]
    shell.showtraceback((kind, error, stack))


def _is_the_students(scope: dict[str, Any]) -> bool:
    return "__file__" not in scope or scope["__file__"].endswith("exercises.py")


def slider(draw: Callable[[float], Picture], name: str, values: list[float], first: float) -> None:
    """All pictures are drawn now and stored in the notebook, so the slider needs no kernel."""
    values = sorted({*values, first})
    labels = [escape(f"{name} = {value:g}") for value in values]
    pictures = [b64encode(draw(value)._repr_png_()).decode() for value in values]
    start = values.index(first)
    frames = [
        f'<div class="frame"{" hidden" * (i != start)}>{label}<br>'
        f'<img alt="The picture for {label}" src="data:image/png;base64,{picture}"></div>'
        for i, (label, picture) in enumerate(zip(labels, pictures, strict=True))
    ]
    move = (
        "this.parentNode.querySelectorAll('.frame').forEach((x, i) => x.hidden = i != this.value)"
    )
    control = (
        f'<input type="range" min="0" max="{len(values) - 1}" value="{start}" autocomplete="off" '
        f'aria-label="{escape(name)}" oninput="{move}">'
    )
    html = f"<div>{control}{''.join(frames)}</div>"
    display({"text/html": html, "image/png": pictures[start]}, raw=True)


def live_curve(title: str = "") -> Callback:
    """A callback that redraws the learning curve every two seconds."""
    picture, drawn_at = DisplayHandle(), 0.0

    def redraw(trainer: Trainer, row: Row) -> None:
        nonlocal drawn_at
        if time.monotonic() - drawn_at > 2 or row["iteration"] == trainer.settings.iterations:
            label = "your TRPO" if trainer.settings.method == "trpo" else trainer.settings.method
            figure = learning_curves({label: [trainer.history]}, title or name_of(trainer.env))
            (picture.update if drawn_at else picture.display)(figure)
            drawn_at = time.monotonic()

    return redraw


def result(run: Run) -> Image:
    """The score, and an episode each of the untrained and the trained policy from one start."""
    if not isinstance(run, Run):
        raise LabError("Give one run: what `run` returns, or one of a comparison's `runs`.")
    print(f"{run.describe()} Evaluation takes the most likely action; the curve, sampled ones.")
    alt = f"{run.summary['env']}, before and after training"
    gif = video.before_and_after(run, FIRST_SEED)
    return Image(gif, metadata={"alt": alt})  # Colab's Image has no alt=


def glossary(*names: str) -> Markdown:
    rows = [f"| `{name}` | {GLOSSARY[name].replace('||', '‖')} |" for name in names or GLOSSARY]
    return Markdown("\n".join(["| metric | meaning |", "|:--|:--|", *rows]))


def source(function: Any) -> Code:
    return Code(inspect.getsource(function), language="python")
