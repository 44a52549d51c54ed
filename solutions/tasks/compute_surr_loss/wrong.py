"""Wrong answers to compute_surr_loss: one mistake each, named by the function."""

import torch


def gain(old_dists, new_dists, all_acts, all_advs):
    logp = new_dists.log_prob(all_acts)
    logp_old = old_dists.log_prob(all_acts)
    surrogate = torch.mean(torch.exp(logp - logp_old) * all_advs)
    return surrogate


def gain__2(old_dists, new_dists, all_acts, all_advs):
    costs = -all_advs
    weights = (new_dists.log_prob(all_acts) - old_dists.log_prob(all_acts)).exp()
    return -torch.dot(weights, costs) / len(costs)


def unpaired(old_dists, new_dists, all_acts, all_advs):
    new_lp = new_dists.log_prob(all_acts).unsqueeze(1)
    old_lp = old_dists.log_prob(all_acts).unsqueeze(1)
    action_loss = -all_advs * torch.exp(new_lp - old_lp)
    return action_loss.mean()


def unpaired__2(old_dists, new_dists, all_acts, all_advs):
    mean_adv = all_advs.mean()
    lr = torch.exp(new_dists.log_prob(all_acts) - old_dists.log_prob(all_acts))
    return -torch.mean(lr * mean_adv)


def ratio_always_one(old_dists, new_dists, all_acts, all_advs):
    log_probs = new_dists.log_prob(all_acts)
    fixed_log_probs = log_probs.detach()
    return (-all_advs * (log_probs - fixed_log_probs).exp()).mean()


def graph_cut(old_dists, new_dists, all_acts, all_advs):
    diff = new_dists.log_prob(all_acts) - old_dists.log_prob(all_acts)
    w = diff.exp().detach().numpy()
    loss = -(w * all_advs.numpy()).mean()
    return torch.tensor(loss, dtype=all_advs.dtype)


def graph_cut__2(old_dists, new_dists, all_acts, all_advs):
    lp0, lp1 = old_dists.log_prob(all_acts), new_dists.log_prob(all_acts)
    total = 0.0
    for i in range(len(all_advs)):
        total += (torch.exp(lp1[i] - lp0[i]) * all_advs[i]).item()
    return torch.tensor(-total / len(all_advs), dtype=all_advs.dtype, requires_grad=True)


def ratio_inverted(old_dists, new_dists, all_acts, all_advs):
    p, q = (d.log_prob(all_acts).exp() for d in (old_dists, new_dists))
    return -1 * torch.mean(p / q * all_advs)


def log_prob_times_advantage(old_dists, new_dists, all_acts, all_advs):
    nll = -new_dists.log_prob(all_acts)
    return torch.mean(nll * all_advs)


def no_exp(old_dists, new_dists, all_acts, all_advs):
    likelihood_ratio = new_dists.log_prob(all_acts) - old_dists.log_prob(all_acts)
    weighted = torch.mul(likelihood_ratio, all_advs)
    return weighted.mean().neg()


def log_probs_divided(old_dists, new_dists, all_acts, all_advs):
    pi = new_dists.log_prob(all_acts)
    pi_old = old_dists.log_prob(all_acts)
    return -(all_advs * pi / pi_old).sum() / all_advs.numel()


def summed(old_dists, new_dists, all_acts, all_advs):
    rho = torch.exp(new_dists.log_prob(all_acts) - old_dists.log_prob(all_acts))
    return -(rho @ all_advs)


def not_reduced(old_dists, new_dists, all_acts, all_advs):
    delta = new_dists.log_prob(all_acts) - old_dists.log_prob(all_acts)
    surr_loss = -all_advs * delta.exp()
    return surr_loss


def clipped(old_dists, new_dists, all_acts, all_advs):
    clip_eps = 0.2
    r = (new_dists.log_prob(all_acts) - old_dists.log_prob(all_acts)).exp()
    surr1 = r * all_advs
    surr2 = torch.clamp(r, 1 - clip_eps, 1 + clip_eps) * all_advs
    return -torch.min(surr1, surr2).mean()


def standardised(old_dists, new_dists, all_acts, all_advs):
    adv = (all_advs - all_advs.mean()) / (all_advs.std(correction=0) + 1e-8)
    log_ratio = new_dists.log_prob(all_acts) - old_dists.log_prob(all_acts)
    return torch.mean(-adv * log_ratio.exp())


def resampled(old_dists, new_dists, all_acts, all_advs):
    actions = old_dists.sample()
    imp = torch.exp(new_dists.log_prob(actions) - old_dists.log_prob(actions))
    return -(all_advs * imp).mean()


def dtype(old_dists, new_dists, all_acts, all_advs):
    advantages = all_advs.float()
    ratios = torch.exp(new_dists.log_prob(all_acts) - old_dists.log_prob(all_acts)).float()
    return -torch.mean(ratios * advantages)


def changed_input(old_dists, new_dists, all_acts, all_advs):
    all_advs *= -1
    w = torch.exp(new_dists.log_prob(all_acts) - old_dists.log_prob(all_acts))
    return (w * all_advs).mean()


def weights_normalised(old_dists, new_dists, all_acts, all_advs):
    w = torch.softmax(new_dists.log_prob(all_acts) - old_dists.log_prob(all_acts), dim=0)
    return -(w * all_advs).sum()


def other__entropy_bonus(old_dists, new_dists, all_acts, all_advs):
    ent_coef = 0.01
    r = torch.exp(new_dists.log_prob(all_acts) - old_dists.log_prob(all_acts))
    objective = (r * all_advs).mean() + ent_coef * new_dists.entropy().mean()
    return -objective


def other__last_row_skipped(old_dists, new_dists, all_acts, all_advs):
    n = all_advs.shape[0]
    new_lp = new_dists.log_prob(all_acts)
    old_lp = old_dists.log_prob(all_acts)
    loss = all_advs.new_zeros(())
    for t in range(n - 1):
        loss = loss - torch.exp(new_lp[t] - old_lp[t]) * all_advs[t]
    return loss / n


def divided_by_entries(old_dists, new_dists, all_acts, all_advs):
    ratio = torch.exp(new_dists.log_prob(all_acts) - old_dists.log_prob(all_acts))
    return -(ratio * all_advs).sum() / all_acts.numel()


def guarded_denominator(old_dists, new_dists, all_acts, all_advs):
    ratio = new_dists.log_prob(all_acts).exp() / (old_dists.log_prob(all_acts).exp() + 1e-8)
    return -(ratio * all_advs).mean()
