"""Keeping a replay inside its scratch folder, with or without a sandbox.

It stops accidents, such as a cell that saves or deletes a file. Only a sandbox stops an attack.
"""

import os
import site
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from trpo_lab import kit

_SYSTEM = "/usr /lib /lib64 /etc /dev /proc /sys /nix /System /Library"
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_TRUNC
# Python's audit events, with the number of their first arguments that are paths.
_CHANGES = dict.fromkeys(
    "os.remove os.rmdir os.mkdir os.chmod os.chown os.utime os.truncate shutil.rmtree".split(),  # noqa: SIM905
    1,
) | {"sqlite3.connect": 1, "os.rename": 2, "os.link": 2, "os.symlink": 2}
_OUTSIDE = "subprocess.Popen os.system os.exec os.fork os.forkpty os.spawn os.posix_spawn os.kill "
_OUTSIDE += "os.killpg os.startfile _winapi.CreateProcess webbrowser.open socket.getaddrinfo "
_OUTSIDE += "socket.gethostbyname socket.connect socket.sendto"


def libraries() -> list[Path]:
    """Python, its packages, and our code: all of this machine that a replay has any use for."""
    packages = [entry for entry in sys.path if entry.endswith("-packages")]
    packages += [*site.getsitepackages(), sys.prefix, sys.base_prefix]
    origins = (getattr(find_spec(name), "origin", None) for name in ("torch", "numpy"))
    homes = [Path(origin).parent.parent for origin in origins if origin]
    return [*map(Path, packages), *homes, kit.ROOT / "trpo_lab", kit.HOME / "autograder"]


def guard(scratch: Path, hidden: list[str]) -> None:
    """For the rest of this process. Nothing `hidden` can be read, wherever it lies."""
    writable = _prefixes([scratch, os.devnull])
    system = [*_SYSTEM.split(), os.environ.get("SYSTEMROOT", "/usr")]
    readable, secret = writable + _prefixes([*libraries(), *system]), _prefixes(hidden)
    outside = set(_OUTSIDE.split())

    def require(path: Any, allowed: tuple[str, ...], verb: str) -> None:
        if not isinstance(path, int):
            (real,) = _prefixes([path or "."])
            if not real.startswith(writable) and (
                real.startswith(secret) or not real.startswith(allowed)
            ):
                raise PermissionError(
                    f"graded code may {verb} only the files handed in, not {path}"
                )

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and args[2] & _WRITING:
            require(args[0], writable, "change")
        elif event in ("open", "os.listdir", "os.scandir"):
            require(args[0], readable, "read")
        elif event in _CHANGES:
            for path in args[: _CHANGES[event]]:
                require(path, writable, "change")
        elif event in outside:
            raise PermissionError("graded code may not start programs or use the network")

    sys.addaudithook(audit)
    _save_through_python()


def _prefixes(paths: Iterable[Any]) -> tuple[str, ...]:
    return tuple(os.path.normcase(os.path.realpath(os.fsdecode(path))) + os.sep for path in paths)


def _save_through_python() -> None:
    """torch opens a file to save in from C++, where no audit hook sees it."""
    import torch

    save = torch.save

    def guarded(obj: Any, f: Any, *args: Any, **kwargs: Any) -> None:
        if isinstance(f, str | os.PathLike):
            Path(f).touch()
        save(obj, f, *args, **kwargs)

    torch.save = torch.serialization.save = guarded  # type: ignore[assignment]
