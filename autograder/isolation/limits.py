"""What a worker gives up before it runs a student's code."""

import math
import os
import sys
from pathlib import Path
from typing import Any

from . import seccomp

MAX_FILE_BYTES = 4_000_000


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
    if not seccomp.can_filter():
        wanted[resource.RLIMIT_NPROC] = 0
    for kind, limit in wanted.items():
        ceiling = resource.getrlimit(kind)[1]
        limit = int(limit if ceiling == resource.RLIM_INFINITY else min(limit, ceiling))
        resource.setrlimit(kind, (limit, limit))
    if config["uid"] is not None:
        os.setgroups([])
        os.setgid(config["uid"])
        os.setuid(config["uid"])
    if seccomp.can_filter():
        seccomp.filter_system_calls()


def _forbid_reading(paths: list[str]) -> None:
    """Stops an import or an `open` of the answers. Only a sandbox stops a determined program."""
    hidden = tuple(os.path.normcase(path) + os.sep for path in paths)

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(args[0], int):
            path = os.path.normcase(os.path.realpath(os.fsdecode(args[0]))) + os.sep
            if path.startswith(hidden):
                raise PermissionError("an answer may not read the solutions or the grader's files")

    sys.addaudithook(audit)
