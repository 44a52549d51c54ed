"""How `import` finds the student's own modules during a replay, and what it makes inert."""

import os
import sys
from collections.abc import Callable, Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

from trpo_lab.homework.answers.cells import Cell, Document, python_text
from trpo_lab.homework.answers.folders import OURS, name_in, path_in
from trpo_lab.homework.answers.work import Work

from .inert import THE_LABS, inert_spec

RunFile = Callable[[Document, dict[str, Any]], None]


class Finder(MetaPathFinder):
    """A module is found in any of the student's folders, as a platform may have moved it."""

    def __init__(self, work: Work, root: Path, run: RunFile, drawing: bool) -> None:
        self.work, self.root, self.run = work, root, run
        self.served: list[str] = []
        self.inert = (*THE_LABS, "ipynb")  # the last is a way to import notebooks
        if not (drawing and PathFinder.find_spec("matplotlib")):
            self.inert += ("matplotlib", *["seaborn"] * bool(PathFinder.find_spec("seaborn")))
        names = [*work.files, *(document.name for document in work.documents)]
        folders = {folder for name in names for folder in PurePosixPath(name).parents}
        self.folders = [str(path_in(root, str(folder))) for folder in sorted(folders)]

    def install(self) -> None:
        """In place of an earlier file's finder, and of what that has imported."""
        remove_finder()
        if any(top in sys.modules for top in self.inert):
            _forget(list(filter(self.is_inert, sys.modules)))
        libraries = [entry for entry in sys.path if entry and str(self.root) not in entry]
        first = next((i for i, entry in enumerate(libraries) if entry.endswith("-packages")), 0)
        sys.path[:] = [*libraries[:first], "", *libraries[first:], *self.folders]  # as IPython
        sys.meta_path.insert(0, self)

    def is_inert(self, name: str) -> bool:
        return any(name == top or name.startswith(f"{top}.") for top in self.inert)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: Any = None
    ) -> ModuleSpec | None:
        spec = self._find(name, path)
        self.served += [name] * bool(spec)
        return spec

    def _find(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        package, _, last = name.rpartition(".")
        if self.is_inert(name):
            book = self.work.module(last) if package.startswith("ipynb.fs.") else None
            return ModuleSpec(name, _Tolerant(self, book)) if book else inert_spec(name)
        is_theirs = package == "trpo_lab" and last not in OURS
        if is_theirs:
            homes = [os.path.join(folder, "trpo_lab") for folder in self.folders]  # noqa: PTH118
            path = [*homes, *self.folders, str(Path.cwd())]
        spec = PathFinder.find_spec(name, path)
        if spec and str(spec.origin).startswith(str(self.root)) and str(spec.origin)[-3:] == ".py":
            spec.loader = _Tolerant(self)
        elif spec is None and (document := self.work.module(name)):
            return ModuleSpec(name, _Tolerant(self, document))
        elif spec is None and is_theirs:
            raise ModuleNotFoundError(f"trpo_lab/{last}.py was not handed in", name=name)
        elif not is_theirs:
            return None
        return spec

    def script(self, path: Path) -> Document:
        """As it is now: a cell may have written it."""
        name = name_in(self.root, path) if path.is_relative_to(self.root) else path.name
        return Document(name, [Cell(name, python_text(path.read_bytes()))])


class _Tolerant(Loader):
    """A mistake in one function of a module leaves the others usable."""

    def __init__(self, finder: Finder, document: Document | None = None) -> None:
        self.finder, self.document = finder, document

    def exec_module(self, module: ModuleType) -> None:
        document = self.document or self.finder.script(Path(str(module.__file__)))
        self.finder.run(document, vars(module))


def remove_finder() -> None:
    for finder in [finder for finder in sys.meta_path if isinstance(finder, Finder)]:
        sys.meta_path.remove(finder)
        _forget(finder.served)


def _forget(names: list[str]) -> None:
    for name in names:
        sys.modules.pop(name, None)
        package, _, last = name.rpartition(".")
        getattr(sys.modules.get(package), "__dict__", {}).pop(last, None)
