"""The process that strangers' workers start from.

Given a socket, it imports torch once and forks a confined worker on request. It never reads a
submission, so no worker can find an earlier one in its memory. Without one, it is that worker.
"""

import ctypes
import gc
import os
import shutil
import signal
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from trpo_lab.homework.assignment import current
from trpo_lab.homework.checks.observe import observe

from . import limits, seccomp, worker
from .sandbox import MARK


def main(config: dict[str, Any]) -> None:
    torch.set_num_threads(1)
    if "control" in config:
        _serve(socket.socket(fileno=config["control"]), config)
    else:
        worker.main(config, limits.confine)


def _serve(control: socket.socket, config: dict[str, Any]) -> None:
    _protect_server()
    if config["warm"]:
        _warm_up()
    gc.freeze()  # or each child's collector would copy every page
    scratch = Path.cwd()
    _wipe(scratch)
    if config["filter"] and not seccomp.can_filter():  # which loads the library once
        raise OSError("libseccomp cannot be found from inside the sandbox.")
    control.sendall(b"r")
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        if (child := os.fork()) == 0:
            try:
                control.close()
                os.setsid()
                channel = socket.socket(fileno=descriptors[0])
                pipes = channel.makefile("rb"), channel.makefile("wb")
                worker.Worker(*pipes, config).start(limits.confine)
            finally:
                os._exit(0)
        os.close(descriptors[0])
        control.recv(1)  # the grader is done with it
        control.sendall(min(_stop(child), 127).to_bytes(1, "big", signed=True))
        _wipe(scratch)  # if this fails the server ends, and the next gets a new folder
        control.sendall(b"r")


def _stop(child: int) -> int:
    """End the child and anything it started. Returns its exit code."""
    # As process 1 of a sandbox, -1 reaches everything else in it.
    for target in (child, -1 if _is_sandboxed() else -child):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(target, signal.SIGKILL)
    status = os.waitpid(child, 0)[1]
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return os.waitstatus_to_exitcode(status)


def _wipe(folder: Path) -> None:
    folder.chmod(0o777)
    for path in folder.iterdir():
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    for name in os.listxattr(folder):
        if not name.startswith("security."):
            os.removexattr(folder, name)
    os.utime(folder, (0, 0))


def _warm_up() -> None:
    """Pay once for what is imported and set up on first use."""
    import trpo_lab.step  # noqa: F401

    from ..replay import shell  # noqa: F401

    x = torch.ones(2, dtype=torch.float64)
    torch.func.jvp(torch.func.grad(lambda x: x.tanh().sum()), (x,), (x,))
    torch.autograd.functional.hvp(lambda x: x.tanh().sum(), x, x)
    stand_ins: dict[str, Any] = {
        "compute_surr_loss": lambda old, new, acts, advs: new.log_prob(acts).sum(),
        "fvp_autograd": lambda f, theta, v, **options: f(theta) * v,
    }
    for exercise, stand_in in stand_ins.items():
        observe(stand_in, current().exercises[exercise].requests())


def _is_sandboxed() -> bool:
    return os.getpid() == 1 and MARK in os.environ


def _protect_server() -> None:
    """Keep children out of this process's memory, and from ending it with a signal."""
    ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # process 1 gets only the signals it handles
