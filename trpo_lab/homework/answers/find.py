"""Choosing, for each exercise, the answer that a file or a folder means."""

import ast
import os
import re
import sys
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from trpo_lab import kit
from trpo_lab.errors import LabError
from trpo_lab.homework.answers.document import Document
from trpo_lab.homework.answers.statements import Statement

CLUTTER = {"__MACOSX", "__pycache__", "site-packages", "node_modules", "venv"}
KIT_FOLDERS = {"solutions", "autograder", "tests", "benchmarks", "docs", "runs", "build"}
NOT_CODE = {".md", ".rst", ".toml", ".csv", ".npz", ".png", ".gif", ".jpg", ".pyc", ".log"}
# What the package held in release 0.1.0, and may hold no longer.
_FORMERLY = """
    answers checks advantages critics envs heads metrics networks observations pendulum policies
    rollouts updates
""".split()  # noqa: SIM905
_LIBRARIES = {*sys.stdlib_module_names, "torch", "numpy", "scipy"}


@dataclass
class Answer:
    """The code of one answer as plain data: no part of it has been run."""

    exercise: str
    origin: str
    # Module name ("" for the answer's own) -> its statements as (where, line, text).
    modules: dict[str, list[tuple[str, int, str]]]
    syntax_error: str = ""
    file: str = ""


@dataclass
class Found:
    """What a file or folder holds."""

    # Exercise -> its different filled-in answers, the one to use first.
    attempts: dict[str, list[Answer]] = field(default_factory=dict)
    seen: set[str] = field(default_factory=set)  # exercises that are defined, if only as stubs
    passed_over: dict[str, str] = field(default_factory=dict)  # exercise -> a script with it too
    repairs: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    stamps: list[str] = field(default_factory=list)  # the rubrics that its files came with

    def answers(self) -> dict[str, Answer]:
        return {name: attempts[0] for name, attempts in self.attempts.items()}


def find_answers(path: Path, exercises: Collection[str]) -> Found:
    """Search a notebook, a script or a folder."""
    if path.is_dir():
        return find_in(files_under(path), path, exercises)
    if not path.is_file():
        raise LabError(f"There is no file or folder {path}.")
    return find_in([path], path.parent, exercises)


def files_under(folder: Path) -> list[Path]:
    """A folder's files, without links, clutter, or the parts of a copy of the lab that are ours."""
    found = []
    for parent, folders, names in os.walk(folder):
        skip = CLUTTER | KIT_FOLDERS if "trpo_lab" in folders else CLUTTER
        folders[:] = [f for f in folders if f not in skip and not f.startswith(".")]
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            if path.is_file() and not path.is_symlink() and not _is_ours(path):
                found.append(path)
    return sorted(found)


def _is_ours(path: Path) -> bool:
    """A file of this package, in any of its releases, that students do not write in."""
    for parent in path.parents:
        if parent.name == "trpo_lab":
            top = path.relative_to(parent).parts[0]
            known = (kit.ROOT / "trpo_lab" / top).exists() or top.removesuffix(".py") in _FORMERLY
            return known and top != "exercises.py"
    return False


def find_in(files: list[Path], root: Path, exercises: Collection[str]) -> Found:
    """A filled-in notebook cell is preferred to a function in a script."""
    found, documents = Found(), []
    any_exercise = rf"\b({'|'.join(exercises)})\s*[(=]"
    for path in files:
        if len(files) == 1 or not (path.suffix.lower() in NOT_CODE or path.name == "__init__.py"):
            try:
                document = Document(
                    path, path.relative_to(root).as_posix(), exercises, any_exercise
                )
            except LabError as error:
                found.unreadable.append(str(error))
                continue
            found.stamps = sorted({*found.stamps, *document.stamps})
            if defined := set(filter(document.mentions, exercises)):
                documents.append(document)
                found.seen |= defined
                found.repairs += document.repairs
    for name in exercises:
        having = [d for d in documents if d.attempts(name)]
        having = [d for d in having if not d.has_only_begun(name)] or having
        notebooks = [d for d in having if d.is_notebook]
        if notebooks and (scripts := [d.name for d in having if not d.is_notebook]):
            found.passed_over[name] = scripts[0]
        distinct: dict[str, Answer] = {}
        for document in notebooks or having:
            for index in document.attempts(name):
                answer = _extract(document, index, name, root)
                code = [text for part in answer.modules.values() for _, _, text in part]
                distinct.setdefault(repr(code), answer)
        if distinct:
            found.attempts[name] = list(distinct.values())
    return found


def _extract(document: Document, index: int, exercise: str, root: Path) -> Answer:
    own = document.statements[index]
    parts = {"": document.needed_by(index, exercise)}
    _add_imported(parts, parts[""], document, root)
    errors = [s.error for part in parts.values() for s in part if s.error]
    modules = {name: [(s.where, s.line, s.text) for s in part] for name, part in parts.items()}
    origin = own.where if document.is_notebook else f"{own.where}, line {own.line}"
    return Answer(exercise, origin, modules, errors[0] if errors else "", document.name)


def _add_imported(
    parts: dict[str, list[Statement]], statements: list[Statement], importer: Document, root: Path
) -> None:
    """Add what `statements` use of the student's own modules."""
    words = {word for s in statements for word in re.findall(r"\w+", s.text)}
    for name in sorted(_imported_names(statements)):
        path = None if name in parts else _own_module(name, importer.path, root)
        if path:
            try:
                module = Document(path, path.name, importer.exercises)
            except LabError:
                continue
            parts[name] = module.providing(words)
            _add_imported(parts, parts[name], module, root)


def _imported_names(statements: list[Statement]) -> set[str]:
    names = set()
    for node in (n for s in statements if s.node for n in ast.walk(s.node)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            names |= {node.module or ""} | {prefix + alias.name for alias in node.names}
    return {name for name in names if name and name.split(".")[0] not in _LIBRARIES}


def _own_module(name: str, importer: Path, root: Path) -> Path | None:
    root, solutions = root.resolve(), kit.HOME / "solutions"
    for base in importer.resolve().parents:
        path = base.joinpath(*name.split(".")).with_suffix(".py").resolve()
        in_kit = (base / "trpo_lab").is_dir() and name.split(".")[0] in KIT_FOLDERS
        allowed = path.is_relative_to(root) and not (in_kit or path.is_relative_to(solutions))
        if allowed and path.is_file() and not _is_ours(path):
            return path
    return None
