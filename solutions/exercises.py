"""The functions of TRPO.

Conventions, which the checks hold every function to:

- Losses are minimised. KL is KL(old || new), summed over action dimensions, averaged over states.
- No function changes its arguments (`requires_grad` and `.grad` included).
- Each honours every parameter, keeps the defaults below, and returns its input's dtype.
- `theta`, `v`, `b`, `x0` and `dx` are 1-D tensors that do not require grad.
"""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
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


def gae(
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    gamma: float = 0.99,
    lam: float = 0.95,
) -> Tensor:
    """Generalised advantages: Adv_t = e_t + (gamma lam) e_{t+1} + (gamma lam)^2 e_{t+2} + ...

    e_t = r_t + gamma V(s_{t+1}) - V(s_t) is the TD error. The sum ends with the last step of
    t's episode, or of the batch if that comes first. A terminal state is worth 0.

    All five tensors have one shape: (T,), or (T, E) for E environments side by side. Time comes
    first, and a new episode begins in the row after one has ended.

    Args:
        rewards: r_t.
        values: the critic's value of the observation in which step t's action was chosen.
        next_values: its value of the observation that step t returned, before any reset. Within
            an episode that is values[t + 1]. It is given for a terminal step too.
        terminated: bools; step t reached a terminal state.
        truncated: bools; a time limit ended the episode at step t. If both are true, the state
            is terminal.
        gamma: the discount, from 0 to 1.
        lam: lambda, from 0 to 1.

    Returns:
        The advantages, not standardised, with the shape and dtype of rewards.
        No argument is changed.
    """
    ### BEGIN SOLUTION
    errors = rewards + gamma * next_values * ~terminated - values
    goes_on = ~(terminated | truncated)
    advs = errors.clone()
    for t in reversed(range(len(advs) - 1)):
        advs[t] += gamma * lam * advs[t + 1] * goes_on[t]
    return advs
    ### END SOLUTION


def natural_step(
    fns: Any,
    f_loss: Callable[[Tensor], Tensor],
    f_kl: Callable[[Tensor], Tensor],
    theta: Tensor,
    max_kl: float = 0.01,
    damping: float = 0.01,
) -> Tensor:
    """One TRPO update: the parameters that follow theta.

    Let g be the gradient of f_loss at theta, and F the Hessian of f_kl there plus damping times
    the identity. The full step dx is the multiple of F^-1 g with dx.F dx / 2 = max_kl, and is
    subtracted. The line search shortens it until the loss has fallen by enough, and f_kl is
    within max_kl. If g is 0, or the search accepts no point, the result is theta.

    Args:
        fns: holds `fns.fvp_autograd`, `fns.cg` and `fns.linesearch` of the first lesson. Use the
            last two with their default options.
        f_loss: a pure function from parameters (P,) to the surrogate loss, a scalar tensor.
        f_kl: likewise, to the mean KL from the policy at theta.
        theta: the parameters, (P,). It does not require grad, and must be left that way.
        max_kl: delta, the size of the trust region; above 0.
        damping: the multiple of the identity that is added to the Hessian.

    Returns:
        The new parameters, with the shape and dtype of theta. No argument is changed.
    """
    ### BEGIN SOLUTION
    tracked = theta.detach().requires_grad_()
    (g,) = torch.autograd.grad(f_loss(tracked), tracked)

    def times_F(v: Tensor) -> Tensor:
        return fns.fvp_autograd(f_kl, theta, v, damping=damping)

    def f(point: Tensor) -> float:
        return float(f_loss(point)) if f_kl(point) <= max_kl else torch.inf

    x = fns.cg(times_F, g)
    if not x.any():  # g is 0, or under CG's tolerance
        return theta
    dx = (2 * max_kl / (x @ times_F(x))).sqrt() * x
    return fns.linesearch(f, theta, dx, float(g @ dx))
    ### END SOLUTION


def my_trpo(
    fns: Any,
    make_env: Callable[[], gym.Env],
    iterations: int,
    batch_size: int,
    gamma: float = 0.99,
    max_kl: float = 0.01,
) -> tuple[Callable[[Tensor], Distribution], Callable[[Tensor], Tensor]]:
    """TRPO, from an environment to a policy and its value function.

    Each iteration collects a new batch with the current policy, moves the policy by one TRPO
    update, and fits the value function to that batch. The networks, lambda and the fitting are
    yours to choose, if they can fit a task of three states in ten iterations. Do not call the
    lab's trainer, and leave the seeding of torch and of the environment to the caller.

    Args:
        fns: holds the six functions of the first lesson, `fns.gae` and `fns.natural_step`.
        make_env: makes a Gymnasium environment. Observations are float32 vectors, (D,). Actions
            are Discrete, or a Box of shape (K,), which the environment clips for itself.
        iterations: the number of updates. With 0, the untrained networks are returned.
        batch_size: about how many steps of the environment one iteration takes.
        gamma: the discount.
        max_kl: the most that one update may move the policy, in mean KL.

    Returns:
        (policy, value). Each takes a float32 tensor of observations, (N, D).
        policy gives a Categorical, or for a Box an Independent Normal, of batch shape (N,). The
        Normal's std starts near 1, and is learnt.
        value gives the expected discounted returns, (N,). A time limit does not end those.
    """
    ### BEGIN SOLUTION
    env: Any = make_env()
    is_discrete = isinstance(env.action_space, gym.spaces.Discrete)
    n_obs = env.observation_space.shape[0]
    n_out = int(env.action_space.n) if is_discrete else env.action_space.shape[0]

    def network(n: int) -> torch.nn.Module:
        return torch.nn.Sequential(
            torch.nn.Linear(n_obs, 32), torch.nn.Tanh(), torch.nn.Linear(32, n)
        )

    # The step wants one flat vector: the actor's weights, and then the log std.
    actor, critic = network(n_out), network(1)
    shapes = {name: p.shape for name, p in actor.named_parameters()}
    sizes = [*(shape.numel() for shape in shapes.values()), n_out]
    weights = torch.nn.utils.parameters_to_vector(actor.parameters()).detach()
    theta = torch.cat([weights, torch.zeros(n_out)])
    optimiser = torch.optim.Adam(critic.parameters(), lr=0.01)

    def dists(theta: Tensor, obs: Tensor) -> Distribution:
        *pieces, log_std = theta.split(sizes)
        params = {name: x.view(shapes[name]) for name, x in zip(shapes, pieces, strict=True)}
        out = torch.func.functional_call(actor, params, (obs,))
        if is_discrete:
            return torch.distributions.Categorical(logits=out)
        return torch.distributions.Independent(torch.distributions.Normal(out, log_std.exp()), 1)

    def value(obs: Tensor) -> Tensor:
        return critic(obs).squeeze(-1)

    def update(obs: Tensor, acts: Tensor, advs: Tensor) -> Tensor:
        old = dists(theta, obs)
        return fns.natural_step(
            fns,
            lambda point: fns.compute_surr_loss(old, dists(point, obs), acts, advs),
            lambda point: fns.compute_kl(old, dists(point, obs)),
            theta,
            max_kl=max_kl,
        )

    now, _ = env.reset()
    for _iteration in range(iterations):
        steps = []
        for _ in range(batch_size):  # an episode may run on into the next batch
            act = dists(theta, torch.tensor(now)).sample().numpy()
            after, reward, has_ended, is_cut, _ = env.step(act.item() if is_discrete else act)
            steps.append((now, act, np.float32(reward), after, has_ended, is_cut))
            now = env.reset()[0] if has_ended or is_cut else after
        columns = (torch.tensor(np.array(column)) for column in zip(*steps, strict=True))
        obs, acts, rewards, next_obs, terminated, truncated = columns

        with torch.no_grad():
            values = value(obs)
            advs = fns.gae(rewards, values, value(next_obs), terminated, truncated, gamma=gamma)
        theta = update(obs, acts, advs - advs.mean())

        for _ in range(20):
            optimiser.zero_grad()
            (value(obs) - (values + advs)).square().mean().backward()
            optimiser.step()
    return lambda obs: dists(theta, obs), value
    ### END SOLUTION


def repaired_loop(
    collect: Callable[[np.ndarray], tuple[np.ndarray, ...]],
    n_states: int,
    n_actions: int,
    iterations: int,
    gamma: float = 0.9,
    lr: float = 1.0,
) -> tuple[np.ndarray, np.ndarray]:
    """An actor and a critic in tables, which both start at 0, trained by the natural gradient.

    Each iteration:

    1. Collects a batch with the softmax of the logits.
    2. Estimates each action's advantage in each state by its mean TD error in the batch, or by 0
       if it was not taken there. A terminal state is worth 0.
    3. Adds to each state's value the mean of those estimates under the batch's policy.
    4. Adds lr times the estimates to the logits.

    Args:
        collect: maps the policy, (n_states, n_actions), to five arrays of shape (N,): states,
            actions, rewards, next states, and whether the next state is terminal.
        n_states, n_actions: the size of the tables.
        iterations: the number of batches.
        gamma: the discount.
        lr: the learning rate of the logits.

    Returns:
        The logits, (n_states, n_actions), and the values, (n_states,), as float64 arrays.
    """
    ### BEGIN SOLUTION
    logits, values = np.zeros((n_states, n_actions)), np.zeros(n_states)
    for _ in range(iterations):
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        probs = odds / odds.sum(axis=1, keepdims=True)
        states, acts, rewards, next_states, terminated = collect(probs)

        later = np.where(terminated, 0, values[next_states])
        surprises = rewards + gamma * later - values[states]
        totals, counts = np.zeros_like(logits), np.zeros_like(logits)
        np.add.at(totals, (states, acts), surprises)
        np.add.at(counts, (states, acts), 1)
        estimates = totals / np.maximum(counts, 1)

        values = values + (probs * estimates).sum(axis=1)
        logits = logits + lr * estimates
    return logits, values
    ### END SOLUTION


def ppo_clip_loss(
    old_log_probs: Tensor, new_log_probs: Tensor, advs: Tensor, clip_range: float = 0.2
) -> Tensor:
    """PPO's loss: L = -(1/N) sum_i  min( w_i Adv_i,  clip(w_i, 1 - c, 1 + c) Adv_i ).

    w_i is the new policy's probability of action i over the old one's, and c is clip_range.

    Args:
        old_log_probs: of the N actions taken, under the policy that chose them, (N,). A constant.
            They may be as low as -1000, as for a long sequence of tokens.
        new_log_probs: of the same actions, under the policy being judged, (N,).
        advs: their advantages, (N,), to be used as they are.
        clip_range: c, above 0.

    Returns:
        A scalar tensor, shape (), of the inputs' dtype, differentiable in new_log_probs.
        No argument is changed.
    """
    ### BEGIN SOLUTION
    w = (new_log_probs - old_log_probs).exp()
    clipped = w.clamp(1 - clip_range, 1 + clip_range)
    return -torch.minimum(w * advs, clipped * advs).mean()
    ### END SOLUTION


def sampled_kl(log_p: Tensor, log_q: Tensor) -> tuple[Tensor, Tensor]:
    """Two estimates of KL(p || q) from each of N samples x, which were drawn from p.

    With u = q(x) / p(x):   k1 = -log u,   and k3 is k1 plus the multiple of (u - 1) with which
    it is never negative.

    Args:
        log_p: log p(x) of each sample, (N,). It may be as low as -1000.
        log_q: log q(x) of the same samples, (N,).

    Returns:
        (k1, k3), each (N,) and not averaged, of the inputs' dtype, and differentiable in both
        arguments. No argument is changed.
    """
    ### BEGIN SOLUTION
    k1 = log_p - log_q
    return k1, k1 + torch.expm1(-k1)
    ### END SOLUTION


def group_advantages(rewards: Tensor, eps: float = 1e-4, scale: bool = True) -> Tensor:
    """GRPO's advantages: (reward - its group's mean) / (its group's std + eps).

    The std is the sample's: the squared deviations are divided by G - 1.

    Args:
        rewards: floats, (prompts, G). A row is a group: G >= 2 answers to one prompt.
        eps: above 0, so that a group of equal rewards gets zeros.
        scale: if False, the mean is subtracted, and nothing is divided.

    Returns:
        The advantages, with the shape and dtype of rewards. No argument is changed.
    """
    ### BEGIN SOLUTION
    centred = rewards - rewards.mean(dim=1, keepdim=True)
    return centred / (rewards.std(dim=1, keepdim=True) + eps) if scale else centred
    ### END SOLUTION
