"""`trpo-lab quiz`: from a download to a page for each student, a key, and a sheet for the marks."""

from collections.abc import Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from pathlib import Path
from random import Random

from tqdm import tqdm

from solutions.by_hand import OF_THE_LESSON, ByHand, drawn, quiz_part
from trpo_lab.errors import LabError
from trpo_lab.files import csv_text, locked, unused, write_atomic, write_json

from ...archives import open_work
from ...grading import Terms
from .. import adjustments
from ..batch import SECRET_FILE, pool_of, read_secret
from ..collect import submissions_in
from ..folder import Course
from ..grade import QUIZ_MARKER, Options, require_ours
from ..handed_in import digest
from ..notebooks import notebooks
from ..pages import render
from ..people import People, Person
from ..platforms import read_sheet
from ..roster import read_roster
from ..written import Paper
from .planted import Examined, Planted, examine

VERSION, QUESTIONS, MARKS = 1, 5, "quiz-marks.csv"


@dataclass(frozen=True)
class Quiz:
    person: Person
    planted: Planted | None
    by_hand: list[ByHand]
    note: str  # for the key

    @property
    def code(self) -> str:
        """Printed on the page and in the key, to show that they belong together."""
        return digest(self.planted and self.planted.lines, [x.text for x in self.by_hand])[:5]


def quiz(path: Path, out: Path, course: Course, options: Options) -> str:
    """Returns a summary for the terminal. If `out` holds grades, their partners count."""
    sheet = read_sheet(options.sheet, options.column, options.id_column) if options.sheet else None
    roster = read_roster(options.roster) if options.roster else None
    with submissions_in(path, skip=out) as submissions, locked(out):
        require_ours(out)
        people = People(submissions, roster, sheet)
        paper = Paper({name: book.cells for name, book in notebooks(course, "source").items()})
        adjustments.read_adjustments(out / adjustments.NAME, people, course.rubric, paper)
        secret = read_secret(options.secret_file, out / SECRET_FILE)
        write_json(out / QUIZ_MARKER, {"version": VERSION})
        private = [path, out, options.secret_file, options.sheet, options.roster]
        terms = course.terms(secret, *filter(None, private))
        # Those who sit it: the members of a group, and not the group.
        sitting = [x for x in people.all if (x.is_listed or x.work) and not x.is_group]
        sitting.sort(key=lambda person: person.student)
        with pool_of(options.jobs, options.cluster) as (pool, _, window):
            found = _examined(sitting, terms, secret, pool, window)
            found = iter(tqdm(found, total=len(sitting), unit="student", disable=None))
            quizzes = [_quiz(person, examined, course, secret) for person, examined in found]
        moved = _write(out, quizzes, course.config.title or "TRPO lab")
    lacking = sum(not one.planted for one in quizzes)
    lines = [
        f"{len(quizzes)} quizzes, {lacking} of them without a question on the student's own code.",
        f"Print {out / 'quiz.html'}, and keep {out / 'key.html'} to yourself.",
        f"Type the marks into {out / MARKS}, and add its rows to {adjustments.NAME}.",
    ]
    return "\n".join([*moved, *lines])


def _examined(
    people: list[Person], terms: Terms, secret: str, pool: Executor, window: int
) -> Iterator[tuple[Person, Examined]]:
    """In order, with only a few students' files in memory."""
    running: list[tuple[Person, Future[Examined]]] = []
    for person in people:
        work = open_work(person.work.entries if person.work else [], terms.assignment)
        running.append((person, pool.submit(examine, terms, work, _seed(secret, person, "code"))))
        while running and (len(running) > window or person is people[-1]):
            who, job = running.pop(0)
            try:
                yield who, job.result()
            except LabError:  # the grader itself cannot start
                raise
            except Exception as error:
                yield who, Examined(trouble=f"The grader failed on it: {error!r}")


def _seed(secret: str, person: Person, what: str) -> str:
    return f"quiz:{secret}:{person.student}:{what}"


def _quiz(person: Person, examined: Examined, course: Course, secret: str) -> Quiz:
    """A step's length, questions on solved exercises, and as many on the lesson as are lacking."""
    count = QUESTIONS - bool(examined.planted)
    own = list(filter(None, (quiz_part(course.tasks[x], "by_hand") for x in examined.solved)))
    kept = Random(_seed(secret, person, "choice")).sample(own, min(len(own), count - 1))
    draws = [*(draw for draw in own if draw in kept), *OF_THE_LESSON][:count]
    by_hand = [drawn(x, Random(_seed(secret, person, x.__module__ + x.__name__))) for x in draws]
    note = "" if examined.solved else examined.trouble or "No exercise is solved."
    if examined.solved and not examined.planted:
        note = "No solved function fits on the page and takes a small change."
    return Quiz(person, examined.planted, by_hand, note if person.work else "No submission.")


def _write(out: Path, quizzes: list[Quiz], title: str) -> list[str]:
    """An earlier quiz may have been sat, so it is kept, and so are marks that were typed."""
    pages = {out / f"{x}.html": render(x, quizzes=quizzes, title=title) for x in ("quiz", "key")}
    old, aside, said = [path for path in pages if path.exists()], out / "previous" / "quiz", []
    if any(path.read_bytes() != pages[path].encode("utf-8", "replace") for path in old):
        (aside := unused(aside)).mkdir(parents=True)
        for path in old:
            path.replace(aside / path.name)
        said.append(f"Note: The earlier quiz and key differ from these, and are now in {aside}.")
        said += [f"Note: {MARKS} is left as it was."] * (out / MARKS).exists()
    for path, page in pages.items():
        write_atomic(path, page)
    if not (out / MARKS).exists():
        rows = ({"student": x.person.student, "what": "add", "reason": "Quiz"} for x in quizzes)
        write_atomic(out / MARKS, "\ufeff" + csv_text(adjustments.COLUMNS, rows))
    return said
