"""What a worker gives up before it runs a student's code."""

import ctypes
import errno
import math
import os
import signal
import sys
from functools import cache
from pathlib import Path
from typing import Any

MAX_FILE_BYTES = 4_000_000
SANDBOX_MARK = "TRPO_LAB_SANDBOXED"
# Starting or signalling processes, the network, and anything that outlives a process.
_FORBIDDEN = """
    fork vfork execve execveat kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_open
    pidfd_send_signal ptrace process_vm_readv process_vm_writev setrlimit setpriority ioprio_set
    sched_setscheduler sched_setattr sched_setaffinity socket socketpair io_uring_setup
    shmget semget msgget mq_open add_key request_key keyctl memfd_create unshare setns mount
""".split()  # noqa: SIM905
_ALLOW, _ERRNO, _NOT_EQUAL, _MASKED_EQUAL, _CLONE_THREAD = 0x7FFF0000, 0x50000, 1, 7, 0x10000


def confine(config: dict[str, Any]) -> None:
    _forbid_reading(config["hidden"])
    if sys.platform == "win32":
        return
    import resource

    wanted = {
        resource.RLIMIT_CPU: math.ceil(config["seconds"] + sum(os.times()[:2])),
        resource.RLIMIT_FSIZE: MAX_FILE_BYTES,
        resource.RLIMIT_NOFILE: 128,
        resource.RLIMIT_CORE: 0,
    }
    if sys.platform == "linux":
        pages = int(Path("/proc/self/statm").read_bytes().split()[0])
        wanted[resource.RLIMIT_AS] = pages * resource.getpagesize() + config["memory_mb"] * 2**20
    if not can_filter():
        wanted[resource.RLIMIT_NPROC] = 0
    for kind, limit in wanted.items():
        ceiling = resource.getrlimit(kind)[1]
        limit = int(limit if ceiling == resource.RLIM_INFINITY else min(limit, ceiling))
        resource.setrlimit(kind, (limit, limit))
    if config["uid"] is not None:
        os.setgroups([])
        os.setgid(config["uid"])
        os.setuid(config["uid"])
    if can_filter():
        _filter_system_calls()


def summary() -> str:
    """The limits that hold on this machine."""
    if sys.platform != "linux":
        return "limits on time and output, but none on memory or the network"
    if can_filter():
        return "limits on time, memory and output, and no new processes or sockets"
    return "limits on time, memory and output (without libseccomp, root can start processes)"


def _forbid_reading(paths: list[str]) -> None:
    """Stops an import or an `open` of the answers. Only a sandbox stops a determined program."""
    hidden = tuple(os.path.normcase(path) + os.sep for path in paths)

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(args[0], int):
            path = os.path.normcase(os.path.realpath(os.fsdecode(args[0]))) + os.sep
            if path.startswith(hidden):
                raise PermissionError("an answer may not read the solutions or the grader's files")

    sys.addaudithook(audit)


def is_sandboxed() -> bool:
    return os.getpid() == 1 and SANDBOX_MARK in os.environ


def protect_server() -> None:
    """Keep children out of this process's memory, and from ending it with a signal."""
    ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # process 1 gets only the signals it handles


@cache
def _libseccomp() -> Any:
    try:
        library = ctypes.CDLL("libseccomp.so.2")
    except OSError:
        return None
    library.seccomp_init.restype = ctypes.c_void_p
    return library if library.seccomp_api_get() >= 2 else None


def can_filter() -> bool:
    return _libseccomp() is not None


class _Condition(ctypes.Structure):
    _fields_ = [
        ("argument", ctypes.c_uint),
        ("comparison", ctypes.c_int),
        ("a", ctypes.c_uint64),
        ("b", ctypes.c_uint64),
    ]


def _filter_system_calls() -> None:
    seccomp = _libseccomp()
    context = ctypes.c_void_p(seccomp.seccomp_init(_ALLOW))

    def deny(name: str, *conditions: _Condition, code: int = errno.EPERM) -> None:
        number = seccomp.seccomp_syscall_resolve_name(name.encode())
        array = (_Condition * len(conditions))(*conditions)
        seccomp.seccomp_rule_add_array(context, _ERRNO | code, number, len(conditions), array)

    for name in _FORBIDDEN:
        deny(name)
    deny("clone", _Condition(0, _MASKED_EQUAL, _CLONE_THREAD, 0))  # threads are allowed
    deny("clone3", code=errno.ENOSYS)  # its flags cannot be inspected; libc falls back on clone
    deny("prlimit64", _Condition(2, _NOT_EQUAL, 0, 0))  # limits may be read, not set
    if seccomp.seccomp_load(context) != 0:
        raise OSError("the system call filter could not be installed")
