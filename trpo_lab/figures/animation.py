"""Three small tasks drawn from their observations, so that no renderer need be installed."""

import io
import math
from collections.abc import Sequence
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from trpo_lab.figures.style import BLUE, GREY, RED

SIZE = 260


def side_by_side(task: str, before: Sequence[Any], after: Sequence[Any]) -> bytes:
    """A GIF of two episodes of one of the `TASKS`. One that has ended stays as it was."""
    draw_state, ending = TASKS[task]
    font, frames = ImageFont.load_default(15), []
    for t in range(0, max(len(before), len(after)) + 1, 2):
        frames.append(Image.new("P", (2 * SIZE, SIZE), "white"))
        pen = ImageDraw.Draw(frames[-1])
        for side, (name, episode) in enumerate({"before": before, "after": after}.items()):
            middle, step = SIZE * (side + 0.5), min(t, len(episode) - 1)
            text = f"{name}: {ending * (step == len(episode) - 1 < STEPS)}step {step}"
            pen.text((middle, 16), text, "black", font, anchor="mm")
            draw_state(pen, middle, episode[step], (RED, BLUE)[side])
    buffer = io.BytesIO()
    frames[0].save(buffer, "GIF", save_all=True, append_images=frames[1:], duration=80, loop=0)
    return buffer.getvalue()


def _cartpole(pen: Any, middle: float, obs: Any, colour: str) -> None:
    x, y, angle = middle + 48 * float(obs[0]), 0.75 * SIZE, float(obs[2])
    pen.line([middle - 120, y + 12, middle + 120, y + 12], GREY, 2)
    pen.rectangle([x - 20, y - 10, x + 20, y + 10], GREY)
    pen.line([x, y, x + 120 * math.sin(angle), y - 120 * math.cos(angle)], colour, 7)


def _pendulum(pen: Any, middle: float, obs: Any, colour: str) -> None:
    y = 0.55 * SIZE
    pen.line([middle, y, middle - 100 * float(obs[1]), y - 100 * float(obs[0])], colour, 10)
    pen.ellipse([middle - 7, y - 7, middle + 7, y + 7], GREY)


def _acrobot(pen: Any, middle: float, obs: Any, colour: str) -> None:
    """Two links hang down at angle 0. The tip must rise one link's length above the pivot."""
    x, y, link, angle = middle, 0.55 * SIZE, 52, 0.0
    pen.line([middle - 110, y - link, middle + 110, y - link], GREY, 1)
    for cos, sin in (obs[0:2], obs[2:4]):
        angle += math.atan2(sin, cos)
        end = x + link * math.sin(angle), y + link * math.cos(angle)
        pen.line([x, y, *end], colour, 8)
        pen.ellipse([x - 5, y - 5, x + 5, y + 5], GREY)
        x, y = end


STEPS = 199  # the most that are shown
# How each is drawn, and what an early end means in it.
TASKS = {
    "CartPole": (_cartpole, "fell at "),
    "Pendulum": (_pendulum, ""),
    "Acrobot": (_acrobot, "reached the line at "),
}
