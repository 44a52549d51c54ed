"""Five runs, four of them broken. Their letters are dealt anew each time, so there is no key."""

import random
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from trpo_lab.errors import LabError
from trpo_lab.functions import Functions
from trpo_lab.lesson.experiments import SHORT_CARTPOLE, trained
from trpo_lab.rl.metrics import Row

CLUES = {
    "healthy": "In which run is no panel odd?",
    "wrong sign": "If you minimise what should be maximised, which way does the return go?",
    "KL too large": "Compare the scales of the five improvement panels.",
    "no line search": "Only one thing enforces the limit.",
    "no critic": "What would the explained variance of a critic that always says 0 be?",
}
_dealt: set[int] = set()  # hashes of the (bug, letter) pairs on the screen


def history(fns: Functions, bug: str, seed: int) -> list[Row]:
    """A run of CartPole, with one bug wrapped round your own functions."""
    broken = {
        "wrong sign": replace(fns, compute_surr_loss=lambda *args: -fns.compute_surr_loss(*args)),
        "KL too large": replace(fns, compute_kl=lambda *args: 1000 * fns.compute_kl(*args)),
    }
    changes: dict[str, dict[str, Any]] = {
        "no line search": {"method": "natural", "damping": 1e-6, "fisher_fraction": 0.005},
        "no critic": {"critic": "zero"},
    }
    base = SHORT_CARTPOLE | {"steps": 11_264, "max_kl": 0.02, "damping": 0.1, "seed": seed}
    return trained(broken.get(bug, fns), "CartPole-v1", **base | changes.get(bug, {})).history


def runs(fns: Functions, seed: int = 0) -> dict[str, list[Row]]:
    """The five histories, by letter."""
    bugs = dict(zip("ABCDE", random.SystemRandom().sample(list(CLUES), 5), strict=True))
    histories = {letter: history(fns, bug, seed) for letter, bug in bugs.items()}
    _dealt.clear()
    _dealt.update(hash((bug, letter)) for letter, bug in bugs.items())
    return histories


def check(guesses: Mapping[str, str], seed: object = None) -> None:
    """Say how many of the guesses, from bug to letter, are right of the last `runs`.

    `seed` is accepted for older notebooks, and plays no part.
    """
    if set(guesses) != set(CLUES):
        raise LabError(f"Give a letter for each of: {', '.join(CLUES)}.")
    if all(letter == "?" for letter in guesses.values()):
        return print("Put a letter in place of each ?, and run this cell again.")
    if not _dealt:
        return print("Run the cell above first: it deals the letters.")
    letters = {bug: str(letter).strip().upper() for bug, letter in guesses.items()}
    wrong = [pair[0] for pair in letters.items() if hash(pair) not in _dealt]
    print(f"{len(CLUES) - len(wrong)} of {len(CLUES)} are right.")
    for bug in wrong:
        print(f"  {bug}: {CLUES[bug]}")
    if wrong:
        print("If you have run the cell above again, the letters have changed.")
