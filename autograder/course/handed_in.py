"""What a student has handed in, as far as a person marks it, and a digest of each answer."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import PurePosixPath

from trpo_lab.homework.answers.cells import LESSON
from trpo_lab.homework.answers.find import find_in
from trpo_lab.homework.answers.work import NOT_CODE, Files, read_work, without_the_kit

from ..archives import Entry, Unpacker
from .attachments import Attachments
from .collect import TIMESTAMP
from .written import Answer, Paper, cells_in

UNREAD = "A file is damaged or too large. Leave this unmarked, and the instructor is told whose."


@dataclass(frozen=True)
class HandedIn:
    answers: dict[str, Answer]  # by question
    digests: dict[str, str]  # by question or exercise: a mark holds while this stays the same
    attachments: dict[str, bytes] = field(default_factory=dict)


def digest(*things: object) -> str:
    return sha256(ascii(things).encode()).hexdigest()[:10]


def read_handed_in(entries: Iterable[Entry], paper: Paper, exercises: Iterable[str]) -> HandedIn:
    """Never raises. What cannot be read is no blank answer, and goes to a marker."""
    entries, exercises = list(entries), list(exercises)
    try:
        unpacked = Unpacker(entries)
        files = without_the_kit(unpacked.files)
        attachments = Attachments(files)
        answers, code = paper.answers(files, attachments), _code_digests(files, exercises)
        is_whole = not (unpacked.unreadable or unpacked.lacks_pictures)
    except Exception:
        sizes = digest(sorted(entry.size for entry in entries))
        answers, code = dict.fromkeys(paper.questions, Answer()), dict.fromkeys(exercises, sizes)
        attachments, is_whole = Attachments({}), False
    if not is_whole:
        unread = Answer(elsewhere=f"*{UNREAD}*")
        answers = {name: unread if x.is_blank else x for name, x in answers.items()}
    written = {name: digest(answer.substance.split()) for name, answer in answers.items()}
    return HandedIn(answers, written | code, dict(attachments))


def _code_digests(files: Files, exercises: list[str]) -> dict[str, str]:
    """Of each answer with the helpers that it uses; or of all the work, where none is found."""
    code = read_work(files, exercises)
    for document in code.documents:  # the lesson's own cells are most of it, and no answer
        document.cells = [cell for cell in document.cells if cell.kind != LESSON]
    attempts = find_in(code, exercises).attempts
    found = {name: digest(sorted(x.texts for x in attempts[name])) for name in attempts}
    if found.keys() >= set(exercises):
        return found
    work = [
        sha256(data).hexdigest()
        for name, data in files.items()
        if PurePosixPath(name).suffix.lower() not in NOT_CODE and not name.endswith(TIMESTAMP)
        if len(data) > 1000 or cells_in(name, data) != []  # `--collect` may add an empty notebook
    ]
    return dict.fromkeys(exercises, digest(sorted(work))) | found
