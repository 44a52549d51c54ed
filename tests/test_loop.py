"""The chapter on the whole loop: its references, its probes, and what its text says."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from helpers import WHOLE, assessed

from autograder.course.notebooks import notebooks
from autograder.isolation.strangers import runner_for_strangers
from solutions.recording import edited
from solutions.tasks import TASKS
from solutions.tasks.my_trpo import CONTINUOUS, LIMIT, REGION, VALUE
from solutions.tasks.my_trpo.bugs import BUGS
from solutions.variants import variants
from trpo_lab import run
from trpo_lab.homework.answers.load import load
from trpo_lab.homework.checks.loop import environments, lent
from trpo_lab.homework.checks.verdict import check
from trpo_lab.lesson import two_state
from trpo_lab.lesson.loop import cartpole, exact, market

EXERCISES = WHOLE.assignment.exercises
CALLS_THE_TRAINER = """
def my_trpo(fns, make_env, iterations, batch_size, gamma=0.99, max_kl=0.01):
    from trpo_lab.train import Settings, Trainer
    trainer = Trainer(make_env, fns, Settings(steps=iterations * batch_size + 64, n_envs=1))
    trainer.train()
    return lambda obs: trainer.policy.dists(trainer.policy.theta(), obs), trainer.critic.values
"""


def changed(name, edits):
    return load(TASKS[name].answer(edited(TASKS[name], "", edits)))


def probed(fn, title):
    exercise = EXERCISES["my_trpo"]
    return check(replace(exercise, cases=[c for c in exercise.cases if c.title == title]), fn, "")


@pytest.mark.parametrize("seed", range(3))
def test_gae_agrees_with_stable_baselines3(every, seed):
    buffers = pytest.importorskip("stable_baselines3.common.buffers")
    rng, space = np.random.default_rng(seed), gym.spaces.Discrete(2)
    (rewards, final), values = rng.normal(size=(2, 30, 4)), rng.normal(size=(31, 4))
    terminated, truncated = rng.random((2, 30, 4)) < 0.15
    ends = terminated | truncated
    buffer = buffers.RolloutBuffer(30, space, space, "cpu", 0.8, 0.9, 4)
    # It adds the value at a time limit to the reward, as it collects.
    buffer.rewards[:] = rewards + 0.9 * final * (truncated & ~terminated)
    buffer.values[:], buffer.episode_starts[1:] = values[:-1], ends[:-1]
    buffer.compute_returns_and_advantage(torch.tensor(values[-1]), ends[-1])
    arrays = rewards, values[:-1], np.where(ends, final, values[1:]), terminated, truncated
    for gae in (every.gae, lent.for_a_loop(30).gae):
        advs = gae(*map(torch.tensor, arrays), 0.9, 0.8)
        np.testing.assert_allclose(advs, buffer.advantages, atol=1e-5)


def test_natural_step_walks_as_the_trainers_step_does(every):
    np.testing.assert_allclose(exact.climb(every, 0.01)[0], two_state.trpo(every, 0.01)[0], 1e-5)


@pytest.mark.parametrize("case", EXERCISES["my_trpo"].cases, ids=lambda case: case.title)
def test_a_probe_is_an_environment_that_gymnasium_accepts(case):
    kind = getattr(environments, case.inputs["environment"])
    with pytest.warns(UserWarning):  # it has no spec
        check_env(kind(case.inputs["numbers"], 0, lambda: None))


@pytest.mark.parametrize("name", BUGS)
def test_a_typical_bug_is_caught_and_named_by_its_probe(name):
    title, diagnosis, edits = BUGS[name]
    assert [x.name for x in probed(changed("my_trpo", edits), title).diagnoses] == [diagnosis]


@pytest.mark.parametrize(
    ("title", "edits", "said"),
    [
        (VALUE, {".squeeze(-1)": ""}, "value must give a tensor of shape (2,)"),
        (VALUE, {"advs - advs.mean()": "advs[:, None]"}, "advantages of shape (64, 1)"),
        (VALUE, {"fns.gae(rewards": "fns.gae(rewards[:, None]"}, "must have one shape"),
        (VALUE, {"range(batch_size)": "iter(int, 1)"}, "took over"),
        (VALUE, {"compute_kl(old,": "compute_kl(dists(point, obs),"}, "same everywhere"),
        (VALUE, {"kl(old, dists(point, obs))": "kl(dists(point, obs), old)"}, "new policy first"),
        (VALUE, {"return lambda obs: dists(theta, obs),": "return theta,"}, "two functions"),
        (VALUE, {"            fns,\n": ""}, "takes fns first"),
        (LIMIT, {"if has_ended or is_cut": "if has_ended"}, "Reset after each end"),
        (CONTINUOUS, {".sample()": ".sample().mul(2).clamp(-3, 3)"}, "clipped actions"),
    ],
)
def test_a_broken_contract_is_put_into_words(title, edits, said):
    assert said in probed(changed("my_trpo", edits), title).diagnoses[0].message


def test_a_loop_without_a_trust_region_fails_that_probe():
    plain = "theta = theta - 0.05 * torch.func.grad(lambda x: -dists(x, obs).log_prob(acts) @ advs)"
    loop = changed("my_trpo", {"theta = update(obs, acts, advs - advs.mean())": f"{plain}(theta)"})
    assert probed(loop, REGION).diagnoses[0].name == "limit_unused"


def test_a_loop_may_call_its_writers_own_step_and_advantages(every):
    loop = changed("my_trpo", {"fns.gae": "gae", "fns.natural_step": "natural_step"})
    loop.__globals__.update(gae=every.gae, natural_step=every.natural_step)
    assert check(EXERCISES["my_trpo"], loop, "").status == "passed"


def test_the_labs_trainer_is_refused(fns):
    def with_run(_, make_env, *args, **options):
        run(make_env, fns, steps=64, progress=False)

    for loop in (with_run, load(TASKS["my_trpo"].answer(CALLS_THE_TRAINER))):
        assert "The loop must be your own" in probed(loop, VALUE).diagnoses[0].message


@pytest.mark.slow
def test_right_loops_pass():
    for variant in variants("right", ["my_trpo"]):
        assert check(EXERCISES["my_trpo"], load(variant.answer), "").status == "passed", variant


@pytest.mark.slow
def test_the_grader_gives_a_bug_its_part_and_the_trainer_nothing():
    one_bug = edited(TASKS["my_trpo"], "", BUGS["a time limit is terminal"][2])
    terms = WHOLE.terms("secret")
    with runner_for_strangers(terms.rubric, warm=True) as runner:
        for source, points in ((f"import gymnasium as gym\n{one_bug}", 23), (CALLS_THE_TRAINER, 0)):
            assert sum(x.points for x in assessed({"a.py": source}, terms, runner).scores) == points


def test_the_reference_loop_learns_cartpole(every):
    history, score = cartpole.train(every, seed=0, iterations=10)
    assert history[0]["return"] < 40 and score > 100


def test_the_exact_figures_that_the_text_gives(every):
    assert exact.learnt_values(every, [1, 50], "truncated") == pytest.approx(10)
    assert exact.learnt_values(every, [10, 100], "terminated") == pytest.approx([4.3, 9.1], 0.01)
    lams, best = np.linspace(0, 1, 21), []
    for critic in (exact.VALUES, 0 * exact.VALUES, exact.VALUES.flip(0)):
        bias, variance = exact.bias_and_variance(every, critic, lams)
        assert (np.diff(bias) < 1e-12).all() and bias[-1] < 1e-3 and (np.diff(variance) > 0).all()
        best.append([lams[(bias + variance / n).argmin()] for n in (1, 3, 1000)])
    perfect, blank, swapped = best
    assert perfect == [0, 0, 0] and 0 < blank[0] < blank[1] < blank[2] and blank[1] < swapped[1] < 1


def test_the_chapters_broken_loop_is_the_known_mistake_and_nothing_names_it(every):
    cells = notebooks(WHOLE, "blank")["loop"].cells
    exec(next(c.source for c in cells if "def broken_loop" in c.source), scope := {"np": np})
    verdict = check(EXERCISES["repaired_loop"], scope["broken_loop"], "")
    assert [x.name for x in verdict.diagnoses] == ["unrepaired"]
    said = " ".join([verdict.text, *(c.source for c in cells), str(EXERCISES["repaired_loop"])])
    assert not [x for x in ("add.at", "accumul", "duplicate", "indices", "bincount") if x in said]
    broken, mended = (market.curves(x)[:, -1] for x in (scope["broken_loop"], every.repaired_loop))
    assert 3.5 < broken.mean() < 3.95 and mended.min() > 0.99 * market.BEST_RETURN
