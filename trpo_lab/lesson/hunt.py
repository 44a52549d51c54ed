"""Five runs, four of them broken. Reading on spoils the game."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from trpo_lab.errors import LabError
from trpo_lab.functions import Functions
from trpo_lab.lesson.experiments import SHORT_CARTPOLE, trained
from trpo_lab.rl.record import Row

CLUES = {
    "healthy": "Which run climbs, with the KL at its limit and a critic that explains something?",
    "wrong sign": "Each step may succeed by its own measure. Which way does the return go?",
    "KL too large": "If the KL is overstated, steps stay tiny. Read the scale of the improvement.",
    "no line search": "Only one thing enforces the limit. Where does the KL go over it?",
    "no critic": "What would the explained variance of a critic that always says 0 be?",
}


def key(seed: int) -> dict[str, str]:
    return dict(
        zip("ABCDE", np.random.default_rng(seed).permutation(list(CLUES)).tolist(), strict=True)
    )


def runs(fns: Functions, seed: int = 0) -> dict[str, list[Row]]:
    """Histories of CartPole, labelled A to E. Each bug is wrapped round your own functions."""
    broken = {
        "wrong sign": replace(fns, compute_surr_loss=lambda *args: -fns.compute_surr_loss(*args)),
        "KL too large": replace(fns, compute_kl=lambda *args: 1000 * fns.compute_kl(*args)),
    }
    changes: dict[str, dict[str, Any]] = {
        "no line search": {"method": "natural", "damping": 1e-6, "fisher_fraction": 0.005},
        "no critic": {"critic": "zero"},
    }
    base = SHORT_CARTPOLE | {"steps": 11_264, "max_kl": 0.02, "damping": 0.1, "seed": seed}
    return {
        letter: trained(broken.get(bug, fns), "CartPole-v1", **base | changes.get(bug, {})).history
        for letter, bug in key(seed).items()
    }


def check(guesses: Mapping[str, str], seed: int = 0) -> None:
    """Say how many of the guesses, from bug to letter, are right."""
    if set(guesses) != set(CLUES):
        raise LabError(f"Give a letter for each of: {', '.join(CLUES)}.")
    if all(letter == "?" for letter in guesses.values()):
        return print("Put a letter in place of each ?, and run this cell again.")
    wrong = [bug for bug, letter in guesses.items() if key(seed).get(str(letter).upper()) != bug]
    print(f"{len(CLUES) - len(wrong)} of {len(CLUES)} are right.")
    for bug in wrong:
        print(f"  {bug}: {CLUES[bug]}")
