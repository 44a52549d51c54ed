"""Episodes as animations. They can be drawn from the observations, so no renderer is needed."""

import io
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from trpo_lab.figures.style import BLUE, GREY, RED
from trpo_lab.rl.point_circle import RADIUS, STRIP

SIZE = 260
MOST_BARS = 16
Draw = Callable[[Any, str], Image.Image]  # (what was seen at one step, a colour) -> its picture


def side_by_side(episodes: Mapping[str, Sequence[Any]], draw: Draw, ending: str) -> bytes:
    """A GIF of named episodes of up to `STEPS`. One that has ended stays as it was."""
    font, frames, longest = ImageFont.load_default(15), [], max(map(len, episodes.values()))
    for t in range(0, longest + 1, 2 if longest > 50 else 1):
        frames.append(Image.new("RGB", (len(episodes) * SIZE, SIZE), "white"))
        for side, (name, episode) in enumerate(episodes.items()):
            middle, step = SIZE * side + SIZE // 2, min(t, len(episode) - 1)
            picture = draw(episode[step], (RED, BLUE)[side])
            frames[-1].paste(picture, (middle - picture.width // 2, min(32, SIZE - picture.height)))
            text = f"{name}: {ending * (step == len(episode) - 1 < STEPS)}step {step}"
            ImageDraw.Draw(frames[-1]).text((middle, 16), text, "black", font, anchor="mm")
    return gif(frames, 80)


def gif(frames: Sequence[Image.Image], milliseconds: int) -> bytes:
    first, *rest = frames
    buffer = io.BytesIO()
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0)
    return buffer.getvalue()


def fitted(pixels: np.ndarray, size: int) -> Image.Image:
    """An image in bytes or from 0 to 1; of a stack, the last. Enlarged pixels stay square."""
    if pixels.ndim != 3 or pixels.shape[2] not in (3, 4) or pixels.shape[0] == 3:
        planes = np.squeeze(pixels, -1) if pixels.ndim > 2 and pixels.shape[-1] == 1 else pixels
        planes = planes.reshape(-1, *planes.shape[-2:])
        pixels = np.dstack(list(planes)) if len(planes) == 3 else planes[-1]
    scaled = 255 * pixels.clip(0, 1) if pixels.dtype.kind == "f" and pixels.max() <= 1 else pixels
    image = Image.fromarray(scaled.clip(0, 255).astype(np.uint8)).convert("RGB")
    how = Image.Resampling.NEAREST if max(image.size) < size else Image.Resampling.BILINEAR
    return ImageOps.contain(image, (size, size), how)


def sketch(draw_state: Callable[[Any, float, Any, str], None]) -> Draw:
    def draw(obs: Any, colour: str) -> Image.Image:
        picture = Image.new("RGB", (SIZE, SIZE), "white")
        draw_state(ImageDraw.Draw(picture), SIZE / 2, obs, colour)
        return picture

    return draw


def bars(observations: Sequence[np.ndarray]) -> Draw:
    """Each number of an observation as a bar, scaled by the largest that it gets among these."""
    most = np.abs([obs.flat[:MOST_BARS] for obs in observations]).max(0).clip(1e-9)

    def draw_state(pen: Any, middle: float, obs: np.ndarray, colour: str) -> None:
        height = min(40, (SIZE - 50) / len(most))
        for i, share in enumerate(obs.flat[:MOST_BARS] / most):
            left, right = sorted([middle + 15, middle + 15 + 90 * float(share)])
            pen.rectangle([left, 40 + i * height, right, 40 + (i + 0.8) * height], colour)
            pen.text((8, 40 + (i + 0.4) * height), f"obs {i}", GREY, anchor="lm")
        pen.line([middle + 15, 36, middle + 15, 40 + len(most) * height], GREY)

    return sketch(draw_state)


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


def _point_circle(pen: Any, middle: float, obs: Any, colour: str) -> None:
    y, unit = 0.56 * SIZE, 72
    pen.rectangle([middle - STRIP * unit, 32, middle + STRIP * unit, SIZE], "#e3f3ec")
    pen.ellipse(
        [middle - RADIUS * unit, y - RADIUS * unit, middle + RADIUS * unit, y + RADIUS * unit],
        outline=GREY,
    )
    x, y = middle + unit * float(obs[0]), y - unit * float(obs[1])
    pen.ellipse([x - 7, y - 7, x + 7, y + 7], colour)


STEPS = 199  # the most that are shown
# How each is drawn, and what an early end means in it.
TASKS = {
    "CartPole": (_cartpole, "fell at "),
    "Pendulum": (_pendulum, ""),
    "Acrobot": (_acrobot, "reached the line at "),
    "PointCircle": (_point_circle, "ended at "),
}
