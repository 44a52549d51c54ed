"""A page for each written question, with every answer to it and no names."""

from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from trpo_lab.files import write_atomic

from .attachments import data_address, picture_kind
from .handed_in import HandedIn
from .marks import VERSION, Mark, Marks, slot
from .markup import to_html
from .pages import render
from .submission import Submission
from .written import Paper

FOLDER = "marking"
MAX_INLINE_BYTES = 50_000  # a larger picture is a file, or 300 of them would stall the page


@dataclass(frozen=True)
class Card:
    code: str
    text: Markup
    elsewhere: Markup
    mark: Mark | None
    has_changed: bool


class MarkingPages:
    def __init__(self, out: Path, paper: Paper, marks: Marks | None) -> None:
        self.folder, self.paper, self.marks = out / FOLDER, paper, marks or Marks(paper)
        self.cards: dict[str, list[Card]] = {name: [] for name in paper.questions}
        self.count = 0
        self.files: set[Path] = set()

    def add(self, work: Submission, handed: HandedIn) -> None:
        def address(name: str) -> str:
            data = handed.attachments.get(name, b"")
            if picture_kind(data) and len(data) <= MAX_INLINE_BYTES:
                return data_address(data)
            if data and (path := self.folder / "files" / name) not in self.files:
                write_atomic(path, data)
                self.files.add(path)
            return f"files/{name}" * bool(data)

        self.count += 1
        for name, answer in handed.answers.items():
            if not answer.is_blank:
                place, digest = slot(work, name), handed.digests[name]
                marks, old = self.marks.standing(place, digest), self.marks.outdated(place, digest)
                texts = to_html(answer.text, address), to_html(answer.elsewhere, address)
                mark = marks[0] if len(marks) == 1 else None
                self.cards[name].append(
                    Card(f"{place}-{digest}", *texts, mark, bool(old and not mark))
                )

    def write(self, title: str) -> None:
        """Each question has its own order, so that no student is always first or last."""
        for name, question in self.paper.questions.items():
            cards = sorted(self.cards[name], key=lambda card: card.code)
            values = {"question": question, "cards": cards, "blank": self.count - len(cards)}
            page = render("marking", title=title, version=VERSION, **values)
            write_atomic(self.folder / f"{name}.html", page)
            self.files.add(self.folder / f"{name}.html")
        for stale in {*self.folder.glob("*.html"), *self.folder.glob("files/*")} - self.files:
            stale.unlink()

    def progress(self) -> dict[str, tuple[int, int]]:
        """For each question: the answers that have a mark, and all that need one."""
        return {
            name: (sum(bool(x.mark and x.mark.points is not None) for x in cards), len(cards))
            for name, cards in self.cards.items()
        }
