"""Moving the limit across a trust region, and comparing each step with the best one by search."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from trpo_lab.homework.exercise import Finding
from trpo_lab.homework.experiments.bench import (
    Array,
    Bench,
    Findings,
    Inconclusive,
    boundary,
    first_same,
    multiple,
    same,
)

TRPO, RECOVERY = "TRPO's step", "the recovery step"
SITUATIONS = {
    TRPO: ("inactive", "Where TRPO's step is safe"),
    "": ("active", "Where the best step lies on both boundaries"),
    RECOVERY: ("recovery", "Where no step is safe"),
}
_TURNS = np.linspace(0, 2 * np.pi, 2000)


@dataclass(frozen=True)
class Cut:
    """A problem, in units in which the ellipse is the unit circle, and g points along axis 0."""

    root: Array  # F = root root^T
    angle: float  # of b
    share: float = 0.0  # c, as a share of the most that the cost can fall
    delta: float = 0.07
    sizes: tuple[float, float] = (2.3, 3.7)  # of g and b

    @property
    def vectors(self) -> list[Array]:
        """g, b, x and y."""
        ways = [
            size * self.way(angle) for size, angle in zip(self.sizes, (0, self.angle), strict=True)
        ]
        return [self.root @ way for way in ways] + [np.linalg.solve(self.root.T, w) for w in ways]

    @property
    def c(self) -> float:
        return self.share * self.sizes[1] * (2 * self.delta) ** 0.5

    def way(self, angle: float) -> Array:
        return np.pad([np.cos(angle), np.sin(angle)], (0, len(self.root) - 2))

    def answer(self, bench: Bench, c: float = 0.0) -> Array:
        """The function's step, in these units. NaN if it gives none."""
        bench.keep_time()
        with suppress(Inconclusive, ValueError):
            d = bench(*self.vectors, c or float(self.c), self.delta).ravel()
            return d @ self.root / (2 * self.delta) ** 0.5
        return np.nan * self.way(0)

    def why_no_step(self, bench: Bench) -> str:
        try:
            result = bench(*self.vectors, float(self.c), self.delta)
        except Inconclusive as error:
            if isinstance(error.__cause__, NotImplementedError):
                return "your function is not written yet. Write that case next."
            return f"you raise {type(error.__cause__).__name__}."
        if result.size == len(self.root):
            return "you return NaN: does a root get a negative number, or is 0 divided by 0?"
        return "you return no vector of P numbers. Is that case still to be written?"

    def best(self) -> Array:
        """By trying points all round the edge, and then more of them near the best so far."""
        turns = _TURNS
        for _ in range(2):
            fall = np.cos(turns - self.angle)
            turn = turns[np.where(fall >= self.share, 3 + np.cos(turns), fall).argmax()]
            turns = turn + (_TURNS - np.pi) / 900
        return self.way(turn)

    def name_of(self, step: Array) -> str:
        return first_same(step, {TRPO: self.way(0), RECOVERY: self.way(self.angle)})


def _steps(bench: Bench) -> Findings:
    root = np.linalg.cholesky(bench.positive_definite(4, 5))
    shares = (-1.7, -0.85, -0.3, 0.2, 0.7, 0.95, 1.05, 1.9)
    cuts = [Cut(root, angle, share) for angle in (2.2, 1.0) for share in shares]
    steps = [cut.answer(bench) for cut in cuts]
    wrong = [(x, step) for x, step in zip(cuts, steps, strict=True) if not same(step, x.best())]
    if not wrong:
        return
    _sketch(bench, max(wrong, key=lambda run: np.linalg.norm(run[1] - run[0].best()))[0])
    if whole := _whole(cuts, steps):
        yield whole
        return
    yield from (switches := list(_switches(bench, cuts[0], cuts[-1])))
    for name, (label, where) in SITUATIONS.items():
        # A step that belongs to another case says no more than the switches have said.
        runs = [(x, step) for x, step in wrong if x.name_of(x.best()) == name]
        runs = [(x, step) for x, step in runs if not (switches and x.name_of(step))]
        if runs:
            yield Finding(label, f"{where}, {_told(bench, runs)}")


def _whole(cuts: list[Cut], steps: list[Array]) -> Finding | None:
    """One misreading that explains every step."""
    readings = {
        "step_sign": lambda x: -x.best(),
        "c_sign": lambda x: replace(x, share=-x.share).best(),
        "b_sign": lambda x: replace(x, angle=x.angle + np.pi).best(),
        "no_half": lambda x: replace(x, share=x.share * 2**0.5).best() / 2**0.5,
        "cost_ignored": lambda x: x.way(0),
    }
    name = first_same(steps, {name: list(map(read, cuts)) for name, read in readings.items()})
    return Finding(name) if name else None


def _switches(bench: Bench, *cuts: Cut) -> Findings:
    """The values of c at which the function goes over from one case to another."""
    for name in (TRPO, RECOVERY):
        if told := next(filter(None, (_switch(bench, cut, name) for cut in cuts)), ""):
            yield Finding(f"{SITUATIONS[name][0]}_switch", told)


def _switch(bench: Bench, cut: Cut, name: str) -> str:
    def takes(share: float) -> bool:
        return cut.name_of(replace(cut, share=share).answer(bench)) == name

    far, right = (-9.0, np.cos(cut.angle)) if name == TRPO else (9.0, 1)
    if not takes(far) or takes(-far):
        return ""
    found = boundary(takes, -9, 9)
    if min(abs(found - 1), abs(found - np.cos(cut.angle))) < 0.005:
        return ""  # it is right, or the case between the two is missing
    mark = "that step's b.d" if name == TRPO else "the most that the cost can fall"
    place = "0" if abs(found) < 0.005 else f"{found / right:.2f} times {mark}"
    if name == RECOVERY:
        return f"You recover once c reaches {place}. Look at your test of whether any step is safe."
    return (
        f"Where TRPO's step {'raises' if right < 0 else 'lowers'} the cost, you take it until c "
        f"reaches {place}. Look at your test of whether it is safe."
    )


def _told(bench: Bench, runs: list[tuple[Cut, Array]]) -> str:
    """What is wrong with these steps, which are all of one situation."""
    numbers = [(cut, step) for cut, step in runs if np.isfinite(step).all()]
    if not numbers:
        return runs[0][0].why_no_step(bench)
    cut, step = min(numbers, key=lambda run: abs(run[0].share))
    best, (g, b, *_) = cut.best(), cut.vectors
    if name := cut.name_of(step):
        return f"you return {name}."
    if not step.any():
        return "you do not move."
    if not same(step[2:] + 1, np.ones(2)):
        plain = [name for name, v in (("g", g), ("b", b)) if multiple(step, v @ cut.root)]
        how = f"is along {plain[0]} itself" if plain else "is no mixture of x and y"
        return f"your step {how}. g and b measure a step; directions come from the two solutions."
    if cut.name_of(best) and same(step @ cut.way(cut.angle), cut.share):
        return "you still go to the line."
    if factor := multiple(step, best):
        return f"your step has the right direction, but is {factor:.3g} times what it should be."
    if not cut.name_of(best):
        return _two_moves(cut, step)
    along = [name for name, turn in (("x", 0), ("y", cut.angle)) if multiple(step, cut.way(turn))]
    return f"your step is along {''.join(along) or 'neither x nor y'}."


def _two_moves(cut: Cut, step: Array) -> str:
    """An active step is a move to the line and a move along it."""
    ways = np.array([cut.way(cut.angle), cut.way(cut.angle - np.pi / 2)])
    to_line, along = (ways @ step) / (ways @ cut.best())
    kl = f"The step's KL is {step @ step:.3g} times delta."
    if same(to_line, 1):
        if abs(along) < 1e-4:
            return "you go to the line, and make no move along it."
        size = f"is {along:.3g} times as long as it should be" if along > 0 else "lowers the gain"
        return f"you reach the line, but your move along it {size}. {kl}"
    off = f"your step does not end on the line: b.d is {round(to_line, 4) + 0:.3g} times c."
    if same(abs(along), 1):
        return f"{off} Its part along the line has the right length, so look at what changes b.d."
    return f"{off} {kl} A move along the line must leave b.d as it is."


def _edges(bench: Bench) -> Findings:
    if bench.findings:
        return
    root = np.linalg.cholesky(bench.positive_definite(3, 5))
    flat, aligned = Cut(root, 1, sizes=(2.3, 0)), Cut(root, 0, 0.5)
    if not all(same(flat.answer(bench, c), flat.way(0)) for c in (-1.0, 1.0)):
        yield Finding("zero_b")

    def stops(sine: float, share: float = -0.5, size: float = 2.3) -> bool:
        cut = Cut(root, np.pi - sine, share, sizes=(size, 3.7))
        return same(cut.answer(bench), share * cut.way(cut.angle), 0.01)

    if not same(aligned.answer(bench), aligned.way(0)):
        yield Finding(
            "aligned",
            "When g and b point the same way, and TRPO's step is safe, you return another. The "
            "rule for parallel gradients is only for where the cost is what limits the gain.",
        )
    elif not (stops(0) and stops(0, 0.5) and stops(2e-4, size=0.5)):
        yield Finding("parallel", "With g and b opposed, you miss the shortest of the best steps.")
    elif not stops(2e-4, size=100):
        yield Finding("absolute_tol")
    elif stops(0.02):
        yield Finding("loose_tol", "You count g and b as parallel at 400 times tol.")


def _exact_numbers(bench: Bench) -> Findings:
    """With F = I, and a trust region of radius 1."""
    g = np.array([0.0, 2])
    for name, b, c, tol, right, words in (
        ("at_the_limit", [3.0, -4], 0.0, 1e-6, [0.8, 0.6], "c is exactly 0"),
        ("touching", [4.0, 0], 4.0, 1e-6, [1, 0], "the line only just touches the ellipse"),
        ("cancelling", [3.0, -3], 9.0, 1e-6, [0.707, -0.707], "the entries of b add up to 0"),
        (
            "tol_elsewhere",
            [0.3, -0.4],
            -0.14,
            0.3,
            [0.6, 0.8],
            "tol is large, and g and b far from parallel",
        ),
    ):
        step = None
        with suppress(Inconclusive):
            step = bench(g, np.array(b), g, np.array(b), c, 0.5, tol=tol)
        if not (bench.findings or same(step, right, 0.002)):
            bench.keep_time()
            yield Finding(name, f"You are right on ordinary problems, but not where {words}.")


def _sketch(bench: Bench, cut: Cut) -> None:
    flat = replace(cut, root=np.array([[1.6, 0], [0.7, 1.0]]))
    g, b, *_ = flat.vectors
    back = np.linalg.inv(flat.root) * (2 * flat.delta) ** 0.5
    problem = {"F": flat.root @ flat.root.T, "g": g, "b": b, "c": flat.c, "delta": flat.delta}
    bench.sketch = problem | {"d": flat.answer(bench) @ back, "best": flat.best() @ back}


EXPERIMENTS = [_steps, _edges, _exact_numbers]
