"""IPython itself runs a notebook's magics, but for those that reach outside or only take time."""

import importlib
import re
import shlex
from pathlib import Path
from types import ModuleType
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.core.pylabtools import import_pylab
from IPython.utils.text import SList
from traitlets.config import Config

from .modules import Finder

_IGNORED = "pip conda matplotlib load debug pdb bash sh script sx system ! store"


class Shell(InteractiveShell):
    def system(self, command: str) -> None:  # type: ignore[override]
        """A shell line is never run: the grade must not depend on the grader's programs."""

    def getoutput(self, *args: Any, **kwargs: Any) -> SList:
        return SList()

    def enable_gui(self, gui: Any = None) -> None:
        """There is no window."""


def new_shell(main: ModuleType, finder: Finder) -> InteractiveShell:
    def ignored(line: str, cell: str = "") -> None:
        return None

    def writefile(line: str, cell: str) -> None:
        path = Path(_words(line)[0]).resolve()
        if not path.is_relative_to(finder.root):  # such as Colab's /content
            path = Path(path.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a" if {"-a", "--append"} & {*line.split()} else "w", encoding="utf-8") as f:
            f.write(cell.rstrip("\n") + "\n")
        importlib.invalidate_caches()

    def run(line: str) -> None:
        name = _words(shell.var_expand(line))[0]
        path = next(filter(Path.is_file, map(Path, (name, f"{name}.py"))), None)
        stem = Path(name.replace("\\", "/")).stem
        document = finder.work.module(stem)
        if path and path.suffix != ".ipynb":
            document = finder.script(path.resolve())
        if document is None:
            raise FileNotFoundError(f"%run: {name} was not handed in")
        if "-i" in line.split() or name.endswith(".ipynb"):
            return finder.run(document, vars(main))
        scope = {"__name__": stem if "-n" in line.split() else "__main__", "__file__": name}
        finder.run(document, scope)
        vars(main).update({key: x for key, x in scope.items() if not key.startswith("__")})

    def timeit(line: str, cell: str = "") -> Any:
        """Once, and only if its result is wanted."""
        options = re.match(r"(-[nrp] *\d+ +|-[a-z]+ +)*", line)
        assert options
        return timer(f"-o -q -n1 -r1 {line[options.end() :]}") if "o" in options[0] else None

    def pylab(line: str) -> None:
        import_pylab(vars(main), "--no-import-all" not in line)

    Shell.clear_instance()
    kept = dict(vars(main))
    shell = Shell.instance(user_module=main, config=Config({"HistoryManager": {"enabled": False}}))
    vars(main).pop("_", None)  # IPython's empty one would be taken for the student's own
    vars(main).update(kept)
    timer: Any = shell.find_line_magic("timeit")
    magics: dict[str, Any] = dict.fromkeys(_IGNORED.split(), ignored)
    magics |= {"writefile": writefile, "file": writefile, "run": run}
    for name, magic in (magics | {"timeit": timeit, "pylab": pylab}).items():
        shell.register_magic_function(magic, "line_cell", name)
    return shell


def _words(line: str) -> list[str]:
    """A magic's arguments, without its options."""
    return [word.strip("'\"") for word in shlex.split(line, posix=False) if word[0] != "-"]
