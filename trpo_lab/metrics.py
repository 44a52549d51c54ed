"""What a run records after each iteration, and how to read it."""

import math
from typing import Any

from trpo_lab.step import Step

Row = dict[str, Any]

GLOSSARY = {
    "iteration": "batches so far",
    "env_steps": "transitions so far",
    "episodes": "whole episodes that ended in this batch",
    "return": "their mean undiscounted return, with sampled actions; nan if none ended",
    "kl": "mean KL(old || new) of the step taken; healthy when a little under the limit",
    "max_kl": "the KL limit in force",
    "entropy": "how random the policy is; it should fall slowly, as a collapse ends exploration",
    "explained_variance": "the share of the returns' variance that the critic foresaw; 1 is all",
    "expected_improvement": "the fall in the loss that the gradient predicted for the step taken",
    "actual_improvement": "the fall in the loss that was measured on the batch",
    "improvement_ratio": "actual over expected; near 1 where the linear model holds",
    "backtracks": "trials that the line search refused; mostly 0 or 1",
    "outcome": "accepted, or the reason why the policy stayed as it was",
    "refusals": "the reason for each refused trial",
    "cg_residual": "the length of F x - g over that of g, after CG; 0 is an exact solution",
    "cg_curvatures": "v.Fv / v.v for each Fisher-vector product, in order",
    "rollout_seconds": "time spent collecting this batch",
    "update_seconds": "time spent on the step and the critic",
    "train_seconds": "the sum of both so far; evaluation, callbacks and set-up are not in it",
}


def step_metrics(step: Step) -> Row:
    refused = step.trials[:-1] if step.outcome == "accepted" else step.trials
    expected, actual = step.expected_improvement, step.actual_improvement
    return {
        "kl": step.kl,
        "expected_improvement": expected,
        "actual_improvement": actual,
        "improvement_ratio": actual / expected if expected else math.nan,
        "backtracks": len(refused),
        "outcome": step.outcome,
        "refusals": "; ".join(trial.refusal for trial in refused),
        "cg_residual": step.cg_residual,
        "cg_curvatures": "[" + " ".join(f"{c:.3g}" for c in step.cg_curvatures) + "]",
    }
