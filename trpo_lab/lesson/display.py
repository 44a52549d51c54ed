"""What only a notebook can show: a slider, a live curve, an animation, source code."""

import inspect
import os
import time
from collections.abc import Callable
from typing import Any

from IPython.display import Code, DisplayHandle, Image, Markdown, display

from trpo_lab.figures.animation import side_by_side
from trpo_lab.figures.style import Picture
from trpo_lab.figures.training import learning_curves
from trpo_lab.homework import toggle
from trpo_lab.homework.assignment import current
from trpo_lab.rl.envs import make_env
from trpo_lab.rl.policies import Policy
from trpo_lab.rl.record import GLOSSARY, Row
from trpo_lab.rl.torch_state import seeded
from trpo_lab.runs.evaluation import play
from trpo_lab.runs.log import Run
from trpo_lab.settings import Settings
from trpo_lab.train import Callback, Trainer


def welcome() -> None:
    names = [exercise.name for exercise in current().graded]
    if on := sorted(toggle.switched_on(names), key=names.index):
        print(f"SOLUTIONS ARE ON. The reference stands in for blank exercises: {', '.join(on)}.")
    else:
        print("The set-up works. On to part 1.")


def slider(draw: Callable[[float], Picture], name: str, values: list[float], first: float) -> None:
    """Redraw as a slider moves. Where widgets do not run, the still picture stays."""
    picture = display(draw(first), display_id=True)
    if os.environ.get("TRPO_LAB_STILL"):
        return
    try:
        from ipywidgets import SelectionSlider
    except ImportError:
        return print("For a slider, install ipywidgets. Or change the last argument and rerun.")
    control = SelectionSlider(
        options=values, value=first, description=name, continuous_update=False
    )
    control.observe(lambda change: picture.update(draw(change.new)), "value")
    display(control)


def live_curve(title: str) -> Callback:
    """A callback that redraws the learning curve about once a second."""
    picture, drawn_at = DisplayHandle(), 0.0

    def redraw(trainer: Trainer, row: Row) -> None:
        nonlocal drawn_at
        if time.monotonic() - drawn_at > 1 or row["iteration"] == trainer.settings.iterations:
            figure = learning_curves({"your TRPO": [trainer.history]}, title)
            (picture.update if drawn_at else picture.display)(figure)
            drawn_at = time.monotonic()

    return redraw


def result(run: Run) -> Image:
    """The score, and an episode each of the untrained and the trained policy from one start."""
    name, settings = run.summary["env"], Settings(**run.summary["settings"])
    print(f"{run.describe()} Evaluation takes the most likely action; the curve, sampled ones.")
    with make_env(name) as env, seeded(settings.seed):
        untrained = Policy(env.observation_space, env.action_space, settings)
        episodes = [play(policy, env, lambda obs: obs, 199) for policy in (untrained, run.policy)]
    return Image(side_by_side(name, *episodes), alt=f"{name}, before and after training")


def glossary(*names: str) -> Markdown:
    rows = [f"| `{name}` | {GLOSSARY[name].replace('||', '‖')} |" for name in names or GLOSSARY]
    return Markdown("\n".join(["| metric | meaning |", "|:--|:--|", *rows]))


def source(function: Any) -> Code:
    return Code(inspect.getsource(function), language="python")
