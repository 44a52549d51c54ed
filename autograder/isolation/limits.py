"""The limits that a worker puts on itself before it runs someone else's code."""

import os
import sys
from pathlib import Path
from typing import Any

from . import seccomp

MAX_FILE_BYTES = 16_000_000


def confine(config: dict[str, Any]) -> None:
    if sys.platform == "win32":
        return
    import resource

    wanted = {
        resource.RLIMIT_FSIZE: MAX_FILE_BYTES,
        resource.RLIMIT_NOFILE: 128,
        resource.RLIMIT_CORE: 0,
    }
    if sys.platform == "linux":
        pages = int(Path("/proc/self/statm").read_bytes().split()[0])
        wanted[resource.RLIMIT_AS] = pages * resource.getpagesize() + config["memory_mb"] * 2**20
    if not config["filter"]:
        wanted[resource.RLIMIT_NPROC] = 0
    for kind, limit in wanted.items():
        ceiling = resource.getrlimit(kind)[1]
        limit = int(limit if ceiling == resource.RLIM_INFINITY else min(limit, ceiling))
        resource.setrlimit(kind, (limit, limit))
    if config["filter"]:
        seccomp.binding()  # finding the library starts a process
    if config["uid"] is not None:
        os.setgroups([])
        os.setgid(config["uid"])
        os.setuid(config["uid"])
    if config["filter"]:
        seccomp.filter_system_calls()
