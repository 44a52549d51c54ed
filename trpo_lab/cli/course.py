"""The instructor's commands, which `trpo-lab` offers only in the whole kit."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trpo_lab import kit
from trpo_lab.cli.options import add_command, add_course, add_workers
from trpo_lab.errors import LabError
from trpo_lab.files import unused

if TYPE_CHECKING:
    from autograder.course.folder import Course
    from autograder.course.grade import Options

_EXTRAS = {"nbgrader": "nbgrader", "nbconvert": "nbconvert", "nbclient": "jupyterlab"}


def add_commands(commands: Any) -> None:
    add_command(commands, "demo", demo).add_argument("--out", type=Path, metavar="DIR")

    add_command(commands, "init", init).add_argument("folder", type=Path, metavar="DIR")

    parser = add_command(commands, "release", release)
    parser.add_argument("out", type=Path, metavar="DIR")
    parser.add_argument("--with-solutions", action="store_true", help="for after the deadline")
    _add_rubric(parser, secret=False)

    parser = add_command(commands, "grade", grade)
    text = "a folder, a zip or one notebook"
    parser.add_argument("path", type=Path, nargs="?", metavar="PATH", help=text)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    _add_rubric(parser)
    _add_class_list(parser, "a platform's export to fill in")
    parser.add_argument("--scale", action="store_true", help="scale grades to the sheet's maximum")
    text = "leave the sheet's filled cells as they are"
    parser.add_argument("--keep-filled", action="store_true", help=text)
    text = "add written marks: the marking pages' CSVs, a folder of them, or an nbgrader course"
    parser.add_argument("--marks", type=Path, nargs="+", action="extend", default=[], help=text)
    parser.add_argument("--name", default="trpo", help="the assignment's name in nbgrader")
    parser.add_argument("--regrade", action="store_true", help="run unchanged answers again too")
    text = "earlier years' submissions, to look for likenesses in"
    parser.add_argument(
        "--against", type=Path, metavar="PATH", action="append", default=[], help=text
    )
    add_workers(parser)

    parser = add_command(commands, "quiz", quiz)
    parser.add_argument("path", type=Path, metavar="PATH", help="the submissions, as for grade")
    text = "a new folder, or that of the grades"
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help=text)
    _add_rubric(parser)
    _add_class_list(parser, "a platform's export, for names and groups")
    add_workers(parser)

    parser = add_command(commands, "slides", slides)
    parser.add_argument("out", type=Path, metavar="FILE.html")
    add_course(parser)

    parser = add_command(commands, "nbgrader", nbgrader)
    parser.add_argument("root", type=Path, metavar="ROOT", help="the nbgrader course's folder")
    parser.add_argument("--name", default="trpo", help="the assignment's name; default trpo")
    parser.add_argument("--collect", type=Path, metavar="PATH", help="add a download's submissions")
    _add_rubric(parser)

    parser = add_command(commands, "gradescope", gradescope)
    parser.add_argument("out", type=Path, metavar="FILE.zip")
    _add_rubric(parser)

    parser = add_command(commands, "generate", generate)
    parser.add_argument("--solved", action="store_true", help="run the solved notebook too")
    add_course(parser)


def _add_class_list(parser: argparse.ArgumentParser, about_sheet: str) -> None:
    parser.add_argument("--roster", type=Path, metavar="FILE", help="a CSV of folder, id and name")
    parser.add_argument("--sheet", type=Path, metavar="FILE", help=about_sheet)
    parser.add_argument("--column", metavar="TEXT", help="the heading of the sheet's grade column")
    parser.add_argument("--id-column", metavar="TEXT", help="and that of its ids")


def _add_rubric(parser: argparse.ArgumentParser, secret: bool = True) -> None:
    add_course(parser)
    parser.add_argument("--rubric", type=Path, metavar="FILE", help="in place of rubric.toml")
    if secret:
        text = "any text, from which hidden numbers are drawn; default: a random one"
        parser.add_argument("--secret-file", type=Path, metavar="FILE", help=text)


@contextmanager
def _needing_extras() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if not (library := _EXTRAS.get(error.name or "")):
            raise
        raise LabError(f"{error.name} is not installed: pip install {library}") from error


def demo(args: argparse.Namespace) -> None:
    """Check the reference, and train with it on two tasks."""
    from trpo_lab import load_functions, run, test_once

    functions, out = load_functions(solutions=True), args.out or unused(Path("runs", "demo"))
    for function in vars(functions).values():
        test_once(function)
    for env in ("CartPole-v1", "Pendulum-v1"):
        print(f"{run(env, functions, out=out / env).describe()} Curve: {out / env / 'curve.png'}")
    jupyter, notebook = Path(sys.executable).with_name("jupyter"), kit.ROOT / "lab" / "trpo.ipynb"
    if not notebook.exists():
        print("\nTo read the lesson, make a course, and open the notebooks in its lab/:")
        return print("  trpo-lab init my-course")
    program, root, file = map(_as_typed, (jupyter, kit.ROOT, notebook))
    print(f"\nNow open the notebook:\n  {program} lab --notebook-dir={root} {file}")


def _as_typed(path: Path) -> str:
    text = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    return f'"{text}"' if " " in text else text


def init(args: argparse.Namespace) -> None:
    """Make a course, with your own title, exercises and points."""
    from autograder.course.init import init

    init(args.folder)
    print(f"Made {args.folder}. It holds the answers. Edit course.toml; README.md says the rest.")
    print("Then, in that folder: trpo-lab release handout")


def _course(args: argparse.Namespace) -> "Course":
    from autograder.course.folder import open_course

    course = open_course(args.course, getattr(args, "rubric", None))
    if course.folder:
        print(f"Course: {course.title} ({course.folder.resolve()})")
    else:
        print("This is the default homework. For a course's, go to its folder, or give --course.")
    return course


def release(args: argparse.Namespace) -> None:
    """Write the students' hand-out, as a folder and a zip."""
    from autograder.course.release import release
    from autograder.course.review import review

    course = _course(args)
    remarks = review(course)
    archive = release(course, args.out, args.with_solutions)
    checked = f"Checked: it holds no answer{' but the given ones' * bool(course.config.given)}."
    state = "It HOLDS THE SOLUTIONS." if args.with_solutions else checked
    print(*remarks, f"Give students {archive}", state, sep="\n")


def grade(args: argparse.Namespace) -> None:
    """Grade a class, from a folder or a platform's download.

    Run it again to resume, or after any change: only what has changed is graded anew.
    """
    from autograder.course.grade import grade

    if args.path is None and len(args.marks) < 2:
        raise LabError("Say what to grade: trpo-lab grade PATH --out DIR")
    path = args.path or args.marks.pop()  # as in `--marks nb download.zip`
    args.after_interrupt = "Run the same command again to carry on."
    with _needing_extras():
        print(grade(path, args.out, _course(args), _options(args)))


def quiz(args: argparse.Namespace) -> None:
    """Make a paper quiz for each student, from their own work."""
    from autograder.course.quiz.make import quiz

    print(quiz(args.path, args.out, _course(args), _options(args)))


def slides(args: argparse.Namespace) -> None:
    """Make slides of the lesson's equations and figures."""
    with _needing_extras():
        from autograder.course.slides import write_slides

    print(*write_slides(_course(args), args.out), sep="\n")


def _options(args: argparse.Namespace) -> "Options":
    from autograder.course.grade import Options

    return Options(**{x.name: getattr(args, x.name) for x in fields(Options) if x.name in args})


def nbgrader(args: argparse.Namespace) -> None:
    """Add the assignment to a new or existing nbgrader course."""
    from autograder.course.review import review

    with _needing_extras():
        from autograder.course import nbgrader_course as nb
        from autograder.course.nbgrader_collect import add_submissions

    course, root, name, changes = _course(args), args.root, args.name, []
    if args.collect and (root / nb.PRIVATE / name).is_dir():
        chosen = course if course.folder else None
        changes = nb.update_assignment(root, name, chosen, args.rubric, args.secret_file)
    else:
        remarks = review(course)
        nb.add_assignment(root, name, course, args.secret_file)
        print(
            *remarks,
            f"Added. Next, in {root.resolve()}: nbgrader generate_assignment {name}",
            sep="\n",
        )
    if args.collect:
        print(*changes, *add_submissions(root, name, args.collect), sep="\n")
        print(f"Next, in {root.resolve()}: nbgrader autograde {name}" + " --force" * bool(changes))


def gradescope(args: argparse.Namespace) -> None:
    """Build a Gradescope autograder."""
    from autograder.course.gradescope import build

    course = _course(args)
    build(course, args.out, args.secret_file)
    points = course.rubric.most()
    print(f"Upload {args.out} as the autograder, for {points:g} points. It holds the solutions.")


def generate(args: argparse.Namespace) -> None:
    """Bring the notebooks in lab/ up to date with their sources."""
    from autograder.course.generate import generate
    from trpo_lab.homework.assignment import LECTURE_DATA

    with _needing_extras():
        written, kept = generate(_course(args), run=args.solved)
    for path in written:
        if path.parent.name != LECTURE_DATA.name:
            print(f"Wrote {path}")
    for path in kept:
        print(f"Left {path} alone: it has been typed in. Move it away to get a new one.")
