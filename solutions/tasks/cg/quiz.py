from random import Random

from solutions.by_hand import ByHand, dot, is_short, show, small

IN_TRAINING = dict.fromkeys(
    [
        "steepest_descent",
        "old_residual",
        "stale_rr",
        "beta_inverted",
        "residual_sign",
        "along_residual",
    ],
    "CG no longer gets near the natural gradient in its few iterations. The step is still scaled "
    "to the KL limit, so it is safe, but it gains less, and may be refused.",
)


def by_hand(rng: Random) -> ByHand | None:
    off, b = rng.choice([-2, -1, 1, 2]), small(rng, 2)
    A = [[rng.randint(abs(off) + 1, 7), off], [off, rng.randint(abs(off) + 1, 7)]]
    Ab = [dot(row, b) for row in A]
    alpha = dot(b, b) / dot(b, Ab)
    x, r = [alpha * entry for entry in b], [u - alpha * v for u, v in zip(b, Ab, strict=True)]
    if not any(r) or not is_short(alpha) or alpha.denominator > 10:
        return None
    return ByHand(
        "One CG iteration",
        f"A has the rows {show(A[0])} and {show(A[1])}, and b = {show(b)}. CG solves Ax = b, from "
        "x = 0. What are x and the residual r after its first iteration?",
        f"x = {show(x)}, r = {show(r)}",
        f"Ab = {show(Ab)}, and α = b·b / b·Ab = {show(alpha)}; x = αb, and r = b − αAb.",
    )
