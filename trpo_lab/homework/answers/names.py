"""Which global names a top-level statement uses, binds and changes."""

import ast
import symtable
from collections.abc import Collection
from dataclasses import dataclass, field

_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom
_ACTIONS = ast.For | ast.While | ast.With | ast.Expr
_TRAINING = {"run", "resume", "train", "Trainer", "my_functions", "experiments", "input"}


@dataclass
class Names:
    uses: set[str] = field(default_factory=set)
    binds: set[str] = field(default_factory=set)
    amends: set[str] = field(default_factory=set)  # as in `table[key] = ...` or `table.clear()`
    calls: set[str] = field(default_factory=set)  # what it uses at once, decorators included
    effects: set[str] = field(default_factory=set)  # of a function: what calling it changes
    is_experiment: bool = False  # it trains, or tries an answer out, and so is no part of one


def names_in(node: ast.stmt, text: str, exercises: Collection[str]) -> Names:
    try:
        table = symtable.symtable(text, "<statement>", "exec")
    except SyntaxError:  # a top-level `await`
        return Names(is_experiment=True)
    at_once = {s.get_name() for s in table.get_symbols() if s.is_referenced()}
    binds = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
    uses = at_once | _globals_in(table)
    tries_out = bool(uses & {*_TRAINING, "test_once", *exercises})
    if isinstance(node, _DEFINITIONS):
        if binds & set(exercises):  # one answer is no set-up for another
            return Names(uses, binds)
        decorators = getattr(node, "decorator_list", [])
        registers = {_root(d) for d in decorators if "." in ast.unparse(d).partition("(")[0]}
        return Names(
            uses, binds, registers, at_once, set() if tries_out else _changed_by(node) & uses
        )
    if isinstance(node, ast.For | ast.While | ast.AugAssign):
        uses |= binds  # it may build on the earlier value
    acts = isinstance(node, _ACTIONS) and tries_out and not binds & set(exercises)
    is_main_program = "__name__" in at_once and isinstance(node, ast.If) and _calls_for_effect(node)
    is_experiment = (
        bool(at_once & _TRAINING) or acts or is_main_program or isinstance(node, ast.Delete)
    )
    calls = set() if tries_out else at_once
    return Names(uses, binds, _changed_by(node), calls, is_experiment=is_experiment)


def _calls_for_effect(block: ast.If) -> bool:
    return not all(isinstance(node, _DEFINITIONS | ast.Assign) for node in block.body)


def _globals_in(table: symtable.SymbolTable) -> set[str]:
    names: set[str] = set()
    for child in table.get_children():
        names |= {s.get_name() for s in child.get_symbols() if s.is_global()} | _globals_in(child)
    return names


def _changed_by(statement: ast.stmt) -> set[str]:
    names = set()
    for node in ast.walk(statement):
        match node:
            case ast.Global(declared):
                names |= set(declared)
            case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
                names.add(_root(node))
            case ast.Expr(ast.Call(ast.Attribute() as method)):
                names.add(_root(method))
    return names


def _root(node: ast.expr) -> str:
    """The `a` of `a.b[c](d)`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""
