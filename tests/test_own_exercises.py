"""An instructor's exercise file, and the comparison of results that are not one tensor."""

import textwrap
from collections import namedtuple

import numpy as np
import pytest
import torch
from helpers import SOLUTIONS, assessed, write

from autograder.course.folder import open_course
from autograder.course.release import handout_files
from autograder.course.review import review
from autograder.isolation.strangers import runner_for_strangers
from solutions.mutants import mutants
from trpo_lab import LabError
from trpo_lab.homework.answers.load import load
from trpo_lab.homework.checks.charges import charges
from trpo_lab.homework.checks.verdict import check

EXAMPLE = (SOLUTIONS / "example.py").read_text(encoding="utf-8")
ONE_CASE = 'def cases(rng):\n    yield "one", {"x": torch.tensor(rng.uniform(1, 2, 3))}\n'


def with_file(folder, name, text):
    return open_course(write(folder, {"course.toml": "version = 1", f"exercises/{name}.py": text}))


def returning(result):
    head = "import math\nimport numpy as np\nimport torch\nPOINTS = 5\n"
    return f'{head}def ours(x):\n    "The contract."\n    return {result}\n{ONE_CASE}'


@pytest.mark.parametrize(
    ("reference", "answer", "diagnosis"),
    [
        ("float(x.sum())", "x.sum()", None),
        ("float(x.sum())", "x.numpy().sum()", None),
        ("float(x.sum())", "float(x.sum()) * 1.01", "value"),
        ("float(x.sum())", "[float(x.sum())]", "type"),
        ("float(x.sum())", "x.sum()[None]", "shape"),
        ("float(x.sum())", "None", "type"),
        ("int(1e6 * x[0])", "int(1e6 * x[0]) + 1", "value"),
        ("(1e6 * x).long()", "(1e6 * x).long() + 1", "offset"),
        ("bool(x[0] > 0)", "x[0] > 0", None),
        ("bool(x[0] > 0)", "False", "value"),
        ("math.inf", "np.inf", None),
        ("math.inf", "np.nan", "value"),
        ("math.inf", "-np.inf", "value"),
        ("x.numpy() * 2", "2 * x.numpy()", None),
        ("x.numpy() * 2", "x * 2", "type"),
        ("1e6 * x, float(x[0])", "[1e6 * x, x[0]]", None),
        ("1e6 * x, float(x[0])", "namedtuple('P', 'a b')(1e6 * x, x[0].item())", None),
        ("1e6 * x, float(x[0])", "1e6 * x, float(x[0]) * 1.01", "item"),
        ("1e6 * x, float(x[0])", "1e6 * x.float(), float(x[0])", "dtype"),
        ("1e6 * x, float(x[0])", "(1e6 * x,)", "shape"),
        ("1e6 * x, float(x[0])", "1e6 * x, float(x[0]), None", "shape"),
        ("1e6 * x, float(x[0])", "float(x[0]), 1e6 * x", "type"),
        ("1e6 * x, float(x[0])", "1e6 * x", "type"),
        ("x[0], x[1]", "x[:2]", "type"),
        ("{'a': x, 'b': [x[0], 'inside']}", "{'b': (x[0], 'inside'), 'a': x}", None),
        ("{'a': x, 'b': [x[0], 'inside']}", "{'a': x, 'b': [x[0], 'outside']}", "value"),
        ("{'a': x, 'b': [x[0], 'inside']}", "{'a': x, 'c': [x[0], 'inside']}", "shape"),
        ("{'a': x, 'b': [x[0], 'inside']}", "{'a': -x, 'b': [-x[0], 'inside']}", "sign"),
        ("x.repeat(300)", "torch.cat([x.repeat(299), -x])", "value"),
        ("x, None", "x, x", "type"),
    ],
)
def test_results_of_any_form_are_compared(tmp_path, reference, answer, diagnosis):
    course = with_file(tmp_path, "ours", returning(reference))
    scope = {"torch": torch, "np": np, "namedtuple": namedtuple}
    verdict = check(
        course.assignment.exercises["ours"], eval(f"lambda y: (lambda x: ({answer}))(y)", scope), ""
    )
    assert next((found.name for found in verdict.diagnoses), None) == diagnosis, verdict.text
    is_a_slip = "Your values are right" in verdict.text
    points = 3.75 if is_a_slip else 0 if diagnosis else 5
    assert course.rubric.earned("ours", charges(verdict.faults)) == points


@pytest.mark.parametrize(
    ("body", "name", "words"),
    [
        ("right(rewards, 0.9)", "ignores_gamma", "Changing `gamma` has no effect"),
        ("right(rewards**2, gamma)", "response_to_rewards", "Yours is multiplied by 0.25"),
        ("right(rewards, gamma).flip(0)", "reversed", "in reverse order"),
        ("right(rewards, gamma) / len(rewards)", "factor", "divided by their number"),
        ("right(x, gamma)", "reads_a_global", "`x` (of shape (3,))"),
    ],
)
def test_an_own_exercise_gets_the_general_experiments(tmp_path, body, name, words):
    course = with_file(tmp_path, "discounted_returns", EXAMPLE)
    scope = {"right": load(course.tasks["discounted_returns"].answer()), "x": torch.ones(3)}
    wrong = eval(f"lambda rewards, gamma=0.99: {body}", scope)
    found = check(course.assignment.exercises["discounted_returns"], wrong, "").diagnoses[0]
    assert found.name == name and words in found.message


def test_the_example_is_short_sound_and_diagnoses(tmp_path):
    course = with_file(tmp_path, "discounted_returns", EXAMPLE)
    task, exercise = (
        course.tasks["discounted_returns"],
        course.assignment.exercises["discounted_returns"],
    )
    assert len(EXAMPLE.splitlines()) < 40 and review(course)[2:] == []
    survivors = [
        m.name for m in mutants(task) if check(exercise, load(m.answer), "").status == "passed"
    ]
    assert survivors == ["torch.zeros_like -> torch.ones_like"]  # every entry is overwritten
    text = check(exercise, lambda r, gamma=0.99: r.sum() - r.cumsum(0) + r, "here").text
    assert (
        "Exercise 7 (discounted_returns) failed 4 of 4" in text and "A late reward counts" in text
    )


def test_distributions_closures_gradients_and_helpers_through_the_real_grader(tmp_path):
    source = """
    import torch
    from torch.distributions import Categorical
    from torch.special import entr
    SCALE = 2.0
    POINTS = {"core": 3, "gradient": 2, "conventions": 1}

    def _private_helper(probs):
        return entr(probs).sum(-1)

    def bonus(dists: Categorical, weigh, history: list, scale: float = SCALE):
        "The contract."
        return scale * weigh(_private_helper(dists.probs)), len(history)

    def arguments(logits, weights, **rest):
        return {"dists": Categorical(logits=logits), "weigh": weights.dot} | rest

    def cases(rng):
        logits = torch.randn(3, 4, requires_grad=True)
        yield "three states", {"logits": logits, "weights": torch.rand(3), "history": [1, 2]}
    """
    course = with_file(tmp_path, "bonus", textwrap.dedent(source))
    files, terms = handout_files(course), course.terms("secret")
    assert not any(b"_private_helper" in x or b"special import entr" in x for x in files.values())
    assert (
        b"SCALE = 2.0" in files["lab/trpo.ipynb"] and terms.hidden == course.terms("secret").hidden
    )
    assert (
        terms.hidden["bonus"].cases[0].inputs != terms.assignment.exercises["bonus"].cases[0].inputs
    )
    points = {
        "s * w(d.entropy()), len(h)": 6,
        "s * w(d.entropy()).detach(), len(h)": 4,
        "s * w(d.entropy()), h.pop()": 5,
        "w(d.entropy()), len(h)": 0,
    }
    with runner_for_strangers(terms.rubric, hidden=terms.private) as runner:
        for result, expected in points.items():
            files = {"a.py": f"def bonus(d, w, h, s=2): return {result}"}
            score = assessed(files, terms, runner).scores[-1]
            assert score.points == expected, score.text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def ours(", "def other(", "has no `def ours`"),
        ('    "The contract."\n', "", "needs a docstring"),
        ("def cases", "def case", r"needs a function `cases\(rng\)`"),
        ("POINTS = 5", "", "needs POINTS"),
        ("POINTS = 5", "POINTS = 5\nTolerance = 1", "Did you mean TOLERANCE"),
        ("POINTS = 5", "POINTS = 5\nTOLERANCE = '1e-3'", "TOLERANCE must be a number"),
        ("POINTS = 5", "POINTS = {'core': 1, 'edges': 1}", "no case counts for 'edges'"),
        ("POINTS = 5", "POINTS = (", "ours.py, line 4"),
        ("POINTS = 5", "POINTS = 5\nMISTAKES = [lambda x: x]", "docstring"),
        (
            "POINTS = 5",
            "POINTS = 5\ndef m(x):\n  'M.'\n  return x * 2\nMISTAKES = [m]",
            "catches the mistake m",
        ),
        ("POINTS = 5", "POINTS = 5\ndef arguments(x): return {'x': ours(x)}", "goes to students"),
        ("rng.uniform", "rng.uniforn", "ours.py, line 9: AttributeError"),
        ('{"x":', '{"y":', "does not fit the parameters"),
        ("3))}", '3))}, "edge"', "not in POINTS"),
        ("3))}", "3)).mul}", "build it in a function `arguments`"),
        ('yield "one", ', "yield ", "cases must yield"),
        ("x * 2", "x.mul_(2)", "changes an argument"),
        ("x * 2", "x * torch.rand(1)", "another result each time"),
        ("x * 2", "x[3]", "raises IndexError"),
        ("x * 2", "x.repeat(400)", "more than 1,000 numbers"),
        ("x * 2", "{1, 2}", "returns a set"),
        (
            "    return x * 2",
            "    y = x\n    ### BEGIN SOLUTION\n    return y\n    ### END SOLUTION",
            "starter",
        ),
    ],
)
def test_a_faulty_exercise_file_is_refused_with_its_reason(tmp_path, old, new, message):
    with pytest.raises(LabError, match=message):
        handout_files(with_file(tmp_path, "ours", returning("x * 2").replace(old, new, 1)))


@pytest.mark.parametrize("name", ["cg", "total", "run", "fisher"])
def test_a_name_that_the_kit_or_the_lesson_uses_is_refused(tmp_path, name):
    with pytest.raises(LabError, match=f"(the name|sets) {name}"):
        handout_files(with_file(tmp_path, name, returning("x * 2").replace("ours", name)))


def test_cases_that_a_wrong_answer_could_pass_are_pointed_out(tmp_path):
    assert "a constant would pass" in review(with_file(tmp_path, "ours", returning("x * 0")))[-1]
    fixed = returning("x * 2").replace("rng.uniform(1, 2, 3)", "1.0") + '    yield "two", {"x": 2}'
    assert "no hidden cases" in review(with_file(tmp_path, "ours", fixed))[-1]


def test_a_helper_that_students_are_told_of_but_lack_is_pointed_out(tmp_path):
    text = returning("twice(x)").replace("The contract.", "Use `twice`.")
    text += "def twice(x):\n    return 2 * x\n"
    assert "ours mentions twice" in review(with_file(tmp_path, "ours", text))[-1]
    chapter = (SOLUTIONS / "chapters/trpo.py").read_text(encoding="utf-8")
    write(tmp_path, {"chapters/trpo.py": chapter + "\n# %%\ndef twice(x):\n    return 2 * x\n"})
    assert review(open_course(tmp_path))[2:] == []


def test_a_failure_shows_keys_in_one_order_and_truth_values_as_words(tmp_path):
    course = with_file(tmp_path, "ours", returning("{'a': float(x[0]), 'b': True}"))
    text = check(course.assignment.exercises["ours"], lambda x: {"b": False, "a": 0.0}, "").text
    assert text.index("your result['a']") < text.index("your result['b']")
    assert "True  (bool)" in text and "False  (bool)" in text
