"""Errors whose message is written for the user."""

import inspect
from typing import Any


class LabError(Exception):
    """Something that the user can mend. The message says what; a stack would add nothing."""

    def _render_traceback_(self) -> list[str]:
        # Jupyter shows these lines in place of the traceback.
        return str(self).splitlines()


class NotWrittenYet(LabError):
    """An exercise is still a stub."""


class CheckFailed(LabError):
    """An exercise is written, and wrong."""


def takes(function: Any, *args: Any, **kwargs: Any) -> bool:
    """Whether it is a function that can be called with these arguments."""
    try:
        inspect.signature(function).bind(*args, **kwargs)
    except TypeError:
        return False
    except ValueError:  # some built-in functions do not say
        pass
    return True
