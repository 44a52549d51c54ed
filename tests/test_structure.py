"""The direction of imports, and what an installation holds."""

import ast
import re
import tomllib

from helpers import COURSE, ROOT, python

import trpo_lab
from autograder.course.release import handout_files
from trpo_lab.metrics import GLOSSARY
from trpo_lab.settings import DEFAULTS

# A module may import its own layer and those above it in this list.
LAYERS = [
    "errors functions files kit exercises settings presets __version__ homework",
    "step",
    "pendulum envs networks heads observations policies rollouts advantages critics updates metrics",
    "train",
    "answers figures",
    "checks",
    "runs",
    "lesson cli __init__ __main__ load_functions run test_once",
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
            assert not re.search("solutions|nbgrader|jupytext", top), (path, name)
            assert top != "autograder" or path.parent.name == "cli", (path, name)
            assert top != "matplotlib" or path.parent.name == "figures", (path, name)
            assert top != "trpo_lab" or LEVEL[rest.split(".")[0]] <= level, (path, name)


def test_the_handout_asks_for_the_same_versions_as_the_kit():
    kit, handout = (
        tomllib.loads(text.decode())["project"]["dependencies"]
        for text in (
            (ROOT / "pyproject.toml").read_bytes(),
            handout_files(COURSE)["pyproject.toml"],
        )
    )
    assert set(handout) <= set(kit)
    assert (
        handout_files(COURSE)["requirements.txt"].split()[0]
        in (ROOT / "requirements.txt").read_bytes()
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
