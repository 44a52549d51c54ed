"""Options that several commands share."""

import argparse
import ast
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from trpo_lab import kit
from trpo_lab.errors import LabError
from trpo_lab.settings import DEFAULTS, KINDS, Settings, require_setting

Command = Callable[[argparse.Namespace], int | None]


def add_command(commands: Any, name: str, command: Command) -> argparse.ArgumentParser:
    """The function's docstring is the command's help."""
    parser = commands.add_parser(name, description=command.__doc__, allow_abbrev=False)
    parser.set_defaults(command=command)
    return parser


def add_answers(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--answers", metavar="PATH", help="a notebook, a .py file or a folder")
    group.add_argument("--solutions", action="store_true", help="use the reference")


def require_this_copy() -> None:
    """In a hand-out's folder, a command that was installed from elsewhere would read other work."""
    here = Path.cwd().resolve()
    here = here.parent if here.name in ("lab", "trpo_lab") else here
    if (here / "trpo_lab" / "cli").is_dir() and here != kit.ROOT:
        raise LabError(
            f"This command belongs to another copy of the lab, in {kit.ROOT}. For your work in "
            f"{here}, go to that folder, and put `python -m trpo_lab` in place of `trpo-lab`."
        )


def add_course(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(course=None)
    if kit.is_complete():
        text = "made by init; default: the current folder, if it is a course"
        parser.add_argument("--course", type=Path, metavar="DIR", help=text)


def add_workers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", type=positive, metavar="N", help="default: one for each core")
    parser.add_argument("--cluster", metavar="ADDRESS", help="run on this Dask scheduler's workers")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number above 0, not {text!r}")
    return int(text)


def add_settings(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("settings", "A task's preset may change these defaults.")
    group.add_argument("--preset", metavar="TASK", help="use this task's preset, or none")
    text = "train with functions that fail their checks: for a deliberate variation"
    group.add_argument("--no-check", dest="check", action="store_false", default=None, help=text)
    for spec in fields(Settings):
        flag = "--" + spec.name.replace("_", "-")
        text = (
            f"{spec.metadata['meaning']} ({spec.metadata['rule'].wording}; default {spec.default})"
        )
        if isinstance(spec.default, bool):
            group.add_argument(flag, action=argparse.BooleanOptionalAction, help=text)
        else:
            group.add_argument(flag, metavar="X", help=text)


def given_settings(args: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(args, name) for name in DEFAULTS if getattr(args, name) is not None}
    return {name: parse_setting(name, str(value)) for name, value in given.items()}


def parse_setting(name: str, text: str) -> Any:
    """Text that is not of the setting's type is left as it is, for `Settings` to refuse."""
    require_setting(name)
    kind = KINDS[name]
    if DEFAULTS[name] is None and text.lower() == "none":
        return None
    try:
        if kind is tuple:  # 64,64 or 64x64
            return tuple(int(width) for width in text.replace("x", ",").split(",") if width)
        if kind is bool:
            return {"true": True, "false": False}.get(text.lower(), text)
        if kind is int and not text.isdecimal() and float(text).is_integer():  # 1e6
            return int(float(text))
        return kind(text)
    except ValueError:
        return text


def add_environment(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--env-kwargs",
        action="append",
        metavar="NAME=VALUE",
        help="an argument for the environment; may be repeated",
    )
    text = "a function (obs_shape, n_outputs) that builds the policy's torch module"
    parser.add_argument("--network", metavar="MODULE:NAME", help=text)


def env_kwargs(args: argparse.Namespace) -> dict[str, Any] | None:
    """Each is NAME=VALUE or a whole dict. A value that is no Python or JSON literal is text."""
    kwargs: dict[str, Any] = {}
    for item in args.env_kwargs or ():
        name, equals, value = item.partition("=")
        more = {name.strip(): _literal(value)} if equals and "{" not in name else _literal(item)
        if not isinstance(more, dict):
            raise LabError(f"--env-kwargs takes NAME=VALUE, such as g=3.7, and not {item!r}.")
        if twice := more.keys() & kwargs.keys():
            raise LabError(f"--env-kwargs gives {twice.pop()} twice.")
        kwargs |= more
    return kwargs if args.env_kwargs else None


def _literal(text: str) -> Any:
    for read in (ast.literal_eval, json.loads):
        with suppress(ValueError, SyntaxError):
            return read(text)
    return text
