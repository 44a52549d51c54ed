"""A cheaper stand-in for a small policy, for exact Fisher-vector products.

The KL is at its minimum at theta_old, so its Hessian there depends on the network only through
the Jacobian J of the outputs (appendix C.1 of the paper). The network's tangent, out + J (theta -
theta_old), has the same Fisher matrix, and autograd gets through it in one step.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.distributions import Distribution

from trpo_lab.rl.policies import Policy

MOST_ENTRIES = 2**20  # each product reads all of J, so it must be small enough for the cache


def linearised(
    dists: Callable[[Tensor, Tensor], Distribution], theta_old: Tensor, obs: Tensor
) -> Callable[[Tensor], Distribution]:
    """theta -> dists(theta, obs), or something that equals it to first order about theta_old."""
    policy = getattr(dists, "__self__", None)
    plain = isinstance(policy, Policy) and not (policy.own_network or policy.head.reads_features)
    if not (plain and policy and len(theta_old) * policy.head.size * len(obs) <= MOST_ENTRIES):
        return lambda theta: dists(theta, obs)
    weights = policy.split(theta_old.detach())[1]
    *hs, out = policy.net.activations(weights, obs.detach().to(theta_old.dtype))
    J = jacobian(weights, hs)
    n = len(theta_old) - len(J)  # the head's own parameters come first

    def tangent(theta: Tensor) -> Distribution:
        moved = torch.addmv(out.flatten(), J.T, theta[n:] - theta_old[n:]).view(out.shape)
        return policy.head(moved.T, hs[-1].T, *([theta[:n]] if n else []))

    return tangent


def jacobian(weights: list[Tensor], hs: list[Tensor]) -> Tensor:
    """d out / d weights for a tanh MLP, (P, A * N). `hs` are its layers' inputs, (width, N)."""
    A, N = len(weights[-1]), hs[0].shape[1]
    J = hs[0].new_empty(sum(p.numel() for p in weights), A, N)
    blocks = J.split([p.numel() for p in weights])
    delta = torch.eye(A).to(J)[:, :, None].expand(A, A, N)  # d out / d z, for layer after layer
    for k in reversed(range(len(hs))):
        h = hs[k].contiguous()[:, None]
        torch.mul(delta[:, None], h, out=blocks[2 * k].view(*weights[2 * k].shape, A, N))
        blocks[2 * k + 1].copy_(delta)
        if k:
            delta = (weights[2 * k].T @ delta.flatten(1)).view(-1, A, N) * (1 - h * h)
    return J.flatten(1)
