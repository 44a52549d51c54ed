"""The evidence for my_trpo's probes: right loops, typical bugs, mutants, and the time to grade."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from time import perf_counter
from typing import Any

import torch

from autograder.assess import Assessor
from autograder.course.folder import open_course
from autograder.isolation.strangers import runner_for_strangers
from benchmarks.diagnoses import read_set
from solutions.mutants import mutants
from solutions.recording import draw_cases, edited
from solutions.tasks import TASKS
from solutions.tasks.my_trpo.bugs import BUGS
from solutions.variants import Variant, variants
from trpo_lab.functions import record_of
from trpo_lab.homework.answers.load import load
from trpo_lab.homework.answers.work import read_work
from trpo_lab.homework.checks.verdict import Verdict, check
from trpo_lab.lesson.loop import cartpole

TASK, COURSE = TASKS["my_trpo"], open_course().whole()
RIGHT = [Variant("reference", TASK.answer()), *variants("right", [TASK.name])]
BUGGY = [Variant(name, TASK.answer(edited(TASK, name, x))) for name, (_, _, x) in BUGS.items()]


def checked(loop: Callable[..., Any], seed: int) -> Verdict:
    cases = draw_cases(TASK, f"benchmark {seed}")
    return check(replace(COURSE.assignment.exercises[TASK.name], cases=cases), loop, "")


def right(seeds: range) -> None:
    for variant in RIGHT:
        passes = sum(checked(load(variant.answer), seed).status == "passed" for seed in seeds)
        print(f"{variant.name}: passes on {passes} of {len(seeds)} seeds", flush=True)


def bugs(seeds: range) -> None:
    for variant, (title, diagnosis, _) in zip(BUGGY, BUGS.values(), strict=True):
        verdicts = [checked(load(variant.answer), seed) for seed in seeds[:10]]
        first = sum(bool(x.faults) and x.faults[0].case.title == title for x in verdicts)
        named = sum(bool(x.faults) and x.diagnoses[0].name == diagnosis for x in verdicts)
        print(f"{variant.name}: {title!r} fails first on {first}; named on {named}", flush=True)


def survivors(seeds: range) -> None:
    changed = list(mutants(TASK))
    names = [x.name for x in changed if checked(load(x.answer), seeds[0]).status == "passed"]
    print(f"{len(names)} of {len(changed)} mutants survive:", *names, sep="\n  ")


def grading(seeds: range) -> None:
    """Seconds on the clock, with one worker at a time: no fewer than those of the processor."""
    terms = COURSE.terms("benchmark")
    blind = [x["code"] for x in read_set("g") if x["exercise"] == TASK.name]
    groups = {"right": [x.source for x in RIGHT], "buggy": [x.source for x in BUGGY] + blind}
    with runner_for_strangers(terms.rubric, warm=True) as runner:
        Assessor(read_work({"a.py": b"cg = min"}, TASKS), terms, runner).assess()  # to start it
        for kind, sources in groups.items():
            times = []
            for source in sources:
                start = perf_counter()
                Assessor(read_work({"a.py": source.encode()}, TASKS), terms, runner).assess()
                times.append(perf_counter() - start)
            print(f"{kind}:", *(f"{x:.1f}" for x in sorted(times)), flush=True)


def training(seeds: range) -> None:
    answers = {name: load(task.answer()) for name, task in TASKS.items()}
    for variant in RIGHT:
        fns = record_of(answers | {TASK.name: load(variant.answer)})
        scores = [round(cartpole.train(fns, 100 + seed)[1]) for seed in seeds[:5]]
        print(f"{variant.name}: CartPole {scores}", flush=True)


def main() -> None:
    parts = {f.__name__: f for f in (right, bugs, survivors, grading, training)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--seeds", type=int, default=50)
    args = parser.parse_args()
    torch.set_num_threads(1)
    for name in args.parts:
        parts[name](range(args.seeds))


if __name__ == "__main__":
    main()
