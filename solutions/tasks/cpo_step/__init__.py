"""The best step within the trust region and on the safe side of a linear constraint."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from solutions.exercises import cpo_step
from solutions.task import Mistake, Rng, Task
from solutions.tasks.shared import listed, positive_definite, signed, uniform
from trpo_lab.homework.checks.probes import NumbersProbe
from trpo_lab.homework.exercise import Case

TOLERANCE = 1e-4  # leaves room for a 1e-8 guard in a denominator
ROUGH = 0.03  # vectors that only count as parallel differ a little, and either may be followed
MENDS = "over the limit, and TRPO's step mends that"
WAY_BACK, NONE_BACK = "over the limit, and there is a way back", "over the limit, and no way back"


def cases(rng: Rng) -> Iterator[Case]:
    """A case is set by the cosine of g and b, and by c as a share of the largest fall in cost."""

    def pair(n: int, cosine: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """F, x, and a y at about this angle to it, as F measures angles."""
        F = positive_definite(rng, np.linspace(1.5, 5, n))
        x = signed(rng, 0.6, 1.5, n)
        y = cosine * x + (1 - cosine**2) ** 0.5 * _across(rng, F, x)
        return F, x, (uniform(rng, 1.5, 2.5) * y).round(2)

    def case(title: str, part: str, n: int, cosine: float, share: float) -> Case:
        return _case(rng, title, part, *pair(n, cosine), share)

    def opposed(title: str, sine: float, scale: float = 1, **options: float) -> Case:
        F, x, _ = pair(3, 0)
        y = (-2 * (x + sine * _across(rng, F, x))).round(5)
        made = _case(rng, title, "active", F, scale * x, y, -0.5 if sine else 0.5, **options)
        return replace(made, edge=True, tolerance=ROUGH if sine else TOLERANCE, telling=sine > 0)

    yield case("far under the limit", "core", 2, -0.5, -1.6)
    yield case("under the limit, and TRPO's step lowers the cost", "core", 4, 0.6, -1.2)
    yield case("under the limit, and TRPO's step would cross it", "active", 2, -0.75, -0.35)
    yield case(WAY_BACK, "active", 3, -0.3, 0.45)
    yield case("over the limit, and TRPO's step is not enough", "active", 5, 0.3, 0.62)
    yield case("exactly at the limit", "active", 4, -0.5, 0)
    yield case("over the limit, and the way back is narrow", "active", 3, 0.1, 0.92)
    yield case("just under the limit, and TRPO's step stays under", "active", 3, -0.3, -0.4)
    yield case("just under the limit, and TRPO's step lowers the cost", "active", 3, 0.7, -0.2)
    yield case(MENDS, "active", 4, 0.7, 0.6)
    yield case(NONE_BACK, "recovery", 2, -0.4, 1.8)
    yield case("over the limit, and just no way back", "recovery", 5, 0.4, 1.08)

    for title, c in (("under", -1), ("over", 1)):
        F, x, y = pair(3, 0)
        zero = _case(rng, f"b = 0, {title} the limit", "core", F, x, 0 * y, 0)
        yield replace(zero, inputs=zero.inputs | {"c": c * float(uniform(rng, 1, 2))}, edge=True)
    F, x, _ = pair(3, 0)
    alike = _case(rng, "g and b point the same way", "core", F, x, 2 * x, 0.5)
    yield replace(alike, edge=True, telling=False, rests_on=[MENDS])
    yield opposed("g and b point opposite ways", 0)
    yield opposed("a long g, parallel to b within tol", 2e-4, scale=40)
    yield opposed("parallel within a looser tol", 4e-3, tol=1e-3)
    yield replace(opposed("a short g, nearly parallel to b", 0.02, scale=0.2), tolerance=1e-3)

    loose = _case(
        rng, "a loose tol, and no parallel vectors", "active", *pair(3, 0.1), 0.2, tol=0.8
    )
    yield replace(loose, edge=True)

    # Powers of two, so that these sums and this tie are exact.
    F, y = np.diag([2.0, 2, 3]), rng.integers(8, 64) / 16 * np.array([1.0, -1, 0])
    x = _across(rng, F, y).round(2)
    cancelling = _case(rng, "the entries of b add up to 0", "active", F, x, y, 0.5)
    yield replace(cancelling, edge=True)
    touching = _case(rng, "the line only touches the ellipse", "recovery", F, x, y, 1)
    touching.inputs |= {"c": y[0].item(), "delta": 0.125}
    rough = replace(touching, edge=True, telling=False, tolerance=1e-3)
    yield replace(rough, rests_on=[WAY_BACK, NONE_BACK, cancelling.title])

    single = case("float32", "conventions", 6, -0.4, 0.3)
    yield replace(single, dtype="float32", telling=False)


def _across(rng: Rng, F: np.ndarray, x: np.ndarray) -> np.ndarray:
    """A vector as long as x, and at a right angle to it, as F measures both."""
    v = rng.normal(size=len(x))
    v -= (v @ F @ x) / (x @ F @ x) * x
    return v * np.sqrt((x @ F @ x) / (v @ F @ v))


def _case(
    rng: Rng,
    title: str,
    part: str,
    F: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    share: float,
    **options: float,
) -> Case:
    delta = float(uniform(rng, 0.05, 0.2))
    c = round(share * float(np.sqrt(2 * delta * y @ F @ y)), 2)
    vectors = {"g": F @ x, "b": F @ y, "x": x, "y": y}
    inputs = {name: v.round(8).tolist() for name, v in vectors.items()}
    inputs |= {"c": c, "delta": delta, "options": options}
    shown = {"g": {"F (not passed)": listed(F=F)["F"], "g": inputs["g"]}}
    return Case(title, part, inputs, TOLERANCE, shown=shown)


SAFE = "b @ for_return >= c"
NO_WAY_BACK = "c >= (2 * delta * s).sqrt()"
PARALLEL = "q - r**2 / s < tol * q"

MISTAKES = [
    Mistake(
        "step_sign",
        "Your step is the right one, negated. It will be subtracted from the parameters.",
        lambda *args, **options: -cpo_step(*args, **options),
    ),
    Mistake(
        "c_sign",
        "You take a positive c for room to spare. It is the amount by which the cost must fall.",
        {"    q, r, s =": "    c = -c\n    q, r, s ="},
    ),
    Mistake(
        "b_sign",
        "You take b.d for a rise in the cost. The step is subtracted, so that is its fall.",
        {"    q, r, s =": "    b, y = -b, -y\n    q, r, s ="},
    ),
    Mistake(
        "no_half",
        "Your steps use half of the KL limit. Look at the factor in the model of the KL.",
        {"2 * delta": "delta"},
    ),
    Mistake(
        "cost_ignored",
        "You always return TRPO's step, safe or not. The other two cases are missing.",
        {SAFE: "True"},
        near=False,
    ),
    Mistake(
        "safe_while_under",
        "You take TRPO's step whenever the policy is under the limit now. What counts is the cost "
        "after the step.",
        {SAFE: "c <= 0"},
        {SAFE: "c < 0"},
        {SAFE: f"c < 0 or {SAFE}"},
    ),
    Mistake(
        "never_safe_while_over",
        "You never take TRPO's step from over the limit. It may lower the cost by enough.",
        {SAFE: f"c <= 0 and {SAFE}"},
    ),
    Mistake(
        "recovers_too_soon",
        "You recover whenever the policy is over the limit. That gives up the return, and is only "
        "for when no step within delta is safe.",
        {NO_WAY_BACK: "c > 0"},
        {NO_WAY_BACK: "c >= 0"},
    ),
    Mistake(
        "no_recovery",
        "Where no step within delta is safe, you still head for the line, which is out of reach.",
        {NO_WAY_BACK: "False"},
        {NO_WAY_BACK: "False", ".clamp(min=0)": ""},
    ),
    Mistake(
        "recovery_sign",
        "Your recovery step raises the cost as much as it can. The step will be subtracted.",
        {"return (2 * delta / s)": "return -(2 * delta / s)"},
    ),
    Mistake(
        "stops_at_the_line",
        "You go to the line by the shortest way, and stop there, with some of the KL unspent.",
        {PARALLEL: "True"},
    ),
    Mistake(
        "spends_twice",
        "The move along the line spends all of delta, though getting to the line has used some.",
        {"2 * delta - c**2 / s": "2 * delta + 0 * s"},
    ),
    Mistake(
        "other_crossing",
        "The line meets the ellipse in two points, and you return the one with the lower gain.",
        {"to_the_line + ": "to_the_line - "},
    ),
    Mistake(
        "zero_b",
        "For b = 0, the docstring has a rule of its own. It does happen in training, in a batch "
        "with no cost.",
        {"s == 0 or ": ""},
    ),
    Mistake(
        "parallel",
        "When g and b are parallel, no move along the line changes the gain, and there is no "
        "direction to scale. The docstring says when they count as such, and what to return.",
        {PARALLEL: "False"},
    ),
    Mistake(
        "absolute_tol",
        "Whether g and b are parallel must not depend on how long they are. Read again what tol "
        "bounds.",
        {"tol * q": "tol"},
    ),
    Mistake(
        "tol_ignored",
        "tol has no effect on which vectors you count as parallel.",
        {"tol * q": "1e-6 * q"},
    ),
]

TASK = Task(
    "cpo_step",
    cases,
    points={"core": 3, "active": 12, "recovery": 7, "conventions": 2},
    about={
        "core": "TRPO's step, where the cost is no concern",
        "active": "when the constraint binds, and the step then",
        "recovery": "the step where none is safe",
    },
    mistakes=MISTAKES,
    probe=NumbersProbe,
    experiments="trpo_lab.homework.experiments.constraints.step:EXPERIMENTS",
    chapter="constraints",
    lesson="part 3",
)
