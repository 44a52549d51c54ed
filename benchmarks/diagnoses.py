"""What the checks tell wrong answers that were written without sight of them.

Whether a message is true is a judgement. `wrong_answers/<set>.json` holds one for each answer,
model-labelled, with the words that were judged. One whose words have changed counts as unjudged.
It also keeps the label that each got at first sight, before the checker was mended with it in view.
"""

import argparse
import json
import linecache
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import torch

from autograder.rubric import tomllib
from trpo_lab.homework.assignment import current
from trpo_lab.homework.checks.verdict import check

SETS = Path(__file__).with_name("wrong_answers")


def read_set(name: str) -> list[dict[str, Any]]:
    return tomllib.loads((SETS / f"{name}.toml").read_text(encoding="utf-8"))["answer"]


def defined(answer: dict[str, Any]) -> Callable[..., Any]:
    """The function, among the lesson's globals that it reads."""
    scope: dict[str, Any] = {"torch": torch}
    exec(answer.get("lesson_globals", ""), scope)
    lines = answer["code"].splitlines(keepends=True)
    linecache.cache[answer["name"]] = (0, None, lines, answer["name"])
    exec(compile(answer["code"], answer["name"], "exec"), scope)
    return scope[answer["exercise"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=sorted(path.stem for path in SETS.glob("*.toml")))
    parser.add_argument("--show", type=Path, help="write each answer and its message here, as JSON")
    args = parser.parse_args()
    torch.set_num_threads(1)
    start = perf_counter()
    torch.func.jvp(torch.func.grad(torch.sum), (torch.ones(1),), (torch.ones(1),))
    print(f"What torch.func imports on its first use: {perf_counter() - start:.2f} s")
    file = SETS / f"{args.set}.json"
    judged = json.loads(file.read_text(encoding="utf-8")) if file.exists() else {}
    shown, seconds, counts = [], [], Counter[str]()
    for answer in read_set(args.set):
        fn, start = defined(answer), perf_counter()
        verdict = check(current().exercises[answer["exercise"]], fn, "this notebook")
        seconds.append(perf_counter() - start)
        told = [diagnosis.message for diagnosis in verdict.diagnoses]
        judgement = judged.get(answer["name"], {})
        counts["caught"] += verdict.status == "wrong"
        counts[judgement["label"] if judgement.get("told") == told else "unjudged"] += 1
        shown.append(answer | {"told": told, "text": verdict.text})
    print(f"{len(shown)} answers, {sum(len(x['mistakes']) > 1 for x in shown)} with two mistakes")
    first = Counter(judgement["at first sight"] for judgement in judged.values())
    first["caught"] = len(judged) - first["passed"]
    print(f"{'':<11}{'now':>5}{'at first sight':>16}")
    for label in ("caught", "true cause", "symptom", "no lead", "false", "unjudged"):
        print(f"{label:<11}{counts[label]:>5}{first[label] if judged else '':>16}")
    print(
        f"A failing check: {sorted(seconds)[len(shown) // 2]:.2f} s, at most {max(seconds):.2f} s"
    )
    if args.show:
        args.show.write_text(json.dumps(shown, indent=1), encoding="utf-8")


if __name__ == "__main__":
    main()
