"""What goes beyond TRPO. A run loads this only if its settings ask for another method."""

import numpy as np
from torch import Tensor

from trpo_lab.methods.first_order import FirstOrderUpdate, GradientUpdate


def make_update(method: str, theta: Tensor, rng: np.random.Generator) -> GradientUpdate:
    """An update is called as `trpo_step` is. If it has a `state_dict`, checkpoints keep that."""
    return {"gradient": GradientUpdate, "first_order": FirstOrderUpdate}[method](theta, rng)
