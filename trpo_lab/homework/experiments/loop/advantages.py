"""GAE is linear in its numbers. So one step at a time shows the weight that each of them gets."""

from itertools import product

import numpy as np

from trpo_lab.homework.exercise import Finding
from trpo_lab.homework.experiments.bench import Array, Bench, Findings, same

T, END, GAMMA, LAM = 5, 2, 0.83, 0.57
NAMES = ("rewards", "values", "next_values")
REWARDS, VALUES, NEXT_VALUES = range(3)
NEVER, AT_END = np.zeros(T, bool), np.arange(T) == END
ENDINGS = {
    "terminal": ("terminates", AT_END, NEVER),
    "limit": ("is truncated", NEVER, AT_END),
    "both": ("both terminates and is truncated", AT_END, AT_END),
}


def _weights(bench: Bench, *flags: Array) -> Array | None:
    """[argument, its step, the advantage's step]; None if the function is not linear."""
    units = np.eye(3 * T).reshape(3 * T, 3, T)
    weights = np.array([bench(*x, *flags, gamma=GAMMA, lam=LAM) for x in units]).reshape(3, T, T)
    x = bench.rng.normal(size=(3, T))
    is_linear = same(bench(*x, *flags, gamma=GAMMA, lam=LAM), np.tensordot(x, weights, 2))
    return weights if is_linear else None


def _right(terminated: Array, truncated: Array) -> Array:
    later, now = np.indices((T, T))
    crosses = (terminated | truncated).any() & (now <= END) & (later > END)
    decay = np.where((later < now) | crosses, 0, (GAMMA * LAM) ** (later - now))
    return np.array([decay, -decay, GAMMA * decay * ~terminated[:, None]])


def _alike(yours: Array, right: Array, ends: Array = NEVER) -> bool:
    """Within an episode, next_values[t] is values[t + 1], so either may be read."""
    gap, within = yours - right, ~ends[:-1, None]
    gap[NEXT_VALUES, :-1] += gap[VALUES, 1:] * within
    gap[VALUES, 1:] *= ~within
    return bool(np.abs(gap).max() < 1e-5)


def _named(weight: float) -> str:
    for a, b, c in product(range(5), range(5), range(2)):
        if same(abs(weight), GAMMA**a * LAM**b * (1 - LAM) ** c):
            powers = zip(("gamma", "lam", "(1 - lam)"), (a, b, c), strict=True)
            factors = [name + f"^{n}" * (n > 1) for name, n in powers if n]
            return "-" * int(weight < 0) + (" * ".join(factors) or "1")
    return "0" if abs(weight) < 1e-9 else "some other number"


def _first_difference(yours: Array, right: Array) -> str:
    """That of the rewards, if there is one, and the nearest in time: the others follow from it."""
    wrong = np.argwhere(np.abs(yours - right) > 1e-5).tolist()
    which, s, t = min(wrong, key=lambda x: (x[0] != REWARDS, abs(x[1] - x[2]), x[0], x[2]))
    here, there = (_named(weights[which, s, t]) for weights in (yours, right))
    return f"your Adv[{t}] gives {NAMES[which]}[{s}] the weight {here}, and not {there}."


def _sums(bench: Bench) -> Findings:
    plain, right = _weights(bench, NEVER, NEVER), _right(NEVER, NEVER)
    if plain is None:
        if abs(bench(*bench.rng.normal(size=(3, T)), NEVER, NEVER).mean()) < 1e-5:
            yield Finding("standardised", "Your advantages have a mean of 0, whatever comes in.")
        return
    extra = np.zeros_like(right)  # what is wrong anyway, and is told once
    if _alike(plain, right + np.eye(T) * np.array([0, 1, 0])[:, None, None]):
        extra[VALUES] = np.eye(T)
        yield Finding("returns")
    elif not plain[NEXT_VALUES, -1].any():
        yield Finding("batch_end", "You leave out the value after the last step of the batch.")
        right[NEXT_VALUES, -1] = 0
    if not (is_sound := _alike(plain, right + extra)):
        yield Finding("weight", f"In {T} steps of one episode, {_first_difference(plain, right)}")
    told: list[str] = []
    for ending, (words, terminated, truncated) in ENDINGS.items():
        yours = _weights(bench, terminated, truncated)
        if yours is None or (told and ending == "both"):
            continue
        wanted = _right(terminated, truncated) + extra
        wanted[NEXT_VALUES, -1] *= plain[NEXT_VALUES, -1].any()
        found = _at_an_end(yours[..., END], terminated[END], bool(plain[1:, END:, END].any()))
        if is_sound and not found and not _alike(yours, wanted, AT_END):
            found["misplaced"] = f"{_first_difference(yours, wanted)} That is right with no end."
        for name, text in found.items():
            yield Finding(f"{ending}_{name}", f"Where step {END} of {T} {words}, {text}")
        told += found


def _at_an_end(weights: Array, is_terminal: bool, bootstraps: bool) -> dict[str, str]:
    """From the weights in the advantage of the last step of an episode."""
    found, used = {}, np.abs(weights) > 1e-9
    if used[REWARDS, END + 1]:
        found["runs_on"] = "its sum runs on into the next episode."
    elif used[VALUES, END + 1]:
        found["reset"] = f"you take values[{END + 1}], which belongs to the next episode."
    if is_terminal and used[NEXT_VALUES, END]:
        found["valued"] = "the terminal state keeps the critic's value."
    if bootstraps and not (is_terminal or found or used[NEXT_VALUES, END]):
        found["unvalued"] = "the state after it counts for 0, as if it were terminal."
    return found


def _columns(bench: Bench) -> Findings:
    x, ends = bench.rng.normal(size=(3, T, 3)), np.stack([NEVER, AT_END, NEVER], 1)
    alone = np.stack([bench(*x[..., e], ends[:, e], NEVER) for e in range(3)], 1)
    if not same(bench(*x, ends, ends & False), alone):
        yield Finding(
            "columns",
            "Side by side, environments get other advantages than each does alone. Each column "
            "has its own sum and its own ends, and time runs down the rows.",
        )


EXPERIMENTS = [_sums, _columns]
