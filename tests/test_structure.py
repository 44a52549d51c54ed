"""The direction of imports, and what an installation holds."""

import ast
import posixpath
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest
from helpers import COURSE, ROOT, python
from packaging.requirements import Requirement

import trpo_lab
from autograder.course import requirements
from autograder.course.release import handout_files
from autograder.rubric import tomllib
from trpo_lab.homework.answers import folders
from trpo_lab.rl.metrics import GLOSSARY
from trpo_lab.settings import DEFAULTS

# A module may import its own layer and those before it. The longest name that fits counts.
LAYERS = [
    "trpo_lab.errors trpo_lab.functions trpo_lab.files trpo_lab.kit trpo_lab.exercises",
    "trpo_lab.settings trpo_lab.presets trpo_lab.__version__",
    "trpo_lab.rl",
    "trpo_lab.step",
    "trpo_lab.methods",
    "trpo_lab.parts trpo_lab.train",
    "trpo_lab.homework trpo_lab.figures",
    "trpo_lab.runs",
    "trpo_lab.lesson trpo_lab",
    "solutions",
    "autograder.rubric autograder.archives autograder.replay",
    "autograder.isolation",
    "autograder.grading",
    "autograder.assess",
    "autograder.course",
    "autograder",
    "trpo_lab.cli trpo_lab.__main__",
    "solutions.chapters",  # notebooks, which nothing imports
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names.split()}
OURS = ("trpo_lab", "autograder", "solutions")
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in OURS
    for path in (ROOT / package).rglob("*.py")
}


def level_of(name):
    return LEVEL[max((key for key in LEVEL if f"{name}.".startswith(f"{key}.")), key=len)]


def imports_of(module, source):
    """Relative imports, imports inside functions, and modules that are named in strings."""
    package = module if MODULES[module].name == "__init__.py" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            words = re.findall(r"\w+(?:\.\w+)+", node.value)
            named = [*words, *(f"{package}.{word}" for word in words)]
            is_prose = " " in node.value and "import " not in node.value or "\n" in node.value
            yield from (name for name in named if name in MODULES and not is_prose)


def upward_imports(module, source):
    names = [name for name in imports_of(module, source) if name.partition(".")[0] in OURS]
    return [name for name in names if level_of(name) > level_of(module)]


def test_imports_point_one_way_and_make_no_cycle():
    graph = {}
    for module, path in MODULES.items():
        assert upward_imports(module, path.read_bytes()) == [], module
        names = set(imports_of(module, path.read_bytes()))
        graph[module] = {n if n in MODULES else n.rpartition(".")[0] for n in names} & set(MODULES)
        graph[module] -= {module, "trpo_lab"}  # whose own imports are lazy
        tops = {name.partition(".")[0] for name in names}
        assert not any(top.startswith("trpo_lab_") for top in tops), module
        assert "matplotlib" not in tops or module.startswith("trpo_lab.figures"), module
        assert not tops & {"nbgrader", "jupytext"} or module.startswith("autograder.course"), module
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES) > 50


@pytest.mark.parametrize(
    ("module", "source"),
    [
        ("trpo_lab.runs.launch", "kit.load('autograder.grading')"),
        ("solutions.task", "import_module('autograder.rubric')"),
        ("autograder.rubric", "def f():\n  from .course import folder"),
        ("autograder.grading", "BOOT = 'from trpo_lab.cli import main'"),
    ],
)
def test_a_hidden_upward_import_is_seen(module, source):
    assert upward_imports(module, source)


def test_the_algorithm_loads_nothing_beyond_it():
    code = """import sys
from solutions import exercises
from trpo_lab.functions import TRPO_NEEDS, Functions
from trpo_lab.train import Settings, Trainer
fns = Functions(*(getattr(exercises, name) for name in TRPO_NEEDS))
Trainer("CartPole-v1", fns, Settings()).iterate()
print(*sys.modules)"""
    loaded = set(python("-c", code).split())
    assert "trpo_lab.step" in loaded
    assert not loaded & {"trpo_lab.methods", "trpo_lab.homework", "matplotlib", "nbgrader"}


def test_the_handout_asks_for_the_kits_libraries_and_imports_no_other():
    files = handout_files(COURSE)
    ours, theirs = (
        tomllib.loads(text.decode())["project"]["dependencies"]
        for text in ((ROOT / "pyproject.toml").read_bytes(), files["pyproject.toml"])
    )
    assert set(theirs) < set(ours)
    assert "==2" not in str(theirs) + files["requirements.txt"].decode()
    shipped = [m for m, path in MODULES.items() if path.relative_to(ROOT).as_posix() in files]
    tops = {
        name.partition(".")[0] for m in shipped for name in imports_of(m, MODULES[m].read_bytes())
    }
    assert not tops & {"jinja2", "jupytext", "pyseccomp", "solutions"} and "torch" in tops
    assert not tops & {"markdown_it", "mdit_py_plugins", "latex2mathml", "nh3"}


def test_the_kit_pins_torch_on_linux_alone():
    pin = Requirement(requirements.tested_torch())
    machines = [("linux", "3.10"), ("linux", "3.15"), ("darwin", "3.12"), ("win32", "3.12")]
    pinned = [pin.marker.evaluate({"sys_platform": x, "python_version": v}) for x, v in machines]
    assert pinned == [True, False, False, False]


def test_every_link_of_the_handout_leads_to_a_file_in_it():
    files = handout_files(COURSE)
    pages = {name: x.decode() for name, x in files.items() if name.endswith((".md", ".ipynb"))}
    links = {
        posixpath.normpath(posixpath.join(name, "..", link))
        for name, text in pages.items()
        for link in re.findall(r"\]\((?!https:)([\w./]+)", text)
    }
    assert {"docs/students.md", "docs/trainer.md", "trpo_lab/step.py"} <= links <= set(files)


def test_help_imports_no_torch():
    code = "import sys; from trpo_lab.cli import build_parser; build_parser().format_help(); print(*sys.modules)"
    assert not {"torch", "numpy", "matplotlib", "nbgrader"} & set(python("-c", code).split())


def test_every_public_name_setting_and_metric_is_in_the_manual():
    manual = (ROOT / "docs/trainer.md").read_text(encoding="utf-8")
    assert [
        name for name in (*trpo_lab.__all__, *DEFAULTS, *GLOSSARY) if f"`{name}" not in manual
    ] == []
    assert all(callable(getattr(trpo_lab, name)) for name in trpo_lab.__all__)


def test_every_part_of_the_package_is_known_as_ours_in_a_students_copy():
    parts = {path.stem for path in (ROOT / "trpo_lab").iterdir()} - {"exercises", "__pycache__"}
    assert parts <= set(folders.OURS)
