"""Finding the folders that may stand beside this package.

A checkout calls them `solutions` and `autograder`; a wheel installs them as `trpo_lab_solutions`
and `trpo_lab_autograder`. Only neighbours count, so a hand-out never sees an installed kit.
"""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from trpo_lab.errors import LabError

ROOT = Path(__file__).resolve().parent.parent


def folder(name: str) -> Path:
    installed = ROOT / f"trpo_lab_{name}"
    return installed if installed.is_dir() else ROOT / name


def is_complete() -> bool:
    """Whether this is the instructor's kit, and not a hand-out."""
    return (folder("solutions") / "specs").is_dir()


def load(dotted: str) -> ModuleType:
    """Import a neighbour's module, such as "autograder.grading"."""
    name = dotted.partition(".")[0]
    package, init = f"trpo_lab_{name}", folder(name) / "__init__.py"
    if package not in sys.modules:
        spec = importlib.util.spec_from_file_location(package, init)
        if not (init.is_file() and spec and spec.loader):
            raise LabError(f"This needs the folder {init.parent}, which is not here.")
        sys.modules[package] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[package])
    return importlib.import_module(f"trpo_lab_{dotted}")
