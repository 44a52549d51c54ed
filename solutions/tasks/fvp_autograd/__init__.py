"""The exact Fisher-vector product."""

from collections.abc import Iterator
from dataclasses import replace

from solutions.task import Mistake, Rng, Task
from solutions.tasks.shared import (
    DAMPING_MISTAKES,
    listed,
    product_cases,
    quadratic,
    showing_f_kl,
    signed,
    uniform,
)
from trpo_lab.homework.checks.probes import LargeProductProbe
from trpo_lab.homework.exercise import Case

TOLERANCE = 1e-4  # a finite difference is told by where it evaluates f_kl, not by its error
SIGNS = {"moved": "f_kl was evaluated away from theta, so this is an approximation."}


def cases(rng: Rng) -> Iterator[Case]:
    yield from product_cases(rng, TOLERANCE, SIGNS)
    zero = Case("v = 0", "core", quadratic(rng, 2, v_scale=0), TOLERANCE, telling=False, edge=True)
    yield replace(zero, rests_on=["a quadratic, with damping"])
    inputs = listed(theta=signed(rng, 0.3, 0.8, 60), v=signed(rng, 1.1, 2, 60))
    inputs |= {"f_kl": listed(diagonal=uniform(rng, 1, 3, 60))}
    signs = {"dense": "H is formed in full."}
    yield Case(
        "60 parameters, without forming H", "core", inputs, TOLERANCE, signs=signs, telling=False
    )
    inputs = quadratic(rng, 3, damping=0.25)
    yield Case("float32", "conventions", inputs, TOLERANCE, "float32", telling=False)


MISTAKES = [
    *DAMPING_MISTAKES,
    Mistake(
        "no_graph",
        "Autograd has no record of how the thing that you differentiate was computed. A gradient "
        "comes back as plain numbers unless you ask for more: see the options of "
        "`torch.autograd.grad`. `.detach()` and `.item()` drop the record too.",
        {", create_graph=True": ""},
    ),
    Mistake(
        "not_tracked",
        "Autograd is not following the parameters that you give to f_kl. theta does not require "
        "grad and must stay so; you need a tensor of your own that does.",
        {".requires_grad_()": ""},
    ),
    Mistake(
        "not_a_scalar",
        "You ask autograd for the gradient of a vector. It differentiates scalars.",
        {"grad_kl @ v": "grad_kl * v"},
    ),
    Mistake(
        "first_gradient",
        "You return the gradient of f_kl. At the old policy that is zero; the curvature is one "
        "derivative further on.",
        {"return hessian_v": "return grad_kl"},
        {"return hessian_v + damping * v": "return grad_kl"},
        {"return hessian_v": "return grad_kl * v"},
        near=False,
    ),
    Mistake(
        "outer_product",
        "You multiply v by the outer product of f_kl's gradient. The Fisher matrix is a mean of "
        "outer products of per-sample scores, which is different. Here it is "
        "asked for as a Hessian.",
        {"return hessian_v": "return grad_kl * (grad_kl @ v)"},
    ),
    Mistake(
        "mean_for_sum",
        "H v is too small by a factor of the number of parameters. An inner product is a sum.",
        {"grad_kl @ v": "(grad_kl * v).mean()"},
    ),
    Mistake(
        "stale_grad",
        "Your result is the product plus the first gradient. `backward()` adds to `.grad`, and "
        "does not replace it.",
        {"return hessian_v": "return grad_kl + hessian_v"},
    ),
    Mistake(
        "diagonal_only",
        "Only the diagonal of H is in your result, as if no parameter affected another's gradient.",
        {"return hessian_v": "return torch.autograd.functional.hessian(f_kl, theta).diag() * v"},
    ),
    Mistake(
        "v_too_late",
        "v comes in only after the second derivative, entry by entry. By then the columns of H "
        "have been added up, and cannot be weighted.",
        {"grad_kl @ v": "grad_kl.sum()", "return hessian_v": "return hessian_v * v"},
    ),
    Mistake(
        "value_for_product",
        "The value of f_kl stands where H v should. Some of torch's helpers return both.",
        {"return hessian_v": "return f_kl(theta)"},
        near=False,
    ),
    Mistake(
        "approximate",
        "You evaluate f_kl away from theta, as a finite difference does. That was the exercise "
        "before; this one is exact, and needs f_kl at theta alone.",
        {"return hessian_v": "return (torch.func.grad(f_kl)(theta + 1e-6 * v) - grad_kl) / 1e-6"},
        near=False,
    ),
    Mistake(
        "dense_hessian",
        "You build a P x P matrix, or work through H row by row. For a policy of a million "
        "parameters, such a matrix is 4 terabytes, and the rows are a million backward passes. "
        "H v is the gradient of a single number, and the damping needs no matrix either.",
        sign="dense",
    ),
]

TASK = Task(
    "fvp_autograd",
    lambda rng: showing_f_kl(cases(rng)),
    points={"core": 9, "damping": 4, "conventions": 2},
    about={
        "core": "H v, exactly, without forming H",
        "damping": "the damping term, as its argument sets it",
    },
    mistakes=MISTAKES,
    probe=LargeProductProbe,
    experiments="trpo_lab.homework.experiments.products:EXACT",
    lesson="part 4",
)
