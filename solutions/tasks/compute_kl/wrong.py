"""Wrong answers to compute_kl: one mistake each, named by the function."""

import torch
import torch.nn.functional as F
from torch.distributions import Bernoulli, Categorical, Independent, Normal, kl_divergence


def _base(dist):
    return dist.base_dist if isinstance(dist, Independent) else dist


def _log_table(dist):
    if isinstance(dist, Bernoulli):
        return torch.stack([F.logsigmoid(-dist.logits), F.logsigmoid(dist.logits)], dim=-1)
    return dist.logits


def reversed_direction(old_dists, new_dists):
    kl = kl_divergence(new_dists, old_dists)
    return torch.mean(kl)


def reversed_direction__2(old_dists, new_dists):
    old, new = _base(old_dists), _base(new_dists)
    if isinstance(old, Normal):
        spread = ((old.loc - new.loc) ** 2 + new.variance) / old.variance
        terms = 0.5 * (spread - 1) + old.scale.log() - new.scale.log()
        return terms.sum(1).mean()
    return F.kl_div(_log_table(old), _log_table(new), reduction="batchmean", log_target=True)


def summed(old_dists, new_dists):
    total = 0
    for state_kl in kl_divergence(old_dists, new_dists):
        total = total + state_kl
    return total


def not_reduced(old_dists, new_dists):
    mean_kl = torch.distributions.kl.kl_divergence(p=old_dists, q=new_dists)
    return mean_kl


def averaged_over_actions(old_dists, new_dists):
    if isinstance(old_dists, Categorical):
        return torch.mean(old_dists.probs * (old_dists.logits - new_dists.logits))
    return torch.mean(kl_divergence(old_dists, new_dists))


def averaged_over_actions__2(old_dists, new_dists):
    p = getattr(old_dists, "base_dist", old_dists)
    q = getattr(new_dists, "base_dist", new_dists)
    return kl_divergence(p, q).mean()


def averaged_over_actions__3(old_dists, new_dists):
    old, new = _base(old_dists), _base(new_dists)
    if isinstance(old, Normal):
        return kl_divergence(old, new).sum(-1).mean()
    return F.kl_div(_log_table(new), _log_table(old).exp())


def weighted_by_log_probs(old_dists, new_dists):
    old, new = _base(old_dists), _base(new_dists)
    if isinstance(old, Normal):
        return kl_divergence(old_dists, new_dists).mean()
    p, q = _log_table(old), _log_table(new)
    return (p * (p - q)).flatten(1).sum(1).mean()


def sampled(old_dists, new_dists):
    a = old_dists.sample()
    return (old_dists.log_prob(a) - new_dists.log_prob(a)).mean()


def sampled__2(old_dists, new_dists):
    draws = old_dists.sample((200,))
    log_r = new_dists.log_prob(draws) - old_dists.log_prob(draws)
    return torch.mean(log_r.exp() - 1 - log_r)


def gaussian_slip(old_dists, new_dists):
    if not isinstance(_base(old_dists), Normal):
        return kl_divergence(old_dists, new_dists).mean()
    mu0, std0 = old_dists.mean, old_dists.stddev
    mu1, std1 = new_dists.mean, new_dists.stddev
    kl = torch.log(std1 / std0) + (std0 + (mu0 - mu1).pow(2)) / (2 * std1) - 0.5
    return kl.sum(1).mean()


def gaussian_slip__2(old_dists, new_dists):
    p, q = _base(old_dists), _base(new_dists)
    if isinstance(p, Normal):
        log_term = p.scale.log() - q.scale.log()
        quad_term = (p.scale**2 + (p.loc - q.loc) ** 2) / (2.0 * q.scale**2)
        per_state = torch.sum(log_term + quad_term - 0.5, dim=-1)
    else:
        per_state = kl_divergence(old_dists, new_dists)
    return per_state.mean()


def gaussian_slip__3(old_dists, new_dists):
    if isinstance(_base(new_dists), Normal):
        v0, v1 = old_dists.variance, new_dists.variance
        gap = old_dists.mean - new_dists.mean
        kl = 0.5 * torch.log(v1 / v0) + v0 + gap * gap / (2 * v1) - 0.5
        return kl.sum() / kl.shape[0]
    return kl_divergence(old_dists, new_dists).mean()


def graph_cut(old_dists, new_dists):
    new = _base(new_dists)
    if isinstance(new, Normal):
        frozen = Normal(new.loc.detach(), new.scale.detach())
    else:
        frozen = type(new)(logits=new.logits.detach())
    kl = kl_divergence(_base(old_dists), frozen)
    return kl.sum() / len(kl)


def graph_cut__2(old_dists, new_dists):
    with torch.no_grad():
        divergences = kl_divergence(old_dists, new_dists)
    return divergences.mean(0)


def symmetric(old_dists, new_dists):
    forward = kl_divergence(old_dists, new_dists).mean()
    backward = kl_divergence(new_dists, old_dists).mean()
    return (forward + backward) / 2


def cross_entropy(old_dists, new_dists):
    old, new = _base(old_dists), _base(new_dists)
    if isinstance(old, Normal):
        expected_logq = new.log_prob(old.loc) - old.variance / (2 * new.variance)
    else:
        expected_logq = _log_table(old).exp() * _log_table(new)
    return -expected_logq.sum() / expected_logq.size(0)


def largest_state(old_dists, new_dists):
    return torch.max(kl_divergence(old_dists, new_dists))


def other__bernoulli_zero_outcome_left_out(old_dists, new_dists):
    old, new = _base(old_dists), _base(new_dists)
    if isinstance(old, Normal):
        return kl_divergence(old_dists, new_dists).mean()
    p, q = old.probs, new.probs
    terms = p * (p.clamp_min(1e-30).log() - q.clamp_min(1e-30).log())
    return terms.reshape(len(terms), -1).sum(1).mean()


def means_only(old_dists, new_dists):
    if isinstance(_base(old_dists), Normal):
        z = (new_dists.mean - old_dists.mean) / old_dists.stddev
        return 0.5 * z.square().sum(-1).mean()
    return kl_divergence(old_dists, new_dists).mean()
