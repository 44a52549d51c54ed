"""The notebook in a real kernel, and the lesson's exact claims."""

import os
from unittest.mock import Mock

import gymnasium as gym
import nbformat
import numpy as np
import pytest
import torch
from helpers import COURSE, SOLUTIONS, WHOLE, python
from nbclient import NotebookClient
from torch.distributions import Categorical

from autograder.course import generate
from autograder.course.notebooks import notebooks
from trpo_lab import run
from trpo_lab.figures import animation
from trpo_lab.lesson import hunt, two_state


def execute(checkout, solutions, **options):
    book = nbformat.read(checkout / "lab/trpo.ipynb", 4)
    environment = os.environ | {"TRPO_LAB_SOLUTIONS": solutions}
    NotebookClient(book, **options).execute(cwd=str(checkout / "lab"), env=environment)
    return [(cell.id, output) for cell in book.cells for output in cell.get("outputs", [])]


@pytest.mark.slow
def test_the_blank_notebook_runs_through_with_solutions_on(checkout):
    outputs = [output for _, output in execute(checkout, "1")]
    printed = "".join(output.get("text", "") for output in outputs)
    assert "SOLUTIONS ARE ON" in printed and printed.count("Checked: the REFERENCE") == 6
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 10
    assert not [output for output in outputs if output.get("name") == "stderr"]


@pytest.mark.slow
def test_with_solutions_off_each_cell_says_what_it_waits_for(checkout):
    errors = [(name, o) for name, o in execute(checkout, "0", allow_errors=True) if "ename" in o]
    assert (
        errors[0][0] == "test_compute_surr_loss" and "not written yet" in errors[0][1].traceback[0]
    )
    assert {error.ename for _, error in errors} == {"NotWrittenYet"}
    assert all(
        "Exercise" in error.traceback[0] and len(error.traceback) == 2 for _, error in errors
    )


def test_generated_files_are_up_to_date():
    assert generate.generate(COURSE, check=True)[0] == [], "run: trpo-lab generate"
    books = notebooks(WHOLE, "solved", handed_in=False) | notebooks(COURSE, "solved")
    for name, book in books.items():
        solved = nbformat.read(SOLUTIONS / f"{name}_solved.ipynb", 4)
        sources = [[cell.source for cell in x.cells] for x in (solved, book)]
        assert sources[0] == sources[1], "run: trpo-lab generate --solved"


@pytest.mark.slow
def test_the_stored_checks_hold_on_a_processor_that_rounds_otherwise(checkout):
    kind = {"ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE"}
    assert "Wrote" not in python("-m", "trpo_lab", "generate", cwd=checkout, **kind)


def test_the_two_state_problem_has_the_figures_that_the_text_gives(fns):
    assert two_state.true_return(two_state.START).item() == pytest.approx(8.23, abs=0.005)
    assert two_state.true_return(torch.tensor([-40.0, 40]).double()).item() == pytest.approx(18.4)
    slow, good, wild = (two_state.plain_gradient(rate) for rate in (0.1, 1, 10))
    assert [len(path[1]) - 1 for path in (slow, good, wild, two_state.trpo(fns, 0.01))] == [
        441,
        47,
        600,
        13,
    ]
    assert wild[0][-1].min() > 6 and two_state.trpo(fns, 0.1)[1][-1] > 0.95 * 18.4


def test_the_surrogate_touches_the_return_and_the_bound_holds(fns):
    around = two_state.Around(fns)
    theta = two_state.START.clone().requires_grad_()
    torch.testing.assert_close(
        torch.autograd.grad(around.surrogate(theta), theta)[0], around.gradient()
    )
    for theta in torch.from_numpy(np.random.default_rng(0).normal(0, 3, (50, 2))):
        assert around.lower_bound(theta) <= two_state.true_return(theta)
    along_b, near = torch.tensor([0.0, 1.0]), np.linspace(0, 0.05, 51)
    assert 30 < 1 / near[around.along(along_b, near, around.lower_bound).argmax()] < 80
    true, model = around.along(
        along_b, np.array([0, 1, 4]), two_state.true_return, around.surrogate
    )
    assert abs(true[1] - model[1]) < 0.25 * (true[1] - true[0]) and true[2] - model[2] > 0.5
    # A logit's Fisher information is p (1 - p), weighted by the share of visits.
    torch.testing.assert_close(around.fisher(), torch.diag(0.1 * around.visits * 0.09))


def test_the_hints_worked_cases(fns):
    T = torch.tensor
    even = Categorical(T([[0.5, 0.5]] * 2))
    loss = fns.compute_surr_loss(
        even, Categorical(T([[0.6, 0.4], [0.2, 0.8]])), T([0, 0]), T([1, -2])
    )
    A = T([[1.0, 0], [0, 3]])
    results = [
        (loss, -0.2),
        (fns.compute_kl(even, Categorical(T([[0.9, 0.1], [0.5, 0.5]]))), 0.255),
        (
            fns.fvp_finite_diff(lambda t: t @ A @ t, T([1.0, 1]), T([2, 6]), T([1, 2]), 0.1, 0.5),
            [2.5, 13],
        ),
        (fns.fvp_autograd(lambda t: t[0] ** 2 * t[1], T([1.0, 3]), T([1.0, 2])), [10, 2]),
        (fns.cg(A.mv, T([1.0, 1]), 1), [0.5, 0.5]),
        (fns.cg(A.mv, T([1.0, 1]), 2), [1, 1 / 3]),
        (fns.linesearch(lambda x: float(x @ x), T([1.0]), T([2.4]), 4.8), [-0.536]),
    ]
    for actual, expected in results:
        np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_the_neurons_surrogate_promises_a_gain_where_the_return_falls(fns):
    true, promised = two_state.Neuron(fns).along_bias(np.array([0, 0.5, 7]))
    assert true[2] + 1 < true[0] < true[1] and promised[0] < promised[1] < promised[2]
    assert promised[2] > true[0] + 1


def test_the_neurons_natural_gradient_gains_twice_as_much(fns):
    neuron = two_state.Neuron(fns)
    region = neuron.region()
    F, g, centre = region["fisher"], region["gradient"], region["centre"]

    def logits(theta):
        return theta[0] + theta[1] * torch.tensor([1.0, 2]).double()

    theta = torch.tensor(centre)
    hessian = torch.autograd.functional.hessian(lambda x: neuron.kl(logits(x)), theta)
    np.testing.assert_allclose(F, hessian)
    plain, natural = (x * np.sqrt(0.02 / (x @ F @ x)) for x in (g, np.linalg.solve(F, g)))
    old, *new = (
        two_state.true_return(logits(theta + torch.tensor(d))) for d in (0, plain, natural)
    )
    assert [float(x - old) for x in new] == pytest.approx([0.63, 1.36], abs=0.005)
    assert plain.min() > 0 and natural[0] < 0 < natural[1]


def test_the_two_derivations(fns):
    around, theta = two_state.Around(fns), torch.tensor([-0.7, 1.3]).double()
    states, actions = two_state.STATES, two_state.ACTIONS

    def log_probs(theta):
        return two_state.dists(theta, states).log_prob(actions)

    weights = two_state.Around(fns, theta).visits[states] * log_probs(theta).exp()
    gain = two_state.true_return(theta) - two_state.true_return(two_state.START)
    torch.testing.assert_close(weights @ around.advantages, gain)
    scores = torch.autograd.functional.jacobian(log_probs, two_state.START)
    chances = 0.1 * around.visits[states] * log_probs(two_state.START).exp()
    torch.testing.assert_close(scores.T * chances @ scores, around.fisher())


def test_each_prediction_has_its_answer_folded():
    cells = notebooks(COURSE, "blank")["trpo"].cells
    asked = [i for i, cell in enumerate(cells) if "**Predict.**" in cell.source]
    assert len(asked) > 10
    assert all(cells[i + 2].source.startswith("<details><summary>The answer") for i in asked)


def test_the_hunt_deals_anew_and_marks_guesses_without_naming_the_runs(fns, capsys, monkeypatch):
    monkeypatch.setattr(hunt, "history", lambda fns, bug, seed: bug)
    deals = [hunt.runs(fns) for _ in range(10)]
    assert len({tuple(deal.values()) for deal in deals}) > 1
    right = {bug: letter.lower() for letter, bug in deals[-1].items()}
    hunt.check(right)
    hunt.check(right | {"no critic": "Z"})
    assert capsys.readouterr().out.splitlines()[:3] == [
        "5 of 5 are right.",
        "4 of 5 are right.",
        f"  no critic: {hunt.CLUES['no critic']}",
    ]


def test_first_order_learns_pendulum(fns):
    done = run("Pendulum-v1", fns, method="first_order", progress=False, eval_episodes=10)
    assert done.summary["eval_return"] > -400


def test_acrobot_is_drawn_where_gymnasium_has_it():
    env = gym.make("Acrobot-v1").unwrapped
    env.reset(seed=0)
    for angles in np.random.default_rng(0).uniform(-3, 3, (50, 2)):
        env.state, pen = np.array([*angles, 0, 0]), Mock()
        animation.TASKS["Acrobot"][0](pen, 0, env._get_ob(), "red")
        goal, _, tip = (call.args[0][3] for call in pen.line.call_args_list)
        assert (tip < goal) == env._terminal()
