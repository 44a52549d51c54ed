"""Work the hand-out as a student, and grade it as an instructor, on other Pythons and libraries.

Python and torch come from conda-forge, by micromamba, and the rest from pip, by the hand-out's own
requirements. `here` takes this Python as it is, on any system.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import nbformat

from autograder.course.folder import open_course
from autograder.course.notebooks import notebooks
from autograder.course.release import release
from autograder.course.requirements import INSTRUCTORS_ONLY
from trpo_lab import kit
from trpo_lab.files import write_atomic

# name -> (from conda-forge, from pip)
SETS = {
    "oldest": (
        "python=3.10 pytorch=2.1.0=cpu* numpy=1.26.0",
        "gymnasium==1.1.0 numpy==1.26.0 matplotlib==3.8.0 tqdm==4.66.0 pillow==10.1.0 "
        "ipython==7.34.0 nbformat==5.7.0 beautifulsoup4==4.13.5 filelock==3.12.0 pytest==8.0.0 "
        "jupyterlab==4.2.0 jinja2==3.1.0",
    ),
    "colab": (  # googlecolab/backend-info lists what Colab has today
        "python=3.12 pytorch=2.9=cpu* numpy=2.0",
        "ipython==7.34.0 ipykernel==6.17.1 jupyter_client==7.4.9 matplotlib==3.10.0 "
        "gymnasium==1.2.* pillow==11.3.0 pytest==8.4.*",
    ),
    "gradescope": ("python=3.10 pytorch=*=cpu*", ""),  # Ubuntu 22.04 has Python 3.10
    "newest": ("pytorch=*=cpu*", ""),
    "newest-python": ("python>=3.14 pytorch=*=cpu*", ""),
}
_VERSIONS = """import importlib.metadata as m, platform, sys
print("Python", platform.python_version(), *(x + " " + m.version(x) for x in sys.argv[1:]))"""
_LIBRARIES = "torch", "gymnasium", "numpy", "matplotlib", "ipython"
# In place of Colab's own module, which gets the notebook from the browser.
COLAB = """import json, pathlib, sys, types
colab = sys.modules["google.colab"] = types.ModuleType("google.colab")
reply = {{"ipynb": json.loads(pathlib.Path({book!r}).read_bytes())}}
colab._message = types.SimpleNamespace(blocking_request=lambda *args, **options: reply)
colab.files = types.SimpleNamespace(download=print)"""
_RUN = """import sys, nbclient, nbformat
book = nbformat.read(sys.argv[1], 4)
nbclient.NotebookClient(book).execute(cwd=sys.argv[2])
nbformat.write(book, sys.argv[1])"""


def call(*command: object, cwd: Path | None = None, **variables: str) -> str:
    words = list(map(str, command))
    path = os.pathsep.join([str(Path(words[0]).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PYTHONUTF8": "1"} | variables
    done = subprocess.run(words, cwd=cwd, env=environment, capture_output=True, encoding="utf-8")
    if done.returncode:
        sys.exit(f"{' '.join(words)[:200]} failed:\n{(done.stdout + done.stderr)[-4000:]}")
    return done.stdout


def installed(name: str, folder: Path, handout: Path) -> Path:
    """The set's Python. The hand-out's requirements must accept the torch that is there."""
    (conda, pip), python = SETS[name], folder / name / "bin" / "python"
    if not python.exists():
        options = ["-y", "-p", folder / name, "-c", "conda-forge"]
        call("micromamba", "create", *options, "pip", *conda.split())
    torch = call(python, "-c", _VERSIONS, "torch").split()[-1]
    keep = [f"torch=={torch}", *pip.split(), *INSTRUCTORS_ONLY]
    call(python, "-m", "pip", "install", "-r", "requirements.txt", *keep, cwd=handout)
    call(python, "-m", "pip", "uninstall", "-y", "trpo-lab-handout")  # Colab never installs it
    return python


def worked(python: Path, handout: Path, on_colab: bool) -> Path:
    """Run the whole lesson with the answers filled in. Returns what its last cell makes."""
    book = notebooks(open_course(), "blank")["trpo"]
    solved = {cell.id: cell.source for cell in notebooks(open_course(), "solved")["trpo"].cells}
    for cell in book.cells:
        if cell.metadata.get("nbgrader", {}).get("solution") and cell.cell_type == "code":
            cell.source = solved[cell.id]
    saved, folder = handout / "lab" / "trpo.ipynb", handout / "lab"
    if on_colab:  # the notebook is in Drive, and the zip is all that the kernel has
        saved, folder = handout.with_name("drive.ipynb"), handout.with_name("content")
        folder.mkdir()
        shutil.copy(handout.with_suffix(".zip"), folder)
        handout = folder / handout.name
    write_atomic(saved, nbformat.writes(book))
    if on_colab:
        book.cells.insert(0, nbformat.v4.new_code_cell(COLAB.format(book=str(saved))))
    running = saved.with_name(".running.ipynb")
    write_atomic(running, nbformat.writes(book))
    call(python, "-c", _RUN, running, folder)
    outputs = [o for cell in nbformat.read(running, 4).cells for o in cell.get("outputs", [])]
    complaints = [output.text for output in outputs if output.get("name") == "stderr"]
    assert not complaints, complaints
    assert "100 / 100" in "".join(output.get("text", "") for output in outputs), outputs[-1]
    return handout / "submission.zip"


def graded(python: Path, submission: Path, root: Path) -> None:
    """By `grade`, beside a notebook of release 0.1.0; and on Linux, by Gradescope's script."""
    for student, file in (
        ("new", submission),
        ("old", kit.HOME / "tests/released/class/ann/trpo.ipynb"),
    ):
        write_atomic(root / "class" / student / file.name, file.read_bytes())
    call(python, "-m", "trpo_lab", "grade", root / "class", "--out", root / "out", cwd=kit.HOME)
    with (root / "out" / "grades.csv").open(encoding="utf-8") as table:
        rows = [(row["total"], row["note"]) for row in csv.DictReader(table)]
    assert rows == [("100", "")] * 2, rows
    if sys.platform == "linux":
        call(python, "-m", "trpo_lab", "gradescope", root / "source.zip", cwd=kit.HOME)
        shutil.unpack_archive(root / "source.zip", root / "source")
        shutil.unpack_archive(submission, root / "submission")
        script = shutil.copy(root / "source" / "run_autograder", root)
        call(shutil.which("bash"), script, TRPO_LAB_VENV=str(python.parent.parent))
        results = json.loads((root / "results" / "results.json").read_bytes())
        assert results["score"] == 100, results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=[*SETS, "here"])
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the environments here")
    args = parser.parse_args()
    for name in args.sets:
        with tempfile.TemporaryDirectory() as temporary:
            root = Path(temporary).resolve()
            handout, python = root / "handout", Path(sys.executable)
            release(open_course(), handout)
            if name != "here":
                python = installed(name, (args.keep or root).resolve(), handout)
            print(f"{name}: {call(python, '-c', _VERSIONS, *_LIBRARIES).strip()}", flush=True)
            start = perf_counter()
            submission = worked(python, handout, on_colab=name == "colab")
            print(f"  the lesson runs, and hands in 100 points: {perf_counter() - start:.0f} s")
            if name != "colab":
                assert "8 passed" in call(python, "-m", "pytest", "autograder", cwd=handout)
                print("  pytest autograder passes")
            graded(python, submission, root)
            print("  the instructor's graders give 100 points", flush=True)


if __name__ == "__main__":
    main()
