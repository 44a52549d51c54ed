"""Building a Gradescope autograder, and what it runs for each submission."""

import os
from dataclasses import replace
from pathlib import Path

from trpo_lab import kit
from trpo_lab.errors import LabError
from trpo_lab.files import write_atomic, write_json

from .. import sandbox
from ..rubric import read_rubric
from ..single import draw_hidden
from . import release
from .batch import SECRET_FILE, Exam, grade_found, protection, read_secret
from .collect import Submission, entries_under
from .reports import TEMPLATES
from .results import Result, search

NOBODY = 65534
MEMORY_MB = 200  # what is left of Gradescope's 768 MB for a student's own allocations


def build(out: Path, rubric: Path | None, secret_file: Path | None) -> None:
    if out.exists():
        raise LabError(f"{out} exists. Choose another name.")
    files = (
        release.package_files(rubric)
        | release.read_files(kit.folder("autograder"), "autograder", "course/*.py")
        | release.read_files(
            release.SOLUTIONS, "solutions", "__init__.py", "exercises.py", "specs/*.py"
        )
        | {name: (TEMPLATES / name).read_bytes() for name in ("setup.sh", "run_autograder")}
        | {
            SECRET_FILE: read_secret(secret_file).encode(),
            "requirements.txt": f"{release.TORCH}\nnumpy>=1.26,<3\n".encode(),
        }
    )
    write_atomic(out, release.zipped(files))


def run(folder: str) -> None:
    """Grade `folder`/submission into `folder`/results/results.json."""
    root = Path(folder)
    rubric, secret = read_rubric(), root / "source" / SECRET_FILE
    rubric = replace(rubric, memory_mb=min(rubric.memory_mb, MEMORY_MB))
    uid = NOBODY if os.geteuid() == 0 and sandbox.why_unavailable() else None
    exam = Exam(rubric, draw_hidden(read_secret(secret)), (secret, root / "results"), uid)
    print("Protection:", protection(), "It runs as nobody." * bool(uid))
    found = search(Submission("", "", entries_under(root / "submission")))
    result = grade_found(exam, Result("", ""), found)
    problem = f"NOT GRADED ({result.status}). {result.reason} Mend that, and submit again."
    tests = [
        {
            "name": score.exercise,
            "number": str(number),
            "score": score.points,
            "max_score": score.most,
            "status": "passed" if score.status == "passed" else "failed",
            "output": score.text,
            "output_format": "text",
            "visibility": "visible",
        }
        for number, score in enumerate(result.scores, start=1)
    ]
    output = "\n".join([problem] * bool(result.reason) + result.doubts + result.repairs)
    write_json(
        root / "results" / "results.json",
        {"score": result.total or 0, "output": output, "output_format": "text", "tests": tests},
    )
