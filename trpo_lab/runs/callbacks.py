"""Callbacks are called as `callback(trainer, row)` after each iteration; True stops the run."""

import math
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tqdm import tqdm

from trpo_lab.errors import LabError, takes
from trpo_lab.rl.metrics import Row, plain
from trpo_lab.runs import checkpoint
from trpo_lab.runs.log import write_history
from trpo_lab.train import Callback, Trainer


def checked(callbacks: Any) -> list[Callback]:
    if not isinstance(callbacks, Iterable) or isinstance(callbacks, str):
        raise LabError(f"callbacks must be a list of functions, not {callbacks!r}.")
    for callback in (found := list(callbacks)):
        if isinstance(callback, type) or not takes(callback, "trainer", "row"):
            raise LabError(f"A callback must be a function of (trainer, row), not {callback!r}.")
    return found


@contextmanager
def progress_bar(trainer: Trainer, name: str) -> Iterator[Callback]:
    """A bar on a screen. A log file gets a line for each tenth of the run."""
    total, done = trainer.settings.iterations, len(trainer.history)
    with bar(total=total, initial=done, desc=name, unit="batch") as shown:

        def advance(trainer: Trainer, row: Row) -> None:
            news = "" if math.isnan(row["return"]) else f"return {row['return']:.0f}"
            if shown.disable and row["iteration"] * 10 % total < 10:
                print(f"{name}: batch {row['iteration']} of {total}  {news}", file=sys.stderr)
            elif news:
                shown.set_postfix_str(news, refresh=False)
            shown.update()

        yield advance


def bar(*items: Any, **options: Any) -> tqdm:
    """Drawn in a terminal or a notebook, and nowhere else."""
    if "ipykernel" in sys.modules:
        return tqdm(*items, file=sys.stdout, ncols=100, **options)
    return tqdm(*items, disable=None, dynamic_ncols=True, **options)


@contextmanager
def saving(trainer: Trainer, out: Path, asked: checkpoint.State) -> Iterator[Callback]:
    """Checkpoints are made between iterations only, when the trainer's parts agree."""
    saved: list[Any] = []

    def save() -> None:
        checkpoint.save(trainer, out / checkpoint.NAME, asked)
        write_history(out, trainer.history)
        if trainer.settings.keep_snapshots:
            checkpoint.save(trainer, out / "snapshots" / f"{len(trainer.history):05}.npz", asked)

    def save_if_due(trainer: Trainer, row: Row) -> None:
        """Called before the user's callbacks and after them, which may have added to the row."""
        if row["iteration"] % trainer.settings.checkpoint_every == 0 and saved != [repr(row)]:
            saved[:] = [repr(row)]
            save()

    save()
    try:
        yield save_if_due
    finally:
        write_history(out, trainer.history)
    save()


@contextmanager
def tensorboard(trainer: Trainer, out: Path) -> Iterator[Callback]:
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError as error:
        raise LabError("TensorBoard is not installed: pip install tensorboard") from error
    resumed_at = trainer.history[-1]["env_steps"] + 1 if trainer.history else None
    with SummaryWriter(str(out / "tensorboard"), purge_step=resumed_at) as writer:

        def write(trainer: Trainer, row: Row) -> None:
            for name, value in row.items():
                if not isinstance(number := plain(value), str) and math.isfinite(number):
                    writer.add_scalar(str(name), number, row["env_steps"])

        yield write
