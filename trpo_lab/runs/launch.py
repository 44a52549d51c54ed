"""A whole run: check the six functions, train, evaluate, and save."""

from collections.abc import Iterable
from contextlib import ExitStack, closing, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from trpo_lab.errors import LabError
from trpo_lab.figures.style import save_figure
from trpo_lab.figures.training import learning_curves
from trpo_lab.files import locked, require_empty, write_json
from trpo_lab.functions import TRPO_NEEDS, Functions
from trpo_lab.homework.assignment import current
from trpo_lab.homework.checks.session import origin_of, require_pass
from trpo_lab.presets import settings_for
from trpo_lab.rl.envs import EnvSource
from trpo_lab.rl.networks import Network
from trpo_lab.runs import callbacks as built_in
from trpo_lab.runs import checkpoint
from trpo_lab.runs.evaluation import evaluate
from trpo_lab.runs.log import VERSION, Run
from trpo_lab.settings import Settings
from trpo_lab.train import Callback, Trainer


def run(
    env: EnvSource,
    functions: Functions,
    *,
    out: str | Path | None = None,
    network: Network | None = None,
    callbacks: Iterable[Callback] = (),
    progress: bool = True,
    tensorboard: bool = False,
    **settings: Any,
) -> Run:
    """Train on `env`, a Gymnasium id or a function that makes an environment.

    Args:
        functions: the six exercises. They are checked first.
        out: a new folder for the log, the curve, the summary and checkpoints.
        network: builds the policy's network from (observation shape, number of outputs).
        callbacks: called as `callback(trainer, row)` after each iteration; True stops the run.
        progress: show a progress bar.
        tensorboard: log to `out`/tensorboard as well.
        settings: any field of `Settings`.
    """
    chosen = settings_for(env, **settings)
    if tensorboard and out is None:
        raise LabError("tensorboard needs a folder to write in: give out.")
    folder = None if out is None else Path(out)
    with locked(folder) if folder else nullcontext():
        if folder:
            require_empty(folder)
        trainer = Trainer(env, _checked(functions), chosen, network)
        return _finish(trainer, folder, callbacks, progress, tensorboard)


def resume(
    out: str | Path,
    functions: Functions,
    *,
    steps: int | None = None,
    env: EnvSource | None = None,
    network: Network | None = None,
    callbacks: Iterable[Callback] = (),
    progress: bool = True,
    tensorboard: bool = False,
) -> Run:
    """Carry on the run in the folder `out` from its last checkpoint, to `steps` in all."""
    with locked(Path(out)):
        state = checkpoint.read(Path(out) / checkpoint.NAME)
        settings = Settings(**state["settings"])
        if steps is not None:
            settings = replace(settings, steps=steps)
        if settings.iterations < max(1, len(state["history"])):
            raise LabError(f"The run in {out} is past {settings.steps} steps. steps is the total.")
        env = checkpoint.env_of(state, env, network)
        trainer = Trainer(env, _checked(functions), settings, network)
        checkpoint.restore(trainer, state)
        (Path(out) / "summary.json").unlink(missing_ok=True)  # it describes the policy as it was
        return _finish(trainer, Path(out), callbacks, progress, tensorboard)


def _checked(functions: Functions) -> Functions:
    if not isinstance(functions, Functions):
        raise LabError("functions must come from my_functions, load_functions or Functions(...).")
    for name in TRPO_NEEDS:
        require_pass(
            current().exercises[name], getattr(functions, name), "Training did not start.\n"
        )
    return functions


def _finish(
    trainer: Trainer, out: Path | None, extra: Iterable[Callback], progress: bool, tensorboard: bool
) -> Run:
    name = trainer.env if isinstance(trainer.env, str) else "your environment"
    with ExitStack() as stack:
        stack.enter_context(closing(trainer.collector.envs))
        callbacks = []
        if out and tensorboard:
            callbacks.append(stack.enter_context(built_in.tensorboard(trainer, out)))
        if out:
            callbacks.append(stack.enter_context(built_in.saving(trainer, out)))
        if progress:
            callbacks.append(stack.enter_context(built_in.progress_bar(trainer, name)))
        history = trainer.train([*callbacks, *extra])
    returns = evaluate(trainer.policy, trainer.env, trainer.settings.eval_episodes)
    summary = {
        "version": VERSION,
        "env": name,
        "eval_return": float(returns.mean()),
        "eval_std": float(returns.std()),
        "env_steps": history[-1]["env_steps"],
        "train_seconds": history[-1]["train_seconds"],
        "answers": {e: origin_of(getattr(trainer.fns, e)) for e in TRPO_NEEDS},
        "settings": asdict(trainer.settings),
    }
    if out:
        label = f"seed {trainer.settings.seed}"
        save_figure(learning_curves({label: [history]}, name), out / "curve.png")
        write_json(out / "summary.json", summary)
    return Run(history, summary, trainer.policy, out)
