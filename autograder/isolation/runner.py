"""Starting a worker, talking to it, and ending it."""

import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from trpo_lab import kit
from trpo_lab.errors import LabError
from trpo_lab.homework.answers.find import Answer
from trpo_lab.homework.exercise import Behaviour

from ..rubric import Rubric

MAX_REPLY_BYTES = 16_000_000
START_SECONDS = 180  # to import torch, on a slow disk
COLD_SECONDS = 10  # more for a worker that may still have parts of torch to import
PATIENCE = 4  # clock time allowed, as a multiple of processor time: the machine may be busy
_BOOT = (
    "import json, sys; config = json.loads(sys.argv[1]); sys.path[:] = config['path']; "
    "from autograder.isolation.{} import main; main(config)"
)
Rounds = list[list[dict[str, Any]]]  # lists of requests


@dataclass
class Outcome:
    rounds: list[list[Behaviour]] = field(default_factory=list)  # one for each list of requests
    trouble: str = ""  # "timed out", "crashed", or why the answer could not be defined


class Runner:
    """Runs one's own answers in one worker, and another after any trouble. Use it with `with`."""

    program = "worker"

    def __init__(self, rubric: Rubric) -> None:
        self.clock_seconds = PATIENCE * rubric.seconds + COLD_SECONDS
        self.config: dict[str, Any] = {
            "path": [str(kit.HOME), str(kit.ROOT), *filter(None, sys.path)],
            "seconds": START_SECONDS + self.clock_seconds * len(rubric.points),
        }
        self.pipes: Any = None  # for requests and for replies, while a worker is there
        self.cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.pipes = None
        self.cleanup.close()

    def run(self, answer: Answer, rounds: Rounds) -> Outcome:
        """A round is sent only when the one before is answered, so it cannot leak into that."""
        if not (self.pipes or self.connect() or self.connect()):
            raise LabError("The process that runs answers did not start. Can Python import torch?")
        (requests, replies), outcome = self.pipes, Outcome(trouble="crashed")

        def ask(message: Any) -> Any:
            requests.write(json.dumps(message).encode() + b"\n")
            requests.flush()
            return json.loads(replies.readline(MAX_REPLY_BYTES))

        def talk() -> None:
            failure = str(ask(asdict(answer)))[:1000]
            for cases in [] if failure else rounds:
                outcome.rounds.append(
                    [self.read(x) for x, _ in zip(ask(cases), cases, strict=True)]
                )
            outcome.trouble = failure

        in_time = within(self.clock_seconds, talk)
        trouble = outcome.trouble
        if trouble == "crashed" and (self.stop() or not in_time):
            trouble = "timed out"
        return Outcome(outcome.rounds, trouble)

    def read(self, data: dict[str, Any]) -> Behaviour:
        return Behaviour.from_data(data)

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

    def stop(self) -> bool:
        """End the worker, and say whether it had used up its processor time."""
        self.close()
        return False

    def start(self, **options: Any) -> subprocess.Popen[bytes]:
        scratch = self.cleanup.enter_context(
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        )
        command = [sys.executable, "-B", "-c", _BOOT.format(self.program), json.dumps(self.config)]
        command, env = self.surroundings(command, scratch)
        env |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        env |= {"CUDA_VISIBLE_DEVICES": "", "TRPO_LAB_SOLUTIONS": "0", "MPLBACKEND": "agg"}
        options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL) | options
        # In a session of its own, Ctrl-C cannot end it and be taken for the student's crash.
        process = subprocess.Popen(command, cwd=scratch, env=env, start_new_session=True, **options)
        self.cleanup.callback(process.wait)
        self.cleanup.callback(process.kill)
        return process

    def surroundings(self, command: list[str], scratch: str) -> tuple[list[str], dict[str, str]]:
        env = {k: v for k, v in os.environ.items() if not k.startswith("TRPO_LAB")}
        return command, env | {"TMPDIR": scratch}


def within(seconds: float, job: Callable[[], None]) -> bool:
    """Whether the job ended in time. A worker may say anything, so an error just ends it."""

    def quietly() -> None:
        with suppress(Exception):
            job()

    thread = threading.Thread(target=quietly, daemon=True)
    thread.start()
    thread.join(seconds)
    return not thread.is_alive()
