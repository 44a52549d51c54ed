"""GRPO (Shao et al., 2024) on the tiny model, with your functions. All that is logged is exact."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor

from trpo_lab.lesson.ppo import tokens
from trpo_lab.lesson.ppo.tokens import ANSWERS, REFERENCE, STATES, dists
from trpo_lab.rl.metrics import Row
from trpo_lab.rl.optimisers import Adam
from trpo_lab.settings import Settings
from trpo_lab.step import Problem, trpo_step, value_and_grad


def grpo_loss(fns: Any, batch: Problem, beta: float, theta: Tensor) -> Tensor:
    """Equation 3 of the paper, negated. The batch has a row for each token of each answer."""
    old, new, reference = (
        dists(x, batch.obs).log_prob(batch.acts) for x in (batch.theta_old, theta, REFERENCE)
    )
    _, k3 = fns.sampled_kl(new, reference)
    return fns.ppo_clip_loss(old, new, batch.advs) + beta * k3.mean()


def collect(
    fns: Any, theta: Tensor, reward: Tensor, group: int, beta: float, rng: torch.Generator
) -> Problem:
    """A group of answers to each prompt. `beta` is a penalty on k1, taken from the reward."""
    now, reference = tokens.log_probs(theta), tokens.log_probs(REFERENCE)
    chosen = torch.multinomial(now.exp(), group, replacement=True, generator=rng)
    k1, _ = fns.sampled_kl(now.gather(1, chosen).flatten(), reference.gather(1, chosen).flatten())
    advs = fns.group_advantages(reward.gather(1, chosen) - beta * k1.view_as(chosen))
    states, acts = STATES[torch.arange(len(chosen))[:, None], chosen], ANSWERS[chosen]
    advs = advs[..., None].expand_as(acts)  # every token of an answer gets the answer's advantage
    return Problem(dists, theta, states.flatten(), acts.flatten(), advs.flatten())


def train(
    fns: Any,
    reward: Tensor,
    beta: float = 0.0,
    penalty: Literal["loss", "reward"] = "loss",
    max_kl: float | None = None,
    updates: int = 150,
    group: int = 32,
    epochs: int = 2,
    lr: float = 0.03,
    seed: int = 0,
) -> list[Row]:
    """The penalty is k3 in the loss, or k1 in the reward.

    With `max_kl`, your TRPO step takes the place of Adam's epochs, and of any k3 in the loss.
    """
    adam, rng, history = Adam(REFERENCE.clone()), torch.Generator().manual_seed(seed), []
    in_loss = beta * (penalty == "loss")
    for _ in range(updates):
        batch = collect(fns, adam.theta.clone(), reward, group, beta - in_loss, rng)
        if max_kl:
            settings = Settings(max_kl=max_kl, fisher_fraction=1, cg_iters=5, damping=0.1)
            adam.theta.copy_(trpo_step(fns, batch, settings).theta)
        for _ in range(0 if max_kl else epochs):
            adam.step(value_and_grad(partial(grpo_loss, fns, batch, in_loss), adam.theta)[1], lr)
        history.append(_row(fns, batch.theta_old, adam.theta.clone()))
    return history


def runs(fns: Any, reward: Tensor, seeds: Sequence[int] = (0, 1, 2), **options: Any) -> list[Any]:
    return [train(fns, reward, seed=seed, **options) for seed in seeds]


def _row(fns: Any, before: Tensor, theta: Tensor) -> Row:
    last, now, reference = map(tokens.everything, (before, theta, REFERENCE))
    return {
        "true reward": tokens.expected(tokens.TRUE_REWARD, now),
        "flawed reward": tokens.expected(tokens.FLAWED_REWARD, now),
        "KL to the last policy": float(fns.compute_kl(last, now)),
        "KL to the reference": float(fns.compute_kl(now, reference)),
        "theta": theta,
    }
