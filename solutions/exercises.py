"""The functions of TRPO.

Conventions, which the checks hold every function to:

- Losses are minimised. KL is KL(old || new), summed over action dimensions, averaged over states.
- No function changes its arguments (`requires_grad` and `.grad` included).
- Each honours every parameter, keeps the defaults below, and returns its input's dtype.
- `theta`, `v`, `b`, `x0` and `dx` are 1-D tensors that do not require grad.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.distributions import Distribution


def compute_surr_loss(
    old_dists: Distribution, new_dists: Distribution, all_acts: Tensor, all_advs: Tensor
) -> Tensor:
    """The surrogate loss: L = -(1/N) sum_i  pi_new(a_i | s_i) / pi_old(a_i | s_i) * Adv_i.

    Args:
        old_dists: the policy that chose the actions, at N states; batch shape (N,). A constant.
        new_dists: the policy being judged, at the same states. Both are Categorical, or both an
            Independent of Normal, Bernoulli or Categorical; `log_prob` gives one value a state.
        all_acts: the actions taken, (N,) or (N, action dimensions).
        all_advs: their advantages, (N,), to be used as they are.

    Returns:
        A scalar tensor, shape (), of the inputs' dtype, differentiable in the new policy.
        No argument is changed.
    """
    ### BEGIN SOLUTION
    ratio = torch.exp(new_dists.log_prob(all_acts) - old_dists.log_prob(all_acts))
    return -(ratio * all_advs).mean()
    ### END SOLUTION


def compute_kl(old_dists: Distribution, new_dists: Distribution) -> Tensor:
    """The mean KL divergence: D = (1/N) sum_i  KL( pi_old(. | s_i) || pi_new(. | s_i) ).

    Each state's KL is exact, not sampled, and is summed over action dimensions.

    Args:
        old_dists: the policy before the step, at N states; batch shape (N,). A constant.
        new_dists: the policy being judged, at the same states. Both are Categorical, or both an
            Independent of Normal, Bernoulli or Categorical. All four families must work.

    Returns:
        A scalar tensor, shape (), of the inputs' dtype, differentiable in the new policy.
        No argument is changed.
    """
    ### BEGIN SOLUTION
    return torch.distributions.kl_divergence(old_dists, new_dists).mean()
    ### END SOLUTION


def fvp_finite_diff(
    f_kl: Callable[[Tensor], Tensor],
    theta: Tensor,
    grad0: Tensor,
    v: Tensor,
    eps: float = 1e-5,
    damping: float = 1e-8,
) -> Tensor:
    """Approximate H v + damping * v from first derivatives; H is the Hessian of f_kl at theta.

    H v is the rate at which the gradient of f_kl changes along v. Estimate it with a finite
    difference (forward, backward or central); take no second derivative.

    Args:
        f_kl: a pure function from parameters (P,) to a scalar tensor, which autograd can follow.
        theta: the parameters, (P,). It does not require grad, and must be left that way.
        grad0: the gradient of f_kl at theta, (P,). Do not assume that it is zero.
        v: the vector to multiply, (P,), of any length but zero.
        eps: the step of the finite difference.
        damping: the multiple of the identity that is added to H.

    Returns:
        A tensor with the shape and dtype of v. No argument is changed.
    """
    ### BEGIN SOLUTION
    nearby = (theta + eps * v).requires_grad_()
    (grad_nearby,) = torch.autograd.grad(f_kl(nearby), nearby)
    return (grad_nearby - grad0) / eps + damping * v
    ### END SOLUTION


def fvp_autograd(
    f_kl: Callable[[Tensor], Tensor], theta: Tensor, v: Tensor, damping: float = 1e-8
) -> Tensor:
    """Compute H v + damping * v exactly, where H is the Hessian of f_kl at theta.

    Never form H, or any other P x P matrix: a few backward passes must do, however large P is.

    Args:
        f_kl: a pure function from parameters (P,) to a scalar tensor, which `torch.autograd` and
            `torch.func` can both follow twice. Do not assume that its gradient is zero.
        theta: the parameters, (P,). It does not require grad, and must be left that way.
        v: the vector to multiply, (P,).
        damping: the multiple of the identity that is added to H.

    Returns:
        A tensor with the shape and dtype of v. No argument is changed.
    """
    ### BEGIN SOLUTION
    leaf = theta.detach().requires_grad_()
    (grad_kl,) = torch.autograd.grad(f_kl(leaf), leaf, create_graph=True)
    (hessian_v,) = torch.autograd.grad(grad_kl @ v, leaf)
    return hessian_v + damping * v
    ### END SOLUTION


def cg(
    f_Ax: Callable[[Tensor], Tensor], b: Tensor, cg_iters: int = 10, residual_tol: float = 1e-10
) -> Tensor:
    """Solve A x = b approximately by conjugate gradients, starting from x = 0.

    Args:
        f_Ax: maps x, (P,), to A x. A is symmetric positive definite. Calls are costly: one an
            iteration is enough, and k iterations may use 2k + 2 at the most.
        b: the right-hand side, (P,). For b = 0 the result is zeros.
        cg_iters: the most iterations (updates of x) to make.
        residual_tol: stop as soon as the squared residual |b - A x|^2 is under this.

    Returns:
        The last x, with the shape and dtype of b. No argument is changed.
    """
    ### BEGIN SOLUTION
    x = torch.zeros_like(b)
    r = b
    p = b
    rr = r @ r
    for _ in range(cg_iters):
        if rr <= residual_tol:
            break
        Ap = f_Ax(p)
        alpha = rr / (p @ Ap)
        x = x + alpha * p
        r = r - alpha * Ap
        rr_next = r @ r
        p = r + (rr_next / rr) * p
        rr = rr_next
    return x
    ### END SOLUTION


def linesearch(
    f: Callable[[Tensor], float],
    x0: Tensor,
    dx: Tensor,
    expected_improvement: float,
    y0: float | None = None,
    backtrack_ratio: float = 0.8,
    max_backtracks: int = 15,
    accept_ratio: float = 0.1,
    atol: float = 1e-7,
) -> Tensor:
    """Backtrack from x0 - dx towards x0 until f has fallen by enough.

    Trial k = 0, 1, ..., max_backtracks - 1 is the point x0 - backtrack_ratio**k * dx. It is
    accepted when its actual improvement (how far f fell below f(x0)) is at least accept_ratio of
    the improvement expected for a step of that length.

    Args:
        f: maps a point (P,) to a float to be minimised. It is inf outside the trust region and
            may be NaN; neither is ever accepted.
        x0: the starting point, (P,).
        dx: the full step, (P,), which is subtracted.
        expected_improvement: the fall in f that a linear model predicts for the full step.
        y0: f(x0), or None if the caller has not computed it.
        backtrack_ratio: each trial's length as a fraction of the one before.
        max_backtracks: the most trials to make.
        accept_ratio: the share of the expected improvement that is enough.
        atol: when expected_improvement < atol there is nothing to gain, and the result is x0.

    Returns:
        The first accepted point, or x0 if there is none, with the shape and dtype of x0.
        No argument is changed.
    """
    ### BEGIN SOLUTION
    if expected_improvement < atol:
        return x0
    if y0 is None:
        y0 = f(x0)
    for k in range(max_backtracks):
        fraction = backtrack_ratio**k
        x = x0 - fraction * dx
        if y0 - f(x) >= accept_ratio * fraction * expected_improvement:  # False for inf and NaN
            return x
    return x0
    ### END SOLUTION


def lagrange_update(multiplier: float, cost: float, cost_limit: float, lr: float = 0.01) -> float:
    """One step of gradient descent on the Lagrangian, in its multiplier, which is never negative.

    The Lagrangian is  return - multiplier * (cost - cost_limit).

    Args:
        multiplier: the price of a unit of cost so far; 0 or more.
        cost: the policy's expected cost for an episode.
        cost_limit: the most that this may be; 0 or more.
        lr: the learning rate of the multiplier.

    Returns:
        The next multiplier, a number. Where the step would end below 0, it is 0.
    """
    ### BEGIN SOLUTION
    return max(0.0, multiplier + lr * (cost - cost_limit))
    ### END SOLUTION


def cpo_step(
    g: Tensor, b: Tensor, x: Tensor, y: Tensor, c: float, delta: float, tol: float = 1e-6
) -> Tensor:
    """The step d that maximises g.d, subject to d.F d / 2 <= delta and c - b.d <= 0.

    The step will be subtracted: it lowers the loss by g.d, and the cost by b.d.

    - If no d meets both conditions, return the one within delta that lowers the cost most.
    - If g and b are parallel, and it is the second condition that limits g.d, then all of
      c - b.d = 0 is equally good. Return the d there that has the least d.F d.
    - If b = 0, no step changes the cost: ignore the second condition, whatever c is.
      You may count a b.y under 1e-8 as that too.

    Args:
        g: the gradient of the loss, (P,). It is not zero.
        b: the gradient of the cost, (P,).
        x: the solution of F x = g, (P,). F is symmetric positive definite; you do not need it.
        y: the solution of F y = b, (P,).
        c: the cost now, less its limit. It is negative while there is room to spare.
        delta: the KL limit, above 0.
        tol: g and b count as parallel where 1 - (g.y)^2 / ((g.x) (b.y)) is under this; above 0.

    Returns:
        d, with the shape and dtype of g. No argument is changed.
    """
    ### BEGIN SOLUTION
    q, r, s = g @ x, g @ y, b @ y
    for_return = (2 * delta / q).sqrt() * x
    if s == 0 or b @ for_return >= c:  # inactive
        return for_return
    if c >= (2 * delta * s).sqrt():  # recovery
        return (2 * delta / s).sqrt() * y
    to_the_line, along_it = c / s * y, x - r / s * y  # active
    if q - r**2 / s < tol * q:
        return to_the_line
    kl_left = (2 * delta - c**2 / s).clamp(min=0)  # rounding may take it just below 0
    return to_the_line + (kl_left / (q - r**2 / s)).sqrt() * along_it
    ### END SOLUTION
