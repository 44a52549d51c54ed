"""The bubblewrap command under which workers run on Linux."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from trpo_lab import kit

from .guard import libraries

SCRATCH = "/scratch"
MARK = "TRPO_LAB_SANDBOXED"  # in the environment, inside it
_FLAGS = ["--unshare-all", "--die-with-parent", "--new-session", "--as-pid-1", "--cap-drop", "ALL"]
_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives"]
_SCRATCH_SIZE = ("--size", str(32 * 2**20))
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_REMEDY = (
    "AppArmor blocks bubblewrap on Ubuntu 24.04 and later. To allow it until the next boot, run "
    "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`. "
    "The instructors' manual, under Protection, has a profile that allows it for good"
)


def secrets_of_the_kit() -> list[Path]:
    """Every place in this installation that holds an answer, or might."""
    package = kit.ROOT / "trpo_lab"
    places = [kit.HOME / "solutions", package / "exercises.py", kit.ROOT / "lab"]
    places += [kit.ROOT / ".git", kit.ROOT / "build", *package.glob("__pycache__/exercises.*")]
    installed = ("trpo_lab_kit/solutions", "trpo_lab_solutions")  # the second is release 0.1.0's
    return places + [Path(folder, name) for folder in libraries() for name in installed]


def environment() -> dict[str, str]:
    env = {k: os.environ[k] for k in ("PATH", "LD_LIBRARY_PATH") if k in os.environ}
    return env | {MARK: "1", "USER": "student", "HOME": SCRATCH, "TMPDIR": SCRATCH}


def command(hidden: Iterable[Path], sized: bool | None = None) -> list[str]:
    """Python and our code, read-only; one small scratch folder; and nothing else."""
    python = Path(sys.executable)
    places = (*map(Path, _SYSTEM), *libraries(), python.resolve().parent)
    shown = sorted({x for path in places if path.exists() for x in (path, path.resolve())})
    args = ["bwrap", *_FLAGS, "--proc", "/proc", "--dev", "/dev"]
    # What lies within a folder that is shown is there already, perhaps as a link.
    shown = [path for path in shown if not any(other in path.parents for other in shown)]
    for path in shown:
        args += ["--ro-bind", str(path), str(path)]
    for link in dict.fromkeys(_links(python)):
        if not any(link.is_relative_to(path) or path.is_relative_to(link) for path in shown):
            args += ["--symlink", str(link.readlink()), str(link)]
    # What must stay hidden may lie inside what is shown: a wheel's solutions do.
    covered: list[Path] = []
    for secret in sorted({path.resolve() for path in hidden if path.exists()}):
        for path in shown:
            if secret.is_relative_to(path.resolve()):
                inside = path / secret.relative_to(path.resolve())
                if not any(inside.is_relative_to(other) for other in covered):
                    covered.append(inside)
                    cover = ["--tmpfs", str(inside), "--remount-ro"]
                    args += [
                        *(cover if secret.is_dir() else ["--ro-bind", "/dev/null"]),
                        str(inside),
                    ]
    size = _SCRATCH_SIZE if sized or (sized is None and not _refusal(sized=True)) else ()
    args += [*size, "--tmpfs", SCRATCH, "--chdir", SCRATCH]
    return [*args, "--remount-ro", "/dev", "--remount-ro", "/"]


def _links(path: Path) -> Iterator[Path]:
    """Every link on the way to a file. uv reaches its Python through two or three."""
    for part in (*reversed(path.parents), path):
        if part.is_symlink():
            link = part.parent.resolve() / part.name
            yield link
            yield from _links(Path(os.path.normpath(link.parent / link.readlink())))


def why_unavailable() -> str:
    """Empty if bubblewrap works here."""
    if sys.platform != "linux":
        return "bubblewrap needs Linux"
    if os.environ.get("TRPO_LAB_SPAWN") or os.environ.get("TRPO_LAB_NO_SANDBOX"):
        return "it is switched off"
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    refusal = _refusal(sized=True) and _refusal(sized=False)  # an old one has no --size
    is_restricted = _APPARMOR.exists() and _APPARMOR.read_bytes().strip() == b"1"
    if refusal and (is_restricted or re.search("uid map|RTM_NEWADDR", refusal)):
        return f"{refusal}. {_REMEDY}"
    return refusal


@cache
def _refusal(sized: bool) -> str:
    """Why the real command cannot start this Python and find torch, if it cannot."""
    code = "import sys, importlib.util as u; sys.path[:] = sys.argv[1:]; u.find_spec('torch').name"
    trial = [*command(secrets_of_the_kit(), sized), sys.executable, "-B", "-c", code, *sys.path]
    done = subprocess.run(trial, env=environment(), capture_output=True, errors="replace")
    return (
        (done.stderr.strip().rpartition("\n")[2] or "bubblewrap failed") if done.returncode else ""
    )
