"""The students' hand-out, and the check that it gives nothing away."""

import io
import json
import re
import zipfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from string import Template

from trpo_lab import __version__, kit
from trpo_lab.answers.cells import source_of
from trpo_lab.errors import LabError
from trpo_lab.files import require_empty, write_atomic
from trpo_lab.functions import EXERCISES

from ..rubric import DEFAULT, read_rubric
from .reports import TEMPLATES

Files = dict[str, bytes]
SOLUTIONS = kit.folder("solutions")
TORCH = "torch==2.13.0"
LIBRARIES = [
    "gymnasium>=1.1,<2",
    "numpy>=1.26,<3",
    "matplotlib>=3.8,<4",
    "tqdm>=4.66,<5",
    "pillow>=10.1",
]


def read_files(folder: Path, prefix: str, *patterns: str) -> Files:
    paths = sorted(path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
    return {f"{prefix}/{p.relative_to(folder).as_posix()}": p.read_bytes() for p in paths}


def package_files(rubric: Path | None) -> Files:
    """trpo_lab with blank stubs, and the public part of the autograder."""
    read_rubric(rubric)
    return (
        read_files(kit.ROOT / "trpo_lab", "trpo_lab", "*.py", "[a-z]*/*.py", "checks/data/*.json")
        | read_files(kit.folder("autograder"), "autograder", "*.py")
        | {
            "trpo_lab/exercises.py": (SOLUTIONS / "blank" / "exercises.py").read_bytes(),
            "autograder/rubric.toml": (rubric or DEFAULT).read_bytes(),
        }
    )


def handout_files(rubric: Path | None = None) -> Files:
    pyproject = Template((TEMPLATES / "student-pyproject.toml").read_text(encoding="utf-8"))
    needs = json.dumps(["torch>=2.13,<3", *LIBRARIES, "pytest>=8,<10"])
    files = package_files(rubric) | {
        "lab/trpo.ipynb": (SOLUTIONS / "blank" / "trpo.ipynb").read_bytes(),
        "README.md": (TEMPLATES / "student-README.md").read_bytes(),
        "LICENSE": _licence(),
        "pyproject.toml": pyproject.substitute(version=__version__, dependencies=needs).encode(),
        "requirements.txt": f"{TORCH}\njupyterlab>=4.7,<5\nipywidgets>=8.1,<9\n-e .\n".encode(),
    }
    if found := list(leaks(files)):
        raise LabError(f"Nothing was written, as the hand-out would leak: {'; '.join(found[:5])}.")
    return files


def _licence() -> bytes:
    if (kit.ROOT / "lab").is_dir():
        return (kit.ROOT / "LICENSE").read_bytes()
    return (metadata.distribution("trpo-lab").read_text("licenses/LICENSE") or "").encode()


def release(out: Path, with_solutions: bool = False, rubric: Path | None = None) -> Path:
    """Write the folder `out`, and a zip of it beside it, which is returned."""
    out = out.resolve()
    archive = out.with_name(out.name + ".zip")
    require_empty(out)
    if archive.exists():
        raise LabError(f"{archive} exists. Choose a new folder.")
    files = handout_files(rubric)
    if with_solutions:
        files["solutions/exercises.py"] = (SOLUTIONS / "exercises.py").read_bytes()
        files["solutions/trpo_solved.ipynb"] = _solved_without_model_answers()
    for name, content in files.items():
        write_atomic(out / name, content)
    write_atomic(archive, zipped({f"{out.name}/{name}": data for name, data in files.items()}))
    return archive


def zipped(files: Files) -> bytes:
    """The same bytes each time. Files that begin with #! are executable."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in sorted(files.items()):
            info = zipfile.ZipInfo(name, (2026, 1, 1, 0, 0, 0))
            info.create_system = 3
            info.external_attr = (0o100755 if content.startswith(b"#!") else 0o100644) << 16
            archive.writestr(info, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _solved_notebook() -> dict:
    return json.loads((SOLUTIONS / "trpo_solved.ipynb").read_bytes())


def is_written_answer(cell: dict) -> bool:
    return cell["cell_type"] == "markdown" and cell["metadata"].get("nbgrader", {}).get("solution")


def _solved_without_model_answers() -> bytes:
    notebook = _solved_notebook()
    for cell in filter(is_written_answer, notebook["cells"]):
        cell["source"] = "*Ask your instructor for the model answer.*"
    return json.dumps(notebook, indent=1).encode()


def leaks(files: Files) -> Iterator[str]:
    """Whatever in `files` a student must not have."""
    forbidden = dict(_forbidden_texts())
    for name, content in files.items():
        if re.search(r"(^|/)(\.git|solutions|course|specs|variants)/|secret|\.pyc$", name):
            yield f"{name} is for instructors"
        text = content.decode("utf-8", "replace")
        if name.endswith(".ipynb"):
            cells = json.loads(text)["cells"]
            text = "\n".join(source_of(cell) for cell in cells)
            if any(cell.get("outputs") for cell in cells):
                yield f"{name} has outputs"
        defined = re.findall(rf"^\s*def ({'|'.join(EXERCISES)})\(", text, re.MULTILINE)
        if len(defined) > text.count("# YOUR CODE HERE\n    raise NotImplementedError()"):
            yield f"{name} has a filled-in exercise"
        squeezed = _squeezed(text)
        yield from {f"{name} has {what}" for piece, what in forbidden.items() if piece in squeezed}


def _forbidden_texts() -> Iterator[tuple[str, str]]:
    reference = (SOLUTIONS / "exercises.py").read_text(encoding="utf-8")
    for body in re.findall(r"### BEGIN SOLUTION(.*?)### END SOLUTION", reference, re.DOTALL):
        lines = [_squeezed(line.partition("#")[0]) for line in body.splitlines()]
        yield from ((line, "a line of the reference") for line in lines if len(line) >= 22)
    for path in SOLUTIONS.glob("variants/*/*.py"):
        for function in path.read_text(encoding="utf-8").split("\n\n\ndef ")[1:]:
            if len(body := _squeezed(function.partition("):\n")[2])) >= 60:
                yield body, "a variant"
    for cell in filter(is_written_answer, _solved_notebook()["cells"]):
        yield _squeezed(source_of(cell))[:60], "a model answer"
    yield from (("BEGINSOLUTION", "a solution marker"), ("Markingnotes", "a marking note"))


def _squeezed(text: str) -> str:
    return "".join(text.split())
