"""Saving and restoring a run: NumPy arrays and one JSON text in an .npz, with no pickle."""

import ast
import io
import json
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from trpo_lab.errors import LabError
from trpo_lab.files import check_version, write_atomic
from trpo_lab.parts import make_policy
from trpo_lab.rl.envs import EnvSource, configured, make_env, unpacked
from trpo_lab.rl.metrics import plain
from trpo_lab.rl.own_network import Network
from trpo_lab.rl.policies import Policy
from trpo_lab.rl.torch_state import seeded
from trpo_lab.settings import Settings
from trpo_lab.train import Trainer

VERSION = 2
NAME = "checkpoint.npz"
State = dict[str, Any]


def _parts(trainer: Trainer) -> dict[str, Any]:
    """Those that keep state, besides the policy. The TRPO step keeps none."""
    names = ("critic", "constraint", "update", "collector")
    parts = {name: getattr(trainer, name) for name in names}
    return {name: part for name, part in parts.items() if hasattr(part, "state_dict")}


def save(trainer: Trainer, path: Path, asked: State) -> None:
    """`asked` is what the run was started with: its preset, `check`, n_envs and horizon."""
    env, kwargs = unpacked(trainer.env)
    state = {
        "update": {},
        **{name: part.state_dict() for name, part in _parts(trainer).items()},
        "policy": trainer.policy.state_dict(),
        "version": VERSION,
        "env": env if isinstance(env, str) else None,
        "env_kwargs": _as_literal(kwargs),
        "asked": asked,
        "own_network": trainer.policy.own_network is not None,
        "settings": asdict(trainer.settings),
        "rng": trainer.rng.bit_generator.state,
        "history": [{str(k): _storable(x) for k, x in row.items()} for row in trainer.history],
    }
    arrays: dict[str, Any] = {}

    def set_aside(value: torch.Tensor | np.ndarray) -> dict[str, str]:
        name = str(len(arrays))
        is_tensor = isinstance(value, torch.Tensor)
        arrays[name] = value.numpy(force=True) if isinstance(value, torch.Tensor) else value
        return {"$tensor" if is_tensor else "$array": name}

    text = json.dumps(state, default=set_aside)
    buffer = io.BytesIO()
    np.savez(buffer, state=np.frombuffer(text.encode(), np.uint8), **arrays)
    write_atomic(path, buffer.getvalue())


def _storable(value: Any) -> Any:
    """What a callback has logged: as it is if it can be stored without pickle, or else as text."""
    if isinstance(value, list | tuple):
        return list(map(_storable, value))
    if isinstance(value, dict):
        return {str(key): _storable(x) for key, x in value.items()}
    is_array = isinstance(value, np.ndarray) and value.dtype != object
    return value if is_array or isinstance(value, torch.Tensor | bool | None) else plain(value)


def _as_literal(kwargs: dict[str, Any]) -> str | None:
    """As Python would write them, since JSON has no tuples; None if they are not plain data."""
    with suppress(ValueError, SyntaxError):
        if ast.literal_eval(repr(kwargs)) == kwargs:
            return repr(kwargs)
    return None


def read(path: str | Path) -> State:
    """`path` is a checkpoint, or the folder of a run."""
    path = Path(path) / NAME if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise LabError(f"There is no checkpoint at {path}.")
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:

            def fetch(item: State) -> Any:
                if "$tensor" in item:
                    return torch.from_numpy(arrays[item["$tensor"]])
                return arrays[item["$array"]] if "$array" in item else item

            state = json.loads(arrays["state"].tobytes(), object_hook=fetch)
    except (ValueError, KeyError, TypeError, EOFError, OSError, zipfile.BadZipFile) as error:
        raise LabError(f"{path} is damaged, or is not a checkpoint of this lab.") from error
    check_version(state, VERSION, path)
    if state["version"] == 1:  # its policy has learnt from images just as they came
        state = {"env_kwargs": "{}", "asked": {}} | state
        state["settings"] = {"images": False} | state.get("settings", {})
    return state


def restore(trainer: Trainer, state: State) -> None:
    _load_weights(trainer.policy, state)
    trainer.rng.bit_generator.state = state["rng"]
    for name, part in _parts(trainer).items():
        part.load_state_dict(state[name])
    trainer.history = state["history"]


def env_of(
    state: State,
    env: EnvSource | None,
    network: Network | None,
    env_kwargs: Mapping[str, Any] | None = None,
) -> EnvSource:
    """The run's environment. Whatever would import code must be named again by the user."""
    if state["own_network"] and network is None:
        raise LabError("This run used a network of your own. Give it again (network, --network).")
    if env is None and (not state["env"] or ":" in state["env"]):
        raise LabError("This run used an environment of your own. Give it again (env, --env).")
    env = state["env"] if env is None else env
    source, given = unpacked(configured(env, env_kwargs))
    is_another = state["env"] and source != state["env"]
    if env_kwargs is not None or given or is_another:
        return configured(source, given)
    if state["env_kwargs"] is None:
        raise LabError("This run's env_kwargs were not plain data. Give them again.")
    return configured(source, ast.literal_eval(state["env_kwargs"]))


def load_policy(
    path: str | Path,
    env: EnvSource | None = None,
    network: Network | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
) -> Policy:
    """A saved policy, on the CPU. `policy.act(observations)` takes and gives a batch."""
    state = read(path)
    with make_env(env_of(state, env, network, env_kwargs)) as one, seeded(0):
        settings = Settings(**state["settings"])
        policy = make_policy(one.observation_space, one.action_space, settings, network)
    _load_weights(policy, state)
    return policy


def _load_weights(policy: Policy, state: State) -> None:
    try:
        policy.load_state_dict(state["policy"])
    except RuntimeError as error:
        raise LabError("The saved policy does not fit this environment and network.") from error
