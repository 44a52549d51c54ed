"""Where the folders `autograder` and `solutions` are.

In a clone or a hand-out they stand beside this package. A wheel keeps them in `trpo_lab_kit`, off
the import path, so they clash with nobody's names and a hand-out never sees an installed kit.
"""

import importlib
import sys
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).resolve().parent.parent
HOME = ROOT / "trpo_lab_kit" if (ROOT / "trpo_lab_kit").is_dir() else ROOT


def is_complete() -> bool:
    """Whether this is the instructor's kit, and not a hand-out."""
    return (HOME / "solutions" / "tasks").is_dir()


def attach() -> None:
    """Let this process import the two folders."""
    if sys.path[:1] != [str(HOME)]:
        sys.path.insert(0, str(HOME))


def load(module: str) -> ModuleType:
    """For programs outside the kit, such as an nbgrader course's configuration."""
    attach()
    return importlib.import_module(module)
