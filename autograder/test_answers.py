"""One test an exercise; then, if TRPO's pass, a training run on each task."""

import pytest

from trpo_lab.errors import LabError
from trpo_lab.settings import METHODS

from .assess import Assessor
from .grading import Score

# Well under what the tasks reach, so that no right answer fails by bad luck; a random policy
# gets about 20, -1200 and 0.
LEARNT = {"CartPole-v1": 200, "Pendulum-v1": -500, "PointCircle-v0": 40}
COST_LIMIT = 10


def test_exercise(exercise: str, scores: dict[str, Score]) -> None:
    if scores[exercise].status != "passed":
        pytest.fail(scores[exercise].text, pytrace=False)


@pytest.mark.parametrize(
    ("env", "method"), [pytest.param(env, "trpo", id=env) for env in ("CartPole-v1", "Pendulum-v1")]
)
def test_training(
    env: str, method: str, scores: dict[str, Score], assessor: Assessor, notes: list[str]
) -> None:
    _train(env, method, scores, assessor, notes)


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
@pytest.mark.parametrize("method", ["ppo"])
def test_training_without_a_trust_region(
    method: str, env: str, scores: dict[str, Score], assessor: Assessor, notes: list[str]
) -> None:
    _train(env, method, scores, assessor, notes)
    notes[-1] += f", by {method}"


@pytest.mark.parametrize("method", ["lagrangian", "cpo"])
def test_training_within_a_limit(
    method: str, scores: dict[str, Score], assessor: Assessor, notes: list[str]
) -> None:
    cost = _train("PointCircle-v0", method, scores, assessor, notes, cost_limit=COST_LIMIT)
    notes[-1] += f", by {method}, at a cost of {cost:.1f} (limit {COST_LIMIT})"
    if not cost < 2 * COST_LIMIT:  # plain TRPO costs five times the limit
        pytest.fail(f"{notes[-1]}. A working one is far nearer the limit.", pytrace=False)


def _train(
    env: str,
    method: str,
    scores: dict[str, Score],
    assessor: Assessor,
    notes: list[str],
    **settings: float,
) -> float:
    """Fails unless the policy learns. Returns its cost."""
    if any(scores[name].status != "passed" for name in METHODS[method].needs if name in scores):
        pytest.skip("training waits until the functions that it needs pass")
    versions = [x for name, x in assessor.versions.items() if name in METHODS[method].needs]
    try:  # in the worker: the answers may be someone else's
        reached, cost, seconds = assessor.session.train(versions, env, method=method, **settings)
    except LabError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    notes.append(f"{env}: return {reached:.1f} in {seconds:.1f} s")
    if reached < LEARNT[env]:
        pytest.fail(f"{notes[-1]}, but a working one is far above {LEARNT[env]}.", pytrace=False)
    return cost
