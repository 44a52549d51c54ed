"""A written answer reaches its marker wherever it was put, and students' text stays text."""

import base64
import io

import pytest
from bs4 import BeautifulSoup
from helpers import COURSE, RIGHT, ROOT, code_cell, notebook, write
from PIL import Image

from autograder.archives import entries_under
from autograder.course.handed_in import read_handed_in
from autograder.course.markup import inlined, to_html
from autograder.course.notebooks import notebooks
from autograder.course.written import Paper

PAPER = Paper({"trpo": notebooks(COURSE, "source")["trpo"].cells})
WORDS = "My own words."


def handed_in(folder, files):
    return read_handed_in(entries_under(write(folder, files)), PAPER, RIGHT)


def edited(change):
    """A notebook after `change(cells, place of the cell for answer 2)`."""
    book = notebook()
    change(book["cells"], [cell["id"] for cell in book["cells"]].index("q2"))
    return book


def text_cell(source):
    return {"cell_type": "markdown", "metadata": {}, "source": source}


def in_the_question(cells, at):
    cells[at - 1]["source"] += "\n\n" + WORDS


@pytest.mark.parametrize(
    "change",
    [
        lambda cells, at: cells[at].update(source=WORDS),
        lambda cells, at: cells[at].update(text_cell(WORDS), id="new"),
        lambda cells, at: cells.insert(at + 1, text_cell(WORDS)),
        lambda cells, at: cells.insert(at, text_cell(WORDS)),
        lambda cells, at: cells.insert(at + 1, code_cell("# " + WORDS)),
        in_the_question,
    ],
)
@pytest.mark.parametrize("first", [{}, {"a.ipynb": notebook({})}])
def test_an_answer_by_its_question_is_found(tmp_path, change, first):
    answers = handed_in(tmp_path, first | {"b.ipynb": edited(change)}).answers
    assert [name for name in answers if not answers[name].is_blank] == ["q2"]
    assert answers["q2"].text.strip("`\n# ") == WORDS


@pytest.mark.parametrize(
    ("files", "shown"),
    [
        ({"trpo.ipynb": edited(lambda cells, _: cells.append(text_cell(WORDS)))}, WORDS),
        ({"answers.md": WORDS}, WORDS),
        ({"answers.pdf": "%PDF-1.7"}, "A pdf file"),
        ({"answers.docx": b"PK\3\4"}, "A docx file"),
        ({"more.zip": b"PK\3\4"}, "damaged"),
    ],
)
def test_what_may_hold_an_answer_goes_to_the_marker(tmp_path, files, shown):
    answers = handed_in(tmp_path, {"trpo.ipynb": notebook()} | files).answers
    assert all(shown in answer.elsewhere for answer in answers.values())


def test_a_notebook_of_the_first_release_has_its_answers_and_no_more(tmp_path):
    book = (ROOT / "tests/released/class/ann/trpo.ipynb").read_bytes()
    answers = handed_in(tmp_path, {"trpo.ipynb": book}).answers.values()
    expected = [(f"My answer to question {n}.", "") for n in range(1, 8)]
    assert [(answer.text, answer.elsewhere) for answer in answers] == expected


def test_a_digest_changes_with_its_own_answer_alone(tmp_path):
    books = notebook(q1="a b"), notebook(q1="a  b\n", q2="c", cg="def cg(f_Ax, b): return b")
    old, new = (handed_in(tmp_path, {"trpo.ipynb": book}).digests for book in books)
    assert {name for name in old if old[name] != new[name]} == {"q2", "cg"}


@pytest.mark.parametrize("how", ["attachment:my%20plot.png", "data", "figures/plot.png"])
def test_a_picture_is_shown_however_it_was_put_in(tmp_path, how):
    Image.new("RGB", (3, 2)).save(png := io.BytesIO(), "png")
    coded = base64.b64encode(png.getvalue()).decode()
    address = f"data:image/png;base64,{coded}"
    cell = {
        "source": f"![x]({address if how == 'data' else how}) [paper](https://example.com/a_b)",
        "attachments": {"my plot.png": {"image/png": coded}},
    }
    files = {"trpo.ipynb": edited(lambda cells, at: cells[at].update(cell))}
    handed = handed_in(tmp_path, files | {how: png.getvalue()} if "/" in how else files)
    page = BeautifulSoup(
        to_html(handed.answers["q2"].text, inlined(handed.attachments)), "html.parser"
    )
    assert page.img["src"] == address and page.a["href"] == "https://example.com/a_b"


def test_mathematics_is_drawn():
    page = BeautifulSoup(to_html("**So** $a_1 < b_2$, and\n\n$$\\frac{1}{2}$$"), "html.parser")
    assert page.strong and page.mfrac and page.math.text == "a1<b2"


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script> <img src=x onerror=alert(1)>",
        "[a](javascript:alert(1)) [b](../course-secret.txt) ![c](https://example.com/c.png)",
        r"$\text{</mtext></math><img src=x onerror=alert(1)>}$",
        r"$\href{javascript:alert(1)}{x}$ $\style{position:fixed}{x}$ $\frac{<script>$",
        '```"><script>\nx\n```',
    ],
)
def test_an_answer_runs_nothing_and_fetches_nothing(text):
    tags = BeautifulSoup(to_html(text), "html.parser").find_all()
    assert tags and not {tag.name for tag in tags} & {"script", "img"}
    assert not {name for tag in tags for name in tag.attrs} & {"href", "src", "style", "onerror"}
