"""Generalised state-dependent exploration, gSDE (Raffin, Kober and Stulp, 2021).

Fresh noise at every step averages out, and the agent trembles on the spot. gSDE perturbs the last
layer instead, and keeps the perturbation for a while, so the same state gets the same push:

    a = mean(s) + h(s) Z,    Z_ij ~ N(0, sigma_ij^2)

Taken alone, an action is still Gaussian, with variance sum_i h_i(s)^2 sigma_ij^2. So the surrogate
and the KL need no change.
"""

from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from trpo_lab.rl.heads import GaussianHead
from trpo_lab.settings import Settings

LEAST_VARIANCE = 1e-6  # where all features are 0


class SdeHead(GaussianHead):
    reads_features = True

    def __init__(self, space: spaces.Box, n_features: int, settings: Settings) -> None:
        super().__init__(space, settings.init_log_std)
        self.log_std = nn.Parameter(torch.tile(self.log_std.detach(), (n_features, 1)))  # (H, A)
        self.every = settings.sde_sample_freq

    def std(self, log_std: Tensor, features: Tensor) -> Tensor:
        # The features are not detached: the Fisher matrix must be that of the KL which is measured.
        return (features.square() @ (2 * log_std).exp() + LEAST_VARIANCE).sqrt()

    def noises(self, rng: np.random.Generator, n: int) -> Iterator[np.ndarray]:
        for Z in super().noises(rng, n):  # (n, H, A)
            yield from repeat(Z, self.every) if self.every > 0 else repeat(Z)

    def choose(self, out: np.ndarray, features: np.ndarray, noise: Any) -> np.ndarray:
        return out if noise is None else out + (features[:, None] @ noise)[:, 0]
