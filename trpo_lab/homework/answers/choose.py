"""Which files and answers `--answers PATH`, `--solutions` or neither stand for."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from trpo_lab import kit
from trpo_lab.errors import LabError
from trpo_lab.functions import Functions
from trpo_lab.homework import toggle
from trpo_lab.homework.answers.cells import STAND_IN, Cell, Document
from trpo_lab.homework.answers.find import Answer, Found, find_in
from trpo_lab.homework.answers.folders import Files, contents
from trpo_lab.homework.answers.load import functions_from, load
from trpo_lab.homework.answers.work import Work, gather, read_work, work_at
from trpo_lab.homework.assignment import Assignment, current
from trpo_lab.homework.checks.verdict import check

REFERENCE, GIVEN = "the REFERENCE solution", "the given function"
SUBMISSION_FILE = "submission.zip"
PACKAGE_FILE = kit.ROOT / "trpo_lab" / "exercises.py"


def load_functions(path: str | Path | None = None, solutions: bool = False) -> Functions:
    """The functions from a notebook, script or folder; the reference; or the current answers.

    Their code runs in this process, and nothing else of their file does. For other people's code,
    use `trpo-lab grade`.
    """
    return functions_from(select(current(), path, solutions))


def select(
    assignment: Assignment, path: str | Path | None, solutions: bool, only: Collection[str] = ()
) -> dict[str, Answer]:
    found = find_in(select_work(assignment, path, solutions), assignment.exercises)
    found.attempts = {n: x for n, x in found.attempts.items() if n in only or not only}
    if path and not found.seen:
        raise LabError(f"{path}: {why_nothing(found.unreadable)}")
    if not path and found.unreadable:
        raise LabError(" ".join(found.unreadable))
    for name, (first, *others) in found.attempts.items():
        own = [a.texts for a in (first, *others) if a.file == first.file]
        if name not in assignment.given and (rivals := [a for a in others if a.texts not in own]):
            raise LabError(
                f"{first.file} and {rivals[0].file} hold different answers to {name}. "
                "Give the path of the one that you mean."
            )
    answers = {name: counted(versions, assignment) for name, versions in found.attempts.items()}
    return answers | given_answers(assignment)


def select_work(assignment: Assignment, path: str | Path | None, solutions: bool) -> Work:
    if solutions and path:
        raise LabError("Give --answers or --solutions, not both.")
    if path:
        return work_at(Path(path), assignment.exercises)
    if solutions:
        return with_reference(Work(), assignment, assignment.exercises)
    return with_toggle(read_work(own_files(assignment), assignment.exercises), assignment)


def in_package(assignment: Assignment, name: str) -> Answer | None:
    """The answer in trpo_lab/exercises.py, else while solutions are on the reference."""
    work = work_at(PACKAGE_FILE, assignment.exercises) if PACKAGE_FILE.exists() else Work()
    found = find_in(with_toggle(work, assignment), assignment.exercises)
    if found.unreadable:
        raise LabError(" ".join(found.unreadable))
    return counted(found.attempts[name], assignment) if name in found.attempts else None


def counted(versions: list[Answer], assignment: Assignment) -> Answer:
    """Of an exercise's versions, the first that passes its check, else the first."""

    def passes(answer: Answer) -> bool:
        with suppress(LabError):
            return check(assignment.exercises[answer.exercise], load(answer), "").status == "passed"
        return False

    return next(filter(passes, versions), versions[0]) if versions[1:] else versions[0]


def why_nothing(unreadable: list[str]) -> str:
    return " ".join(["None of the exercises was found.", *unreadable[:3]])


def notebooks(assignment: Assignment) -> list[Path]:
    """The student's own, in this copy of the lab, under any name."""
    folders = assignment.home / "lab", assignment.home  # nbgrader has no lab/
    paths = [path for folder in folders for path in sorted(folder.glob("*.ipynb"))]
    return [path for path in paths if not path.match("*_solved.ipynb") and path.name[0] != "."]


def own_files(
    assignment: Assignment, chosen: Collection[Path] = (), too_much: list[str] | None = None
) -> Files:
    """What there is to hand in: the notebooks, exercises.py, and the files that they refer to.

    Unless notebooks are `chosen`, those are the hand-out's, and any other with a further answer.
    """
    exercises, every = assignment.exercises, notebooks(assignment)
    usual = [path for name in assignment.chapters for path in every if path.stem == name]
    package = [path for path in [assignment.home / "trpo_lab" / "exercises.py"] if path.exists()]
    if not chosen and (others := {p: found_at(p, exercises) for p in every if p not in usual}):
        answered = {name for path in usual for name in found_at(path, exercises).attempts}
        usual += [
            p for p, f in others.items() if f.attempts.keys() - answered or f.seen and not usual
        ]
    copies = {f"{chapter}{end}.ipynb" for chapter in assignment.chapters for end in ("", "_solved")}
    but = copies | {SUBMISSION_FILE} | {path.name for path in assignment.references}
    return gather([*(chosen or usual), *package], assignment.home, exercises, but, too_much)


def found_at(path: Path, exercises: Collection[str]) -> Found:
    """In this one file."""
    return find_in(read_work({path.name: contents(path)}, exercises), exercises)


def with_toggle(work: Work, assignment: Assignment) -> Work:
    """While solutions are on, the reference stands in for what is blank."""
    on = toggle.switched_on(assignment.exercises)
    return with_reference(work, assignment, on) if on else work


def with_reference(work: Work, assignment: Assignment, names: Collection[str]) -> Work:
    answers = found_at(toggle.reference_file(), assignment.exercises).attempts
    for file in assignment.references:
        answers |= found_at(file, [file.stem]).attempts
    for name in (name for name in answers if name in names):
        code = "\n\n".join(answers[name][0].texts)
        work.add(Document(REFERENCE, [Cell(REFERENCE, code)], STAND_IN))
    return work


def given_answers(assignment: Assignment) -> dict[str, Answer]:
    given = assignment.given
    return {name: Answer(name, GIVEN, {"": [(name, 1, given[name])]}) for name in given}
