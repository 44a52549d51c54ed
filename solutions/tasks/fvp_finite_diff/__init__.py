"""The Fisher-vector product by finite differences."""

from collections.abc import Iterator

from solutions.task import Mistake, Rng, Task
from solutions.tasks.shared import DAMPING_MISTAKES, product_cases, quadratic, showing_f_kl, uniform
from trpo_lab.homework.checks.probes import FiniteDiffProbe
from trpo_lab.homework.exercise import Case

TOLERANCE = 1e-3  # forward, backward and central differences are all well inside this
SIGNS = {
    "moved": "f_kl was never evaluated away from theta, so this is no finite difference.",
    "eps_matters": "The result does not depend on eps.",
}


def cases(rng: Rng) -> Iterator[Case]:
    for case in product_cases(rng, TOLERANCE, {"moved": SIGNS["moved"]}):
        yield case
        if case.signs:
            signs = {"eps_matters": SIGNS["eps_matters"]}
            other_eps = Case("two values of eps", "eps", case.inputs, TOLERANCE, signs=signs)
    # Every scheme is exact on a quadratic, however large eps is.
    inputs = quadratic(rng, 3, eps=float(uniform(rng, 0.1, 0.4)))
    yield Case("a quadratic, with a large eps", "eps", inputs, TOLERANCE)
    yield other_eps
    inputs = quadratic(rng, 3, eps=0.05, damping=0.25)
    yield Case("float32", "conventions", inputs, TOLERANCE, "float32", telling=False)


DIFFERENCE = "(grad_nearby - grad0) / eps"
EXACT = "torch.autograd.functional.vhp(f_kl, theta, v)[1]"

MISTAKES = [
    *DAMPING_MISTAKES,
    Mistake(
        "damping_divided",
        "The damping term is divided by eps along with the difference. Only H v is a rate.",
        {"damping * v": "damping * v / eps"},
        part="damping",
    ),
    Mistake(
        "times_eps",
        "Your result shrinks with the square of eps. A rate of change is a change per unit step.",
        {"/ eps": "* eps"},
    ),
    Mistake(
        "not_divided",
        "You return how much the gradient changed, which vanishes with eps, and not its rate.",
        {" / eps": ""},
    ),
    Mistake(
        "brackets",
        "The gradient a step away counts for eps times less than the one at theta. Are both "
        "divided by eps, and are both taken with respect to the parameters?",
        {DIFFERENCE: "grad_nearby - grad0 / eps"},
    ),
    Mistake(
        "doubled",
        "H v comes out twice too large. How far apart are the two points that you compare?",
        {"/ eps": "/ eps * 2"},
    ),
    Mistake(
        "halved",
        "H v comes out at half its size. How far apart are the two points that you compare?",
        {"/ eps": "/ eps / 2"},
    ),
    Mistake(
        "subtraction_reversed",
        "H v has the wrong sign, which would make the curvature negative. Compare the direction "
        "in which you step with the order in which you subtract.",
        {"grad_nearby - grad0": "grad0 - grad_nearby"},
    ),
    Mistake(
        "not_rescaled",
        "You multiply H by the unit vector along v, so the length of v is lost. A product must "
        "double when v does.",
        {"eps * v": "eps * v / v.norm()"},
        {"    nearby =": "    v = v / v.norm()\n    nearby ="},
    ),
    Mistake(
        "exact",
        "This is the exact product from second derivatives, which is the next exercise. This one "
        "asks for first derivatives at two nearby points.",
        {DIFFERENCE: EXACT, "theta + eps * v": "theta + 0"},
        near=False,
    ),
    Mistake(
        "eps_ignored",
        "The eps argument has no effect: a step of your own is used in its place.",
        {"    nearby =": "    eps = 1e-5\n    nearby ="},
    ),
    Mistake(
        "grad0_ignored",
        "The gradient at theta is left over in your result, divided by eps. Is it subtracted, and "
        "is it not in `.grad` a second time? For a KL it is zero, but f_kl may be any function.",
        {"grad_nearby - grad0": "grad_nearby"},
    ),
]

TASK = Task(
    "fvp_finite_diff",
    lambda rng: showing_f_kl(cases(rng)),
    points={"core": 7, "damping": 4, "eps": 2, "conventions": 2},
    about={
        "core": "H v, by a finite difference",
        "damping": "the damping term, as its argument sets it",
        "eps": "the step of the difference, as its argument sets it",
    },
    mistakes=MISTAKES,
    probe=FiniteDiffProbe,
    experiments="trpo_lab.homework.experiments.products:BY_DIFFERENCES",
    lesson="part 4",
)
