"""A student's function as it is printed, and small changes to one of its lines.

The changes are made in the text, so that the changed line is still spelt as its author spells.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from random import Random

from ..likeness.writing import comments_in, plain_signature, tree_of

_OPERATORS: dict[type, str] = {ast.Add: "+-", ast.Sub: "-+", ast.Mult: "*/", ast.Div: "/*"}
_OPERATORS |= {ast.Lt: "<>", ast.LtE: "<>", ast.Gt: "><", ast.GtE: "><"}
_METHODS = {"mean": "sum", "sum": "mean", "zeros_like": "ones_like", "min": "max", "max": "min"}
_IDLE = re.compile(rb" *(\w+) *= *\1")  # a line such as x = x gives itself away
_ATOMS = ast.Name, ast.Call, ast.Attribute, ast.Subscript


@dataclass(frozen=True)
class Change:
    line: int  # from 1
    text: str  # of that line, afterwards

    def applied_to(self, code: str) -> str:
        lines = code.split("\n")
        return "\n".join([*lines[: self.line - 1], self.text, *lines[self.line :]])


def as_printed(statement: str) -> str:
    """Without annotations and empty lines, and without comments, which would show the change."""
    lines, node = statement.split("\n"), tree_of(statement).body[0]
    for token in comments_in(statement):
        lines[token.start[0] - 1] = lines[token.start[0] - 1][: token.start[1]]
    if isinstance(node, ast.FunctionDef) and node.body[0].lineno > node.lineno:
        first = node.body[min(ast.get_docstring(node) is not None, len(node.body) - 1)]
        start = min(x.lineno for x in [first, *getattr(first, "decorator_list", [])])
        lines[node.lineno - 1 : start - 1] = [plain_signature(node)]
    return "\n".join(line.rstrip().expandtabs(4) for line in lines if line.strip())


def changes(code: str, rng: Random) -> list[Change]:
    """In random order, with the kinds taking turns: other names alone would crowd out the rest."""
    lines, kinds = code.encode().split(b"\n"), dict[str, list[Change]]()  # ast counts bytes
    functions = [node for node in tree_of(code).body if isinstance(node, ast.FunctionDef)]
    for function in functions:
        for node in (node for statement in function.body for node in ast.walk(statement)):
            if isinstance(node, ast.expr | ast.AugAssign) and node.lineno == node.end_lineno:
                line = lines[node.lineno - 1]
                for kind, new in _spellings(node, line, function):
                    text = line[: node.col_offset] + new + line[node.end_col_offset :]
                    if not _IDLE.fullmatch(text):
                        kinds.setdefault(kind, []).append(Change(node.lineno, text.decode()))
    piles = [rng.sample(pile, len(pile)) for pile in kinds.values()]
    rng.shuffle(piles)
    return [change for turn in zip_longest(*piles) for change in turn if change]


def _spellings(
    node: ast.expr | ast.AugAssign, line: bytes, function: ast.FunctionDef
) -> Iterator[tuple[str, bytes]]:
    """What could stand in the node's place, each with its kind."""

    def text(part: ast.expr | ast.stmt) -> bytes:
        return line[part.col_offset : part.end_col_offset]

    def around(a: ast.expr, b: ast.expr, *inside: bytes) -> bytes:
        before, after = line[node.col_offset : a.col_offset], line[b.end_col_offset :]
        return (before + b"".join(inside) + after).removesuffix(line[node.end_col_offset :])

    def between(a: ast.expr, b: ast.expr) -> bytes:
        return line[a.end_col_offset : b.col_offset]

    match node:
        case ast.BinOp(a, op, b) | ast.AugAssign(a, op, b) | ast.Compare(a, [op], [b]):
            if pair := _OPERATORS.get(type(op), "").encode():
                other = between(a, b).replace(pair[:1], pair[1:], 1)
                yield "operator", around(a, b, text(a), other, text(b))
        case ast.UnaryOp(ast.USub()):
            yield "operator", text(node)[1:].lstrip()
    match node:
        case ast.BinOp(a, ast.Sub() | ast.Div(), b) | ast.Call(_, [a, b]):
            if isinstance(a, _ATOMS) and isinstance(b, _ATOMS):
                yield "order", around(a, b, text(b), between(a, b), text(a))
    match node:
        case ast.BinOp(a, ast.Add() | ast.Mult() | ast.Div(), b):
            if not set(between(a, b)) & set(b"()"):
                yield "left out", text(a)
        case ast.Attribute(attr=name) if name in _METHODS:
            yield "operator", text(node).removesuffix(name.encode()) + _METHODS[name].encode()
        case ast.Name(name, ast.Load()) if name in (known := _variables(function, node.lineno)):
            yield from (("name", other.encode()) for other in known if other != name)


def _variables(function: ast.FunctionDef, line: int) -> list[str]:
    """Those that have been set above this line."""
    names = (node for node in ast.walk(function) if isinstance(node, ast.Name))
    stored = {x.id for x in names if isinstance(x.ctx, ast.Store) and x.lineno < line}
    return sorted((stored | {argument.arg for argument in function.args.args}) - {"_"})
