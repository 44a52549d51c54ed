"""A language model so small that all its answers can be listed.

A prompt is a number. A right answer is four digits that add up to it. The model sees its position
and what is still to be added; theta, (P,), has a row of logits for each such state, and one more
row that all states share. At theta = 0 it is the reference model.
"""

from itertools import product

import torch
from torch import Tensor
from torch.distributions import Categorical

TOKENS, LENGTH = "0123!", 4
PROMPTS = torch.tensor([3, 5, 7, 9])
WORTH = torch.tensor([0, 1, 2, 3, 0])  # of each token, in the sum
PRIOR = torch.tensor([0, 0, 0, 0, -4.0])  # the reference hardly ever shouts
BONUS = 0.4  # what the flawed judge adds for each "!"
_LEFT = 11  # what is still to be added is 0 to 9, or "too much already"
REFERENCE = torch.zeros((LENGTH * _LEFT + 1) * len(TOKENS))

ANSWERS = torch.tensor(list(product(range(len(TOKENS)), repeat=LENGTH)))  # (625, LENGTH)
_SUMS = WORTH[ANSWERS].cumsum(1)
_still = (PROMPTS[:, None, None] - _SUMS + WORTH[ANSWERS]).clamp(min=-1) + 1
STATES = torch.arange(LENGTH) * _LEFT + _still  # before each token: (prompts, 625, LENGTH)

_adds_up, _shouts = _SUMS[:, -1] == PROMPTS[:, None], ANSWERS.eq(TOKENS.index("!")).sum(1)
TRUE_REWARD = (_adds_up & (_shouts == 0)).float()  # (prompts, 625)
FLAWED_REWARD = _adds_up + BONUS * _shouts


def dists(theta: Tensor, states: Tensor) -> Categorical:
    """Of the next token."""
    table = theta.view(-1, len(TOKENS))
    return Categorical(logits=PRIOR + table[-1] + table[states], validate_args=False)


def log_probs(theta: Tensor) -> Tensor:
    """Of every answer to every prompt, (prompts, 625)."""
    return dists(theta, torch.arange(LENGTH * _LEFT)).logits[STATES, ANSWERS].sum(-1)


def everything(theta: Tensor) -> Categorical:
    """The distribution of whole answers, with the batch shape (prompts,)."""
    return Categorical(logits=log_probs(theta).double(), validate_args=False)


def expected(reward: Tensor, answers: Categorical) -> float:
    return float((answers.probs * reward).sum(1).mean())


def spelled(answer: int) -> str:
    return "".join(TOKENS[token] for token in ANSWERS[answer])


def favourites(theta: Tensor) -> str:
    """The likeliest answer to each prompt, and its probability."""
    chances, answers = everything(theta).probs.max(1)
    rows = zip(PROMPTS.tolist(), answers.tolist(), chances.tolist(), strict=True)
    return "   ".join(f"{prompt}: {spelled(answer)} ({p:.0%})" for prompt, answer, p in rows)
