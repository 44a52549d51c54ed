"""The small pieces by which texts are compared. Renaming and layout do not change them."""

import ast
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from trpo_lab.homework.answers.cells import UNPARSABLE

from .writing import COMMENTS, Writing, comments_in, tree_of

WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")  # Chinese and Japanese have no spaces
RUN, STEM = 6, 5  # words in a run; letters that are kept of a word
_OURS = re.compile(  # what the marking pages put into an answer
    r"!?\[[^\[\]\n]*\]\(attachment:[^()\n]*\)|\*(\(A picture that|A file is dam|Another note).*"
)
_GLUE = frozenset(
    """a an the of to in on at by for from with as and or but so if then than that this these those
    it its is are was were be been being has have had do does did not no we you i our your they
    them their there which what when where can will would just also only s t""".split()  # noqa: SIM905
)


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", _OURS.sub("", text)).casefold()


def words_in(text: str) -> list[str]:
    return WORD.findall(folded(text))


def runs_in(words: list[str], length: int = RUN) -> list[str]:
    return [" ".join(words[i : i + length]) for i in range(len(words) - length + 1)]


def covered(words: list[str], runs: set[str], length: int = RUN) -> set[int]:
    """The places of the words that lie in one of these runs."""
    starts = (i for i, run in enumerate(runs_in(words, length)) if run in runs)
    return {place for start in starts for place in range(start, start + length)}


def vocabulary(text: str, supplied: set[str]) -> set[str]:
    """Stems and symbols, which rewording mostly keeps; but not those quoted from `supplied`."""
    words = words_in(text)
    quoted = covered(words, supplied)
    stems = {x[:STEM] for i, x in enumerate(words) if i not in quoted and x not in _GLUE}
    return stems and stems | set(re.findall(r"[^\w\s]+", folded(text)))


def comments_of(writing: Writing) -> str:
    return "\n".join(token.string for x in writing.code for token in comments_in(writing.text(x)))


def prose_of(writing: Writing) -> dict[str, str]:
    return {x: writing.text(x) for x in writing.answers} | {COMMENTS: comments_of(writing)}


@dataclass(frozen=True)
class Statement:
    line: int
    shape: str  # without its body, and without the names that its author chose
    operations: frozenset[str]  # these stay when statements are split, joined or reordered


@dataclass(frozen=True)
class Supplied:
    """What the hand-out has, and so does not count."""

    runs: set[str]
    shapes: set[str]

    @classmethod
    def by(cls, texts: Collection[str]) -> "Supplied":
        runs = {run for text in texts for run in runs_in(words_in(text))}
        return cls(runs, {statement.shape for text in texts for statement in statements_in(text)})

    def own_statements(self, code: str) -> list[Statement]:
        return [x for x in statements_in(code) if x.shape not in self.shapes]


def statements_in(code: str) -> list[Statement]:
    try:
        return list(_statements(tree_of(code)))
    except UNPARSABLE:
        return []


def _statements(tree: ast.Module) -> Iterator[Statement]:
    nodes = list(ast.walk(tree))
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
    chosen = {x.id for x in nodes if isinstance(x, ast.Name) and not isinstance(x.ctx, ast.Load)}
    chosen |= {x.arg for x in nodes if isinstance(x, ast.arg)} | {x.name for x in functions}
    # The exercise's parameters have the stub's names, until they are set anew.
    chosen -= {x.arg for last in functions if last is tree.body[-1] for x in last.args.args}

    def shape(node: ast.AST, labels: list[str]) -> str:
        labels.append(label := _label(node, chosen))
        kinds = ast.expr, ast.keyword, ast.comprehension, ast.withitem, ast.alias
        parts = (shape(x, labels) for x in ast.iter_child_nodes(node) if isinstance(x, kinds))
        return f"{label}({','.join(parts)})"

    for node in sorted(
        (x for x in nodes if isinstance(x, ast.stmt) and not isinstance(x, ast.FunctionDef)),
        key=lambda x: (x.lineno, x.col_offset),
    ):
        labels: list[str] = []
        yield Statement(node.lineno, shape(node, labels), frozenset(labels[1:]) - {"_"})
        chosen |= {x.id for x in getattr(node, "targets", ()) if isinstance(x, ast.Name)}


def _label(node: ast.AST, chosen: set[str]) -> str:
    match node:
        case ast.Name(name, context):
            return name if isinstance(context, ast.Load) and name not in chosen else "_"
        case ast.Attribute(attr=name) | ast.keyword(name) | ast.alias(name):
            return f".{name}"
        case ast.Constant(value):
            return "text" if isinstance(value, str) else ascii(value)[:40]
        case ast.BinOp(op=op) | ast.AugAssign(op=op) | ast.UnaryOp(op=op) | ast.BoolOp(op=op):
            return type(node).__name__[0] + type(op).__name__
        case ast.Compare(ops=[op, *_]):
            return type(op).__name__
    return type(node).__name__
