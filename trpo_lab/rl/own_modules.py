"""Finding an environment, a network or a callback of the user's own, by its module's name."""

import importlib
import sys
from pathlib import Path
from typing import Any

from trpo_lab.errors import LabError


def import_beside(module: str) -> Any:
    """A module that is installed, or is in the current folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    importlib.invalidate_caches()
    try:
        return importlib.import_module(module.removesuffix(".py"))
    except (ImportError, ValueError, TypeError) as error:
        raise LabError(f"Cannot import {module!r}, here in {Path.cwd()}: {error}") from error


def import_object(reference: str | None) -> Any:
    """The object that "module:name" stands for."""
    if reference is None:
        return None
    module, _, name = reference.rpartition(":")
    if not module or not hasattr(found := import_beside(module), name):
        raise LabError(f"Cannot load {reference!r}, which should be module:name.")
    return getattr(found, name)
