"""The kit's own exercises, a folder each: its `TASK`, and right and wrong answers to try it on."""

from . import cg, compute_kl, compute_surr_loss, fvp_autograd, fvp_finite_diff, linesearch

_IN_ORDER = (compute_surr_loss, compute_kl, fvp_finite_diff, fvp_autograd, cg, linesearch)
TASKS = {module.TASK.name: module.TASK for module in _IN_ORDER}
