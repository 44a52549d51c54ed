"""The answers that prove the grader fair: written variants, and mechanical mutants.

In variants/wrong/, a function's name up to any `__` is the diagnosis that it should get;
`other__...` is a mistake that the checks were not told about.
"""

import ast
import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace

from trpo_lab import kit
from trpo_lab.answers.document import Document
from trpo_lab.answers.find import Answer
from trpo_lab.answers.load import reference_answers
from trpo_lab.functions import EXERCISES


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


def variants(kind: str) -> list[Variant]:
    """The "right" or the "wrong" ones, each as an answer to its exercise."""
    found = []
    for exercise in EXERCISES:
        path = kit.folder("solutions") / "variants" / kind / f"{exercise}.py"
        document = Document(path, path.name)
        for statement in document.statements:
            node = statement.node
            if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
                code = [
                    (s.where, s.line, s.text.replace(f"def {node.name}(", f"def {exercise}("))
                    for s in document.providing({node.name})
                ]
                found.append(Variant(node.name, Answer(exercise, path.name, {"": code})))
    return found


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
    ast.Is: [ast.IsNot],
}
_METHODS = {"mean": "sum", "exp": "log", "zeros_like": "ones_like"}


def mutants() -> Iterator[Variant]:
    """Every reference function, with one small change each time."""
    for answer in reference_answers().values():
        *imports, (where, _, text) = answer.modules[""]
        function = ast.parse(text).body[0]
        assert isinstance(function, ast.FunctionDef)
        del function.body[0]  # the docstring
        function.returns = None
        for argument in function.args.args:
            argument.annotation = None
        for name, changed in _changed_copies(function):
            code = [*imports, (where, 1, ast.unparse(ast.fix_missing_locations(changed)))]
            yield Variant(name, replace(answer, modules={"": code}))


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
            if isinstance(op, ast.Sub | ast.Div | ast.Pow):
                yield ast.BinOp(right, op, left)
        case ast.Compare(left, [op], comparators):
            yield from (ast.Compare(left, [new()], comparators) for new in _SWAPS[type(op)])
            yield from (ast.Constant(True), ast.Constant(False))
        case ast.UnaryOp(operand=operand):
            yield operand
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value) | float(value)):
            yield from (ast.Constant(value * 2), ast.Constant(0))
        case ast.Attribute(value, name) if name in _METHODS:
            yield ast.Attribute(value, _METHODS[name], ast.Load())
        case ast.Call(ast.Attribute(value), []):
            yield value
        case ast.Call(func, [first, second], keywords):
            yield ast.Call(func, [second, first], keywords)
        case ast.Call(ast.Name("range") as func, [stop]):
            for op in (ast.Add(), ast.Sub()):
                yield ast.Call(func, [ast.BinOp(stop, op, ast.Constant(1))], [])
        case ast.Assign() | ast.Return() | ast.If() | ast.For() | ast.Break():
            yield ast.Pass()


class _Replace(ast.NodeTransformer):
    def __init__(self, old: ast.AST, new: ast.AST) -> None:
        self.old, self.new = old, new

    def visit(self, node: ast.AST) -> ast.AST:
        return self.new if node is self.old else self.generic_visit(node)
