"""Starting a worker, talking to it, and ending it."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from typing import Any

from trpo_lab import kit
from trpo_lab.errors import LabError

from ..rubric import Rubric
from . import watchdog

MAX_REPLY_BYTES = 16_000_000
START_SECONDS = 180  # to import torch, on a slow disk
SPARE_SECONDS = 60  # for imports, before we give up on a worker whose own clock has failed
TRAINING_SECONDS = 300
TRAINING_ALLOWANCE = 10  # an exercise that trains may take this many times as long as another
REPLAY_ALLOWANCE = 3  # a whole file may take this many times as long as one statement
TIMED_OUT, CRASHED, KILLED = "timed out", "crashed", "killed"
# By exit code: its watchdog, or SIGPROF; or SIGHUP, SIGINT, SIGKILL or SIGTERM from outside.
_ENDINGS = {watchdog.TIMED_OUT: TIMED_OUT, -27: TIMED_OUT} | dict.fromkeys(
    (-1, -2, -9, -15), KILLED
)
_BOOT = (
    "import gc, json, sys; config = json.loads(sys.argv[1]); sys.path[:] = config['path']; "
    "gc.disable(); from autograder.isolation.{} import main; gc.freeze(); gc.enable(); main(config)"
)


class Stopped(Exception):
    """The worker is gone. `at` is the statement that it had last begun, if any."""

    def __init__(self, why: str, at: str) -> None:
        self.why, self.at = why, at


class Runner:
    """Starts Python afresh for each worker. Use it with `with`."""

    program = "worker"

    def __init__(self, rubric: Rubric) -> None:
        self.seconds = rubric.seconds
        self.config: dict[str, Any] = {
            "path": [str(kit.HOME), str(kit.ROOT), *filter(None, sys.path)],
            "seconds": rubric.seconds,
            "hidden": [],
        }
        self.pipes: Any = None  # for requests and for replies, while a worker is there
        self.cleanup = ExitStack()
        self.is_cancelled = False

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *exception: object) -> None:
        self.is_cancelled = True  # another thread may be about to start a worker
        self.close()

    def close(self) -> None:
        self.pipes = None
        self.cleanup.close()

    def ask(self, request: dict[str, Any], seconds: float, read: Callable[[Any], Any]) -> Any:
        """`read` makes sense of the reply, which is the student's to forge."""
        if self.is_cancelled:
            raise CancelledError
        if not (self.pipes or self.connect() or self.connect()):
            raise LabError("The process that runs answers did not start. Can Python import torch?")
        (requests, replies), at, answers, is_gone = self.pipes, "", [], False

        def talk() -> None:
            nonlocal at, is_gone
            with suppress(ConnectionError):
                requests.write(json.dumps(request, default=vars).encode() + b"\n")
                requests.flush()
                while (line := replies.readline(MAX_REPLY_BYTES)).endswith(b"\n"):
                    if "reply" in (message := json.loads(line)):
                        return answers.append(read(message["reply"]))
                    at = str(message["at"])[:500]
            is_gone = True

        in_time = within(watchdog.PATIENCE * seconds + SPARE_SECONDS, talk)
        if answers:
            return answers[0]
        time.sleep(0.2)  # to let it end by itself
        ended, code = is_gone, self.stop()
        raise Stopped(
            _ENDINGS.get(code, CRASHED) if ended else CRASHED if in_time else TIMED_OUT, at
        )

    def connect(self) -> bool:
        """Start a worker, and say whether it answers."""
        self.process = self.start(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return self.greet(self.process.stdin, self.process.stdout)

    def greet(self, requests: Any, replies: Any) -> bool:
        said: list[bytes] = []
        within(START_SECONDS, lambda: said.append(replies.readline(100)))
        self.pipes = requests, replies
        if not any(said):
            self.close()
        return any(said)

    def stop(self) -> int:
        """End the worker, if there is one. Returns its exit code."""
        was_there = self.pipes is not None
        self.close()
        return self.process.returncode if was_there else -9

    def start(self, **options: Any) -> subprocess.Popen[bytes]:
        scratch = self.cleanup.enter_context(
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        )
        command, env = self.surroundings(scratch)
        command += ["-B", "-c", _BOOT.format(self.program), json.dumps(self.config)]
        env |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        env |= {"CUDA_VISIBLE_DEVICES": "", "TRPO_LAB_SOLUTIONS": "0", "MPLBACKEND": "agg"}
        env |= {"PYTHONUTF8": "1", "PYTHONBREAKPOINT": "0", "MALLOC_ARENA_MAX": "1"}
        options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL) | options
        # In a session of its own, Ctrl-C cannot end it and be taken for the student's crash.
        process = subprocess.Popen(command, cwd=scratch, env=env, start_new_session=True, **options)
        self.cleanup.callback(process.wait)
        self.cleanup.callback(process.kill)
        return process

    def surroundings(self, scratch: str) -> tuple[list[str], dict[str, str]]:
        """The command that starts Python, and its environment."""
        env = {k: v for k, v in os.environ.items() if not k.startswith("TRPO_LAB")}
        return [sys.executable], env | dict.fromkeys(("TMPDIR", "HOME", "USERPROFILE"), scratch)


def within(seconds: float, job: Callable[[], None]) -> bool:
    """Whether the job ended in time. A worker may say anything, so an error just ends it."""

    def quietly() -> None:
        with suppress(Exception):
            job()

    thread = threading.Thread(target=quietly, daemon=True)
    thread.start()
    for _ in range(round(seconds)):  # not in one wait: Ctrl-Z, or a closed lid, must cost nothing
        thread.join(1)
        if not thread.is_alive():
            return True
    return False
