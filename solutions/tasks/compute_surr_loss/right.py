"""Right answers to compute_surr_loss, each written in a different way."""

import warnings

import torch
from torch.distributions import Independent


def _log_likelihood(dist, actions):
    if isinstance(dist, Independent):
        return dist.base_dist.log_prob(actions).sum(dim=-1)
    return dist.logits.gather(1, actions.long().unsqueeze(1)).squeeze(1)


def probabilities_divided(old_dists, new_dists, all_acts, all_advs):
    pi_new = new_dists.log_prob(all_acts).double().exp()
    pi_old = old_dists.log_prob(all_acts).double().exp()
    return torch.mean(-all_advs * pi_new / pi_old).to(all_advs.dtype)


def dot_product(old_dists, new_dists, all_acts, all_advs):
    with torch.no_grad():
        logp_old = old_dists.log_prob(all_acts)
    weights = (new_dists.log_prob(all_acts) - logp_old).exp()
    return -torch.dot(weights, all_advs) / len(all_advs)


def loop_over_rows(old_dists, new_dists, all_acts, all_advs):
    new_lp = new_dists.log_prob(all_acts)
    old_lp = old_dists.log_prob(all_acts)
    loss = 0
    for i, adv in enumerate(all_advs):
        loss -= torch.exp(new_lp[i] - old_lp[i]) * adv
    return loss / all_advs.shape[0]


def own_log_likelihood(old_dists, new_dists, all_acts, all_advs):
    log_ratio = _log_likelihood(new_dists, all_acts) - _log_likelihood(old_dists, all_acts)
    return torch.einsum("n,n->", log_ratio.exp(), -all_advs) / all_advs.numel()


def baseline_plus_change(old_dists, new_dists, all_acts, all_advs):
    excess = torch.expm1(new_dists.log_prob(all_acts) - old_dists.log_prob(all_acts).detach())
    return -all_advs.mean() - (excess * all_advs).mean()


def columns_with_prints(old_dists, new_dists, all_acts, all_advs):
    adv = all_advs.reshape(-1, 1)
    neglogp = -new_dists.log_prob(all_acts).reshape(-1, 1)
    old_neglogp = -old_dists.log_prob(all_acts).reshape(-1, 1)
    ratio = torch.exp(old_neglogp - neglogp)
    print("ratio", ratio.shape, "mean", ratio.mean().item())
    if ratio.max() > 1.5:
        warnings.warn("the policies are far apart", stacklevel=2)
    return (ratio * adv).mean(dim=0).squeeze().neg()


def copy_changed_in_place(old_dists, new_dists, all_acts, all_advs):
    costs = all_advs.clone()
    costs *= -1
    log_ratio = new_dists.log_prob(all_acts).clone()
    log_ratio -= old_dists.log_prob(all_acts)
    return log_ratio.exp_().mul(costs).sum().div(costs.size(0))
