"""The bubblewrap command under which workers run on Linux."""

import os
import shutil
import site
import subprocess
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from trpo_lab import kit

SCRATCH = "/scratch"
MARK = "TRPO_LAB_SANDBOXED"  # in the environment, inside it
_FLAGS = ["--unshare-all", "--die-with-parent", "--new-session", "--as-pid-1", "--cap-drop", "ALL"]
_SYSTEM = ["/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives"]
_SCRATCH_SIZE = ("--size", str(16 * 2**20))


def secrets_of_the_kit() -> list[Path]:
    """Every place in this installation that holds an answer, or might."""
    package = kit.ROOT / "trpo_lab"
    places = [kit.HOME / "solutions", package / "exercises.py", kit.ROOT / "lab"]
    places += [kit.ROOT / ".git", kit.ROOT / "build", *package.glob("__pycache__/exercises.*")]
    installed = ("trpo_lab_kit/solutions", "trpo_lab_solutions")  # the second is release 0.1.0's
    return places + [Path(folder, name) for folder in _site_folders() for name in installed]


def _site_folders() -> list[str]:
    extra = [entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))]
    return [*site.getsitepackages(), *extra]


def command(hidden: Iterable[Path]) -> list[str]:
    """Python and our code, read-only; one small scratch folder; and nothing else."""
    ours = [kit.ROOT / "trpo_lab", kit.HOME / "autograder"]
    python = [
        sys.prefix,
        sys.base_prefix,
        str(Path(sys.executable).resolve().parent),
        *_site_folders(),
    ]
    shown = sorted({path for path in (*map(Path, _SYSTEM + python), *ours) if path.exists()})
    args = ["bwrap", *_FLAGS, "--proc", "/proc", "--dev", "/dev"]
    for path in shown:
        args += ["--ro-bind", str(path), str(path)]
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
    size = _SCRATCH_SIZE if not _refusal(*_SCRATCH_SIZE, "--tmpfs", "/tmp") else ()
    args += [*size, "--tmpfs", SCRATCH, "--chdir", SCRATCH]
    return [*args, "--remount-ro", "/dev", "--remount-ro", "/"]


def why_unavailable() -> str:
    """Empty if bubblewrap works here."""
    if sys.platform != "linux":
        return "bubblewrap needs Linux"
    if os.environ.get("TRPO_LAB_SPAWN") or os.environ.get("TRPO_LAB_NO_SANDBOX"):
        return "it is switched off"
    return _refusal() if shutil.which("bwrap") else "bubblewrap is not installed"


@cache
def _refusal(*options: str) -> str:
    trial = ["bwrap", *_FLAGS, "--ro-bind", "/", "/", "--proc", "/proc", *options, "true"]
    result = subprocess.run(trial, capture_output=True, encoding="utf-8", errors="replace")
    return (result.stderr.strip() or "bubblewrap failed") if result.returncode else ""
