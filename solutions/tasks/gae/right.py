"""Right answers to gae, each written in a different way."""

import numpy as np
import torch


def backward_loop(rewards, values, next_values, terminated, truncated, gamma=0.99, lam=0.95):
    advs = torch.zeros_like(rewards)
    running = 0.0
    for t in reversed(range(len(rewards))):
        alive = 1 - terminated[t].to(rewards.dtype)
        same_episode = alive * (1 - truncated[t].to(rewards.dtype))
        error = rewards[t] + gamma * alive * next_values[t] - values[t]
        running = error + gamma * lam * same_episode * running
        advs[t] = running
    return advs


def numpy_forward_sums(rewards, values, next_values, terminated, truncated, gamma=0.99, lam=0.95):
    r, v, nv, term, trunc = (
        x.detach().cpu().numpy().reshape(len(x), -1)
        for x in (rewards, values, next_values, terminated, truncated)
    )
    errors = r.astype(np.float64) + gamma * np.where(term, 0.0, nv) - v
    out = np.zeros(errors.shape)
    steps, envs = errors.shape
    for e in range(envs):
        start = 0
        for t in range(steps):
            if term[t, e] or trunc[t, e] or t == steps - 1:
                episode = errors[start : t + 1, e]
                weights = (gamma * lam) ** np.arange(len(episode))
                for i in range(len(episode)):
                    out[start + i, e] = episode[i:] @ weights[: len(episode) - i]
                start = t + 1
    return torch.as_tensor(out, dtype=rewards.dtype).reshape(rewards.shape)


def weight_matrix(rewards, values, next_values, terminated, truncated, gamma=0.99, lam=0.95):
    steps = rewards.shape[0]
    errors = rewards + gamma * next_values.masked_fill(terminated, 0) - values
    ended = torch.logical_or(terminated, truncated).long().reshape(steps, -1)
    episode = ended.cumsum(0) - ended
    time = torch.arange(steps)
    lag = time[None, :] - time[:, None]
    decay = torch.triu((gamma * lam) ** lag.clamp(min=0).to(rewards.dtype))
    same = episode[:, None, :] == episode[None, :, :]
    advs = torch.einsum("tke,ke->te", decay[:, :, None] * same, errors.reshape(steps, -1))
    return advs.reshape(rewards.shape)


def lambda_returns(rewards, values, next_values, terminated, truncated, gamma=0.99, lam=0.95):
    # The advantage is the lambda-return minus the value.
    returns = []
    later = next_values[-1]
    with torch.no_grad():
        for t in range(rewards.size(0) - 1, -1, -1):
            tail = (1 - lam) * next_values[t] + lam * later
            tail = torch.where(truncated[t], next_values[t], tail)
            later = torch.where(terminated[t], rewards[t], rewards[t] + gamma * tail)
            returns.append(later)
        return torch.stack(returns).flip(0) - values


def doubling_scan(rewards, values, next_values, terminated, truncated, gamma=0.99, lam=0.95):
    advs = torch.where(terminated, rewards, rewards + gamma * next_values) - values
    carry = (~(terminated | truncated)).type_as(rewards) * (gamma * lam)
    # Each pass doubles the number of TD errors in every sum.
    span = 1
    while span < len(advs):
        pad = torch.zeros_like(advs[:span])
        advs = advs + carry * torch.cat([advs[span:], pad])
        carry = carry * torch.cat([carry[span:], pad])
        span *= 2
    return advs
