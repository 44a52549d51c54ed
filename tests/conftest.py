import os
import shutil

import pytest
import torch
from helpers import BLANK_NOTEBOOK, BLANK_PACKAGE, ROOT, write

from solutions.tasks import TASKS
from trpo_lab import load_functions
from trpo_lab.functions import record_of
from trpo_lab.homework.answers.load import load

for name in [name for name in os.environ if name.startswith("TRPO_LAB")]:
    del os.environ[name]
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)


@pytest.fixture(scope="session")
def fns():
    return load_functions(solutions=True)


@pytest.fixture(scope="session")
def every():
    """The reference answer to each exercise of each chapter."""
    return record_of({name: load(task.answer()) for name, task in TASKS.items()})


@pytest.fixture
def checkout(tmp_path):
    """A fresh copy of the kit, with blank exercises, in an awkward path."""
    root = tmp_path / "mon dépôt"
    for name in ("trpo_lab", "solutions", "autograder", "docs"):
        shutil.copytree(ROOT / name, root / name)
    for name in ("pyproject.toml", "requirements.txt", "LICENSE", "README.md"):
        shutil.copy(ROOT / name, root)
    shutil.copytree(ROOT / "lab", root / "lab", ignore=shutil.ignore_patterns(".*"))
    return write(root, {"lab/trpo.ipynb": BLANK_NOTEBOOK, "trpo_lab/exercises.py": BLANK_PACKAGE})
