"""An answer with one small change each time. A good check fails all that change its behaviour."""

import ast
import copy
from collections.abc import Iterator

from solutions.task import Task
from solutions.variants import Variant

_SWAPS: dict[type, list[type]] = {
    ast.Add: [ast.Sub, ast.Mult],
    ast.Sub: [ast.Add, ast.Mult],
    ast.Mult: [ast.Div, ast.Add],
    ast.Div: [ast.Mult, ast.Sub],
    ast.MatMult: [ast.Mult],
    ast.Pow: [ast.Mult],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.Gt],
    ast.GtE: [ast.Gt, ast.Lt],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
    ast.Is: [ast.IsNot],
    ast.IsNot: [ast.Is],
    ast.In: [ast.NotIn],
    ast.NotIn: [ast.In],
    ast.FloorDiv: [ast.Div, ast.Mod],
    ast.Mod: [ast.FloorDiv],
    ast.LShift: [ast.RShift],
    ast.RShift: [ast.LShift],
    ast.BitAnd: [ast.BitOr],
    ast.BitOr: [ast.BitAnd],
    ast.BitXor: [ast.BitOr],
    ast.And: [ast.Or],
    ast.Or: [ast.And],
}
_METHODS = {"mean": "sum", "exp": "log", "zeros_like": "ones_like"}


def mutants(task: Task) -> Iterator[Variant]:
    function = ast.parse(task.definition).body[0]
    assert isinstance(function, ast.FunctionDef)
    del function.body[0]  # the docstring
    function.returns = None
    for argument in ast.walk(function.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    for name, changed in _changed_copies(function):
        yield Variant(name, task.answer(ast.unparse(ast.fix_missing_locations(changed))))


def _changed_copies(function: ast.FunctionDef) -> Iterator[tuple[str, ast.AST]]:
    for index, node in enumerate(ast.walk(function)):
        for new in _replacements(node):
            changed = copy.deepcopy(function)
            target = list(ast.walk(changed))[index]
            before, after = (ast.unparse(n).split("\n")[0] for n in (node, new))
            yield f"{before} -> {after}", _Replace(target, new).visit(changed)
    args = function.args
    for argument, default in zip(reversed(args.args), reversed(args.defaults), strict=False):
        changed = copy.deepcopy(function)
        changed.body.insert(0, ast.parse(f"{argument.arg} = {ast.unparse(default)}").body[0])
        yield f"{argument.arg} ignored", changed


def _replacements(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.BinOp(left, op, right):
            yield from (ast.BinOp(left, new(), right) for new in _SWAPS[type(op)])
            yield from (left, right)
            if isinstance(op, ast.Sub | ast.Div | ast.Pow | ast.FloorDiv | ast.Mod):
                yield ast.BinOp(right, op, left)
        case ast.AugAssign(target, op, value):
            yield from (ast.AugAssign(target, new(), value) for new in _SWAPS[type(op)])
            yield ast.Pass()
        case ast.BoolOp(logic, values):
            yield from (ast.BoolOp(new(), values) for new in _SWAPS[type(logic)])
            yield from values
        case ast.IfExp(_, body, orelse):
            yield from (body, orelse)
        case ast.Compare(left, ops, comparators):
            for i, old in enumerate(ops):
                for new in _SWAPS[type(old)]:
                    yield ast.Compare(left, [*ops[:i], new(), *ops[i + 1 :]], comparators)
            yield from (ast.Constant(True), ast.Constant(False))
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value) | float(value)):
            yield from map(ast.Constant, (value * 2, 0) if value else (1,))
        case ast.Attribute(value, name) if name in _METHODS:
            yield ast.Attribute(value, _METHODS[name], ast.Load())
        case ast.Call(ast.Attribute(value), []):
            yield value
        case ast.Call(func, [first, second], keywords):
            yield ast.Call(func, [second, first], keywords)
        case ast.Call(ast.Name("range") as func, [stop]):
            for op in (ast.Add(), ast.Sub()):
                yield ast.Call(func, [ast.BinOp(stop, op, ast.Constant(1))], [])
        case ast.Assign() | ast.Return() | ast.If() | ast.For() | ast.Break() | ast.Continue():
            yield ast.Pass()


class _Replace(ast.NodeTransformer):
    def __init__(self, old: ast.AST, new: ast.AST) -> None:
        self.old, self.new = old, new

    def visit(self, node: ast.AST) -> ast.AST:
        return self.new if node is self.old else self.generic_visit(node)
