"""The grader's evidence: variants, secrets, mutants, and the time that the checks take.

`loops.py` has that of my_trpo.
"""

import argparse
from time import perf_counter

import torch

from autograder.course.folder import open_course
from solutions.mutants import mutants
from solutions.variants import variants
from trpo_lab import load_functions
from trpo_lab.functions import TRPO_NEEDS
from trpo_lab.homework.answers.load import load
from trpo_lab.homework.checks.compare import all_faults
from trpo_lab.homework.checks.observe import observe
from trpo_lab.homework.checks.verdict import check


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--secrets", type=int, default=200)
    secrets = parser.parse_args().secrets
    torch.set_num_threads(1)
    course = open_course().whole()
    exercises = {n: x for n, x in course.assignment.exercises.items() if not x.trains}
    reference, start = vars(load_functions(solutions=True)), perf_counter()
    assert all(check(exercises[x], reference[x], "").status == "passed" for x in TRPO_NEEDS)
    print(f"All six public checks, first call: {perf_counter() - start:.2f} s")

    right, wrong = variants("right", exercises), variants("wrong")
    changed = [mutant for task in course.tasks.values() for mutant in mutants(task)]
    print("| exercise | right | wrong | caught | named | misnamed | mutants | surviving |")
    for name in exercises:
        verdicts, survivors = (
            [
                (v, check(exercises[name], load(v.answer), ""))
                for v in group
                if v.answer.exercise == name
            ]
            for group in (wrong, changed)
        )
        found = [(v.label, verdict.diagnoses[0]) for v, verdict in verdicts if verdict.faults]
        counts = (
            sum(v.answer.exercise == name for v in right),
            len(verdicts),
            len(found),
            sum(diagnosis.name == label for label, diagnosis in found),
            sum(diagnosis.known and diagnosis.name != label for label, diagnosis in found),
            len(survivors),
            sum(verdict.status == "passed" for _, verdict in survivors),
        )
        print(f"| `{name}` | {' | '.join(map(str, counts))} |", flush=True)

    failures, functions = 0, [(v, load(v.answer)) for v in right]
    for secret in range(secrets):
        hidden = course.terms(f"benchmark {secret}").hidden
        for variant, function in functions:
            cases = hidden[variant.answer.exercise].cases
            seen = observe(function, exercises[variant.answer.exercise].requests(cases))
            for fault in all_faults(cases, seen):
                failures += 1
                print(
                    f"secret {secret}, {variant.name}: {fault.case.title}: {fault.aspect}",
                    flush=True,
                )
    print(f"{len(right)} right variants under {secrets} secrets: {failures} faults")


if __name__ == "__main__":
    main()
