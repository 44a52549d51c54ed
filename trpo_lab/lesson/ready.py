"""The lesson's first cell: can this kernel run the lab? It must itself run on any Python 3."""

import importlib
import importlib.metadata
import re
import sys

_USED_AT_ONCE = ("numpy", "torch", "gymnasium")


def check_setup(needs: str) -> None:
    """`needs` is like "torch>=2.1 numpy>=1.26". Raises with the remedy if one is not met."""
    if sys.version_info[:2] < (3, 10):  # noqa: UP036
        raise NotReady("The lab needs Python 3.10 or newer, and this kernel is older.")
    unmet = {need: why for need in needs.split() if (why := _trouble(*need.split(">=")))}
    if not unmet and not _torch_speaks_numpy():
        unmet = {"numpy<2": "This torch is too old for NumPy 2."}
    if unmet:
        raise NotReady(
            "\n".join(unmet.values())
            + "\nRun this in a new cell, restart the kernel, and start again from the top:\n"
            + "    %pip install "
            + " ".join(f'"{need}"' for need in unmet)
        )


class NotReady(RuntimeError):
    def _render_traceback_(self) -> "list[str]":
        return str(self).splitlines()


def _trouble(name: str, oldest: str) -> str:
    try:
        if name in _USED_AT_ONCE:  # an import also shows an installation that is broken
            found = importlib.import_module(name).__version__
        else:
            found = importlib.metadata.version(name)
    except ModuleNotFoundError as error:
        return f"{error.name} is not installed."
    except (ImportError, OSError) as error:
        raise NotReady(f"{name} is installed, but broken. Install it anew.\n{error}") from None
    is_old = _numbers(found) < _numbers(oldest)
    return f"{name} {found} is too old: the lab needs {oldest}." if is_old else ""


def _numbers(version: str) -> "list[int]":
    return [int(part) for part in re.findall(r"\d+", version)]


def _torch_speaks_numpy() -> bool:
    import torch

    try:
        torch.zeros(1).numpy()
    except RuntimeError:
        return False
    return True
