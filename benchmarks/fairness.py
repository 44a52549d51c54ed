"""The grader's evidence: variants, secrets, mutants, and the time that the checks take."""

import argparse
from time import perf_counter

import torch

from trpo_lab import load_functions
from trpo_lab.answers.load import load
from trpo_lab.checks.compare import faults_in
from trpo_lab.checks.observe import observe
from trpo_lab.checks.verdict import check
from trpo_lab.functions import EXERCISES
from trpo_lab_autograder.single import draw_hidden
from trpo_lab_solutions.evidence import mutants, variants


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--secrets", type=int, default=200)
    secrets = parser.parse_args().secrets
    torch.set_num_threads(1)
    reference, start = vars(load_functions(solutions=True)), perf_counter()
    assert all(check(name, fn, "").status == "passed" for name, fn in reference.items())
    print(f"All six public checks, first call: {perf_counter() - start:.2f} s")

    right, wrong, changed = variants("right"), variants("wrong"), list(mutants())
    print("| exercise | right | wrong | caught | named | misnamed | mutants | surviving |")
    for name in EXERCISES:
        verdicts, survivors = (
            [(v, check(name, load(v.answer), "")) for v in group if v.answer.exercise == name]
            for group in (wrong, changed)
        )
        found = [(v.label, verdict.diagnosis) for v, verdict in verdicts if verdict.diagnosis]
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
        hidden = draw_hidden(f"benchmark {secret}")
        for variant, function in functions:
            cases = hidden[variant.answer.exercise]
            seen = observe(variant.answer.exercise, function, [case.request() for case in cases])
            for fault in (f for run in zip(cases, seen, strict=True) for f in faults_in(*run)):
                failures += 1
                print(
                    f"secret {secret}, {variant.name}: {fault.case.title}: {fault.aspect}",
                    flush=True,
                )
    print(f"{len(right)} right variants under {secrets} secrets: {failures} faults")


if __name__ == "__main__":
    main()
