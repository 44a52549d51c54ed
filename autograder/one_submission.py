"""Grading one set of answers, for `pytest autograder` and `trpo-lab check`."""

import os
import secrets
from pathlib import Path

from trpo_lab import kit
from trpo_lab.homework.answers.find import Answer
from trpo_lab.homework.assignment import current

from .grading import Grader, Score, Terms
from .isolation.runner import Runner
from .rubric import DEFAULT, read_rubric


def terms_for(course: Path | None, rubric: Path | None) -> Terms:
    """The instructor's kit adds hidden cases, drawn afresh unless TRPO_LAB_SECRET is set."""
    if not kit.is_complete():
        return Terms(current(), read_rubric(rubric or DEFAULT, current()))
    from .course.folder import open_course

    secret = os.environ.get("TRPO_LAB_SECRET") or secrets.token_hex()
    return open_course(course, rubric).terms(secret)


def grade_one(terms: Terms, answers: dict[str, Answer]) -> list[Score]:
    runner = Runner(terms.rubric)
    if kit.is_complete():  # then the answers may well be someone else's
        from .isolation.strangers import runner_for_strangers

        runner = runner_for_strangers(terms.rubric, hidden=terms.private)
    with runner:
        return [
            Grader(terms, runner).score(e, answers.get(e.name)) for e in terms.assignment.graded
        ]
