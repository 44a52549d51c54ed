"""Building a Gradescope autograder, and what it runs for each submission."""

import ast
import os
from dataclasses import replace
from importlib.metadata import packages_distributions
from pathlib import Path

from trpo_lab import kit
from trpo_lab.errors import LabError
from trpo_lab.files import write_atomic, write_json

from ..archives import entries_under, open_work
from ..isolation import sandbox
from ..isolation.strangers import protection
from . import requirements
from .batch import SECRET_FILE, grade_work, read_secret
from .folder import TEMPLATES, Course, read_course

NOBODY = 65534
MEMORY_MB = 200  # what is left of Gradescope's 768 MB for a student's own allocations


def build(course: Course, out: Path, secret_file: Path | None) -> None:
    from .release import code_files, read_files, zipped  # Gradescope itself has no jupytext

    if out.exists():
        raise LabError(f"{out} exists. Choose another name.")
    needs = [requirements.tested_torch(), *_libraries(course), ""]
    files = (
        code_files(course)
        | read_files(kit.HOME, "solutions/**/*.py")
        | {f"course/{name}": content for name, content in course.grading_files().items()}
        | {name: (TEMPLATES / name).read_bytes() for name in ("setup.sh", "run_autograder")}
        | {SECRET_FILE: read_secret(secret_file).encode()}
        | {"requirements.txt": "\n".join(needs).encode()}
    )
    write_atomic(out, zipped(files))


def _libraries(course: Course) -> list[str]:
    """What students have, and whatever the instructor's own exercises import."""
    modules = set()
    for file in course.assignment.references:
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [getattr(node, "module", None) or alias.name for alias in node.names]
                modules |= {name.partition(".")[0] for name in names}
    installed, ours = packages_distributions(), requirements.for_students()
    more = {name for module in modules - {"trpo_lab"} for name in installed.get(module, ())}
    more -= set(map(requirements.name_in, ours))
    return [*(line for line in ours if not line.startswith("pytest")), *sorted(more), "pyseccomp"]


def run(folder: str) -> None:
    """Grade `folder`/submission into `folder`/results/results.json."""
    root = Path(folder)
    course, secret = read_course(root / "source" / "course"), root / "source" / SECRET_FILE
    rubric = replace(course.rubric, memory_mb=min(course.rubric.memory_mb, MEMORY_MB))
    uid = NOBODY if os.geteuid() == 0 and sandbox.why_unavailable() else None
    terms = course.terms(read_secret(secret), secret, root / "results")
    print("Protection:", protection(), "It runs as nobody." * bool(uid))
    work = open_work(entries_under(root / "submission"), course.assignment)
    result = grade_work(replace(terms, rubric=rubric, uid=uid), work)
    problem = f"NOT GRADED ({result.status}). {result.reason} Mend that, and submit again."
    tests = [
        {
            "name": score.exercise,
            "number": str(course.assignment.exercises[score.exercise].number),
            "score": score.points,
            "max_score": score.most,
            "status": "passed" if score.status == "passed" else "failed",
            "output": score.text,
            "output_format": "text",
            "visibility": "visible",
        }
        for score in result.scores
    ]
    doubts = dict.fromkeys(rubric.differences(work.stamps) + result.doubts)
    output = "\n".join([*[problem] * bool(result.reason), *doubts, *result.repairs])
    write_json(
        root / "results" / "results.json",
        {"score": result.total or 0, "output": output, "output_format": "text", "tests": tests},
    )
