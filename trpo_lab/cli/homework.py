"""The commands check and solutions."""

import argparse
import os
from typing import Any

from trpo_lab import kit
from trpo_lab.cli.options import add_answers, add_command
from trpo_lab.errors import LabError
from trpo_lab.functions import EXERCISES


def add_commands(commands: Any) -> None:
    add_answers(add_command(commands, "check", check))
    parser = add_command(commands, "solutions", solutions)
    parser.add_argument("action", choices=("on", "off", "status"))
    parser.add_argument("exercises", nargs="*", metavar="EXERCISE", help="default: all six")


def check(args: argparse.Namespace) -> int:
    """Check the six functions, and say what is wrong with them."""
    from trpo_lab.answers.load import select_answers

    answers = select_answers(args.answers, args.solutions)
    scores = kit.load("autograder.single").grade_one(answers)
    for score in scores:
        print(f"\n{score.text}\n" if "\n" in score.text else score.text)
    passed = sum(score.status == "passed" for score in scores)
    print(f"\n{passed} of {len(scores)} pass.")
    return int(passed < len(scores))


def solutions(args: argparse.Namespace) -> None:
    """Let the reference stand in for blank exercises, or show what is in use.

    A filled-in exercise is always used as it is, and no file of yours is edited.
    """
    from trpo_lab.answers import toggle
    from trpo_lab.answers.load import current_answers

    if unknown := [name for name in args.exercises if name not in EXERCISES]:
        raise LabError(f"There is no exercise {unknown[0]}. They are: {', '.join(EXERCISES)}.")
    if args.action != "status":
        toggle.switch(args.action == "on", args.exercises)
    on, answers = toggle.switched_on(), current_answers()
    for name in args.exercises or EXERCISES:
        using = f"using {answers[name].origin}" if name in answers else "not written"
        print(f"{name:<18} solutions {'on ' if name in on else 'off'}  {using}")
    if os.environ.get(toggle.VARIABLE) in ("0", "1"):
        print(f"{toggle.VARIABLE} is set, and overrides the toggle.")
