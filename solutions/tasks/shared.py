"""What several tasks share. Numbers have two decimals, to be read by people."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from solutions.task import Mistake, Rng
from trpo_lab.homework.exercise import Case

DAMPING_MISTAKES = [
    Mistake(
        "damping_theta",
        "The damping multiplies the parameters. It is part of the matrix, so what should it act "
        "on?",
        {"damping * v": "damping * theta"},
    ),
    Mistake(
        "no_damping",
        "The damping has no effect on your result. At the default of 1e-8 that cannot be seen; in "
        "training it is what keeps the step sane.",
        {" + damping * v": ""},
    ),
    Mistake(
        "fixed_damping",
        "You damp by an amount of your own, whatever the argument says.",
        *({"damping * v": f"{amount} * v"} for amount in (0.1, 0.01, 0.001)),
        part="damping",
    ),
    Mistake(
        "damping_subtracted",
        "The damping lowers the curvature. Its job is to keep the matrix positive definite.",
        {"+ damping * v": "- damping * v"},
    ),
    Mistake(
        "damping_not_diagonal",
        "The damping is added as a plain number, to every entry alike. It stands for a multiple "
        "of the identity matrix.",
        {"damping * v": "damping"},
        {"damping * v": "damping * v.sum()"},
    ),
]


def uniform(rng: Rng, low: float, high: float, *shape: int) -> np.ndarray:
    return rng.uniform(low, high, shape).round(2)


def signed(rng: Rng, low: float, high: float, *shape: int) -> np.ndarray:
    """Of either sign, and at least `low` away from zero."""
    return uniform(rng, low, high, *shape) * rng.choice([-1, 1], shape)


def listed(**arrays: np.ndarray) -> dict[str, Any]:
    return {name: array.round(6).tolist() for name, array in arrays.items()}


def positive_definite(rng: Rng, eigenvalues: np.ndarray) -> np.ndarray:
    basis = np.linalg.qr(rng.normal(size=(len(eigenvalues),) * 2))[0]
    upper = np.triu((basis * eigenvalues @ basis.T).round(2))
    return upper + np.triu(upper, 1).T


# title, part, family, shape of the parameters, how far the new policy moves, dtype
POLICY_PAIRS = [
    ("2 states, 3 actions", "core", "Categorical", (2, 3), 1.0, "float64"),
    ("3 states, a 2-dimensional Gaussian", "core", "Normal", (3, 2), 0.5, "float64"),
    ("5 states, 4 actions, policies far apart", "core", "Categorical", (5, 4), 4.0, "float64"),
    ("7 states, a 3-dimensional Gaussian", "core", "Normal", (7, 3), 0.5, "float64"),
    ("new policy equal to the old", "core", "Categorical", (4, 3), 0.0, "float64"),
    ("one state, 4 actions", "families", "Categorical", (1, 4), 1.0, "float64"),
    ("one state, a 3-dimensional Gaussian", "families", "Normal", (1, 3), 0.5, "float64"),
    ("4 states, a 1-dimensional Gaussian", "families", "Normal", (4, 1), 0.5, "float64"),
    ("4 states, 3 Bernoulli switches", "families", "Bernoulli", (4, 3), 1.0, "float64"),
    ("4 states, 2 choices of 3", "families", "Categorical", (4, 2, 3), 1.0, "float64"),
    ("float32, 6 states, a Gaussian", "conventions", "Normal", (6, 2), 0.5, "float32"),
    ("float32, 6 states, 2 actions", "conventions", "Categorical", (6, 2), 1.0, "float32"),
]


def policy_pair(rng: Rng, family: str, shape: tuple[int, ...], gap: float) -> dict[str, Any]:
    if family == "Normal":
        mean, std = uniform(rng, -1, 1, *shape), uniform(rng, 0.5, 0.9, *shape)
        new_mean = mean + signed(rng, 0.4 * gap, gap, *shape)
        new_std = (std * np.exp(signed(rng, 0.3 * gap, 0.7 * gap, *shape))).round(2)
        old, new = listed(mean=mean, std=std), listed(mean=new_mean, std=new_std)
    else:
        logits = uniform(rng, -1, 1, *shape)
        # Alternating signs, since moving all logits alike would leave a softmax where it was.
        signs = rng.permuted(np.broadcast_to((-1) ** np.arange(shape[-1]), shape), axis=-1)
        moves = signs * uniform(rng, 0.4 * gap, gap, *shape)
        old, new = listed(logits=logits), listed(logits=logits + moves)
    return {"family": family, "old": old, "new": new}


def product_cases(rng: Rng, tolerance: float, signs: dict[str, str]) -> Iterator[Case]:
    """The cases of both Fisher-vector products."""
    yield Case("a quadratic in 2 parameters", "core", quadratic(rng, 2), tolerance)
    inputs = softmax_policy(rng, 4, at_minimum=True) | {"examine": True}
    yield Case("a policy's KL, where its gradient is zero", "core", inputs, tolerance, signs=signs)
    inputs = softmax_policy(rng, int(rng.integers(5, 8)))
    yield Case("a policy's KL, where its gradient is not zero", "core", inputs, tolerance)
    inputs = softmax_policy(rng, 3, at_minimum=True, v_scale=0.01)
    yield Case("a short v", "core", inputs, tolerance)
    yield Case("a long v", "core", quadratic(rng, 3, v_scale=30), tolerance)
    inputs = quadratic(rng, 3, damping=float(uniform(rng, 0.3, 0.8)))
    yield Case("a quadratic, with damping", "damping", inputs, tolerance)
    inputs = softmax_policy(rng, 5, at_minimum=True, damping=float(uniform(rng, 1.5, 3)))
    yield Case("a policy's KL, with damping", "damping", inputs, tolerance)
    yield Case("damping = 0", "damping", quadratic(rng, 2, damping=0.0), tolerance, edge=True)


def showing_f_kl(cases: Iterable[Case]) -> Iterator[Case]:
    """Students are shown a quadratic in full, and only the name of anything larger."""
    for case in cases:
        terms = case.inputs["f_kl"]
        rows = {"f_kl": "theta.H.theta / 2 + c.theta"} | terms
        name = "a quadratic" if "diagonal" in terms else "a softmax policy's KL"
        case.shown = {"f_kl": rows if "H" in terms else {"f_kl": name}}
        case.shown["examine"] = {}
        yield case


def quadratic(rng: Rng, n: int, v_scale: float = 1, **options: float) -> dict[str, Any]:
    terms = listed(H=positive_definite(rng, np.linspace(1, 3, n)), c=signed(rng, 0.5, 1.5, n))
    vectors = listed(theta=signed(rng, 0.3, 0.8, n), v=v_scale * signed(rng, 1.1, 2, n))
    return {"f_kl": terms, **vectors, "options": options}


def softmax_policy(
    rng: Rng, n: int, at_minimum: bool = False, v_scale: float = 1, **options: float
) -> dict[str, Any]:
    features, theta = uniform(rng, -1, 1, 6, 3, n), signed(rng, 0.15, 0.4, n)
    old_theta = theta if at_minimum else theta + signed(rng, 0.1, 0.2, n)
    odds = np.exp(2 * np.tanh(features @ old_theta))
    terms = listed(features=features, probs=odds / odds.sum(-1, keepdims=True))
    vectors = listed(theta=theta, v=v_scale * signed(rng, 1.1, 2, n))
    return {"f_kl": terms, **vectors, "options": options}
