"""Training calls a function thousands of times. A `print` left in it must not flood the page."""

import io
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import wraps
from typing import Any

LINES, CHARACTERS = 5, 500


def quietened(fn: Callable[..., Any], name: str) -> Callable[..., Any]:
    """`fn`, of whose printing only the beginning is shown. It keeps `fn` as `aloud`."""
    beginning = _Beginning(name)

    @wraps(fn)
    def quiet(*args: Any, **options: Any) -> Any:
        with redirect_stdout(beginning):
            return fn(*args, **options)

    vars(quiet)["aloud"] = fn
    return quiet


class _Beginning(io.TextIOBase):
    def __init__(self, name: str) -> None:
        self.name, self.screen, self.shown, self.is_full = name, sys.stdout, "", False

    def write(self, text: str) -> int:
        if not self.is_full:
            self.shown += text[:CHARACTERS]
            self.screen.write(text[:CHARACTERS])
            if self.shown.count("\n") >= LINES or len(self.shown) >= CHARACTERS:
                self.screen.write(f"\n(Your {self.name} prints. The rest of that is hidden.)\n")
                self.is_full = True
        return len(text)
