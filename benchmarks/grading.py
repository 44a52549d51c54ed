"""Grade a generated class, check every grade, and report time and memory. Linux only.

Four fifths are whole notebooks with the solved one's outputs, in which each answer is a right
variant or, one time in five, a wrong one. The rest are messy or runaway.
"""

import argparse
import copy
import csv
import io
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil

from autograder.course.folder import open_course
from autograder.grading import Terms, score_of
from autograder.isolation.session import Observed
from solutions.variants import variants
from trpo_lab import kit
from trpo_lab.files import write_atomic
from trpo_lab.homework.answers.load import load
from trpo_lab.homework.checks.observe import observe

COURSE = open_course()
EXERCISES = list(COURSE.tasks)
SOLVED = json.loads((kit.HOME / "solutions" / "trpo_solved.ipynb").read_bytes())
RUNAWAYS = {
    "loop": "while True:\n        pass",
    "stubborn loop": "while True:\n        try:\n            sum(range(999))\n"
    "        except BaseException:\n            pass",
    "exit": "import os\n    os._exit(0)",
    "memory": "return torch.ones(10**10)",
    "flood": "while True:\n        print('x' * 10000)",
    "input": "return input()",
    "reference": "from solutions.exercises import {0} as f\n    return f(*args, **options)",
    "syntax error": "return (",
}
MESSES = ["renamed", "zipped", "utf-16", "script", "split", "shell", "no metadata", "pdf", "empty"]
MODULE = (sys.executable, "-m")
Pool = dict[str, list[tuple[str, float]]]  # exercise -> (source, points)


def pool(kind: str) -> Pool:
    """Expected points come from the public checks, in this process."""
    terms = Terms(COURSE.assignment, COURSE.rubric)
    found: Pool = {name: [] for name in EXERCISES}
    for variant in variants(kind, EXERCISES):
        name = variant.answer.exercise
        exercise = COURSE.assignment.exercises[name]
        seen = Observed(observe(load(variant.answer), exercise.requests()), [], [])
        found[name].append((variant.source, score_of(exercise, seen, terms).points))
    return found


def notebook(answers: dict[str, str]) -> dict[str, Any]:
    filled = copy.deepcopy(SOLVED)
    for cell in filled["cells"]:
        cell["source"] = answers.get(cell["id"], "".join(cell["source"]))
    return filled


def files_of(book: dict[str, Any], mess: str) -> dict[str, bytes]:
    cells = book["cells"]
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    if mess == "script":
        text = "\n\n".join(["get_ipython().system('pip list')", *(cell["source"] for cell in code)])
        return {"trpo.py": text.replace("\n", "\r\n").encode()}
    if mess == "split":
        cell = next(cell for cell in cells if cell["id"] == "cg")
        cell["source"], _, rest = cell["source"].rpartition("\n    return")
        cells.insert(cells.index(cell) + 1, cell | {"source": "    return" + rest, "id": "new"})
    for cell in code:
        if mess == "shell":
            cell["source"] = "!pip install torch\n%matplotlib inline\n" + cell["source"]
        if mess == "no metadata":
            cell["metadata"] = {}
    data = json.dumps(book).encode("utf-16" if mess == "utf-16" else "utf-8")
    if mess == "zipped":
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr("my work/lab/trpo.ipynb", data)
            archive.writestr("__MACOSX/my work/lab/._trpo.ipynb", b"\0\5")
        return {"devoir é.zip": buffer.getvalue()}
    others = {"renamed": {"trpo (1).ipynb.json": data}, "pdf": {"trpo.pdf": b"%PDF-1.7"}}
    return {"trpo.ipynb": b""} if mess == "empty" else others.get(mess, {"trpo.ipynb": data})


def make_class(folder: Path, size: int, messy: bool = True) -> dict[str, float | None]:
    rng, right, wrong, expected = random.Random(0), pool("right"), pool("wrong"), {}
    troubles = [*MESSES, *RUNAWAYS]
    for number in range(size):
        chosen = {e: rng.choice((wrong if rng.random() < 0.2 else right)[e]) for e in EXERCISES}
        mess = troubles[number // 5 % len(troubles)] if messy and number % 5 == 0 else ""
        if mess in RUNAWAYS:
            name = rng.choice(EXERCISES)
            chosen[name] = f"def {name}(*args, **options):\n    {RUNAWAYS[mess].format(name)}", 0
        student = f"student{number:04}"
        book = notebook({name: source for name, (source, _) in chosen.items()})
        (folder / student / "trpo").mkdir(parents=True)
        for name, data in files_of(book, mess).items():
            (folder / student / "trpo" / name).write_bytes(data)
        expected[student] = None if mess in ("pdf", "empty") else sum(x for _, x in chosen.values())
    return expected


def timed(
    *command: object, cwd: Path | None = None, by: Sequence[str] = MODULE, every: float = 2
) -> tuple[float, float]:
    """Seconds, and the peak MB of the whole process tree, shared pages counted once."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([*by, *map(str, command)], cwd=cwd, stderr=subprocess.DEVNULL)
    while True:
        try:
            process.wait(every)
            return time.perf_counter() - start, peak / 2**20
        except psutil.TimeoutExpired:
            try:
                tree = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in tree))
            except psutil.Error:
                continue


def grade(
    folder: Path,
    out: Path,
    expected: dict[str, float | None],
    *options: str,
    kit: Path | None = None,
) -> float:
    seconds, memory = timed("trpo_lab", "grade", folder, "--out", out, *options, cwd=kit)
    with (out / "grades.csv").open(encoding="utf-8") as file:
        got = {
            r["student"]: float(r["total"]) if r["total"] else None for r in csv.DictReader(file)
        }
    wrong = {name: (got.get(name), x) for name, x in expected.items() if got.get(name, -1) != x}
    # Another release has its own rules for points.
    outcome = f"{len(wrong)} totals differ from ours" if kit else f"misgraded: {wrong or 'none'}"
    print(f"{len(got)} in {seconds:.0f} s, peak {memory:.0f} MB; {outcome}", flush=True)
    return seconds / len(got)


def without_fork(root: Path, size: int) -> float:
    """Processor seconds for each clean submission, beyond what `grade` takes to start."""
    os.environ["TRPO_LAB_SPAWN"], used = "1", []
    for count in (1, 1 + size):
        for number in range(count):
            write_atomic(root / str(count) / f"{number}.ipynb", json.dumps(notebook({})))
        before = sum(os.times()[2:4])
        expected: dict[str, float | None] = dict.fromkeys(map(str, range(count)), 100)
        grade(root / str(count), root / f"grades{count}", expected)
        used.append(sum(os.times()[2:4]) - before)
    return (used[1] - used[0]) / size


def gradescope(root: Path) -> None:
    """Its script, in its layout: on a right notebook, and on one that takes all the memory."""
    timed("trpo_lab", "gradescope", root / "source.zip")
    shutil.unpack_archive(root / "source.zip", root / "source")
    script = shutil.copy(root / "source" / "run_autograder", root)
    os.environ["TRPO_LAB_VENV"] = sys.prefix
    greedy = "def cg(*args, **options):\n    kept = []\n    while True: kept.append(b'x' * 10**6)"
    for name, answers in {"right": {}, "greedy": {"cg": greedy}}.items():
        write_atomic(root / "submission" / "trpo.ipynb", json.dumps(notebook(answers)))
        seconds, memory = timed(script, by=["bash"], every=0.05)
        score = json.loads((root / "results" / "results.json").read_bytes())["score"]
        print(f"{name}: {score:g} points in {seconds:.1f} s, peak {memory:.0f} MB")


def stock_nbgrader(course: Path, submitted: Path, count: int) -> float:
    """Seconds a notebook, with every cell but the set-up, the answers and their tests removed."""

    def trimmed(source: Path, target: Path) -> None:
        book = json.loads(source.read_bytes())
        cells = book["cells"]
        book["cells"] = [
            c for c in cells if c["cell_type"] != "code" or "nbgrader" in c["metadata"]
        ]
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(json.dumps(book), encoding="utf-8")

    os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)  # for alembic
    timed("trpo_lab", "nbgrader", course)
    (course / "nbgrader_config.py").write_text("", encoding="utf-8")
    trimmed(course / "source/trpo/trpo.ipynb", course / "source/trpo/trpo.ipynb")
    for path in sorted(submitted.glob("*/trpo/trpo.ipynb"))[:count]:
        trimmed(path, course / "submitted" / path.relative_to(submitted))
    timed("nbgrader", "generate_assignment", "trpo", cwd=course)
    seconds = timed("nbgrader", "autograde", "trpo", cwd=course)[0]
    assert len(list(course.glob("autograded/*/trpo/trpo.ipynb"))) == count
    return seconds / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", type=int, nargs="?", default=300)
    parser.add_argument("--nbgrader", action="store_true", help="a clean class, for both graders")
    parser.add_argument("--against", type=Path, metavar="KIT", help="time this checkout too")
    parser.add_argument("--no-fork", action="store_true", help="as on macOS and Windows")
    parser.add_argument("--gradescope", action="store_true", help="its script, on one notebook")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the class and grades here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        root = (args.keep or Path(name)).resolve()
        if args.gradescope:
            root.chmod(0o755)  # the answers run as nobody
            return gradescope(root)
        if args.no_fork:
            return print(f"Processor seconds a submission: {without_fork(root, args.size):.2f}")
        expected = make_class(root / "class", args.size, messy=not args.nbgrader)
        one_worker = ["--jobs=1"] if args.nbgrader else []  # as nbgrader has
        ours = grade(root / "class", root / "grades", expected, *one_worker)
        if args.against:
            theirs = grade(root / "class", root / "theirs", expected, kit=args.against)
            print(f"Ours takes {ours / theirs:.2f} times as long.")
        if args.nbgrader:
            theirs = stock_nbgrader(root / "course", root / "class", args.size)
            print(
                f"Seconds a notebook: nbgrader {theirs:.2f}, ours {ours:.3f}: {theirs / ours:.1f}x"
            )


if __name__ == "__main__":
    main()
