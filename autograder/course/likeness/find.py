"""The likenesses in a class: identical work, text from the solved notebook, and rare agreement."""

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations

from solutions.task import BEGIN, MARKER
from trpo_lab.homework.answers.cells import UNPARSABLE

from ..folder import Course
from ..written import Paper
from .nearness import STATEMENTS, Nearness
from .traits import Supplied, covered, prose_of, runs_in, words_in
from .writing import COMMENTS, Writing, names_in, tree_of, without_the_stub

IDENTICAL, SOLVED, RARE = "Identical work", "Text of the solved notebook", "Shared, and rare here"
ENOUGH = 20  # words, or statements, of their own: less is identical by chance
LONG = 60  # words of one answer that two alone share, if that is not nearly all of it
Pair = tuple[int, int]
Reason = tuple[Pair, str, str]  # who, in which part, and in what way


@dataclass
class Likeness:
    kind: str
    left: list[Writing]  # all alike
    right: list[Writing]
    parts: dict[str, str] = field(default_factory=dict)  # what is alike -> in what way

    @property
    def extent(self) -> str:
        functions = len(self.parts.keys() & self.left[0].code.keys())
        counts = {"function": functions, "answer": len(self.parts.keys() - {COMMENTS}) - functions}
        words = [f"{n} {noun}{'s' * (n > 1)}" for noun, n in counts.items() if n]
        return ", ".join(words + [COMMENTS] * (COMMENTS in self.parts))


def likenesses(writings: list[Writing], course: Course, paper: Paper) -> list[Likeness]:
    """The plainest first. Those with a `source` are compared with the class, not each other."""
    solved, supplied = _solved(course, paper), Supplied.by(paper.texts)
    groups = [*_identical(writings, supplied), [solved]]
    distinct, kit = [group[0] for group in groups], len(groups) - 1
    is_ours = [any(not writing.source for writing in group) for group in groups]
    found = [
        Likeness(IDENTICAL, [one], others, dict.fromkeys([*one.code, *one.answers], "the same"))
        for (one, *others), matters in zip(groups, is_ours, strict=True)
        if others and matters
    ]
    reasons = defaultdict[Pair, dict[str, str]](dict)
    for rule in (_from_solved, _word_for_word, _odd_mistakes):
        for pair, part, how in rule(distinct, supplied):
            reasons[pair].setdefault(part, how)
    nearness = Nearness(distinct, supplied)
    near = {(a, b): how_near for a, b, how_near in nearness.pairs_apart()}
    pairs = [(a, b) for a, b in {*reasons, *near} if is_ours[a] or is_ours[b]]
    pairs.sort(key=lambda pair: (-near.get(pair, 0), pair))
    # Two who both have the solved notebook's text may share more than that, so it joins no ring.
    with_kit = [pair for pair in pairs if pair[1] == kit]
    for a, b in [*with_kit, *_linking([pair for pair in pairs if pair[1] != kit])]:
        parts = dict(_alike(nearness, distinct, a, b)) | reasons[a, b]
        found.append(Likeness(SOLVED if b == kit else RARE, groups[a], groups[b], parts))
    return found


def _linking(pairs: list[Pair]) -> Iterator[Pair]:
    """Those that join two who are not joined yet, so that a ring of ten is not 45 entries."""
    rings: dict[int, set[int]] = {}
    for a, b in pairs:
        if b not in rings.setdefault(a, {a}):
            rings[a] |= rings.get(b, {b})
            rings |= dict.fromkeys(rings[a], rings[a])
            yield a, b


def _solved(course: Course, paper: Paper) -> Writing:
    code = {x.name: without_the_stub(MARKER.sub("", x.definition), x.name) for x in course.graded}
    answers = {question.label: question.model for question in paper.questions.values()}
    return Writing("the solved notebook", code, answers, source="the kit")


def _identical(writings: list[Writing], supplied: Supplied) -> list[list[Writing]]:
    """Everyone, in groups whose work differs in nothing but white space."""
    groups = defaultdict(list)
    for writing in writings:
        texts = {**writing.code, **writing.answers}
        groups[hash(tuple((x, "".join(texts[x].split())) for x in sorted(texts)))].append(writing)

    def is_enough(writing: Writing) -> bool:
        prose = [words_in(text) for text in prose_of(writing).values()]
        words = sum(len(x) - len(covered(x, supplied.runs)) for x in prose)
        return max(words, len(supplied.own_statements(writing.script))) >= ENOUGH

    return [
        group
        for alike in groups.values()
        for group in ([alike] if len(alike) == 1 or is_enough(alike[0]) else [[x] for x in alike])
    ]


def _from_solved(writings: list[Writing], supplied: Supplied) -> Iterator[Reason]:
    """The last writing is the solved notebook. Its text counts however many have it."""
    *students, solved = writings
    model = {x for text in solved.answers.values() for x in runs_in(words_in(text))} - supplied.runs
    bodies = {name: _body(code) for name, code in solved.code.items()}
    # A repair is mostly the hand-out's own lines.
    long = [x for x in bodies if len(supplied.own_statements(solved.text(x))) >= STATEMENTS]
    for student, writing in enumerate(students):
        pair = student, len(students)
        same = [name for name in long if _body(writing.text(name)) == bodies[name]]
        for name in same * (len(same) > 1):  # one may come out so from the hints
            yield pair, name, "the same, with the same names"
        for name in (name for name in writing.code if BEGIN in writing.text(name)):
            yield pair, name, "has the solved notebook's marker"
        for label in writing.answers:
            count = len(covered(words_in(writing.text(label)), model))
            most_of_it = 0.7 * len(words_in(solved.text(label))) or LONG
            if count >= max(ENOUGH // 2, min(LONG // 2, most_of_it)):
                yield pair, label, f"{count} words as in a model answer"


def _body(code: str) -> list[str]:
    with suppress(*UNPARSABLE, IndexError):
        return ast.unparse(tree_of(code).body[-1]).split("\n")[1:]
    return []


def _word_for_word(writings: list[Writing], supplied: Supplied) -> Iterator[Reason]:
    """For each answer, the one that shares most of it, unless many have those words."""
    many, prose = min(10, max(4, len(writings) // 40)), list(map(prose_of, writings))
    for part in names_in(prose):
        words, holders = [words_in(x.get(part, "")) for x in prose], defaultdict(list)
        for student, own in enumerate(words):
            for run in set(runs_in(own)) - supplied.runs:
                holders[run].append(student)
        for a, own in enumerate(words):
            rare = [run for run in runs_in(own) if 1 < len(holders.get(run, ())) <= many]
            shares = Counter(b for run in rare for b in holders[run] if b != a)
            for b, _ in shares.most_common(1):
                same = covered(own, {run for run in rare if b in holders[run]})
                alone = covered(own, {run for run in rare if {*holders[run]} == {a, b}})
                count, different = len(same), len({own[place] for place in same})
                is_most = count >= max(ENOUGH, 0.9 * len(own))
                if part == COMMENTS:  # fewer words will do, if they are all that either has
                    is_most |= count >= max(ENOUGH // 2, 0.9 * len(own), 0.9 * len(words[b]))
                if (is_most or len(alone) >= LONG) and different >= 8:  # notes such as (N,) repeat
                    yield (min(a, b), max(a, b)), part, f"{count} words the same"


def _odd_mistakes(writings: list[Writing], supplied: Supplied) -> Iterator[Reason]:
    """Made by three at the most, and in a function that is the same after renaming."""
    makers = defaultdict(list)
    for student, writing in enumerate(writings):
        for mistake in writing.mistakes.items():
            makers[mistake].append(student)
    for (name, said), students in makers.items():
        for a, b in combinations(students, 2) if len(students) <= 3 else ():
            own = [
                [s.shape for s in supplied.own_statements(writings[x].text(name))] for x in (a, b)
            ]
            if own[0] == own[1] and len(own[0]) >= STATEMENTS:
                yield (a, b), name, f"the same after renaming, with the same rare mistake: {said}"


def _alike(
    nearness: Nearness, writings: list[Writing], a: int, b: int
) -> Iterator[tuple[str, str]]:
    """The parts that are worth a look, each with how usual it is."""
    for name, shapes in nearness.shapes.items():
        ways = {"the same after renaming": shapes, "the same operations": nearness.operations[name]}
        for how, part in ways.items():
            if (is_same := part.cosines(a) > 0.999)[b]:
                others = int(is_same.sum()) - 2
                how += f"; {others or 'no'} other{' has' if others < 2 else 's have'} it so"
                break
        else:
            how = "much the same" * bool(max(x.cosines(a)[b] for x in ways.values()) > 0.7)
        if said := writings[a].mistakes.get(name):
            how += f". The same mistake: {said}" * (said == writings[b].mistakes.get(name))
        if how:
            yield name, how.removeprefix(". ")
    for label, words in nearness.words.items():
        if (cosine := words.cosines(a)[b]) > 0.25:
            yield label, "nearly the same words" if cosine > 0.75 else "many of the same words"
