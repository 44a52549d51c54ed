"""Cutting cells into top-level statements, so that an error spoils only its own."""

import ast
import re
import sys
import time
import warnings
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from trpo_lab.errors import LabError
from trpo_lab.homework.answers.cells import STANDBY, UNPARSABLE, Cell, as_call
from trpo_lab.homework.answers.names import Names, names_in

READING_SECONDS = 10  # of processor time, for a file; the lesson takes a hundredth of one
NOT_RUN = "a shell line, which the grader does not run"
_WRAPPERS = ("time", "capture", "prun")  # magics that only run the code that they are given
_BLOCK_START = re.compile(r"(?!(else|elif|except|finally)\b)[^\s#)\]}]")
_DEF = re.compile(r"^(?:def|class)\s+(\w+)", re.MULTILINE)
_NEVER_RUN = re.compile(r"[!?].*|[\w.]+\?\??|%?(pip|conda|matplotlib|timeit|config)( .*)?")
_MAGIC = re.compile(r"([\w, ]+=\s*)?[%!].*|(cd|run) [\w./].*")
_NEWER = re.compile(r"""f-string|\b(def|class) \w+\[|\btype \w+.* =|\bt["']|\bexcept \w+,""")
_TYPOGRAPHY = str.maketrans("\u00a0\u201c\u201d\u2018\u2019\u2212", " \"\"''-", "\u200b\ufeff")


@dataclass
class Statement:
    cell: Cell
    line: int
    text: str
    node: ast.stmt | None = None
    error: str = ""  # set, with no node, if it does not parse
    names: Names = field(default_factory=Names)

    @property
    def place(self) -> str:
        return f"{self.cell.where}, line {self.line}"


def statements_of(
    cells: Iterable[Cell], exercises: Collection[str], repairs: list[str]
) -> list[Statement]:
    reader = _Reader(exercises, time.thread_time() + READING_SECONDS)
    with warnings.catch_warnings():  # the parser's remarks on students' style
        warnings.simplefilter("ignore")
        return [s for c in cells for s in reader.read(c, [] if c.kind == STANDBY else repairs)]


@dataclass
class _Reader:
    exercises: Collection[str]
    deadline: float

    def read(self, cell: Cell, repairs: list[str]) -> Iterator[Statement]:
        if magic := re.match(r"\s*%%(\w*).*", cell.text):
            text = "\n" * magic[0].count("\n") + cell.text[magic.end() :]
            cell = replace(cell, text=text if magic[1] in _WRAPPERS else as_call(cell.text))
            if magic[1] in _WRAPPERS:
                return (yield from self.read(cell, repairs))
        lines = cell.text.split("\n")
        try:
            return (yield from self.parse(cell, lines, 0, repairs))
        except UNPARSABLE:
            pass
        starts = [
            i
            for i, line in enumerate(lines)
            if i == 0 or (_BLOCK_START.match(line) and not lines[i - 1].startswith("@"))
        ] + [len(lines)]
        done = 0
        for index, start in enumerate(starts[:-1]):
            if start >= done:
                found, done = self.block(cell, lines, starts[index : index + 31], repairs)
                yield from found

    def block(
        self, cell: Cell, lines: list[str], starts: list[int], repairs: list[str]
    ) -> tuple[list[Statement], int]:
        """The shortest run of lines that parses (strings may span blocks), and its end."""
        start, *ends = starts
        text = "\n".join(lines[start : ends[0]])
        name, errors = _DEF.search(text), []
        for end in ends:
            try:
                return self.parse(cell, lines[start:end], start, repairs), end
            except UNPARSABLE as error:
                errors.append(error)
            if name and end < len(lines) and _DEF.match(lines[end]):
                break
        line = min(start + (getattr(errors[0], "lineno", None) or 1), len(lines))
        problem = f"{cell.where}, line {line}: {getattr(errors[0], 'msg', 'cannot be parsed')}"
        repairs.append(f"{problem}; that statement was left out")
        shown = f"{problem}\n    {lines[line - 1].strip()[:200]}"
        if _NEWER.search(shown):
            version = ".".join(map(str, sys.version_info[:2]))
            shown += f"\nThis looks like the syntax of a newer Python. Here it is Python {version}."
        name = name or re.match(r"(\w+) *=", text)
        names = Names(binds={name[1]} if name else set())
        return [Statement(cell, start + 1, text, error=shown, names=names)], ends[0]

    def parse(
        self, cell: Cell, lines: list[str], offset: int, repairs: list[str]
    ) -> list[Statement]:
        """Parse, mending only lines that Python itself objects to."""
        lines = list(lines)
        mends: list[str] = []
        while True:
            self.keep_time(cell)
            try:
                tree = ast.parse("\n".join(lines))
                break
            except SyntaxError as error:
                row = min(error.lineno or 1, len(lines)) - 1
                if len(mends) > 50 or not (mend := _mend(lines, row, error)):
                    raise
                mends.append(f"{cell.where}, line {offset + row + 1}: {mend}")
        compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)  # finds what parsing does not
        found: list[Statement] = []
        for node in tree.body:
            self.keep_time(cell)
            if code := _wrapped_code(node):
                where = f"{cell.where}, cell at line {offset + node.lineno}"
                found += self.read(Cell(where, code, cell.kind), mends)
                continue
            line, text = _text_of(node, lines)
            for part in _each_import(ast.increment_lineno(node, offset) if offset else node):
                own = text if part is node else ast.unparse(part)
                names = names_in(part, own, self.exercises)
                found.append(Statement(cell, offset + line, own, part, names=names))
        repairs += mends
        return found

    def keep_time(self, cell: Cell) -> None:
        if time.thread_time() > self.deadline:
            raise LabError(f"{cell.where}: the code could not be read in {READING_SECONDS} s.")


def _mend(lines: list[str], row: int, error: SyntaxError) -> str:
    """Make Python of one line, and say how."""
    code = lines[row].strip()
    indent = lines[row][: len(lines[row]) - len(lines[row].lstrip())]
    if isinstance(error, IndentationError) and any("\t" in line for line in lines):
        lines[:] = [line.expandtabs(4) for line in lines]
        return "tabs read as four spaces"
    if re.match(r">>> |In \[\d+\]: ", code):
        from IPython.core.inputtransformer2 import classic_prompt, ipython_prompt

        pasted = ipython_prompt(classic_prompt([f"{line}\n" for line in lines[row:]]))
        lines[row:] = [line.rstrip("\n") for line in pasted]
        return "left out the prompts"
    if _NEVER_RUN.fullmatch(code[:500]) or _MAGIC.fullmatch(code[:500]):
        for below in range(row + 1, len(lines)):
            if not code.endswith("\\"):
                break
            code, lines[below] = code[:-1] + lines[below].strip(), ""
        lines[row] = indent + _as_python(code)
        return NOT_RUN if re.match(r"([\w, ]+=\s*)?!", code) else "read a magic"
    if lines[row] != (plain := lines[row].translate(_TYPOGRAPHY)):
        lines[row] = plain
        return "replaced typographic characters"
    return ""


def _as_python(magic: str) -> str:
    if _NEVER_RUN.fullmatch(magic[:500]):
        return "pass"
    if timed := re.fullmatch(r"([\w, ]+=\s*)?%time +(.+)", magic):
        return f"{timed[1] or ''}{timed[2]}"
    from IPython.core.inputtransformer2 import TransformerManager

    return TransformerManager().transform_cell(re.sub(r"^(?=cd |run )", "%", magic)).strip()


def _wrapped_code(node: ast.stmt) -> str:
    """The code inside an exported `get_ipython().run_cell_magic("time", "", code)`."""
    match node:
        case ast.Expr(
            ast.Call(
                ast.Attribute(attr="run_cell_magic" | "run_line_magic"),
                [ast.Constant(magic), *_, ast.Constant(str(code))],
            )
        ) if magic in _WRAPPERS:
            return code
    return ""


def _each_import(node: ast.stmt) -> list[ast.stmt]:
    """`import absent, torch` as two statements."""
    if isinstance(node, ast.Import) and len(node.names) > 1:
        return [ast.copy_location(ast.Import([name]), node) for name in node.names]
    return [node]


def _text_of(node: ast.stmt, lines: list[str]) -> tuple[int, str]:
    first = min([node.lineno] + [d.lineno for d in getattr(node, "decorator_list", [])])
    own = [line.encode("utf-8", "replace") for line in lines[first - 1 : node.end_lineno]]
    own[-1] = own[-1][: node.end_col_offset]  # others may share the line, after a semicolon
    own[0] = own[0][node.col_offset :]
    return first, b"\n".join(own).decode("utf-8")
