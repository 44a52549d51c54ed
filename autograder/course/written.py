"""The written questions, and finding a student's answers to them, wherever they were put."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath
from typing import Any

from bs4 import BeautifulSoup

from trpo_lab.errors import LabError
from trpo_lab.files import decode
from trpo_lab.homework.answers.folders import Files
from trpo_lab.homework.answers.notebook import (
    UNANSWERED,
    Cells,
    is_as_handed_out,
    notebook_cells,
    source_of,
)

from .attachments import Attachments
from .cell_tags import QUESTION, is_model_answer, is_students_own, name_of, tags

_DOCUMENTS = ".pdf .docx .doc .odt .pages .rtf .png .jpg .jpeg .heic .gif .webp".split()  # noqa: SIM905
_NOT_WRITING = re.compile(r"(.*/)?(license.*|(requirements.*|timestamp)\.txt)|(.*/)?runs/.*")


@dataclass(frozen=True)
class Question:
    id: str
    number: int  # within its chapter; it differs from the id once a question is skipped
    label: str
    points: float
    text: str
    model: str  # with the marking notes


@dataclass(frozen=True)
class Answer:
    """Markdown, whose pictures and documents are attachments."""

    text: str = ""  # below the question
    elsewhere: str = ""  # what else the student wrote or sent, which may hold the answer

    @property
    def is_blank(self) -> bool:
        return not (self.text or self.elsewhere)

    @property
    def substance(self) -> str:
        """What a mark is given for. Notes elsewhere may change, unless it points to them."""
        points_away = re.search(r"(?i)\bpdf|attached|\bscan|\bsee\b", self.text)
        return self.text + self.elsewhere * bool(points_away or not self.text)


class Paper:
    def __init__(self, chapters: Mapping[str, Cells]) -> None:
        """From the notebooks that have the model answers."""
        self.questions: dict[str, Question] = {}
        for chapter, cells in chapters.items():
            pairs = [(above, cell) for above, cell in pairwise(cells) if is_model_answer(cell)]
            for number, (above, cell) in enumerate(pairs, start=1):
                label = f"{chapter}, " * (len(chapters) > 1) + f"question {number}"
                text, points = QUESTION.split(source_of(above))[-1].strip(), tags(cell)["points"]
                question = Question(name_of(cell), number, label, points, text, source_of(cell))
                self.questions[question.id] = question
        lesson = [c for cells in chapters.values() for c in cells if not tags(c).get("solution")]
        self.texts = {source_of(cell).strip() for cell in lesson}
        self.lines = {line.strip() for text in self.texts for line in text.split("\n")} - {""}

    @property
    def most(self) -> float:
        return sum(question.points for question in self.questions.values())

    def answers(self, files: Files, attachments: Attachments) -> dict[str, Answer]:
        below: dict[str, list[str]] = {name: [] for name in self.questions}
        strays = []
        for name, data in sorted(files.items()):
            if (cells := cells_in(name, data)) is None:
                continue
            parts: dict[str, list[str]] = {}
            for under, text, cell in self._own_words(cells):
                if text := attachments.taken_from(text.replace(UNANSWERED, "").strip(), cell):
                    parts.setdefault(under, []).append(text)
            strays += parts.pop("", [])
            for under, texts in parts.items():
                below[under].append("\n\n".join(texts))
        strays += _other_writing(files, attachments)
        divider = "\n\n*Another notebook has:*\n\n"
        found = {name: divider.join(dict.fromkeys(texts)) for name, texts in below.items()}
        answers = {}
        for name, question in self.questions.items():
            # Some put several answers in one cell.
            n = question.number
            heading = rf"(?im)\b(q|question|answer) ?{n}\b|^[#* (]{{0,9}}{n}[.):]"
            shared = [x for x in found.values() if not found[name] and re.search(heading, x)]
            elsewhere = "\n\n".join(dict.fromkeys([*shared, *strays]))
            answers[name] = Answer(*map(attachments.shortened, (found[name], elsewhere)))
        return answers

    def _own_words(self, cells: Cells) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """What the student added to each cell, with the question that it stands below, if any."""
        numbered = [c for c in cells if re.fullmatch(r"cell-\d{3}", str(c.get("id")))]
        prose = [source_of(c).strip() for c in numbered if c["cell_type"] == "markdown"]
        # In another edition of the lesson without digests, only its ids tell its own cells.
        is_other_edition = 2 * sum(text in self.texts for text in prose) < len(prose)
        theirs = {id(c) for c in numbered if is_other_edition and "trpo_lab" not in c["metadata"]}
        current, seen = "", set()
        for cell, following in pairwise([*cells, {}]):
            text, name = source_of(cell).replace("\r\n", "\n").strip(), name_of(cell)
            is_untouched = is_as_handed_out(cell) or text in self.texts
            if name in self.questions:
                current = current if name in seen and current else name  # a pasted copy
                seen.add(name)
                yield current, _as_markdown(cell, text), cell
            elif asked := self._asked_in(text, following):
                current, (head, *_, tail) = asked.id, QUESTION.split(text, maxsplit=1)
                is_same = asked.text in tail
                first, _, rest = tail.strip().partition(asked.text if is_same else "\n")
                if not is_untouched:
                    yield current, rest if is_same else self._added(rest), cell
                if not is_untouched and id(cell) not in theirs:
                    yield "", self._added(f"{head}\n{first}"), cell
            elif is_students_own(cell) or text.startswith("**Name:**"):
                continue
            elif is_untouched or name or id(cell) in theirs or self._has_lesson_text(text):
                current = current if not text else ""
                if cell["cell_type"] != "code" and not (is_untouched or id(cell) in theirs):
                    yield "", self._added(text), cell
            elif current or cell["cell_type"] != "code" or _is_prose(text):
                yield current, _as_markdown(cell, text), cell

    def _asked_in(self, text: str, following: dict[str, Any]) -> Question | None:
        if not QUESTION.search(text):
            return None
        known = (question for question in self.questions.values() if question.text[:80] in text)
        tagged = self.questions.get(name_of(following))
        return tagged or next(known, None)

    def _has_lesson_text(self, text: str) -> bool:
        return any(len(line) > 40 and line.strip() in self.lines for line in text.split("\n"))

    def _added(self, text: str) -> str:
        return "\n".join(line for line in text.split("\n") if line.strip() not in self.lines)


def _as_markdown(cell: dict[str, Any], text: str) -> str:
    is_code = cell["cell_type"] == "code" and text not in ("", UNANSWERED)
    return f"````\n{text}\n````" if is_code else text


def _is_prose(code: str) -> bool:
    lines = [line.strip() for line in code.split("\n") if line.strip()]
    is_comment = all(line.startswith("#") for line in lines)
    return is_comment or code.startswith(('"""', "'''", "%%markdown"))


def _other_writing(files: Files, attachments: Attachments) -> Iterator[str]:
    for name, data in sorted(files.items()):
        suffix = PurePosixPath(name).suffix.lower()
        if _NOT_WRITING.fullmatch(name.lower()) or not data.strip():
            continue
        if data.startswith(b"%PDF") or suffix in _DOCUMENTS:
            yield from attachments.links(data, ".pdf" if data.startswith(b"%PDF") else suffix)
        elif suffix in (".md", ".txt", ".tex") and not _is_our_readme(data):
            yield attachments.taken_from(decode(data).strip(), {})
        elif suffix in (".html", ".htm"):  # typed into the platform, or an export
            yield BeautifulSoup(data, "html.parser").get_text("\n", strip=True)
        elif cells_in(name, data) is None and (".ipynb" in name or b"**Question" in data):
            yield from attachments.links(data, ".txt")  # a script keeps answers as comments


def _is_our_readme(data: bytes) -> bool:
    return b"trpo-lab submit" in data and not re.search(rb"(?im)^[#* ]{0,9}(q|question) ?\d", data)


def collaborators_in(files: Files) -> str:
    marked = ((name, data) for name, data in sorted(files.items()) if b"Collaborators" in data)
    cells = (cell for name, data in marked for cell in cells_in(name, data) or ())
    said = (re.search(r"\*\*Collaborators:\*\*(.*)", source_of(cell), re.DOTALL) for cell in cells)
    names = (" ".join(match[1].split())[:300] for match in said if match)
    return next((text for text in names if text.lower() not in ("", "none")), "")


def cells_in(name: str, data: bytes) -> Cells | None:
    """None unless it is a notebook that can be read."""
    if not re.match(r"\s*\{", decode(data[:64])):
        return None
    try:
        return notebook_cells(decode(data).rstrip("\0"), name, [])
    except LabError:
        return None
