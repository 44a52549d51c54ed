"""Grading one student's work, for `pytest autograder`, `trpo-lab check` and `trpo-lab submit`."""

import os
import secrets
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trpo_lab import kit
from trpo_lab.errors import LabError
from trpo_lab.homework.answers.choose import select_work
from trpo_lab.homework.answers.work import Work
from trpo_lab.homework.assignment import current

from . import colab
from .archives import entries_under, entry_of, open_work
from .assess import AMBIGUOUS, GRADED, Assessment, Assessor
from .grading import Terms
from .isolation.runner import Runner
from .rubric import DEFAULT, read_rubric


def terms_for(course: Path | None, rubric: Path | None) -> Terms:
    """The instructor's kit adds hidden cases, drawn afresh unless TRPO_LAB_SECRET is set."""
    if not kit.is_complete():
        return Terms(current(), read_rubric(rubric or DEFAULT, current()))
    from .course.folder import open_course

    secret = os.environ.get("TRPO_LAB_SECRET") or secrets.token_hex()
    return open_course(course, rubric).terms(secret)


def work_for(terms: Terms, answers: str | Path | None, solutions: bool = False) -> Work:
    """A folder or a zip is read as `trpo-lab grade` reads it."""
    if answers and not solutions and (path := Path(answers)).is_dir():
        return open_work(entries_under(path), terms.assignment)
    if answers and not solutions and zipfile.is_zipfile(answers):
        return open_work([entry_of(path, path.parent)], terms.assignment)
    return select_work(terms.assignment, answers, solutions)


@contextmanager
def graded(terms: Terms, work: Work) -> Iterator[tuple[Assessment, Assessor]]:
    """Raises if there is no grade. Inside the block, the assessor can train."""
    runner = Runner(terms.rubric)
    if kit.is_complete():  # then the answers may well be someone else's
        from .isolation.strangers import runner_for_strangers

        runner = runner_for_strangers(terms.rubric, hidden=terms.private)
    with runner:
        assessor = Assessor(work, terms, runner)
        result = assessor.assess()
        if result.status != GRADED:
            advice = " Give the path of the one that you mean." * (result.status == AMBIGUOUS)
            raise LabError(result.reason + advice)
        result.doubts = list(dict.fromkeys(terms.rubric.differences(work.stamps) + result.doubts))
        result.doubts += [colab.NOT_SEEN] * colab.in_command()
        yield result, assessor
