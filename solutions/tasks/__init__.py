"""The kit's own exercises, a folder each: its `TASK`, and right and wrong answers to try it on."""

from . import (
    cg,
    compute_kl,
    compute_surr_loss,
    cpo_step,
    fvp_autograd,
    fvp_finite_diff,
    gae,
    group_advantages,
    lagrange_update,
    linesearch,
    my_trpo,
    natural_step,
    ppo_clip_loss,
    repaired_loop,
    sampled_kl,
)

_MODULES = (
    *(compute_surr_loss, compute_kl, fvp_finite_diff, fvp_autograd, cg, linesearch),
    *(lagrange_update, cpo_step),
    *(gae, natural_step, my_trpo, repaired_loop),
    *(ppo_clip_loss, sampled_kl, group_advantages),
)
TASKS = {module.TASK.name: module.TASK for module in _MODULES}
