"""Right answers to lagrange_update, each written in a different way."""

import numpy as np
import torch


def max_with_zero(multiplier, cost, cost_limit, lr=0.01):
    return max(0.0, multiplier + lr * (cost - cost_limit))


def branch_on_spare_budget(multiplier, cost, cost_limit, lr=0.01):
    spare = cost_limit - cost
    if lr * spare >= multiplier:
        return 0
    multiplier -= lr * spare
    return multiplier


def numpy_clip(multiplier, cost, cost_limit, lr=0.01):
    return np.clip(multiplier + lr * cost - lr * cost_limit, 0.0, None)


def autograd_on_lagrangian(multiplier, cost, cost_limit, lr=0.01):
    price = torch.tensor(float(multiplier), dtype=torch.float64, requires_grad=True)
    with torch.enable_grad():
        lagrangian = -price * (cost - cost_limit)  # the return does not depend on the price
        (slope,) = torch.autograd.grad(lagrangian, price)
    return torch.relu(price - lr * slope).item()


def mean_with_absolute_value(multiplier, cost, cost_limit, lr=0.01):
    stepped = multiplier - lr * (cost_limit - cost)
    return (stepped + abs(stepped)) / 2
