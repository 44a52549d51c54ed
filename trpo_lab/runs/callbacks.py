"""Callbacks are called as `callback(trainer, row)` after each iteration; True stops the run."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

from trpo_lab.errors import LabError
from trpo_lab.rl.record import Row
from trpo_lab.runs import checkpoint
from trpo_lab.runs.log import write_history
from trpo_lab.train import Callback, Trainer


@contextmanager
def progress_bar(trainer: Trainer, name: str) -> Iterator[Callback]:
    total, done = trainer.settings.iterations, len(trainer.history)
    with tqdm(total=total, initial=done, desc=name, unit="batch", dynamic_ncols=True) as bar:

        def advance(trainer: Trainer, row: Row) -> None:
            if not math.isnan(row["return"]):
                bar.set_postfix_str(f"return {row['return']:.0f}", refresh=False)
            bar.update()

        yield advance


@contextmanager
def saving(trainer: Trainer, out: Path) -> Iterator[Callback]:
    """Checkpoints are made between iterations only, when the trainer's parts agree."""

    def save() -> None:
        checkpoint.save(trainer, out / checkpoint.NAME)
        write_history(out, trainer.history)
        if trainer.settings.keep_snapshots:
            checkpoint.save(trainer, out / "snapshots" / f"{len(trainer.history):05}.npz")

    def save_if_due(trainer: Trainer, row: Row) -> None:
        if row["iteration"] % trainer.settings.checkpoint_every == 0:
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
                if not isinstance(value, str) and math.isfinite(value):
                    writer.add_scalar(name, value, row["env_steps"])

        yield write
