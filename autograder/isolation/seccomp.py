"""The filter that keeps a stranger's code from starting processes and opening sockets."""

import ctypes
import errno
from functools import cache
from typing import Any

# Starting or signalling processes, the network, and anything that outlives a process.
_FORBIDDEN = """
    fork vfork execve execveat kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo pidfd_open
    pidfd_send_signal ptrace process_vm_readv process_vm_writev setrlimit setpriority ioprio_set
    sched_setscheduler sched_setattr sched_setaffinity socket socketpair io_uring_setup
    shmget semget msgget mq_open add_key request_key keyctl memfd_create unshare setns mount
""".split()  # noqa: SIM905
_ALLOW, _ERRNO, _NOT_EQUAL, _MASKED_EQUAL, _CLONE_THREAD = 0x7FFF0000, 0x50000, 1, 7, 0x10000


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


def filter_system_calls() -> None:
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
