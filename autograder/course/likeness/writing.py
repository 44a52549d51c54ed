"""What a submission adds to the hand-out, as the texts that are compared and exported."""

import ast
import io
import textwrap
import tokenize
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from trpo_lab.homework.answers.cells import UNPARSABLE, parses

from ...grading import Score
from ..handed_in import HandedIn
from ..written import Paper

MAX_CHARACTERS = 20_000  # of one exercise or answer; the rest is not compared
ELSEWHERE, COMMENTS = "other writing", "comments"


@dataclass(frozen=True)
class Writing:
    who: str
    code: dict[str, str]  # by exercise, with helpers and comments
    answers: dict[str, str]  # by the question's label
    mistakes: dict[str, str] = field(default_factory=dict)  # by exercise: the checker's diagnosis
    collaborators: str = ""
    source: str = ""  # where it is from, if not from this class

    def text(self, part: str) -> str:
        return (self.code.get(part) or self.answers.get(part, ""))[:MAX_CHARACTERS]

    @property
    def script(self) -> str:
        """What does not parse is a comment in it, or JPlag would refuse the whole file."""
        parts = (x if parses(x) else textwrap.indent(x, "# ") for x in self.code.values())
        return "\n\n\n".join(parts) + "\n"


def names_in(mappings: Iterable[dict[str, str]]) -> list[str]:
    return list(dict.fromkeys(name for mapping in mappings for name in mapping))


def writing_of(
    who: str, handed: HandedIn, paper: Paper, scores: Iterable[Score] = (), source: str = ""
) -> Writing:
    code, seen = {}, set[str]()
    for name, statements in handed.code.items():
        new = [text for text in dict.fromkeys(statements) if text not in seen]  # a shared helper
        seen.update(new)
        code[name] = "\n\n".join(without_the_stub(text, name) for text in new)
    answers = {paper.questions[name].label: x.text for name, x in handed.answers.items() if x.text}
    elsewhere = max((x.elsewhere for x in handed.answers.values()), key=len, default="")
    if elsewhere and "test_once(" not in elsewhere:  # or it is an export, with the lab's outputs
        answers[ELSEWHERE] = elsewhere
    mistakes = {score.exercise: score.explanation for score in scores if score.mistake}
    return Writing(who, code, answers, mistakes, handed.collaborators, source)


def without_the_stub(statement: str, exercise: str) -> str:
    """An exercise's docstring and annotations are the hand-out's, in whatever edition."""
    lines = statement.split("\n")
    with suppress(*UNPARSABLE):
        for node in tree_of(statement).body:
            if isinstance(node, ast.FunctionDef) and node.name == exercise and node.body[1:]:
                end = node.body[0].end_lineno or 0
                if ast.get_docstring(node) and node.lineno < end < node.body[1].lineno:
                    lines[node.lineno - 1 : end] = [plain_signature(node)]
    return "\n".join(line for line in lines if line.strip() != "# YOUR CODE HERE")


def tree_of(code: str) -> ast.Module:
    with warnings.catch_warnings():  # the parser's remarks on students' style
        warnings.simplefilter("ignore")
        return ast.parse(code)


def plain_signature(function: ast.FunctionDef) -> str:
    for argument in ast.walk(function.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return f"def {function.name}({ast.unparse(function.args)}):"


def comments_in(code: str) -> Iterator[tokenize.TokenInfo]:
    with suppress(tokenize.TokenError, *UNPARSABLE):
        tokens = tokenize.generate_tokens(io.StringIO(code).readline)
        yield from (token for token in tokens if token.type == tokenize.COMMENT)
