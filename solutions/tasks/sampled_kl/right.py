"""Right answers to sampled_kl, each written in a different way."""

import torch
import torch.nn.functional as F


def ratio_formula(log_p, log_q):
    log_u = log_q - log_p
    return -log_u, torch.exp(log_u) - 1 - log_u


def with_expm1(log_p, log_q):
    k1 = log_p - log_q
    return k1, k1 + torch.expm1(-k1)


def double_then_cast(log_p, log_q):
    gap = log_p.double() - log_q.double()
    k3 = (gap.neg().exp() - 1 + gap).clamp_min(0)
    return gap.to(log_p.dtype), k3.to(log_p.dtype)


def python_loop(log_p, log_q):
    k1, k3 = [], []
    for p, q in zip(log_p, log_q):
        u = (q - p).exp()
        k1.append(p - q)
        k3.append((u - 1) + (p - q))
    return torch.stack(k1), torch.stack(k3)


def poisson_loss(log_p, log_q):
    log_u = torch.sub(log_q, log_p)
    # The Poisson loss of a count of 1 is u - log u.
    loss = F.poisson_nll_loss(log_u, torch.ones_like(log_u), log_input=True, reduction="none")
    return log_u.neg(), loss - 1
