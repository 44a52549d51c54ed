"""The options, the grading and the score table of `pytest autograder`."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import pytest

from trpo_lab import kit
from trpo_lab.errors import LabError
from trpo_lab.homework.answers.choose import own_files
from trpo_lab.settings import METHODS

from .assess import Assessor
from .grading import Score, Terms, table
from .one_submission import graded, terms_for, work_for
from .remarks import remarks_on

SCORES = pytest.StashKey[list[Score]]()
NOTES = pytest.StashKey[list[str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("TRPO lab")
    group.addoption(
        "--answers", metavar="PATH", help="grade this notebook, .py file, zip or folder"
    )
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


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Training that is not assigned, or uses nothing of the student's, is not even shown."""

    def is_assigned(item: pytest.Item) -> bool:
        if not (method := getattr(getattr(item, "callspec", None), "params", {}).get("method")):
            return True
        needs, assignment = set(METHODS[method].needs), _terms(config).assignment
        return needs <= assignment.exercises.keys() and not needs <= assignment.given.keys()

    items[:] = filter(is_assigned, items)


@pytest.fixture(scope="session")
def assessor(pytestconfig: pytest.Config, notes: list[str]) -> Iterator[Assessor]:
    terms, option = _terms(pytestconfig), pytestconfig.getoption
    path, solutions = option("answers", None), option("solutions", False)
    try:
        with graded(terms, work_for(terms, path, solutions)) as (result, assessor):
            pytestconfig.stash[SCORES] = result.scores
            notes += result.doubts
            if not (path or solutions):
                files = own_files(terms.assignment)
                notes += remarks_on(files, terms.assignment)
                notes.append(
                    f"Graded: {', '.join(files)}. `trpo-lab submit` packs them to hand in."
                )
            yield assessor
    except LabError as error:
        pytest.exit(str(error), returncode=1)


@pytest.fixture(scope="session")
def scores(pytestconfig: pytest.Config, assessor: Assessor) -> dict[str, Score]:
    return {score.exercise: score for score in pytestconfig.stash[SCORES]}


@pytest.fixture(scope="session")
def notes(pytestconfig: pytest.Config) -> list[str]:
    """Lines to print under the table."""
    return pytestconfig.stash.setdefault(NOTES, [])


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if SCORES in config.stash:
        terminalreporter.section("score")
        terminalreporter.line("\n".join([table(config.stash[SCORES]), *config.stash[NOTES]]))
