from solutions.tasks.fvp_autograd.quiz import OF_DAMPING, ONLY_DAMPING

IN_TRAINING = OF_DAMPING | {
    "times_eps": ONLY_DAMPING,
    "not_divided": ONLY_DAMPING,
    "subtraction_reversed": "The curvature comes out negative, so no step length can be found: "
    "updates are skipped, or erratic.",
}
