"""Right answers to group_advantages, each written in a different way."""

import statistics

import numpy as np
import torch


def mean_and_std(rewards, eps=1e-4, scale=True):
    centred = rewards - rewards.mean(dim=1, keepdim=True)
    if not scale:
        return centred
    return centred / (rewards.std(dim=1, keepdim=True) + eps)


def numpy_inside(rewards, eps=1e-4, scale=True):
    r = rewards.detach().cpu().numpy().astype(np.float64)
    r -= r.mean(axis=1)[:, None]
    if scale:
        r /= np.std(r, axis=1, ddof=1)[:, None] + eps
    return torch.from_numpy(r).to(rewards)


def statistics_module(rewards, eps=1e-4, scale=True):
    rows = []
    for group in rewards.tolist():
        mean = statistics.mean(group)
        divisor = statistics.stdev(group) + eps if scale else 1.0
        rows.append([(r - mean) / divisor for r in group])
    return rewards.new_tensor(rows)


def pairwise_differences(rewards, eps=1e-4, scale=True):
    size = rewards.shape[-1]
    advs = (rewards.unsqueeze(2) - rewards.unsqueeze(1)).mean(dim=2)
    if scale:
        std = torch.linalg.vector_norm(advs, dim=-1, keepdim=True) / (size - 1) ** 0.5
        advs = advs / (std + eps)
    return advs


def var_mean_transposed(rewards, eps=1e-4, scale=True):
    var, mean = torch.var_mean(rewards, dim=-1, correction=1)
    advs = rewards.T - mean
    if scale:
        advs *= (var.sqrt() + eps).reciprocal()
    return advs.T
