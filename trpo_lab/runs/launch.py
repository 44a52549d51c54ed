"""A whole run: check the six functions, train, evaluate, and save."""

import ast
import os
import warnings
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, closing, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from trpo_lab.errors import CheckFailed, LabError
from trpo_lab.figures.style import save_figure
from trpo_lab.figures.training import learning_curves
from trpo_lab.files import locked, require_empty, write_json
from trpo_lab.functions import TRPO_NEEDS, Functions
from trpo_lab.homework.assignment import current
from trpo_lab.homework.checks.session import origin_of, require_pass
from trpo_lab.presets import NO_PRESET, preset_for, settings_for
from trpo_lab.rl.envs import EnvSource, configured, name_of, unpacked
from trpo_lab.rl.own_network import Network
from trpo_lab.rl.shares import WHOLE, Share
from trpo_lab.runs import callbacks as built_in
from trpo_lab.runs import checkpoint
from trpo_lab.runs.evaluation import returns_and_costs
from trpo_lab.runs.log import VERSION, Run
from trpo_lab.settings import METHODS, Settings
from trpo_lab.train import Callback, Trainer


def run(
    env: EnvSource,
    functions: Functions,
    *,
    out: str | Path | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    preset: str | None = None,
    check: bool = True,
    network: Network | None = None,
    callbacks: Iterable[Callback] = (),
    progress: bool = True,
    tensorboard: bool = False,
    **settings: Any,
) -> Run:
    """Train on `env`, a Gymnasium id or a function that makes an environment.

    Args:
        functions: the six exercises.
        out: a new folder for the log, the curve, the summary and checkpoints.
        env_kwargs: keyword arguments for the environment.
        preset: the task whose tuned settings to start from, or "none". An id has its own.
        check: refuse functions that fail their checks. Use False for a deliberate variation.
        network: builds the policy's network from (observation shape, number of outputs).
        callbacks: called as `callback(trainer, row)` after each iteration; True stops the run.
        progress: show a progress bar.
        tensorboard: log to `out`/tensorboard as well.
        settings: any field of `Settings`.
    """
    env, callbacks = configured(env, env_kwargs), built_in.checked(callbacks)
    tuned = preset_for(unpacked(env)[0], preset)
    chosen = settings_for(None, preset=tuned, **settings)
    if tensorboard and out is None:
        raise LabError("tensorboard needs a folder to write in: give out.")
    sizes: dict[str, int] = {
        name: int(settings[name]) for name in ("n_envs", "horizon") if name in settings
    }
    asked: dict[str, Any] = {"preset": tuned, "check": bool(check), **sizes}
    folder, share = None if out is None else Path(out), this_share()
    with locked(folder) if folder and share.rank == 0 else nullcontext():
        if folder and share.rank == 0:
            require_empty(folder)
        trainer = Trainer(env, _checked(functions, chosen, check), chosen, network, share)
        if preset is None and tuned == NO_PRESET:
            _mention_a_preset(trainer)
        return _finish(trainer, folder, asked, network, callbacks, progress, tensorboard)


def resume(
    out: str | Path,
    functions: Functions,
    *,
    steps: int | None = None,
    env: EnvSource | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    check: bool | None = None,
    workers: int | None = None,
    network: Network | None = None,
    callbacks: Iterable[Callback] = (),
    progress: bool = True,
    tensorboard: bool = False,
) -> Run:
    """Carry on the run in the folder `out` from its last checkpoint, to `steps` in all."""
    folder, share, callbacks = Path(out), this_share(), built_in.checked(callbacks)
    with locked(folder) if share.rank == 0 else nullcontext():
        read = checkpoint.read(folder / checkpoint.NAME) if share.rank == 0 else {}
        state = share.gather(read)[0]  # other ranks may have no sight of the folder
        changes: dict[str, Any] = {"steps": steps, "workers": workers}
        given = {name: value for name, value in changes.items() if value is not None}
        settings = replace(Settings(**state["settings"]), **given)
        if settings.iterations < max(1, len(state["history"])):
            raise LabError(f"The run in {out} is past {settings.steps} steps. steps is the total.")
        env, asked = checkpoint.env_of(state, env, network, env_kwargs), state["asked"]
        was = state["env_kwargs"]
        if env_kwargs is not None and was and dict(env_kwargs) != ast.literal_eval(was):
            raise LabError(f"This run has env_kwargs = {was}, which cannot change.")
        check = asked.get("check", True) if check is None else check
        asked["check"] = asked.get("check", True) and bool(check)
        trainer = Trainer(env, _checked(functions, settings, check), settings, network, share)
        with closing(trainer.collector.envs):
            checkpoint.restore(trainer, state)
            if share.rank == 0:  # it describes the policy as it was
                (folder / "summary.json").unlink(missing_ok=True)
            return _finish(trainer, folder, asked, network, callbacks, progress, tensorboard)


def is_one_of_many() -> bool:
    """Whether torchrun has started this process, beside others."""
    return {"RANK", "MASTER_ADDR"} <= set(os.environ) and os.environ.get("WORLD_SIZE", "1") != "1"


def this_share() -> Share:
    if not is_one_of_many():
        return WHOLE
    from trpo_lab.methods.ranks import join

    return join()


def _checked(functions: Functions, settings: Settings, check: bool) -> Functions:
    if not isinstance(functions, Functions):
        raise LabError("functions must come from my_functions, load_functions or Functions(...).")
    for name in METHODS[settings.method].needs:
        function = getattr(functions, name) if name in TRPO_NEEDS else functions.further(name)
        if not callable(function):
            raise LabError(f"functions.{name} must be a function, not {function!r}.")
        try:
            if check and name in current().exercises:
                require_pass(current().exercises[name], function, "Training did not start.\n")
        except CheckFailed as error:
            hint = "To train with a deliberate variation, give check=False (--no-check)."
            raise CheckFailed(f"{error}\n{hint}") from None
    return functions


def _mention_a_preset(trainer: Trainer) -> None:
    """What a function makes may be a known task in all but name, or quite another one."""
    spec = getattr(trainer.collector.envs, "member_id", None)
    if (name := preset_for(spec)) != NO_PRESET:
        warnings.warn(
            f"Your environment is built on {spec}, but its tuned settings are not in use. "
            f'Give preset="{name}" to use them, or preset="{NO_PRESET}" to keep the defaults.',
            stacklevel=3,
        )


def _finish(
    trainer: Trainer,
    out: Path | None,
    asked: dict[str, Any],
    network: Network | None,
    theirs: list[Callback],
    progress: bool,
    tensorboard: bool,
) -> Run:
    name, folder = name_of(trainer.env), out if trainer.share.rank == 0 else None
    with ExitStack() as stack:
        stack.enter_context(closing(trainer.collector.envs))
        last = []
        if folder and tensorboard:
            last.append(stack.enter_context(built_in.tensorboard(trainer, folder)))
        save = [stack.enter_context(built_in.saving(trainer, folder, asked))] if folder else []
        if progress and trainer.share.rank == 0:
            last.append(stack.enter_context(built_in.progress_bar(trainer, name)))
        history = trainer.train([*save, *theirs, *save, *last])
    returns, costs = returns_and_costs(trainer.policy, trainer.env, trainer.settings.eval_episodes)
    summary = {
        "version": VERSION,
        "env": name,
        "env_kwargs": {key: repr(value) for key, value in unpacked(trainer.env)[1].items()},
        "preset": asked.get("preset"),
        "eval_return": float(returns.mean()),
        "eval_std": float(returns.std()),
        **({} if costs is None else {"eval_cost": float(costs.mean())}),
        "env_steps": history[-1]["env_steps"],
        "train_seconds": history[-1]["train_seconds"],
        "answers": {
            e: origin_of(getattr(trainer.fns, e)) for e in METHODS[trainer.settings.method].needs
        },
        "checked": asked["check"],
        "settings": asdict(trainer.settings),
    }
    if folder:
        label = f"seed {trainer.settings.seed}"
        save_figure(learning_curves({label: [history]}, name), folder / "curve.png")
        write_json(folder / "summary.json", summary)
    trainer.share.gather(None)  # no rank goes on to read the folder before it is written
    return Run(history, summary, trainer.policy, out, trainer.env, network)
