"""How near submissions are, part by part, and which pairs stand apart from their class."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from .traits import Supplied, comments_of, vocabulary
from .writing import COMMENTS, Writing, names_in

# A part in which two agree wholly counts 1. For a group of up to so many: how much two of it must
# be nearer to each other than the first outside it is to them.
MARGINS = {2: 1.45, 3: 2.8, 4: 3.4, 10: 7.0}
STRANGER = 0.13  # the least share of a student's nearness to themselves that is put down to chance
LARGE = 200  # a smaller class says less about which code is usual, so code counts less in it
STATEMENTS, WORDS = 4, 10  # a part with fewer counts less, as short answers coincide
THROUGHOUT = 1.3  # what agreement in all of six functions adds
NEARLY_ALL = 8  # a power: honest functions agree in most traits too


class Part:
    """One exercise or question, in one respect. A trait weighs the more, the fewer have it."""

    def __init__(self, traits: list[set[str]], weights: list[float], power: int) -> None:
        holders = defaultdict(list)
        for student, own in enumerate(traits):
            for trait in own:
                holders[trait].append(student)
        numbers, count = {x: n for n, x in enumerate(sorted(holders))}, sum(map(bool, traits))
        self.holders = [np.array(holders[trait]) for trait in numbers]
        self.sizes = np.array([len(students) for students in self.holders], int)
        self.rarity = np.log((count + 1) / self.sizes)
        self.traits = [np.array(sorted(numbers[x] for x in own), int) for own in traits]
        self.norms = np.sqrt([self.rarity[own].sum() or 1 for own in self.traits])
        self.weights, self.power = np.array(weights), power

    def cosines(self, student: int) -> np.ndarray:
        """With every student."""
        own = self.traits[student]
        holders = np.concatenate([np.zeros(0, int), *(self.holders[trait] for trait in own)])
        shared = np.bincount(holders, self.rarity[own].repeat(self.sizes[own]), len(self.traits))
        return shared / (self.norms * self.norms[student])

    def weighted(self, student: int, cosines: np.ndarray) -> np.ndarray:
        return np.minimum(self.weights, self.weights[student]) * cosines**self.power


class Nearness:
    def __init__(self, writings: list[Writing], supplied: Supplied) -> None:
        self.count = len(writings)
        self.shapes: dict[str, Part] = {}  # by exercise
        self.operations: dict[str, Part] = {}
        self.words: dict[str, Part] = {}  # by question
        self.trust = trust = min(1, math.log(self.count + 1, LARGE))
        for name in names_in(x.code for x in writings):
            own = [supplied.own_statements(x.text(name)) for x in writings]
            weights = [trust / 2 * min(1, len(x) / STATEMENTS) for x in own]
            self.shapes[name] = Part([{s.shape for s in x} for x in own], weights, NEARLY_ALL)
            operations = [{label for s in x for label in s.operations} for x in own]
            self.operations[name] = Part(operations, weights, NEARLY_ALL)
        for label in names_in(x.answers for x in writings):
            words = [vocabulary(x.text(label), supplied.runs) for x in writings]
            self.words[label] = Part(words, [min(1, len(x) / WORDS) for x in words], 1)
        words = [vocabulary(comments_of(x), supplied.runs) for x in writings]
        self.words[COMMENTS] = Part(words, [min(1, len(x) / WORDS / 2) for x in words], 2)

    def _row(self, student: int) -> np.ndarray:
        """A copy agrees in every function, and people of like habits only in most."""
        row, weakest, count = np.zeros(self.count), np.ones(self.count), np.zeros(self.count)
        for part in (*self.shapes.values(), *self.words.values()):
            row += part.weighted(student, part.cosines(student))
        for part in self.operations.values():
            cosines, has = part.cosines(student), part.weights > 0
            row += part.weighted(student, cosines)
            weakest = np.minimum(weakest, np.where(has | has[student], cosines, 1))
            count += has & has[student]
        return row + self.trust * THROUGHOUT * weakest * np.minimum(1, count / 6)

    def pairs_apart(self) -> Iterator[tuple[int, int, float]]:
        """With the nearness of each."""
        nearest, places = [], max(MARGINS)
        for student in range(self.count):
            row = np.zeros(self.count + places)  # a small class is padded with strangers
            row[: self.count] = self._row(student)
            row = np.maximum(row, STRANGER * row[student])
            row[student] = 0
            others = np.argpartition(-row, places)[:places]
            nearest.append(sorted(((float(row[x]), int(x)) for x in others), reverse=True))
        for size in (size for size in MARGINS if size == 2 or size < self.count):
            for a, neighbours in enumerate(nearest):
                for near, b in (x for x in neighbours[: size - 1] if x[1] < self.count):
                    outside = (nearest[a][size - 1][0] + nearest[b][size - 1][0]) / 2
                    if a != b and near - outside >= MARGINS[size]:
                        yield min(a, b), max(a, b), near
