"""`trpo-lab slides`: the chapters' equations and figures, and no code, as a reveal.js page."""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from nbconvert import SlidesExporter
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from trpo_lab.errors import LabError
from trpo_lab.files import write_atomic

from .cell_tags import name_of
from .folder import Course
from .notebooks import notebooks, stored_outputs

ROOM, LINE = 13, 95  # the lines of one slide, and the characters of one line
_FOLDED = re.compile(r"<details><summary>(.*?)</summary>(.*?)</details>", re.DOTALL)
_STYLE = """<style>
.reveal .jp-Cell h2 {font-size: 34px}
.reveal .jp-Cell table {table-layout: auto; font-size: 18px}
.reveal .jp-Cell img {max-width: 100%; max-height: 430px; width: auto; height: auto; margin: 0}
.reveal .jp-OutputArea-output {text-align: center !important}
</style>"""


def write_slides(course: Course, out: Path) -> list[str]:
    """Returns what to say of them."""
    if out.suffix.lower() != ".html" or out.exists():
        raise LabError(f"{out} {'exists' if out.exists() else 'is no .html file'}. Name a new one.")
    cells, not_run = list[NotebookNode](), 0
    # The blank notebooks, so that no answer can reach a slide: only their pictures are borrowed.
    for chapter, book in notebooks(course, "blank").items():
        outputs = stored_outputs(chapter, course.folder)
        lesson = [cell for cell in takewhile(_is_before_the_end, book.cells) if not name_of(cell)]
        if cells and course.folder:  # its title, which heads each notebook, makes one slide
            lesson = lesson[1:]
        not_run += sum(cell.cell_type == "code" and cell.source not in outputs for cell in lesson)
        cells += _slides(lesson, outputs)
    if not cells:
        raise LabError("The chapters have no heading, equation or figure to make a slide of.")
    cells[0].source += f"\n\n{_STYLE}"
    exporter = SlidesExporter(exclude_input=True, exclude_output_prompt=True, reveal_number="c")
    exporter.reveal_width, exporter.reveal_height = "1280", "760"
    exporter.reveal_transition = "none"
    page, _ = exporter.from_notebook_node(
        new_notebook(cells=cells, metadata={"title": course.title})
    )
    write_atomic(out, page)
    slides = sum(cell.metadata.slideshow.slide_type == "slide" for cell in cells)
    figures = sum(cell.cell_type == "code" for cell in cells)
    advice = f"Code cells that have not been run: {not_run}. For their figures: generate --solved."
    return [f"Wrote {out}: {slides} slides, with {figures} figures.", *[advice] * bool(not_run)]


def _is_before_the_end(cell: NotebookNode) -> bool:
    return not {"ending", "submit"} & set(cell.metadata.get("tags", ()))


def _slides(lesson: list[NotebookNode], outputs: dict[str, list]) -> Iterator[NotebookNode]:
    """A figure appears under its "Predict", and the folded answer is the speaker's note."""
    part, heading, predict, is_after_figure = "", "", "", False
    for cell in lesson:
        if cell.cell_type == "code":
            pictures = list(filter(None, map(_picture, outputs.get(cell.source, []))))
            for picture in pictures:
                yield _cell(new_markdown_cell(f"{heading}\n\n{predict}"), "slide")
                yield _cell(new_code_cell(outputs=[picture]), "fragment" if predict else "-")
                predict, is_after_figure = "", True
            continue
        for summary, text in _FOLDED.findall(cell.source):
            if summary == "The answer" and is_after_figure:
                yield _cell(new_markdown_cell(text.strip()), "notes")
        is_after_figure, above, room = False, "", 0
        for block in re.split(r"\n\s*\n", _FOLDED.sub("", cell.source).strip()):
            if block.startswith("# "):
                yield _cell(new_markdown_cell(block), "slide")
                part, heading, room = "", "", 0
            elif block.startswith("## "):
                part = heading = block.partition("\n")[0]
                room = 0
            elif block.startswith("### "):
                title = block.partition("\n")[0].removeprefix("### ")
                number = re.findall(r"^## (\d+\. )", part)
                heading = part if title.startswith("Exercise") else "".join(["## ", *number, title])
            elif block.startswith(("$$", "|", "**Predict.**")):
                # Each comes with the paragraph that leads up to it.
                predict = block if block.startswith("**") else predict
                if text := f"{above}\n\n{block * (block != predict)}".strip():
                    lines = len(above) // LINE + block.count("\n") + (2 if block == predict else 4)
                    fits = lines <= room
                    text = text if fits else f"{heading}\n\n{text}"
                    yield _cell(new_markdown_cell(text), "-" if fits else "slide")
                    room = (room if fits else ROOM) - lines
            is_shown = block.startswith(("#", "$$", "|", "**")) or "\n- " in f"\n{block}"
            above = "" if is_shown else block


def _picture(output: NotebookNode) -> NotebookNode | None:
    data = output.get("data", {})
    if "image/gif" in data:  # nbconvert shows no GIF of itself
        source = "data:image/gif;base64," + "".join(data["image/gif"].split())
        data = {"text/html": f'<img alt="Before and after training" src="{source}">'}
    elif "image/png" not in data:
        return None
    return new_output("display_data", data, metadata=output.get("metadata", {}))


def _cell(cell: NotebookNode, kind: str) -> NotebookNode:
    cell.metadata.slideshow = {"slide_type": kind}
    return cell
