"""Telling a stub from an answer. This reads compiled code, as a function may have no source."""

import ast
import dis
from types import CodeType

BLANK, BEGUN, WRITTEN = "blank", "begun", "written"


def progress(function: object) -> str:
    """Of a function, or the syntax tree of one. BEGUN: it can end only in NotImplementedError."""
    code = _code_of(function)
    if code is None or (code.co_names and "NotImplementedError" not in code.co_names):
        return WRITTEN
    if _outline(code) in _BLANKS:
        return BLANK
    returns = any(op.opname.startswith("RETURN") for op in dis.get_instructions(code))
    return BEGUN if "NotImplementedError" in code.co_names and not returns else WRITTEN


def _code_of(function: object) -> CodeType | None:
    if not isinstance(function, ast.FunctionDef):
        return getattr(function, "__code__", None)
    try:
        module = compile(ast.Module([function], []), "", "exec")
    except (SyntaxError, RecursionError):
        return None
    return [code for code in module.co_consts if isinstance(code, CodeType)][-1]


def _outline(code: CodeType) -> tuple[object, ...]:
    """What the code does, whatever its docstring and its messages say."""
    ops = [op for op in dis.get_instructions(code) if op.opname != "NOP"]
    values = [op.argval for op in ops if "CONST" in op.opname and not isinstance(op.argval, str)]
    return code.co_names, [op.opname for op in ops], values


_BLANKS = [
    _outline(compile(f"def stub(): {body}", "", "exec").co_consts[0])
    for body in ("pass", *(f"raise NotImplementedError{call}" for call in ("", "()", "('to do')")))
]
