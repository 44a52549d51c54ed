"""The probe of my_trpo: it trains on one tiny environment, and measures what was learnt."""

import random
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Categorical, Normal

from trpo_lab.homework.checks.loop import environments, lent
from trpo_lab.homework.checks.loop.lent import Refused
from trpo_lab.homework.checks.probes import Probe

BATCH = 64
FIRST_TRY = {"Value": 4, "Discount": 4, "TimeLimit": 5, "Credit": 7, "Aim": 7}  # iterations
SECOND_TRY = 12
Function = Callable[..., Any]


class LoopProbe(Probe):
    """Its signs say in which way the result is wrong, and are set only if it is."""

    def arguments(self) -> dict[str, Any]:
        self.kind = getattr(environments, self.inputs["environment"])
        self.truth = torch.tensor(self.inputs["truth"])
        self.margin = self.inputs["tolerance"] * float(self.truth.abs().max())
        self.obs = torch.from_numpy(self.kind(self.inputs["numbers"], 0, print).observations())
        return {}

    def call(self, fn: Function, **changes: Any) -> Tensor:
        if self.kind is environments.Bandit:
            return self.step_sizes(fn)
        untrained, first_std = self.measure(*self.train(fn, 0)), self.std
        result = self.measure(*self.train(fn, FIRST_TRY[self.kind.__name__]))
        if 1 < self.miss(result) < max(3, 0.95 * self.miss(untrained)):  # slow, or unlucky?
            result = self.measure(*self.train(fn, SECOND_TRY))
        if self.miss(result) > 1:
            self.seen.signs |= self.signs(result, untrained)
        if self.kind is environments.Aim:
            moved = not torch.equal(result, untrained)
            self.seen.signs["std_fixed"] = self.std == first_std and moved
        return result

    def miss(self, result: Tensor) -> float:
        """In margins: 1 or less passes."""
        return float((result - self.truth).abs().max().nan_to_num(9)) / self.margin

    def train(self, fn: Function, iterations: int, **options: float) -> Any:
        """The policy and the values in each state. The first weights depend on the seed alone."""
        seed = self.inputs["seed"]
        for generator in (torch.default_generator.manual_seed, np.random.seed, random.seed):
            generator(seed)
        seeds, steps, asked = iter(range(1000 * seed, 2**62)), 0, iterations * BATCH

        def on_step() -> None:
            nonlocal steps
            if (steps := steps + 1) > 4 * asked + BATCH // 2:
                raise Refused(f"{iterations} iterations of {BATCH} steps took over {steps - 1}.")

        def make_env() -> environments.Tiny:
            return self.kind(self.inputs["numbers"], next(seeds), on_step)

        result = fn(lent.for_a_loop(BATCH), make_env, iterations, BATCH, **self.options | options)
        if steps < asked / 4:
            raise Refused(
                f"{iterations} iterations of {BATCH} steps took only {steps} in the environment. "
                "The loop must be your own: the lab's trainer earns nothing."
            )
        if not (isinstance(result, tuple | list) and [*map(callable, result)] == [True, True]):
            raise Refused("the result must be two functions, (policy, value).")
        with torch.no_grad():
            dists, values = (function(self.obs.clone()) for function in result)
        return self.checked(dists, values)

    def checked(self, dists: Any, values: Any) -> tuple[Tensor, Tensor]:
        """The probabilities or the means, and the values."""
        n, is_box = len(self.obs), self.kind is environments.Aim
        family = getattr(dists, "base_dist", None) if is_box else dists
        if not isinstance(family, Normal if is_box else Categorical) or dists.batch_shape != (n,):
            wanted = "an Independent Normal" if is_box else "a Categorical"
            raise Refused(f"policy must give {wanted} of batch shape ({n},) here, not {dists}.")
        if not isinstance(values, Tensor) or values.shape != (n,):
            got = tuple(values.shape) if isinstance(values, Tensor) else type(values).__name__
            raise Refused(f"value must give a tensor of shape ({n},) here, not {got}.")
        self.std = dists.stddev.tolist() if is_box else None
        return (dists.mean if is_box else dists.probs).detach().float(), values.detach().float()

    def measure(self, policy: Tensor, values: Tensor) -> Tensor:
        if self.kind is environments.Credit:
            return policy[[0, 1], self.inputs["numbers"]]
        return policy[0] if self.kind is environments.Aim else values

    def step_sizes(self, fn: Function) -> Tensor:
        """The KL of the first update, as a share of each limit."""
        old = self.train(fn, 0)[0].double()
        shares = []
        for limit in self.inputs["limits"]:
            new = self.train(fn, 1, max_kl=limit)[0].double()
            shares.append((old.xlogy(old) - old.xlogy(new)).sum() / limit)
        result, (small, large) = torch.stack(shares).float(), self.inputs["limits"]
        if self.miss(result) > 1:
            still = bool(result.abs().max() < 1e-3)
            alike = not still and abs(result[0] * small / (result[1] * large) - 1) < 0.01
            too_far = not alike and result.min() > self.truth[0] + self.margin
            self.seen.signs |= {"still": still, "limit_unused": bool(alike), "far": bool(too_far)}
        return result

    def signs(self, result: Tensor, untrained: Tensor) -> dict[str, bool]:
        error, margin, truth = result - self.truth, self.margin, self.truth
        if torch.equal(result, untrained):
            is_policy = self.kind in (environments.Credit, environments.Aim)
            return {"still" if is_policy else "unfitted": True}
        if self.kind is environments.Credit:
            return {"wrong_action": bool(result.max() < 0.1)}
        if self.kind is environments.Aim:
            return {"away": bool((result * truth.sign()).max() < -margin)}
        if self.kind is environments.Value:
            return {
                "flat": bool((result - truth.mean()).abs().max() < margin),
                "past_the_end": bool(error.min() > margin > abs(error[0] - error[1])),
            }
        if self.kind is environments.Discount:
            last = bool(error[2].abs() < margin)
            return {
                "undiscounted": last and bool((result - result[2]).abs().max() < margin),
                "no_future": last and bool(result[:2].abs().max() < margin),
            }
        at_once = self.inputs["numbers"][1]
        return {
            "limit_as_terminal": bool(abs(result[1] - at_once) < margin),
            "after_the_reset": bool(result[1] > at_once + margin),
        }
