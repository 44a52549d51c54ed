"""Right answers to repaired_loop, each written in a different way."""

from collections import defaultdict

import numpy as np
import torch


def _softmax(logits):
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def add_at(collect, n_states, n_actions, iterations, gamma=0.9, lr=1.0):
    logits, values = np.zeros((n_states, n_actions)), np.zeros(n_states)
    for _ in range(iterations):
        probs = _softmax(logits)
        states, acts, rewards, next_states, terminated = collect(probs)
        later = np.where(terminated, 0, values[next_states])
        surprises = rewards + gamma * later - values[states]
        totals, counts = np.zeros_like(logits), np.zeros_like(logits)
        # Indexed += counts a repeated pair only once.
        np.add.at(totals, (states, acts), surprises)
        np.add.at(counts, (states, acts), 1)
        estimates = totals / np.maximum(counts, 1)
        values = values + (probs * estimates).sum(axis=1)
        logits = logits + lr * estimates
    return logits, values


def bincount(collect, n_states, n_actions, iterations, gamma=0.9, lr=1.0):
    size = n_states * n_actions
    logits, values = np.zeros((n_states, n_actions)), np.zeros(n_states)
    for _ in range(iterations):
        pi = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
        s, a, r, s2, done = collect(pi)
        td = r + gamma * np.logical_not(done) * values[s2] - values[s]
        cell = np.ravel_multi_index((s, a), logits.shape)
        sums = np.bincount(cell, weights=td, minlength=size)
        visits = np.bincount(cell, minlength=size)
        advs = np.divide(sums, visits, out=np.zeros(size), where=visits > 0).reshape(pi.shape)
        values += np.einsum("sa,sa->s", pi, advs)
        logits += lr * advs
    return logits, values


def dict_of_lists(collect, n_states, n_actions, iterations, gamma=0.9, lr=1.0):
    logits, values = np.zeros((n_states, n_actions)), np.zeros(n_states)
    for _ in range(iterations):
        probs = _softmax(logits)
        errors = defaultdict(list)
        for s, a, r, s2, done in zip(*collect(probs)):
            target = float(r) if done else float(r) + gamma * values[s2]
            errors[s, a].append(target - values[s])
        for (s, a), seen in errors.items():
            mean = sum(seen) / len(seen)
            values[s] += probs[s, a] * mean
            logits[s, a] += lr * mean
    return logits, values


def one_hot_q_values(collect, n_states, n_actions, iterations, gamma=0.9, lr=1.0):
    logits, values = np.zeros((n_states, n_actions)), np.zeros(n_states)
    for _ in range(iterations):
        probs = _softmax(logits)
        states, acts, rewards, next_states, terminated = collect(probs)
        in_state, took = np.eye(n_states)[states], np.eye(n_actions)[acts]
        targets = rewards + np.where(terminated, 0.0, gamma * values[next_states])
        counts = in_state.T @ took
        q = in_state.T @ (took * targets[:, None]) / counts.clip(min=1)
        # An action that was not taken is given the state's own value.
        q = np.where(counts > 0, q, values[:, None])
        logits = logits + lr * (q - values[:, None])
        values = np.average(q, axis=1, weights=probs)
    return logits, values


def torch_scatter(collect, n_states, n_actions, iterations, gamma=0.9, lr=1.0):
    logits = torch.zeros(n_states, n_actions, dtype=torch.float64)
    values = torch.zeros(n_states, dtype=torch.float64)
    for _ in range(iterations):
        probs = logits.softmax(dim=1)
        s, a, r, s2, done = (torch.from_numpy(np.array(x)) for x in collect(probs.numpy()))
        s, a, s2 = s.long(), a.long(), s2.long()
        td = r.double() + gamma * values[s2].masked_fill(done.bool(), 0) - values[s]
        advs = logits.new_zeros(logits.numel())
        advs.scatter_reduce_(0, s * n_actions + a, td, "mean", include_self=False)
        advs = advs.view_as(logits)
        values = values + (probs * advs).sum(1)
        logits = logits + lr * advs
    return logits.numpy(), values.numpy()
