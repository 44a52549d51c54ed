"""The commands check, submit and solutions."""

import argparse
import os
from pathlib import Path
from typing import Any

from trpo_lab import kit
from trpo_lab.cli.options import add_answers, add_command, add_course, require_this_copy
from trpo_lab.errors import LabError


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "check", check)
    add_answers(parser)
    add_course(parser)
    parser.add_argument("--rubric", type=Path, metavar="FILE", help="in place of rubric.toml")
    parser = add_command(commands, "submit", submit)
    parser.add_argument(
        "notebooks", type=Path, nargs="*", metavar="NOTEBOOK", help="default: yours"
    )
    parser.add_argument("--out", type=Path, metavar="FILE.zip", help="default: submission.zip")
    add_course(parser)
    parser = add_command(commands, "solutions", solutions)
    parser.add_argument("action", choices=("on", "off", "status"))
    parser.add_argument("exercises", nargs="*", default=[], metavar="EXERCISE", help="default: all")
    add_course(parser)


def check(args: argparse.Namespace) -> int:
    """Say what is wrong with your answers, and what they earn."""
    from autograder.grading import table
    from autograder.one_submission import graded, terms_for, work_for

    if not (args.answers or args.solutions or args.course):
        require_this_copy()
    terms = terms_for(args.course, args.rubric)
    with graded(terms, work_for(terms, args.answers, args.solutions)) as (result, _):
        scores = result.scores
    for score in scores:
        print(f"\n{score.text}\n" if "\n" in score.text else score.text)
    passed = sum(score.status == "passed" for score in scores)
    print("", table(scores), *result.doubts, sep="\n")
    print(f"{passed} of {len(scores)} pass.")
    return int(passed < len(scores))


def submit(args: argparse.Namespace) -> None:
    """Gather your work into one file to hand in, and score it."""
    from autograder import submit
    from autograder.one_submission import terms_for
    from trpo_lab.homework.assignment import current

    require_this_copy()
    home = current().home
    home = home.parent if home.name == "lab" else home  # as in a course's own notebook
    terms = terms_for(args.course or (home if (home / "course.toml").exists() else None), None)
    if terms.assignment.home == kit.ROOT != kit.HOME:
        raise LabError("An installed kit has no work to hand in. Run this in a hand-out's folder.")
    submit.submit(terms, args.notebooks, args.out)


def solutions(args: argparse.Namespace) -> None:
    """Let the reference stand in for blank exercises.

    A filled-in exercise is always used as it is, and no file of yours is edited.
    """
    from autograder.one_submission import terms_for
    from trpo_lab.homework import toggle
    from trpo_lab.homework.answers.choose import select
    from trpo_lab.homework.assignment import current

    in_course = args.course or Path("course.toml").exists()
    assignment = terms_for(args.course, None).assignment if in_course else current()
    names = list(assignment.exercises)
    assignment.require_known(args.exercises)
    if args.action != "status":
        toggle.switch(args.action == "on", args.exercises or names)
    on, answers = toggle.switched_on(names), select(assignment, None, False)
    if kit.is_complete():  # a clone knows every chapter, and lists the others only when named
        from autograder.course.folder import open_course

        names = list(open_course(args.course).tasks)
    for name in args.exercises or names:
        using = f"using {answers[name].origin}" if name in answers else "not written"
        print(f"{name:<18} solutions {'on ' if name in on else 'off'}  {using}")
    if os.environ.get(toggle.VARIABLE) in ("0", "1"):
        print(f"{toggle.VARIABLE} is set, and overrides the toggle.")
