"""The filter that keeps a stranger's code from starting processes and opening sockets."""

import errno
import socket
from contextlib import suppress
from functools import cache
from typing import Any

# Starting or signalling processes, the network, and anything that outlives a process.
_FORBIDDEN = """
    fork vfork execve execveat kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_open
    pidfd_send_signal ptrace process_vm_readv process_vm_writev setrlimit setpriority ioprio_set
    sched_setscheduler sched_setattr sched_setaffinity socket bind connect io_uring_setup
    shmget semget msgget mq_open add_key request_key keyctl memfd_create unshare setns mount
""".split()  # noqa: SIM905
_CLONE_THREAD = 0x10000


@cache
def binding() -> Any:
    """None where there is no libseccomp, or the kernel has no filters."""
    try:
        import pyseccomp
    except (ImportError, RuntimeError, OSError, AttributeError):
        return None
    return pyseccomp if pyseccomp.get_api() >= 2 else None


def can_filter() -> bool:
    return binding() is not None


def filter_system_calls() -> None:
    seccomp = binding()
    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    rules.set_attr(seccomp.Attr.CTL_TSYNC, 1)  # the watchdog's thread too

    def deny(name: str, *conditions: Any, code: int = errno.EPERM) -> None:
        with suppress(OSError):  # a call that this processor, or this libseccomp, does not have
            rules.add_rule(seccomp.ERRNO(code), name, *conditions)

    for name in _FORBIDDEN:
        deny(name)
    deny("clone", seccomp.Arg(0, seccomp.MASKED_EQ, _CLONE_THREAD, 0))  # threads are allowed
    deny("clone3", code=errno.ENOSYS)  # its flags cannot be inspected; libc falls back on clone
    deny("prlimit64", seccomp.Arg(2, seccomp.NE, 0))  # limits may be read, not set
    for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):  # asyncio needs a pair, but not of these
        deny("socketpair", seccomp.Arg(1, seccomp.MASKED_EQ, 0xF, kind))
    rules.load()
