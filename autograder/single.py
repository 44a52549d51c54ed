"""Grading one set of answers, for `pytest autograder` and `trpo-lab check`."""

import os
import secrets
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from trpo_lab import kit
from trpo_lab.answers.find import Answer
from trpo_lab.functions import EXERCISES

from .grading import Grader, Hidden, Score
from .rubric import read_rubric
from .runner import Runner


def draw_hidden(secret: str) -> Hidden:
    specs = kit.load("solutions.specs")
    return {name: specs.draw_cases(name, f"hidden:{secret}") for name in EXERCISES}


def grade_one(answers: dict[str, Answer], rubric_file: Path | None = None) -> list[Score]:
    """The instructor's kit adds hidden cases, drawn afresh unless TRPO_LAB_SECRET is set."""
    rubric = read_rubric(rubric_file)
    secret = os.environ.get("TRPO_LAB_SECRET") or secrets.token_hex()
    hidden = draw_hidden(secret) if answers and kit.is_complete() else {}

    def score(*names: str) -> list[Score]:
        with Runner(rubric, isolate=kit.is_complete()) as runner:
            return [Grader(rubric, hidden, runner).score(name, answers.get(name)) for name in names]

    if Runner(rubric).forks:
        return score(*EXERCISES)
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # each must import torch for itself
        return [scores[0] for scores in pool.map(score, EXERCISES)]
