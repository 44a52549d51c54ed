"""Running other people's answers: a new process for each, and nothing taken on trust."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from trpo_lab import kit
from trpo_lab.errors import LabError
from trpo_lab.homework.answers.find import Answer
from trpo_lab.homework.exercise import MAX_NUMBERS, Behaviour, Value

from ..rubric import Rubric
from . import sandbox, seccomp
from .runner import COLD_SECONDS, PATIENCE, START_SECONDS, Outcome, Rounds, Runner


def runner_for_strangers(
    rubric: Rubric, *, warm: bool = False, hidden: Iterable[Path] = (), uid: int | None = None
) -> Runner:
    """`warm` pays for torch's lazy imports once. `uid` is whom to run as, without a sandbox."""
    if sys.platform == "linux" and not os.environ.get("TRPO_LAB_SPAWN"):
        return ForkingRunner(rubric, hidden, warm, uid)
    return SpawningRunner(rubric, hidden, False, None)


def protection() -> str:
    """What stands between student code and this machine."""
    if sys.platform != "linux":
        limits = "limits on time and output, but none on memory or the network"
    elif seccomp.can_filter():
        limits = "limits on time, memory and output, and no new processes or sockets"
    else:
        limits = "limits on time, memory and output (without libseccomp, root can start processes)"
    if why := sandbox.why_unavailable():
        return (
            f"NO SANDBOX ({why}). Each answer has its own process, with {limits}. "
            "Code written to attack could still read and change your files."
        )
    return f"bubblewrap (no network, none of your files), with {limits}."


class SpawningRunner(Runner):
    """Starts Python afresh for each answer, as macOS and Windows must."""

    program = "server"

    def __init__(self, rubric: Rubric, hidden: Iterable[Path], warm: bool, uid: int | None) -> None:
        super().__init__(rubric)
        # A folder that holds Python or this package cannot be hidden as a whole.
        needed = Path(sys.prefix).resolve(), kit.ROOT
        hidden = [path for path in hidden if not any(n.is_relative_to(path) for n in needed)]
        self.hidden = [*sandbox.secrets_of_the_kit(), *hidden]
        seconds = rubric.seconds + (0 if warm else COLD_SECONDS)
        self.clock_seconds = seconds + (PATIENCE - 1) * rubric.seconds
        self.config |= {
            "hidden": [str(path.resolve()) for path in self.hidden],
            "seconds": seconds,
            "memory_mb": rubric.memory_mb,
            "uid": uid,
            "warm": warm,
        }

    def run(self, answer: Answer, rounds: Rounds) -> Outcome:
        try:
            return super().run(answer, rounds)
        finally:
            if self.pipes:
                self.stop()

    def stop(self) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(0.2)
        used_up = self.process.returncode in (-9, -24)  # how that limit ends it
        self.close()
        return used_up

    def read(self, data: dict[str, Any]) -> Behaviour:
        """A reply is the student's to forge, so each field is made to have its type."""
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


class ForkingRunner(SpawningRunner):
    """On Linux: has a server fork each worker, under bubblewrap if that works."""

    control: socket.socket | None = None

    def close(self) -> None:
        self.control = None
        super().close()

    def connect(self) -> bool:
        control = self.control or self._start_server()
        self.channel, theirs = socket.socketpair()
        with theirs, suppress(OSError):  # then nothing greets us
            socket.send_fds(control, [b"j"], [theirs.fileno()])
        return self.greet(self.channel.makefile("wb"), self.channel.makefile("rb"))

    def stop(self) -> bool:
        control, pipes, self.pipes, used_up = self.control, self.pipes, None, False
        with suppress(OSError), self.channel:
            self.channel.shutdown(socket.SHUT_RDWR)
        for pipe in pipes or ():
            with suppress(OSError):
                pipe.close()
        if control:
            with suppress(OSError):
                control.sendall(b"k")
                used_up = control.recv(1) == b"t"
                if control.recv(1):
                    return used_up
        self.close()
        return used_up

    def _start_server(self) -> socket.socket:
        control, theirs = socket.socketpair()
        errors = self.cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with theirs:
            self.config["control"] = theirs.fileno()
            self.start(stderr=errors, pass_fds=[theirs.fileno()])
        self.cleanup.enter_context(control).settimeout(START_SECONDS)
        with suppress(OSError):
            if control.recv(1):
                self.control = control
                return control
        errors.seek(0)
        last_words = errors.read().decode("utf-8", "replace").strip().rpartition("\n")[2]
        self.close()
        raise LabError(f"The process that runs answers did not start: {last_words}")

    def surroundings(self, command: list[str], scratch: str) -> tuple[list[str], dict[str, str]]:
        if sandbox.why_unavailable():
            return super().surroundings(command, scratch)
        env = {k: os.environ[k] for k in ("PATH", "LD_LIBRARY_PATH") if k in os.environ}
        env |= {sandbox.MARK: "1", "USER": "student"} | dict.fromkeys(
            ("HOME", "TMPDIR"), sandbox.SCRATCH
        )
        return sandbox.command(self.hidden) + command, env


def _checked_value(data: dict[str, Any]) -> Value:
    shape, value = map(int, data["shape"][:32]), map(float, data["value"][: MAX_NUMBERS + 1])
    return Value(str(data["kind"])[:1000], list(shape), str(data["dtype"])[:100], list(value))
