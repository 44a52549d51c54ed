"""The TRPO lab: write six functions, check them, and train with them.

The names in `__all__` are the public interface. They load on first use, so that the command
line can answer `--help` without importing torch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_HOMES = {
    "Functions": "functions",
    "LabError": "errors",
    "Settings": "settings",
    "load_functions": "homework.answers.choose",
    "my_functions": "homework.checks.session",
    "test_once": "homework.checks.session",
    "run": "runs.launch",
    "resume": "runs.launch",
    "evaluate": "runs.evaluation",
    "load_policy": "runs.checkpoint",
    "compare": "runs.comparison",
    "record": "runs.evaluation",
    "LstmRegressor": "methods.lstm",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'trpo_lab' has no attribute {name!r}")
    return getattr(import_module(f"trpo_lab.{_HOMES[name]}"), name)
