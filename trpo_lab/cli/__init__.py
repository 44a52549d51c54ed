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

# In the order of `--help`.
GROUPS = {
    "to start": "demo",
    "for students": "check submit train",
    "for instructors": "release grade init",
    "for teaching": "slides solutions generate quiz nbgrader gradescope",
    "for experiments": "evaluate plot sweep",
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="trpo-lab",
        usage="%(prog)s [--version] COMMAND [--help] ...",
        epilog=f"The manual is in {kit.HOME / 'docs'}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(
        prog="trpo-lab", metavar="COMMAND", required=True, help=argparse.SUPPRESS
    )
    homework.add_commands(commands)
    training.add_commands(commands)
    if kit.is_complete():
        from trpo_lab.cli import course

        course.add_commands(commands)
    parser.description = _overview(dict(commands.choices))
    return parser


def _overview(commands: dict[str, argparse.ArgumentParser]) -> str:
    if not (kit.HOME / "solutions").is_dir():
        del commands["solutions"]
    lines = ["Check, train with and grade the functions of TRPO."]
    for title, names in GROUPS.items():
        if here := [name for name in names.split() if name in commands]:
            lines += ["", f"{title}:"]
            lines += [f"  {x:<12}{str(commands[x].description).splitlines()[0]}" for x in here]
    return "\n".join(lines)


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
    args = build_parser().parse_args((sys.argv[1:] if argv is None else argv) or ["--help"])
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
