"""The written answers that prove a check fair: right.py and wrong.py in each task's folder.

In wrong.py, a function's name up to any `__` is the diagnosis that it should get; `other__...` is
a mistake that the check was not told about.
"""

import ast
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from solutions.tasks import TASKS
from trpo_lab.homework.answers.find import Answer
from trpo_lab.homework.answers.source import Source


@dataclass(frozen=True)
class Variant:
    name: str
    answer: Answer

    @property
    def label(self) -> str:
        return self.name.partition("__")[0]

    @property
    def source(self) -> str:
        return "\n\n".join(text for _, _, text in self.answer.modules[""]) + "\n"


def variants(kind: str, exercises: Collection[str] = TASKS) -> list[Variant]:
    """The "right" or the "wrong" ones, each as an answer to its exercise."""
    found = []
    paths = sorted(Path(__file__).parent.glob(f"tasks/*/{kind}.py"))
    for path in (path for path in paths if path.parent.name in exercises):
        exercise = path.parent.name
        source = Source.read(path, TASKS)
        for statement in source.statements:
            node = statement.node
            if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
                code = [
                    (s.cell.where, s.line, s.text.replace(f"def {node.name}(", f"def {exercise}("))
                    for s in source.providing({node.name})
                ]
                found.append(Variant(node.name, Answer(exercise, path.name, {"": code})))
    return found
