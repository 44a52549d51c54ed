"""Grading one set of answers, for `pytest autograder` and `trpo-lab check`."""

import os
import secrets
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from trpo_lab import kit
from trpo_lab.answers.find import Answer
from trpo_lab.homework.assignment import current
from trpo_lab.homework.exercise import Exercise

from .grading import Grader, Score, Terms
from .rubric import DEFAULT, read_rubric
from .runner import Runner


def terms_for(course: Path | None, rubric: Path | None) -> Terms:
    """The instructor's kit adds hidden cases, drawn afresh unless TRPO_LAB_SECRET is set."""
    if not kit.is_complete():
        return Terms(current(), read_rubric(rubric or DEFAULT, current()))
    from .course.folder import open_course

    secret = os.environ.get("TRPO_LAB_SECRET") or secrets.token_hex()
    return open_course(course, rubric).terms(secret)


def grade_one(terms: Terms, answers: dict[str, Answer]) -> list[Score]:
    def score(*exercises: Exercise) -> list[Score]:
        with Runner(terms.rubric, isolate=kit.is_complete(), hidden=terms.private) as runner:
            return [Grader(terms, runner).score(e, answers.get(e.name)) for e in exercises]

    if Runner(terms.rubric).forks:
        return score(*terms.assignment.graded)
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # each must import torch for itself
        return [scores[0] for scores in pool.map(score, terms.assignment.graded)]
