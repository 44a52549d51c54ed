"""Right answers to compute_kl, each written in a different way."""

import math

import torch
import torch.nn.functional as F
from torch.distributions import Bernoulli, Categorical, Independent, Normal, kl_divergence


def _unwrap(dist):
    return dist.base_dist if isinstance(dist, Independent) else dist


def _outcome_log_probs(dist):
    if isinstance(dist, Bernoulli):
        return F.log_softmax(torch.stack([torch.zeros_like(dist.logits), dist.logits], -1), -1)
    return F.log_softmax(dist.logits, -1)


def library_sum_over_count(old_dists, new_dists):
    per_state = torch.distributions.kl.kl_divergence(p=old_dists, q=new_dists)
    print(f"KL of {len(per_state)} states, largest {per_state.max().item():.3g}")
    return per_state.sum() / old_dists.batch_shape[0]


def loop_over_rows(old_dists, new_dists):
    table = kl_divergence(_unwrap(old_dists), _unwrap(new_dists))
    rows = []
    for row in table:
        rows.append(row.sum())
    return torch.stack(rows).mean()


def closed_forms(old_dists, new_dists):
    p, q = _unwrap(old_dists), _unwrap(new_dists)
    if isinstance(p, Normal):
        kl = q.scale.log() - p.scale.log() - 0.5
        kl = kl + (p.scale**2 + (p.loc - q.loc) ** 2) / (2 * q.scale**2)
    elif isinstance(p, Bernoulli):
        on = p.probs * (F.logsigmoid(p.logits) - F.logsigmoid(q.logits))
        off = (1 - p.probs) * (F.logsigmoid(-p.logits) - F.logsigmoid(-q.logits))
        kl = on + off
    elif isinstance(p, Categorical):
        kl = p.probs * (p.logits - q.logits)
    else:
        raise NotImplementedError(type(p))
    return kl.flatten(1).sum(1).mean()


def cross_entropy_minus_entropy(old_dists, new_dists):
    old, new = _unwrap(old_dists), _unwrap(new_dists)
    if isinstance(old, Normal):
        second_moment = old.variance + (old.mean - new.mean).square()
        cross = 0.5 * (torch.log(2 * math.pi * new.variance) + second_moment / new.variance)
    elif isinstance(old, Bernoulli):
        cross = F.binary_cross_entropy_with_logits(new.logits, old.probs, reduction="none")
    else:
        cross = -(old.probs * new.logits).sum(-1)
    if cross.dim() == 2:
        cross = cross.sum(1)
    return torch.mean(cross - old_dists.entropy())


def kl_div_batchmean(old_dists, new_dists):
    old, new = _unwrap(old_dists), _unwrap(new_dists)
    if isinstance(old, Normal):
        var_ratio = old.variance / new.variance
        z = (new.loc - old.loc) / new.scale
        return 0.5 * (var_ratio + z * z - 1 - var_ratio.log()).sum(-1).mean()
    target = _outcome_log_probs(old)
    return F.kl_div(_outcome_log_probs(new), target, reduction="batchmean", log_target=True)


def outcomes_enumerated(old_dists, new_dists):
    old, new = _unwrap(old_dists), _unwrap(new_dists)
    if not old.has_enumerate_support:
        return kl_divergence(old, new).sum(dim=1).mean(dim=0)
    total = 0.0
    for outcome in old.enumerate_support():
        logp = old.log_prob(outcome).detach()
        total = total + torch.sum(logp.exp() * (logp - new.log_prob(outcome)))
    return total / old.batch_shape[0]


def full_covariance_gaussian(old_dists, new_dists):
    if isinstance(_unwrap(old_dists), Normal):
        old_dists, new_dists = (
            torch.distributions.MultivariateNormal(d.mean, scale_tril=torch.diag_embed(d.stddev))
            for d in (old_dists, new_dists)
        )
    return torch.mean(kl_divergence(old_dists, new_dists))
