"""Cutting cells into top-level statements, so that a syntax error spoils only its own."""

import ast
import re
import symtable
from collections.abc import Iterator
from dataclasses import dataclass, field

from trpo_lab.homework.answers.cells import UNPARSABLE, Cell
from trpo_lab.homework.answers.names import Names

_BLOCK_START = re.compile(r"(?!(else|elif|except|finally)\b)[^\s#)\]}]")
_DEF = re.compile(r"^def\s+(\w+)", re.MULTILINE)
_MAGIC = re.compile(r"(\s*)(([\w, ]+=\s*)?[%!].*|\?.*|[\w.]+\?\??\s*|(pip|conda) .*)$")
_TYPOGRAPHY = str.maketrans("\u00a0\u201c\u201d\u2018\u2019\u2212", " \"\"''-", "\u200b\ufeff")


@dataclass
class Statement:
    where: str
    line: int
    text: str
    node: ast.stmt | None = None
    error: str = ""  # set, with no node, for a def that does not parse
    names: Names = field(default_factory=Names)


def statements_of(cell: Cell, repairs: list[str]) -> Iterator[Statement]:
    lines = cell.text.split("\n")
    try:
        yield from _parse(lines, 0, cell.where, repairs)
        return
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
            found, done = _next_block(lines, start, starts[index + 1 :][:30], cell.where, repairs)
            yield from found


def _next_block(
    lines: list[str], start: int, ends: list[int], where: str, repairs: list[str]
) -> tuple[list[Statement], int]:
    """The shortest run of lines from `start` that parses (strings may span blocks), and its end."""
    text = "\n".join(lines[start : ends[0]])
    name = _DEF.search(text)
    errors = []
    for end in ends:
        try:
            return _parse(lines[start:end], start, where, repairs), end
        except UNPARSABLE as error:
            errors.append(error)
        if name and end < len(lines) and _DEF.match(lines[end]):
            break
    line = min(start + (getattr(errors[0], "lineno", None) or 1), len(lines))
    problem = f"{where}, line {line}: {getattr(errors[0], 'msg', 'cannot be parsed')}"
    repairs.append(f"{problem}; that statement was left out")
    shown = f"{problem}\n    {lines[line - 1].strip()[:200]}"
    if not name:
        return [], ends[0]
    return [Statement(where, start + 1, text, error=shown, names=Names(binds={name[1]}))], ends[0]


def _parse(lines: list[str], offset: int, where: str, repairs: list[str]) -> list[Statement]:
    """Parse, mending only lines that Python itself objects to."""
    lines = list(lines)
    mends: list[str] = []
    while True:
        try:
            tree = ast.parse("\n".join(lines))
            break
        except SyntaxError as error:
            row = min(error.lineno or 1, len(lines)) - 1
            place = f"{where}, line {offset + row + 1}"
            if len(mends) > 200:
                raise
            if isinstance(error, IndentationError) and any("\t" in line for line in lines):
                lines = [line.expandtabs(4) for line in lines]
                mends.append(f"{place}: tabs read as four spaces")
            elif magic := _MAGIC.match(lines[row][:500]):
                lines[row] = magic[1] + "pass"
                mends.append(f"{place}: skipped a magic or shell line")
            elif lines[row] != (plain := lines[row].translate(_TYPOGRAPHY)):
                lines[row] = plain
                mends.append(f"{place}: replaced typographic characters")
            else:
                raise
    found: list[Statement] = []
    for node in tree.body:
        if inner := _exported_cell(node):
            mends.append(f"{where}, line {offset + node.lineno}: unwrapped an exported cell magic")
            found += statements_of(Cell(f"{where}, cell at line {node.lineno}", inner), mends)
        else:
            found.append(_describe(node, lines, offset, where))
    repairs += mends
    return found


def _exported_cell(node: ast.stmt) -> str:
    """The code inside `get_ipython().run_cell_magic("time", "", code)`."""
    match node:
        case ast.Expr(
            ast.Call(
                ast.Attribute(attr="run_cell_magic"),
                [ast.Constant("time" | "capture" | "writefile"), _, ast.Constant(str(code))],
            )
        ):
            return code
    return ""


def _describe(node: ast.stmt, lines: list[str], offset: int, where: str) -> Statement:
    first = min([node.lineno] + [d.lineno for d in getattr(node, "decorator_list", [])])
    own = [line.encode("utf-8", "replace") for line in lines[first - 1 : node.end_lineno]]
    own[-1] = own[-1][: node.end_col_offset]  # others may share the line, after a semicolon
    own[0] = own[0][node.col_offset :]
    text = b"\n".join(own).decode("utf-8")
    symtable.symtable(text, where, "exec")  # finds errors that parsing does not
    return Statement(where, offset + first, text, node)
