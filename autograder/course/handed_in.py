"""What a student has handed in, as far as a person marks it, and a digest of each answer."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import takewhile
from pathlib import PurePosixPath

from trpo_lab.homework.answers.cells import LESSON
from trpo_lab.homework.answers.find import find_in
from trpo_lab.homework.answers.folders import Files, without_the_kit
from trpo_lab.homework.answers.work import NOT_CODE, read_work

from ..archives import Entry, Unpacker
from .attachments import Attachments
from .collect import TIMESTAMP
from .written import Answer, Paper, cells_in, collaborators_in

UNREAD = "A file is damaged or too large. Leave this unmarked, and the instructor is told whose."


@dataclass(frozen=True)
class HandedIn:
    answers: dict[str, Answer]  # by question
    digests: dict[str, str]  # by question or exercise: a mark holds while this stays the same
    attachments: dict[str, bytes] = field(default_factory=dict)
    code: dict[str, list[str]] = field(default_factory=dict)  # by exercise, statement by statement
    collaborators: str = ""  # as the notebook's first cell names them


def digest(*things: object) -> str:
    return sha256(ascii(things).encode()).hexdigest()[:10]


def read_handed_in(entries: Iterable[Entry], paper: Paper, exercises: Iterable[str]) -> HandedIn:
    """Never raises. What cannot be read is no blank answer, and goes to a marker."""
    entries, exercises = list(entries), list(exercises)
    try:
        unpacked = Unpacker(entries)
        files = without_the_kit(unpacked.files)
        attachments = Attachments(files)
        answers, (digests, code) = paper.answers(files, attachments), _code(files, exercises)
        collaborators = collaborators_in(files)
        is_whole = not (unpacked.unreadable or unpacked.lacks_pictures)
    except Exception:
        sizes = digest(sorted(entry.size for entry in entries))
        answers, digests = dict.fromkeys(paper.questions, Answer()), dict.fromkeys(exercises, sizes)
        attachments, is_whole, code, collaborators = Attachments({}), False, {}, ""
    if not is_whole:
        unread = Answer(elsewhere=f"*{UNREAD}*")
        answers = {name: unread if x.is_blank else x for name, x in answers.items()}
    written = {name: digest(answer.substance.split()) for name, answer in answers.items()}
    return HandedIn(answers, written | digests, dict(attachments), code, collaborators)


def _code(files: Files, exercises: list[str]) -> tuple[dict[str, str], dict[str, list[str]]]:
    """Digests, and texts, of each answer with the helpers that it uses."""
    work = read_work(files, exercises)
    for document in work.documents:  # the lesson's own cells are most of it, and no answer
        document.cells = [cell for cell in document.cells if cell.kind != LESSON]
    attempts = find_in(work, exercises).attempts
    cells = {x.where: x.text.split("\n") for document in work.documents for x in document.cells}
    texts = {
        name: [
            _with_comments(text, cells.get(where, []), line)
            for part in reversed(attempts[name][0].modules.values())
            for where, line, text in part
        ]
        for name in attempts
    }
    digests = {name: digest(sorted(x.texts for x in attempts[name])) for name in attempts}
    rest = "" if digests.keys() >= set(exercises) else _digest_of_all(files)
    return dict.fromkeys(exercises, rest) | digests, texts


def _with_comments(statement: str, cell: list[str], line: int) -> str:
    """Those just above it, and those at its end."""
    above = takewhile(re.compile("#(?! %%| In)").match, reversed(cell[: line - 1]))
    last, *rest = cell[line - 1 + statement.count("\n") :] or [""]
    beside = last.partition(statement.rpartition("\n")[2] or "\n")[2]
    statement += beside * beside.lstrip().startswith("#")
    below = takewhile(re.compile(r"\s+#").match, rest)
    return "\n".join([*reversed(list(above)), statement, *below])


def _digest_of_all(files: Files) -> str:
    """For an exercise whose answer is not found by reading."""
    work = [
        sha256(data).hexdigest()
        for name, data in files.items()
        if PurePosixPath(name).suffix.lower() not in NOT_CODE and not name.endswith(TIMESTAMP)
        if len(data) > 1000 or cells_in(name, data) != []  # `--collect` may add an empty notebook
    ]
    return digest(sorted(work))
