"""Saving and restoring a run: NumPy arrays and one JSON text in an .npz, with no pickle."""

import io
import json
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from trpo_lab.errors import LabError
from trpo_lab.files import check_version, write_atomic
from trpo_lab.rl.envs import EnvSource, make_env
from trpo_lab.rl.networks import Network
from trpo_lab.rl.policies import Policy
from trpo_lab.rl.torch_state import seeded
from trpo_lab.settings import Settings
from trpo_lab.train import Trainer

VERSION = 1
NAME = "checkpoint.npz"
State = dict[str, Any]


def _parts(trainer: Trainer) -> dict[str, Any]:
    """Those that keep state, besides the policy. The TRPO step keeps none."""
    parts = {name: getattr(trainer, name) for name in ("critic", "update", "collector")}
    return {name: part for name, part in parts.items() if hasattr(part, "state_dict")}


def save(trainer: Trainer, path: Path) -> None:
    state = {
        "update": {},
        **{name: part.state_dict() for name, part in _parts(trainer).items()},
        "policy": trainer.policy.state_dict(),
        "version": VERSION,
        "env": trainer.env if isinstance(trainer.env, str) else None,
        "own_network": trainer.policy.own_network,
        "settings": asdict(trainer.settings),
        "rng": trainer.rng.bit_generator.state,
        "history": trainer.history,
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
    return state


def restore(trainer: Trainer, state: State) -> None:
    _load_weights(trainer.policy, state)
    trainer.rng.bit_generator.state = state["rng"]
    for name, part in _parts(trainer).items():
        part.load_state_dict(state[name])
    trainer.history = state["history"]


def env_of(state: State, env: EnvSource | None, network: Network | None) -> EnvSource:
    """The run's environment. Whatever would import code must be named again by the user."""
    if state["own_network"] and network is None:
        raise LabError("This run used a network of your own. Give it again (network, --network).")
    if env is None and (not state["env"] or ":" in state["env"]):
        raise LabError("This run used an environment of your own. Give it again (env, --env).")
    return env or state["env"]


def load_policy(
    path: str | Path, env: EnvSource | None = None, network: Network | None = None
) -> Policy:
    """A saved policy, on the CPU. `policy.act(observations)` takes and gives a batch."""
    state = read(path)
    with make_env(env_of(state, env, network)) as one, seeded(0):
        policy = Policy(
            one.observation_space, one.action_space, Settings(**state["settings"]), network
        )
    _load_weights(policy, state)
    return policy


def _load_weights(policy: Policy, state: State) -> None:
    try:
        policy.load_state_dict(state["policy"])
    except RuntimeError as error:
        raise LabError("The saved policy does not fit this environment and network.") from error
