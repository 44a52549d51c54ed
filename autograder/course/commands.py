"""The instructor's commands, which `trpo-lab` offers only in the whole kit."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trpo_lab import kit
from trpo_lab.cli.options import add_command, add_workers
from trpo_lab.errors import LabError
from trpo_lab.files import unused


def add_commands(commands: Any) -> None:
    add_command(commands, "demo", demo).add_argument("--out", type=Path, metavar="DIR")

    parser = add_command(commands, "release", release)
    parser.add_argument("out", type=Path, metavar="DIR")
    parser.add_argument("--with-solutions", action="store_true", help="for after the deadline")
    _add_rubric(parser, secret=False)

    parser = add_command(commands, "grade", grade)
    parser.add_argument("path", type=Path, metavar="PATH", help="a folder or a zip")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    _add_rubric(parser)
    parser.add_argument("--sheet", type=Path, metavar="FILE", help="a platform's export to fill in")
    parser.add_argument("--column", metavar="TEXT", help="the heading of the sheet's grade column")
    parser.add_argument("--scale", action="store_true", help="scale grades to the sheet's maximum")
    parser.add_argument("--marks", type=Path, metavar="COURSE", help="add nbgrader's written marks")
    parser.add_argument("--name", default="trpo", help="the assignment's name in that course")
    parser.add_argument("--regrade", action="store_true", help="run unchanged answers again too")
    add_workers(parser)

    parser = add_command(commands, "nbgrader", nbgrader)
    parser.add_argument("course", type=Path, metavar="COURSE")
    parser.add_argument("--name", default="trpo", help="the assignment's name; default trpo")
    parser.add_argument("--collect", type=Path, metavar="PATH", help="add a download's submissions")
    _add_rubric(parser)

    parser = add_command(commands, "gradescope", gradescope)
    parser.add_argument("out", type=Path, metavar="FILE.zip")
    _add_rubric(parser)

    if (kit.ROOT / "lab").is_dir():
        parser = add_command(commands, "generate", generate)
        parser.add_argument("--solved", action="store_true", help="run the solved notebook too")


def _add_rubric(parser: argparse.ArgumentParser, secret: bool = True) -> None:
    parser.add_argument("--rubric", type=Path, metavar="FILE", help="your copy of rubric.toml")
    if secret:
        text = "any text, from which hidden cases are drawn; default: a random one"
        parser.add_argument("--secret-file", type=Path, metavar="FILE", help=text)


@contextmanager
def _needing_nbgrader() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise LabError(f"{error.name} is not installed: pip install nbgrader jupytext") from error


def demo(args: argparse.Namespace) -> None:
    """Check the reference, and train CartPole and Pendulum with it."""
    from trpo_lab import load_functions, run, test_once

    functions, out = load_functions(solutions=True), args.out or unused(Path("runs", "demo"))
    for function in vars(functions).values():
        test_once(function)
    for env in ("CartPole-v1", "Pendulum-v1"):
        print(f"{run(env, functions, out=out / env).describe()} Curve: {out / env / 'curve.png'}")
    jupyter, notebook = Path(sys.executable).with_name("jupyter"), kit.ROOT / "lab" / "trpo.ipynb"
    if not notebook.exists():
        print("\nTo open the notebook, make a hand-out, and follow its README.md:")
        return print("  trpo-lab release handout")
    words = [
        p.relative_to(Path.cwd()) if p.is_relative_to(Path.cwd()) else p
        for p in (jupyter, notebook)
    ]
    print(
        "\nNow open the notebook:\n  {} lab {}".format(
            *(f'"{w}"' if " " in str(w) else w for w in words)
        )
    )


def release(args: argparse.Namespace) -> None:
    """Write the students' hand-out, as a folder and a zip."""
    from .release import release

    archive = release(args.out, args.with_solutions, args.rubric)
    state = "It HOLDS THE SOLUTIONS." if args.with_solutions else "Checked: it holds no answer."
    print(f"Give students {archive}\n{state}")


def grade(args: argparse.Namespace) -> None:
    """Grade a class: a folder of students, or a Canvas, Moodle or Blackboard download.

    Run it again to resume, or after any change: only what has changed is graded anew.
    """
    from ..rubric import read_rubric
    from .grade import grade
    from .sheets import Sheet

    args.after_interrupt = "Run the same command again to carry on."
    marks = None
    if args.marks:
        with _needing_nbgrader():
            from .nbgrader_course import read_marks
        marks = read_marks(args.marks, args.name, args.path, skip=args.out)
    summary = grade(
        args.path,
        args.out,
        read_rubric(args.rubric),
        secret_file=args.secret_file,
        marks=marks,
        sheet=Sheet(args.sheet, args.column) if args.sheet else None,
        scale=args.scale,
        regrade=args.regrade,
        workers=args.jobs,
        cluster=args.cluster,
    )
    print(summary)


def nbgrader(args: argparse.Namespace) -> None:
    """Add the assignment to a new or existing nbgrader course."""
    with _needing_nbgrader():
        from .nbgrader_course import PRIVATE, add_assignment, add_submissions

        if not (args.collect and (args.course / PRIVATE / args.name).is_dir()):
            add_assignment(args.course, args.name, args.rubric, args.secret_file)
            print(f"Added. Next, in {args.course}: nbgrader generate_assignment {args.name}")
    if args.collect:
        print(*add_submissions(args.course, args.name, args.collect), sep="\n")
        print(f"Next, in {args.course}: nbgrader autograde {args.name}")


def gradescope(args: argparse.Namespace) -> None:
    """Build a Gradescope autograder."""
    from ..rubric import read_rubric
    from .gradescope import build

    build(args.out, args.rubric, args.secret_file)
    points = read_rubric(args.rubric).most()
    print(f"Upload {args.out} as the autograder, for {points:g} points. It holds the solutions.")


def generate(args: argparse.Namespace) -> None:
    """Make the stubs, the notebook and the checks' data from their sources in solutions/."""
    with _needing_nbgrader():
        module = kit.load("solutions.generate")
    written, kept = module.generate()
    for path in written + ([module.solve()] if args.solved else []):
        print(f"Wrote {path.relative_to(kit.ROOT)}")
    for path in kept:
        print(f"Left {path.relative_to(kit.ROOT)} alone: it has been typed in.")
