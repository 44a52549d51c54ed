"""One student's work: the files that hold answers, and those that these refer to."""

import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePosixPath

from trpo_lab.errors import LabError
from trpo_lab.homework.answers.cells import (
    LESSON,
    MAX_FILE_BYTES,
    NOTEBOOK,
    STAMP,
    Document,
    read_documents,
)
from trpo_lab.homework.answers.folders import OURS, Files, contents, files_under, name_in

MAX_DATA_BYTES = 8_000_000  # of the files that a notebook refers to, other than notebooks
MAX_GATHERED = 200
ROOM = f"there is room for {MAX_GATHERED} files, of {MAX_DATA_BYTES // 10**6} MB in all"
NOT_CODE = {".md", ".rst", ".toml", ".csv", ".npz", ".png", ".gif", ".jpg", ".pyc", ".log"}
_LOADS = re.compile(r"\bimport\b|\.ipynb|^\s*([%!]|run |cd )|= *[%!]")
_QUOTED = re.compile(r"""(?<!")"[^"\n]{1,200}"(?!")|'[^'\n]{1,200}'""")


@dataclass
class Work:
    documents: list[Document] = field(default_factory=list)  # the files that hold code
    candidates: list[int] = field(default_factory=list)  # those of them that may hold an answer
    files: Files = field(default_factory=dict)  # all but notebooks, as far as the code names them
    repairs: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)

    @property
    def stamps(self) -> list[str]:
        """The rubrics that its files came with."""
        return sorted({stamp for d in self.documents for stamp in STAMP.findall(d.text)})

    def add(self, document: Document) -> None:
        self.candidates.append(len(self.documents))
        self.documents.append(document)

    def module(self, name: str) -> Document | None:
        """What `import name` may mean, wherever the file has ended up."""
        path = "/" + name.lower().replace(".", "/")
        if path.startswith("/trpo_lab/"):
            path = path.removeprefix("/trpo_lab")
            if path.split("/")[1] in OURS:
                return None
        endings = (f"{path}.py", f"{path}/__init__.py", f"{path}.ipynb")
        fits = [d for d in self.documents if f"/{d.name.lower()}".endswith(endings)]
        return min(fits, key=lambda d: (d.kind == NOTEBOOK, len(d.name)), default=None)


def read_work(files: Files, exercises: Collection[str], only: str = "") -> Work:
    """`only` is the one file whose answers count."""
    work, documents, errors = Work(), {}, {}
    for name, data in sorted(files.items()):
        if name == only or PurePosixPath(name).suffix.lower() not in NOT_CODE:
            try:
                documents[name] = read_documents(name, data, exercises)
            except LabError as error:
                if only in ("", name) and not name.endswith("__init__.py"):
                    errors[name] = str(error)
    names = "|".join(exercises)

    def may_answer(document: Document) -> bool:
        is_python = document.kind == NOTEBOOK or ".py" in document.name.lower()
        return bool(
            re.search(rf"\b({names})\b" if is_python else rf"def ({names})\(", document.text)
        )

    mains = [name for name in documents if only in ("", name) and may_answer(documents[name][0])]
    for name in _referred_to(mains, files, lambda name: documents.get(name, []), moved=True):
        for document in documents.get(name, []):
            work.add(document) if name in mains else work.documents.append(document)
        if not any(document.kind == NOTEBOOK for document in documents.get(name, [])):
            work.files[name] = files[name]
    # A file that the code names need not be code itself.
    data_files = {name for name in work.files if not re.search(r"\.ipynb|exercises\.py", name)}
    work.unreadable = [why for name, why in errors.items() if name not in data_files]
    room = MAX_DATA_BYTES
    for name in sorted(work.files, key=lambda name: len(files[name])):
        if (room := room - len(files[name])) < 0:
            del work.files[name]
            work.repairs.append(f"{name}: left out; there is room for {MAX_DATA_BYTES:,} bytes")
    return work


def _referred_to(
    mains: list[str], names: Iterable[str], read: Callable[[str], list[Document]], moved: bool
) -> list[str]:
    """`mains`, the files that their code mentions, those that these do, and so on.

    A file in another folder is mentioned by that folder's name; if it may have `moved`, by its own.
    """
    near = {"trpo_lab", *(part for name in mains for part in PurePosixPath(name).parent.parts)}
    others = {}
    for name in set(names) - set(mains):
        path = PurePosixPath(name)
        folder = _words(" ".join(part for part in path.parent.parts if part not in near))
        others[name] = folder, _words(path.stem) if moved or not folder else set()
    found, new, loaded, quoted = [], mains, set[str](), set[str]()
    while new:
        found += new
        cells = [cell for name in new for document in read(name) for cell in document.cells]
        for text in (cell.text for cell in cells if cell.kind != LESSON):
            loaded |= _words(" ".join(filter(_LOADS.search, text.split("\n"))))
            quoted |= _words(" ".join(_QUOTED.findall(text)))
        # A copy of the notebook is easily named by chance, so a notebook must be loaded.
        known = {True: loaded, False: loaded | quoted}
        new = sorted(n for n in others if any(x and x <= known[".ipynb" in n] for x in others[n]))
        for name in new:
            del others[name]
    return found


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def gather(
    mains: list[Path],
    root: Path,
    exercises: Collection[str],
    but: Collection[str] = (),
    too_much: list[str] | None = None,
) -> Files:
    """These files, and the others under `root` that they refer to, `but` those with these names.

    A list given as `too_much` collects those for which there is no room.
    """
    nearby = [path for path in islice(files_under(root), 10_000) if path.name not in but]
    paths = {name_in(root, path): path for path in (*nearby, *mains)}
    files: Files = {}

    def read(name: str) -> list[Document]:
        fits = paths[name].stat().st_size <= MAX_DATA_BYTES and len(files) < MAX_GATHERED
        if paths[name] in mains or fits:
            files[name] = contents(paths[name])
        elif too_much is not None:
            too_much.append(name)
        try:
            return read_documents(name, files.get(name, b""), exercises)
        except LabError:
            return []

    _referred_to([name_in(root, path) for path in mains], paths, read, moved=False)
    return files


def work_at(path: Path, exercises: Collection[str]) -> Work:
    """Of a folder; or of a notebook or a script, with the files beside it that it refers to."""
    if path.is_dir():
        paths = [file for file in files_under(path) if file.stat().st_size <= MAX_FILE_BYTES]
        return read_work({name_in(path, file): file.read_bytes() for file in paths}, exercises)
    if not path.is_file():
        raise LabError(f"There is no file or folder {path}.")
    path = path.absolute()
    in_lab = path.parent.name in ("lab", "trpo_lab")
    root = path.parent.parent if in_lab else path.parent
    return read_work(gather([path], root, exercises), exercises, only=name_in(root, path))
