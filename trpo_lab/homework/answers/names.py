"""Which global names a top-level statement uses, binds and changes."""

import ast
import symtable
from collections.abc import Collection
from dataclasses import dataclass, field

_DEFINITIONS = ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom
_ASSIGNMENTS = ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Try | ast.If
_ACTIONS = ast.For | ast.While | ast.With | ast.Expr
# A statement outside a function that uses one of these belongs to the lesson, not to an answer.
_NEVER_RUN = {"run", "resume", "train", "Trainer", "my_functions", "test_once", "experiments"}
_NEVER_RUN |= {"input", "get_ipython"}


@dataclass
class Names:
    uses: set[str] = field(default_factory=set)
    binds: set[str] = field(default_factory=set)
    amends: set[str] = field(default_factory=set)  # as in `table[key] = ...` or `table.clear()`
    calls: set[str] = field(default_factory=set)  # what it uses at once, decorators included
    effects: set[str] = field(default_factory=set)  # of a function: what calling it changes


def names_in(node: ast.stmt, text: str, exercises: Collection[str]) -> Names:
    """No names at all for a statement that must never be run."""
    if not isinstance(node, _DEFINITIONS | _ASSIGNMENTS | _ACTIONS):
        return Names()
    table = symtable.symtable(text, "<statement>", "exec")
    at_once = {s.get_name() for s in table.get_symbols() if s.is_referenced()}
    binds = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
    uses = at_once | _globals_in(table)
    is_experiment = bool(uses & {*_NEVER_RUN, *exercises})
    if isinstance(node, _DEFINITIONS):
        if binds & set(exercises):  # one answer is no set-up for another
            return Names(uses, binds)
        decorators = getattr(node, "decorator_list", [])
        registers = {_root(d) for d in decorators if "." in ast.unparse(d).partition("(")[0]}
        effects = set() if is_experiment else _changed_by(node) & uses
        return Names(uses, binds, registers, at_once, effects)
    is_main_block = isinstance(node, ast.If) and "__name__" in at_once
    if at_once & _NEVER_RUN or is_main_block or (is_experiment and isinstance(node, _ACTIONS)):
        return Names()
    if isinstance(node, ast.For | ast.While | ast.AugAssign):
        uses |= binds  # it may build on the earlier value
    return Names(uses, binds, _changed_by(node), set() if is_experiment else at_once)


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
