ONLY_DAMPING = (
    "Little but the damping is left, so the direction is about the plain gradient, and the step "
    "far too long. The line search must shorten it a lot, or refuses it."
)
OF_DAMPING = {
    "damping_theta": "The product is off by a constant vector, and is not damped, so CG solves the "
    "wrong problem. With little damping this hardly shows; with more, steps go astray.",
    "damping_subtracted": "Where F is nearly flat, the curvature turns negative, and CG breaks "
    "down: steps are erratic, or skipped.",
}
IN_TRAINING = OF_DAMPING | {
    "first_gradient": ONLY_DAMPING,
    "mean_for_sum": "F seems far flatter than it is, so the step is too long, and the line search "
    "must shorten it a lot.",
}
