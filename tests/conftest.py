import os
import shutil

import pytest
import torch
from helpers import ROOT, SOLUTIONS

from trpo_lab import kit, load_functions

for package in ("autograder", "solutions"):  # this checkout's, whatever is installed
    kit.load(package)
for name in [name for name in os.environ if name.startswith("TRPO_LAB")]:
    del os.environ[name]
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)


def pytest_collection_modifyitems(items):
    """Start the two longest tests first, one on each of two workers."""
    for place, word in ((0, "runs_through"), (len(items) // 2, "generate_to_export")):
        for item in [item for item in items if word in item.name]:
            items.remove(item)
            items.insert(place, item)


@pytest.fixture(scope="session")
def fns():
    return load_functions(solutions=True)


@pytest.fixture
def checkout(tmp_path):
    """A fresh copy of the kit, with blank exercises, in an awkward path."""
    root = tmp_path / "mon dépôt"
    for name in ("trpo_lab", "solutions", "autograder"):
        shutil.copytree(ROOT / name, root / name)
    (root / "lab").mkdir()
    shutil.copy(ROOT / "pyproject.toml", root)
    shutil.copy(ROOT / "LICENSE", root)
    shutil.copy(ROOT / "README.md", root)
    shutil.copy(SOLUTIONS / "blank/trpo.ipynb", root / "lab")
    shutil.copy(SOLUTIONS / "blank/exercises.py", root / "trpo_lab")
    return root
