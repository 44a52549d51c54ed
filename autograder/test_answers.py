"""One test an exercise; then, if TRPO's pass, a training run on each task."""

import pytest

from trpo_lab.errors import LabError
from trpo_lab.functions import TRPO_NEEDS

from .assess import Assessor
from .grading import Score

# Well under what the tasks reach, so that no right answer fails by bad luck; a random policy
# gets about 20 and -1200.
LEARNT = {"CartPole-v1": 200, "Pendulum-v1": -500}


def test_exercise(exercise: str, scores: dict[str, Score]) -> None:
    if scores[exercise].status != "passed":
        pytest.fail(scores[exercise].text, pytrace=False)


@pytest.mark.parametrize("env", LEARNT)
def test_training(env: str, scores: dict[str, Score], assessor: Assessor, notes: list[str]) -> None:
    if any(scores[name].status != "passed" for name in TRPO_NEEDS if name in scores):
        pytest.skip("training waits until the functions of TRPO pass")
    try:  # in the worker: the answers may be someone else's
        reached, seconds = assessor.session.train(list(assessor.versions.values()), env)
    except LabError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    notes.append(f"{env}: return {reached:.1f} in {seconds:.1f} s")
    if reached < LEARNT[env]:
        pytest.fail(f"{notes[-1]}, but a working TRPO is far above {LEARNT[env]}.", pytrace=False)
