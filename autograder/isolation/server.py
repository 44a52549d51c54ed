"""The process that strangers' answers start from.

Given a socket, it imports torch once and forks a confined worker for each answer. It never reads
an answer, so no worker can find an earlier one in its memory. Without one, it is that worker.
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

from . import limits, seccomp
from .sandbox import MARK
from .worker import work


def main(config: dict[str, Any]) -> None:
    torch.set_num_threads(1)
    if "control" in config:
        _serve(socket.socket(fileno=config["control"]), config)
    else:
        limits.confine(config)
        work(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))


def _serve(control: socket.socket, config: dict[str, Any]) -> None:
    _protect_server()
    if config["warm"]:
        _warm_up()
    gc.freeze()  # or each child's collector would copy every page
    scratch = Path.cwd()
    _wipe(scratch)
    seccomp.can_filter()  # loads the library once
    control.sendall(b"r")
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        if (child := os.fork()) == 0:
            try:
                control.close()
                os.setsid()
                channel = socket.socket(fileno=descriptors[0])
                limits.confine(config)
                work(channel.makefile("rb"), channel.makefile("wb"))
            finally:
                os._exit(0)
        os.close(descriptors[0])
        control.recv(1)  # the grader is done with it
        control.sendall(b"t" if _stop(child) >= 0.9 * config["seconds"] else b"d")
        _wipe(scratch)  # if this fails the server ends, and the next gets a new folder
        control.sendall(b"r")


def _stop(child: int) -> float:
    """End the child and anything it started; returns the processor time that it used."""
    # As process 1 of a sandbox, -1 reaches everything else in it.
    for target in (child, -1 if _is_sandboxed() else -child):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(target, signal.SIGKILL)
    usage = os.wait4(child, 0)[2]
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return usage.ru_utime + usage.ru_stime


def _wipe(folder: Path) -> None:
    folder.chmod(0o777)
    for path in folder.iterdir():
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    for name in os.listxattr(folder):
        if not name.startswith("security."):
            os.removexattr(folder, name)
    os.utime(folder, (0, 0))


def _warm_up() -> None:
    """Pay once for what torch imports and sets up on first use."""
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
