"""Environments in several processes, for those that are slow to step.

A worker is a new Python that imports no torch, and does not run the user's script again. It gets
requests through one pipe and answers through another, and ends when its pipe closes, so it cannot
outlive the run. The policy stays in the main process, so the result is that of one process.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
import weakref
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from trpo_lab.errors import LabError
from trpo_lab.rl.envs import EnvSource, SideBySide, name_of

GRACE_SECONDS = 1  # for a worker to finish its step, and to close its environments
BOOT = "import sys; sys.path[:] = sys.argv[1:]; from trpo_lab.methods.workers import serve; serve()"


class Workers(VectorEnv):
    def __init__(self, env: EnvSource, n_envs: int, workers: int) -> None:
        self.num_envs = n_envs
        self.processes: list[Any] = []
        self.stop = weakref.finalize(self, _stop, self.processes)
        self.rows = np.array_split(np.arange(n_envs), min(workers, n_envs))
        try:  # an id that was registered in a notebook is not known to a new process
            recipe = cloudpickle.dumps((env, gym.registry.get(name_of(env))))
        except (pickle.PicklingError, TypeError, RuntimeError) as error:
            raise LabError(
                f"Your environment cannot be sent to the workers: {error}. "
                "Open files and the like inside the function that makes it, or use workers=1."
            ) from error
        command, pipe = [sys.executable, "-c", BOOT, *map(str, sys.path)], subprocess.PIPE
        self.processes += [subprocess.Popen(command, stdin=pipe, stdout=pipe) for _ in self.rows]
        made = self._ask([("make", recipe, len(rows)) for rows in self.rows])
        self.single_observation_space, self.single_action_space, self.member_id = made[0]

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        seeds = [None if seed is None else seed + int(rows[0]) for rows in self.rows]
        return _joined(self._ask([("reset", seed) for seed in seeds])), {}

    def step(self, actions: np.ndarray) -> Any:
        *results, infos = zip(*self._ask([("step", actions[r]) for r in self.rows]), strict=True)
        merged: dict[str, np.ndarray] = {}
        for rows, info in zip(self.rows, infos, strict=True):
            for key, values in info.items():
                merged.setdefault(key, np.zeros(self.num_envs, values.dtype))[rows] = values
        return *map(_joined, results), merged

    def stagger(self, shares: np.ndarray) -> np.ndarray:
        return _joined(self._ask([("stagger", shares[rows]) for rows in self.rows]))

    def close_extras(self, **options: Any) -> None:
        self.stop()

    def _ask(self, requests: list[tuple[Any, ...]]) -> list[Any]:
        if not self.stop.alive:
            raise LabError("This trainer's workers have been stopped. Resume its run.")
        try:
            for process, request in zip(self.processes, requests, strict=True):
                pickle.dump(request, process.stdin)
                process.stdin.flush()
            answers = []
            for process in self.processes:
                answers.append(pickle.load(process.stdout))
                if isinstance(answers[-1], LabError):
                    raise answers[-1]
            return answers
        except (OSError, EOFError, pickle.UnpicklingError):
            self.stop()
            raise LabError(
                f"A worker that steps the environments has died (exit code {process.returncode}). "
                "It may have crashed, or run out of memory. A saved run can be resumed."
            ) from None
        except BaseException:
            self.stop()  # or an answer that nobody has read would be taken for the next one
            raise


def _joined(parts: Any) -> Any:
    if isinstance(parts[0], dict):
        return {key: _joined([part[key] for part in parts]) for key in parts[0]}
    if isinstance(parts[0], tuple):
        return tuple(map(_joined, zip(*parts, strict=True)))
    return np.concatenate(parts)


def _stop(processes: list[Any]) -> None:
    for process in processes:
        for pipe in (process.stdin, process.stdout):
            with suppress(OSError):
                pipe.close()
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(2 * GRACE_SECONDS)
        process.kill()
        process.wait()


def serve() -> None:
    """A worker's life."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the main process to handle
    asked, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what an environment prints must not get into the pipe
    requests: SimpleQueue[Any] = SimpleQueue()

    def listen() -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            while True:
                requests.put(pickle.load(asked))
        requests.put(None)
        time.sleep(GRACE_SECONDS)
        os._exit(1)  # the environment is stuck in a step

    threading.Thread(target=listen, daemon=True).start()
    envs: Any = None
    answer: Any
    for name, *args in iter(requests.get, None):
        try:
            if name == "make":
                env, spec = pickle.loads(args[0])
                gym.registry.update({spec.id: spec} if spec else {})
                envs = SideBySide(env, args[1])
                answer = envs.single_observation_space, envs.single_action_space, envs.member_id
            elif name == "reset":
                answer = envs.reset(seed=args[0])[0]
            else:
                answer = getattr(envs, name)(*args)
        except LabError as error:
            answer = error
        except Exception:
            answer = LabError(f"Your environment failed in a worker:\n{traceback.format_exc()}")
        with suppress(OSError):
            answers.write(cloudpickle.dumps(answer))
            answers.flush()
    if envs is not None:
        envs.close()
    sys.stdout.flush()
    os._exit(0)
