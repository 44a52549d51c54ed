"""Right answers to ppo_clip_loss, each written in a different way."""

import math

import torch
import torch.nn.functional as F


def min_and_clamp(old_log_probs, new_log_probs, advs, clip_range=0.2):
    ratio = torch.exp(new_log_probs - old_log_probs)
    clipped = torch.clamp(ratio, 1 - clip_range, 1 + clip_range)
    return -torch.min(ratio * advs, clipped * advs).mean()


def max_of_losses(old_log_probs, new_log_probs, advs, clip_range=0.2):
    ratio = (new_log_probs - old_log_probs.detach()).exp()
    both = torch.stack([ratio, ratio.clip(1 - clip_range, 1 + clip_range)])
    return (-advs * both).amax(dim=0).sum() / advs.numel()


def clip_in_log_space(old_log_probs, new_log_probs, advs, clip_range=0.2):
    log_ratio = new_log_probs - old_log_probs.detach()
    high = math.log1p(clip_range)
    low = math.log1p(-clip_range) if clip_range < 1 else -math.inf
    # Only one side of the clip can bind, and the advantage's sign says which.
    kept = torch.where(advs >= 0, log_ratio.clamp(max=high), log_ratio.clamp(min=low))
    return -torch.dot(kept.exp(), advs) / len(advs)


def python_loop(old_log_probs, new_log_probs, advs, clip_range=0.2):
    terms = []
    for old, new, adv in zip(old_log_probs, new_log_probs, advs):
        w = torch.exp(new - old)
        terms.append(min(w * adv, w.clamp(1 - clip_range, 1 + clip_range) * adv))
    return -sum(terms) / len(terms)


def hinge(old_log_probs, new_log_probs, advs, clip_range=0.2):
    # The objective is its ceiling, Adv + c |Adv|, less a hinge.
    gain = torch.expm1(new_log_probs - old_log_probs.detach()) * advs
    margin = clip_range * advs.abs()
    return torch.mean(F.relu(margin - gain) - margin - advs)
