"""The manual, `--help` and the slides: what a newcomer is told is there, and works."""

import re
import shlex
import sys

import pytest
from bs4 import BeautifulSoup
from helpers import COURSE, ROOT, write

from autograder.course.cell_tags import is_model_answer
from autograder.course.folder import CHAPTERS, open_course
from autograder.course.leaks import leaks
from autograder.course.notebooks import notebooks
from autograder.course.release import handout_files
from trpo_lab.cli import GROUPS, build_parser, main

PAGES = {
    path: path.read_text(encoding="utf-8") for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
}


def blocks(language, *pages):
    texts = (PAGES[ROOT / page] for page in pages) if pages else PAGES.values()
    return [x for text in texts for x in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)]


def test_every_link_leads_to_a_file_and_a_heading():
    for page, text in PAGES.items():
        links = re.findall(r'(?:\]\(|src=")(?!https:)([\w./-]*)#?([\w-]*)[)"]', text)
        for file, anchor in links:
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(target, ""))
            anchors = [re.sub(r"[^\w -]", "", x).replace(" ", "-").lower() for x in headings]
            assert not anchor or anchor in anchors, (page.name, file, anchor)
        assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[ROOT / "README.md"]


def test_every_command_of_the_manual_is_one():
    commands = re.findall(r"(?m)^trpo-lab (.*)", "\n".join(blocks("sh")))
    for command in commands:
        assert build_parser().parse_args(shlex.split(command, comments=True)).command
    assert len(commands) > 20


def test_help_lists_every_command_and_the_everyday_ones_first(capsys):
    with pytest.raises(SystemExit):
        main([])
    listed = re.findall(r"(?m)^  ([a-z]+) {2,}[A-Z]", capsys.readouterr().out)
    assert listed[:6] == ["demo", "check", "submit", "train", "release", "grade"]
    with pytest.raises(SystemExit):
        main(["nothing"])
    known = re.findall(r"\w+", capsys.readouterr().err.partition("choose from")[2])
    assert sorted(listed) == sorted(known) == sorted(" ".join(GROUPS.values()).split())


@pytest.mark.parametrize("toml", blocks("toml", "docs/teaching.md"))
def test_each_plan_can_be_released(tmp_path, toml):
    course = open_course(write(tmp_path, {"course.toml": toml}))
    assert {f"lab/{x}.ipynb" for x in course.config.chapters} <= handout_files(course).keys()


@pytest.mark.slow
def test_the_examples_in_python_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRPO_LAB_SOLUTIONS", "1")
    for code in blocks("python", "docs/trainer.md", "docs/projects.md"):
        exec(code, {})
    assert "Means of 10 seeds" in capsys.readouterr().out


def test_slides_have_every_figure_and_no_answer(tmp_path, capsys):
    every = 'version = 1\nchapters = ["trpo", "loop", "ppo", "constraints", "project"]'
    course, out = open_course(write(tmp_path, {"course.toml": every})), tmp_path / "all.html"
    assert main(["slides", str(out), "--course", str(tmp_path)]) == 0
    assert "not been run" not in capsys.readouterr().out
    page = BeautifulSoup(out.read_bytes(), "html.parser")
    solved = "".join(x.read_text("utf-8") for x in CHAPTERS.parent.glob("*_solved.ipynb"))
    shown = [slide for slide in page.select(".slides > section") if slide.img]
    assert len(shown) == len(re.findall(r'"image/(png|gif)": "', solved)) > 40
    assert "Predict." in shown[0].text and shown[0].select(".fragment img")
    assert "The wide policy barely notices" in shown[0].select_one("aside.notes").text
    text = page.select_one(".slides").text
    assert not list(leaks({"slides.md": text.encode()}, course)) and "Hint" not in text
    models = filter(is_model_answer, notebooks(COURSE, "solved")["trpo"].cells)
    assert not [cell for cell in models if cell.source[:40] in text]


def test_slides_overwrite_nothing_and_say_what_they_lack(tmp_path, capsys, monkeypatch):
    source = (CHAPTERS / "trpo.py").read_text("utf-8").replace("step=0.5)", "step=0.6)")
    write(tmp_path, {"course.toml": "version = 1", "chapters/trpo.py": source, "mine.html": "mine"})
    monkeypatch.chdir(tmp_path)
    assert main(["slides", "mine.html"]) == main(["slides", "talk.pdf"]) == 1
    assert (tmp_path / "mine.html").read_bytes() == b"mine"
    assert main(["slides", "talk.html"]) == 0
    assert "not been run: 1." in capsys.readouterr().out
    monkeypatch.delitem(sys.modules, "autograder.course.slides")
    monkeypatch.setitem(sys.modules, "nbconvert", None)
    assert main(["slides", "other.html"]) == 1
    assert "pip install nbconvert" in capsys.readouterr().err
