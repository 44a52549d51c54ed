"""The options, the grading and the score table of `pytest autograder`."""

from functools import cache
from pathlib import Path
from typing import Any

import pytest

from trpo_lab import kit
from trpo_lab.errors import LabError
from trpo_lab.homework.answers.load import notebooks, select

from .grading import Score, Terms, table
from .one_submission import grade_one, terms_for

SCORES = pytest.StashKey[list[Score]]()
NOTES = pytest.StashKey[list[str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("TRPO lab")
    group.addoption("--answers", metavar="PATH", help="grade this notebook, .py file or folder")
    group.addoption("--solutions", action="store_true", help="grade the reference")
    group.addoption("--rubric", metavar="FILE", type=Path, help="use this rubric")
    if kit.is_complete():
        group.addoption("--course", metavar="DIR", type=Path, help="grade for this course")


@cache
def _terms(config: pytest.Config) -> Terms:
    try:
        return terms_for(config.getoption("course", None), config.getoption("rubric", None))
    except LabError as error:
        pytest.exit(str(error), returncode=1)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "exercise" in metafunc.fixturenames:
        metafunc.parametrize("exercise", _terms(metafunc.config).rubric.points)


@pytest.fixture(scope="session")
def scores(pytestconfig: pytest.Config, notes: list[str]) -> dict[str, Score]:
    terms, option = _terms(pytestconfig), pytestconfig.getoption
    path, solutions = option("answers", None), option("solutions", False)
    try:
        found = select(terms.assignment, path, solutions)
        pytestconfig.stash[SCORES] = grade_one(terms, found.answers())
    except LabError as error:
        pytest.exit(str(error), returncode=1)
    notes += terms.rubric.differences(found.stamps)
    if not (path or solutions) and (files := notebooks(terms.assignment)):
        blank = sum(file.read_bytes().count(b"YOUR ANSWER HERE") for file in files)
        notes.append(f"That is for the code. Written questions still blank: {blank}.")
    return {score.exercise: score for score in pytestconfig.stash[SCORES]}


@pytest.fixture(scope="session")
def notes(pytestconfig: pytest.Config) -> list[str]:
    """Lines to print under the table."""
    return pytestconfig.stash.setdefault(NOTES, [])


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if SCORES in config.stash:
        terminalreporter.section("score")
        terminalreporter.line("\n".join([table(config.stash[SCORES]), *config.stash[NOTES]]))
