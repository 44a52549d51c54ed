"""The kit's own exercises, a folder each: its `TASK`, and right and wrong answers to try it on."""

from . import (
    cg,
    compute_kl,
    compute_surr_loss,
    cpo_step,
    fvp_autograd,
    fvp_finite_diff,
    lagrange_update,
    linesearch,
)

_TRPO = (compute_surr_loss, compute_kl, fvp_finite_diff, fvp_autograd, cg, linesearch)
TASKS = {module.TASK.name: module.TASK for module in (*_TRPO, lagrange_update, cpo_step)}
