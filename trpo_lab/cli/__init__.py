"""The `trpo-lab` command. Each command imports what it needs when it runs, so `--help` is quick."""

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence

from trpo_lab import __version__, kit
from trpo_lab.cli import homework, training
from trpo_lab.errors import LabError


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="trpo-lab", description="Check, train with and grade the functions of TRPO."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    homework.add_commands(commands)
    training.add_commands(commands)
    if kit.is_complete():
        from trpo_lab.cli import course

        course.add_commands(commands)
    return parser


def submit(*notebooks: str) -> None:
    """`trpo-lab submit`, for a notebook's last cell."""
    main(["submit", *notebooks])


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a name that the console cannot show is no error
            stream.reconfigure(errors="backslashreplace")
    if argv is None:
        # The process is ours. Searching torch's objects for garbage costs a command a second.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    kit.attach()
    args = build_parser().parse_args(argv)
    try:
        return args.command(args) or 0
    except (LabError, OSError) as error:
        if os.environ.get("TRPO_LAB_DEBUG"):
            raise
        message = str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}."
        print(f"trpo-lab: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(
            f"trpo-lab: interrupted. {getattr(args, 'after_interrupt', '')}".strip(),
            file=sys.stderr,
        )
        return 130
