"""The options, the grading and the score table of `pytest autograder`."""

from pathlib import Path
from typing import Any

import pytest

from trpo_lab.answers.load import NOTEBOOK_FILE, select_answers
from trpo_lab.errors import LabError

from .grading import Score, table
from .single import grade_one

SCORES = pytest.StashKey[list[Score]]()
NOTES = pytest.StashKey[list[str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("TRPO lab")
    group.addoption("--answers", metavar="PATH", help="grade this notebook, .py file or folder")
    group.addoption("--solutions", action="store_true", help="grade the reference")
    group.addoption("--rubric", metavar="FILE", type=Path, help="use this rubric")


@pytest.fixture(scope="session")
def scores(pytestconfig: pytest.Config) -> dict[str, Score]:
    option = pytestconfig.getoption
    try:
        answers = select_answers(option("answers", None), option("solutions", False))
        pytestconfig.stash[SCORES] = grade_one(answers, option("rubric", None))
        if not (option("answers", None) or option("solutions", False)) and NOTEBOOK_FILE.exists():
            blank = NOTEBOOK_FILE.read_bytes().count(b"YOUR ANSWER HERE")
            pytestconfig.stash[NOTES] = [
                f"That is for the code. Written questions still blank: {blank}."
            ]
    except LabError as error:
        pytest.exit(str(error), returncode=1)
    return {score.exercise: score for score in pytestconfig.stash[SCORES]}


@pytest.fixture
def notes(pytestconfig: pytest.Config) -> list[str]:
    """Lines to print under the table."""
    return pytestconfig.stash.setdefault(NOTES, [])


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if SCORES in config.stash:
        terminalreporter.section("score")
        terminalreporter.line(
            "\n".join([table(config.stash[SCORES]), *config.stash.get(NOTES, [])])
        )
