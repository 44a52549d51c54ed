"""Running other people's code: under limits, and in a sandbox where there is one."""

import os
import socket
import sys
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from trpo_lab import kit
from trpo_lab.errors import LabError

from ..rubric import Rubric
from . import sandbox, seccomp
from .runner import START_SECONDS, Runner, within


def runner_for_strangers(
    rubric: Rubric, *, warm: bool = False, hidden: Iterable[Path] = (), uid: int | None = None
) -> Runner:
    """`warm` pays for lazy imports once. `uid` is whom to run as, without a sandbox."""
    if sys.platform == "linux" and not os.environ.get("TRPO_LAB_SPAWN"):
        return ForkingRunner(rubric, hidden, warm, uid)
    return SpawningRunner(rubric, hidden, False, None)


def protection() -> str:
    """What stands between student code and this machine."""
    if sys.platform != "linux":
        limits = "limits on time and output, but none on memory"
    elif seccomp.can_filter():
        limits = "limits on time, memory and output, and no new processes or sockets"
    else:
        limits = "limits on time, memory and output (without libseccomp, root can start processes)"
    if why := sandbox.why_unavailable():
        return (
            f"NO SANDBOX ({why}). Each submission runs in a scratch copy, with {limits}. "
            "Writes elsewhere are refused, but code written to attack could reach your files."
        )
    return f"bubblewrap (no network, none of your files), with {limits}."


class SpawningRunner(Runner):
    """Starts Python afresh for each worker, as macOS and Windows must."""

    program = "server"

    def __init__(self, rubric: Rubric, hidden: Iterable[Path], warm: bool, uid: int | None) -> None:
        super().__init__(rubric)
        # A folder that holds Python or this package cannot be hidden as a whole.
        needed = Path(sys.prefix).resolve(), kit.ROOT
        hidden = [path for path in hidden if not any(n.is_relative_to(path) for n in needed)]
        self.hidden = [*sandbox.secrets_of_the_kit(), *hidden]
        self.config |= {
            "hidden": [str(path.resolve()) for path in self.hidden],
            "memory_mb": rubric.memory_mb,
            "filter": seccomp.can_filter(),
            "uid": uid,
            "warm": warm,
        }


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

    def stop(self) -> int:
        control, pipes, self.pipes = self.control, self.pipes, None
        if not (control and pipes):
            return -9
        with suppress(OSError):
            control.sendall(b"k")
        said = _listen(control, 2)  # the worker's exit code, and that the server is ready again
        with suppress(OSError), self.channel:
            self.channel.shutdown(socket.SHUT_RDWR)
        for pipe in pipes:
            with suppress(OSError):
                pipe.close()
        if len(said) < 2:
            self.close()
        return int.from_bytes(said[:1], "big", signed=True) if said else -9

    def _start_server(self) -> socket.socket:
        control, theirs = socket.socketpair()
        errors = self.cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with theirs:
            self.config["control"] = theirs.fileno()
            self.process = self.start(stderr=errors, pass_fds=[theirs.fileno()])
        if _listen(self.cleanup.enter_context(control), 1):
            self.control = control
            return control
        errors.seek(0)
        last_words = errors.read().decode("utf-8", "replace").strip().rpartition("\n")[2]
        self.close()
        raise LabError(f"The process that runs answers did not start: {last_words or 'killed'}")

    def surroundings(self, scratch: str) -> tuple[list[str], dict[str, str]]:
        if sandbox.why_unavailable():
            return super().surroundings(scratch)
        return [*sandbox.command(self.hidden), sys.executable], sandbox.environment()


def _listen(control: socket.socket, count: int) -> bytes:
    said: list[bytes] = []
    within(START_SECONDS, lambda: said.append(control.recv(count, socket.MSG_WAITALL)))
    return b"".join(said)
