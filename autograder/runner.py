"""Starting a worker for one answer, talking to it, and ending it."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, Any

from trpo_lab import kit
from trpo_lab.answers.find import Answer
from trpo_lab.errors import LabError
from trpo_lab.homework.exercise import MAX_NUMBERS, Behaviour, Value

from . import limits, sandbox
from .rubric import Rubric

MAX_REPLY_BYTES = 16_000_000
START_SECONDS = 180  # to import torch, on a slow disk
COLD_SECONDS = 10  # more for a worker that may still have parts of torch to import
PATIENCE = 4  # clock time allowed, as a multiple of processor time: the machine may be busy
_BOOT = (
    "import json, sys; config = json.loads(sys.argv[1]); sys.path[:] = config['path']; "
    "from autograder.worker import main; main(config)"
)
Rounds = list[list[dict[str, Any]]]  # lists of requests


@dataclass
class Outcome:
    rounds: list[list[Behaviour]] = field(default_factory=list)  # one for each list of cases
    trouble: str = ""  # "timed out", "crashed", or why the answer could not be defined
    started: bool = False


class Runner:
    """Runs answers one at a time, each in a new process. Use it in a `with` block.

    On Linux the processes are forked from a server, under bubblewrap if `isolate` is set and it
    works. Elsewhere, or with TRPO_LAB_SPAWN=1, each is started afresh.
    """

    def __init__(
        self,
        rubric: Rubric,
        *,
        isolate: bool = False,
        warm: bool = False,
        hidden: Iterable[Path] = (),
        uid: int | None = None,
    ) -> None:
        self.forks = sys.platform == "linux" and not os.environ.get("TRPO_LAB_SPAWN")
        self.isolated = isolate and self.forks and not sandbox.why_unavailable()
        # A folder that holds Python or this package cannot be hidden as a whole.
        needed = Path(sys.prefix).resolve(), kit.ROOT
        hidden = [path for path in hidden if not any(n.is_relative_to(path) for n in needed)]
        self.hidden = [*sandbox.secrets_of_the_kit(), *hidden]
        self.seconds = rubric.seconds + (0 if warm and self.forks else COLD_SECONDS)
        self.clock_seconds = self.seconds + (PATIENCE - 1) * rubric.seconds
        self.config = {
            "path": [str(kit.HOME), str(kit.ROOT), *filter(None, sys.path)],
            "hidden": [str(path.resolve()) for path in self.hidden],
            "seconds": self.seconds,
            "memory_mb": rubric.memory_mb,
            "warm": warm,
            "uid": uid,
        }
        self.control: socket.socket | None = None
        self.cleanup = ExitStack()

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.control = None
        self.cleanup.close()

    def run(self, answer: Answer, rounds: Rounds) -> Outcome:
        """A round is sent only when the one before is answered, so it cannot leak into that."""
        for _ in range(2):
            outcome = (self._forked if self.forks else self._spawned)(answer, rounds)
            if outcome.started:
                return outcome
            self.close()
        raise LabError("The process that runs answers did not start. Can this Python import torch?")

    def _spawned(self, answer: Answer, rounds: Rounds) -> Outcome:
        with self.cleanup:
            process = self._start({}, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            assert process.stdin and process.stdout

            def stop() -> bool:
                try:
                    return process.wait(0.2) in (-9, -24)  # how the processor time limit ends it
                except subprocess.TimeoutExpired:
                    process.kill()
                    return False

            return self._converse(process.stdin, process.stdout, stop, answer, rounds)

    def _forked(self, answer: Answer, rounds: Rounds) -> Outcome:
        control = self.control or self._start_server()
        ours, theirs = socket.socketpair()

        def stop() -> bool:
            used_up = False
            with suppress(OSError):
                ours.shutdown(socket.SHUT_RDWR)
            with suppress(OSError):
                control.sendall(b"k")
                used_up = control.recv(1) == b"t"
                if control.recv(1):
                    return used_up
            self.close()
            return used_up

        with ours, ours.makefile("wb", 0) as requests, ours.makefile("rb") as replies:
            try:
                with theirs:
                    socket.send_fds(control, [b"j"], [theirs.fileno()])
            except OSError:
                return Outcome()
            return self._converse(requests, replies, stop, answer, rounds)

    def _start_server(self) -> socket.socket:
        control, theirs = socket.socketpair()
        errors = self.cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with theirs:
            number = theirs.fileno()
            self._start({"control": number}, stderr=errors, pass_fds=[number])
        self.cleanup.enter_context(control).settimeout(START_SECONDS)
        with suppress(OSError):
            if control.recv(1):
                self.control = control
                return control
        errors.seek(0)
        last_words = errors.read().decode("utf-8", "replace").strip().rpartition("\n")[2]
        self.close()
        raise LabError(f"The process that runs answers did not start: {last_words}")

    def _start(self, more: dict[str, Any], **options: Any) -> subprocess.Popen[bytes]:
        scratch = self.cleanup.enter_context(
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        )
        command = [sys.executable, "-B", "-c", _BOOT, json.dumps(self.config | more)]
        env = {k: v for k, v in os.environ.items() if not k.startswith("TRPO_LAB")}
        if self.isolated:
            command = sandbox.command(self.hidden) + command
            env = {k: env[k] for k in ("PATH", "LD_LIBRARY_PATH") if k in env}
            env |= {limits.SANDBOX_MARK: "1", "HOME": sandbox.SCRATCH, "USER": "student"}
        env |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        env |= {"CUDA_VISIBLE_DEVICES": "", "TRPO_LAB_SOLUTIONS": "0", "MPLBACKEND": "agg"}
        env["TMPDIR"] = sandbox.SCRATCH if self.isolated else scratch
        options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL) | options
        # In a session of its own, Ctrl-C cannot end it and be taken for the student's crash.
        process = subprocess.Popen(command, cwd=scratch, env=env, start_new_session=True, **options)
        self.cleanup.callback(process.wait)
        self.cleanup.callback(process.kill)
        return process

    def _converse(
        self,
        requests: IO[bytes] | socket.SocketIO,
        replies: IO[bytes],
        stop: Callable[[], bool],
        answer: Answer,
        rounds: Rounds,
    ) -> Outcome:
        """`stop` ends the worker, and says whether it had used up its processor time."""
        outcome, ready = Outcome(trouble="crashed"), threading.Event()

        def ask(message: Any) -> Any:
            data = json.dumps(message).encode() + b"\n"
            while data:
                data = data[requests.write(data) :]
            requests.flush()
            return json.loads(replies.readline(MAX_REPLY_BYTES))

        def talk() -> None:
            # Whatever comes back is the student's to forge, so any nonsense is a crash.
            with suppress(Exception):
                outcome.started = bool(replies.readline(100))
                ready.set()
                failure = str(ask(asdict(answer)))[:1000]
                for cases in [] if failure else rounds:
                    reply = ask(cases)
                    outcome.rounds.append([_checked(b) for b, _ in zip(reply, cases, strict=True)])
                outcome.trouble = failure
            ready.set()

        thread = threading.Thread(target=talk, daemon=True)
        thread.start()
        try:
            ready.wait(START_SECONDS)
            thread.join(self.clock_seconds)
            late = thread.is_alive()
        finally:
            used_up = stop()
        thread.join(1)
        if outcome.trouble == "crashed" and (late or used_up):
            outcome.trouble = "timed out"
        return outcome


def _checked(data: dict[str, Any]) -> Behaviour:
    """A Behaviour whose every field has the type that it should."""
    plain: dict[str, Any] = {key: str(data[key])[:1000] for key in ("error", "line", "printed")}
    plain |= {key: list(map(float, data[key])) for key in ("grad", "tried")}
    plain |= {key: bool(data[key]) for key in ("repeatable", "unfinished")}
    return Behaviour(
        **plain | vars(_checked_value(data)),
        items={str(path)[:1000]: _checked_value(item) for path, item in data["items"].items()},
        changed=[str(text)[:100] for text in data["changed"][:8]],
        signs={str(key): bool(x) for key, x in data["signs"].items()},
        calls=int(data["calls"]),
        defaults={str(key): float(x) for key, x in data["defaults"].items()},
    )


def _checked_value(data: dict[str, Any]) -> Value:
    shape, value = map(int, data["shape"][:32]), map(float, data["value"][: MAX_NUMBERS + 1])
    return Value(str(data["kind"])[:1000], list(shape), str(data["dtype"])[:100], list(value))
