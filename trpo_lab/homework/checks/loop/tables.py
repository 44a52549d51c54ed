"""The probe of repaired_loop: a task of random tables, whose batches depend on the policy alone."""

from collections.abc import Callable
from typing import Any

import numpy as np

from trpo_lab.homework.checks.probes import Probe


class TableProbe(Probe):
    def arguments(self) -> dict[str, Any]:
        sizes = {name: self.inputs[name] for name in ("n_states", "n_actions", "iterations")}
        self.shape = sizes["n_states"], sizes["n_actions"]
        return {"collect": self.collect} | sizes

    def call(self, fn: Callable[..., Any], **changes: Any) -> Any:
        self.rng = np.random.default_rng(self.inputs["seed"])
        return super().call(fn, **changes)

    def collect(self, probs: np.ndarray) -> tuple[np.ndarray, ...]:
        self.count("collect")
        probs, n_states = np.asarray(probs), self.shape[0]
        if probs.shape != self.shape or not np.allclose(probs.sum(1), 1) or (probs < 0).any():
            raise ValueError(f"collect takes probabilities of shape {self.shape}, a row a state")
        draws = self.rng.random((4, self.inputs["steps in a batch"]))
        states = np.arange(draws.shape[1]) % n_states
        acts = (draws[0, :, None] > probs.cumsum(1)[states, :-1]).sum(1)
        rewards = np.cos(states + 2 * acts) + draws[1]
        return states, acts, rewards, (n_states * draws[2]).astype(int), draws[3] < 0.3
