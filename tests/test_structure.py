"""The direction of imports, and what an installation holds."""

import ast
import re
import tomllib
import zipfile

from helpers import NO_DAMPING, ROOT, python, read_csv, script, write

import trpo_lab
from trpo_lab.metrics import GLOSSARY
from trpo_lab.settings import DEFAULTS
from trpo_lab_autograder.course.release import handout_files

# A module may import its own layer and those above it in this list.
LAYERS = [
    "errors functions files kit exercises settings presets __version__",
    "step",
    "pendulum envs networks heads observations policies rollouts advantages critics updates metrics",
    "train",
    "answers figures",
    "checks",
    "runs",
    "lesson cli __init__ __main__",
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names.split()}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    for path in (ROOT / "trpo_lab").rglob("*.py"):
        level = LEVEL.get(path.relative_to(ROOT / "trpo_lab").parts[0].removesuffix(".py"))
        assert level is not None, f"give {path} a layer"
        for name in imports_of(path):
            top, _, rest = name.partition(".")
            assert not re.search("solutions|autograder|nbgrader|jupytext", top), (path, name)
            assert top != "matplotlib" or path.parent.name == "figures", (path, name)
            assert top != "trpo_lab" or LEVEL[rest.split(".")[0]] <= level, (path, name)


def test_the_handout_asks_for_the_same_versions_as_the_kit():
    kit, handout = (
        tomllib.loads(text.decode())["project"]["dependencies"]
        for text in ((ROOT / "pyproject.toml").read_bytes(), handout_files()["pyproject.toml"])
    )
    assert set(handout) <= set(kit)
    assert (
        handout_files()["requirements.txt"].split()[0] in (ROOT / "requirements.txt").read_bytes()
    )


def test_help_imports_no_torch():
    code = "import sys; from trpo_lab.cli import build_parser; build_parser().format_help(); print(*sys.modules)"
    assert not {"torch", "numpy", "matplotlib", "nbgrader"} & set(python("-c", code).split())


def test_every_public_name_setting_and_metric_is_in_the_manual():
    manual = (ROOT / "docs/trainer.md").read_text(encoding="utf-8")
    assert [
        name for name in (*trpo_lab.__all__, *DEFAULTS, *GLOSSARY) if f"`{name}" not in manual
    ] == []
    assert all(callable(getattr(trpo_lab, name)) for name in trpo_lab.__all__)


def test_a_wheel_releases_and_grades_and_hides_its_own_solutions(checkout, tmp_path):
    python("-c", "from setuptools import build_meta; build_meta.build_wheel('dist')", cwd=checkout)
    site = tmp_path / "site-packages"
    with zipfile.ZipFile(next((checkout / "dist").glob("*.whl"))) as wheel:
        assert all(name.startswith("trpo_lab") for name in wheel.namelist())
        wheel.extractall(site)
    peek = f"def cg(*a, **k):\n    import os\n    print(os.listdir({str(site / 'trpo_lab_solutions')!r}))"
    write(tmp_path / "class", {"ann/a.py": script(fvp_autograd=NO_DAMPING, cg=peek)})
    python("-m", "trpo_lab", "release", "handout", cwd=tmp_path, PYTHONPATH=str(site))
    output = python(
        "-m", "trpo_lab", "grade", "class", "--out", "out", cwd=tmp_path, PYTHONPATH=str(site)
    )
    assert (tmp_path / "handout/LICENSE").read_bytes().startswith(b"MIT")
    assert read_csv(tmp_path / "out/grades.csv")[0]["total"] == "74"
    page = (tmp_path / "out/feedback/ann.html").read_text(encoding="utf-8")
    assert "NO SANDBOX" in output or "exercises.py" not in page
