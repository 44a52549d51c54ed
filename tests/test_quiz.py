"""The paper quiz: its keys, what each student is shown, and how it prints."""

import re
from dataclasses import replace
from random import Random

import pytest
from browser import chromium
from bs4 import BeautifulSoup
from helpers import RIGHT, WHOLE, grade, notebook, read_csv, script, write

from autograder.course.markup import to_html
from autograder.course.pages import render
from autograder.course.people import Person
from autograder.course.quiz.changes import Change, as_printed, changes
from autograder.course.quiz.make import Quiz
from autograder.course.quiz.planted import MAX_ROWS, ROW, Planted
from benchmarks.quiz_keys import checked, is_right_answer
from solutions.by_hand import OF_THE_LESSON, drawn, quiz_part
from solutions.recording import edited
from solutions.tasks import TASKS
from trpo_lab import run
from trpo_lab.cli import main
from trpo_lab.homework.answers.load import load

DRAWS = [*OF_THE_LESSON, *filter(None, (quiz_part(x, "by_hand") for x in TASKS.values()))]
WRONG_CG = RIGHT["cg"].replace("rr_next / rr", "0")
PLAIN = "    return hessian_v + damping * v"
CLASS = {
    "ann/trpo.ipynb": notebook(),
    "blank/trpo.ipynb": notebook({}),
    "only_cg/trpo.ipynb": notebook({"cg": RIGHT["cg"], "linesearch": "def linesearch(): secret"}),
    "no_cg/a.py": script(cg=WRONG_CG),
    "pdf/a.pdf": b"%PDF-1.4",
    "unusual/a.py": f"import torch\nfrom torch import Tensor\nexec({script()!r})\ncg = cg",
    "Zoë &amp co/trpo.ipynb": notebook(
        {
            "fvp_autograd": RIGHT["fvp_autograd"].replace(
                PLAIN, f"    é = '</li><b>'\n{PLAIN} # mine"
            )
        }
    ),
}


def quiz(folder, out, *options):
    assert main(["quiz", str(folder), "--out", str(out), "--jobs", "2", *map(str, options)]) == 0
    pages = BeautifulSoup((out / "quiz.html").read_bytes(), "html.parser").select("section")
    return {page.h1.text: page for page in pages}


def titles(page):
    return [heading.text[3:] for heading in page.select("h2")]


@pytest.fixture(scope="module")
def sat(tmp_path_factory):
    root = write(tmp_path_factory.mktemp("quiz"), {f"class/{n}": x for n, x in CLASS.items()})
    write(root, {"secret.txt": "one"})
    return root, quiz(root / "class", root / "out", "--secret-file", root / "secret.txt")


@pytest.mark.parametrize("draw", DRAWS, ids=lambda draw: f"{draw.__module__}.{draw.__name__}")
def test_keys_agree_with_scipy_and_differ_between_students(draw):
    questions = [drawn(draw, Random(seed)) for seed in range(100)]
    for question in questions:
        page = BeautifulSoup(to_html(question.text), "html.parser")
        assert is_right_answer(question.title, page, question.answer), question
    assert len({question.text for question in questions}) > 40
    assert not is_right_answer(question.title, page, re.sub(r"[\d½¼⅛]", "7", question.answer))


def test_everyone_gets_five_questions_with_right_keys(sat):
    root, pages = sat
    assert len(pages) == len(CLASS) and {len(titles(page)) for page in pages.values()} == {5}
    verdicts = list(checked(root / "out", {}))
    assert len(verdicts) == 5 * len(CLASS) and all(is_right for _, is_right in verdicts)
    assert "In training:" not in (root / "out/quiz.html").read_text("utf-8")


def test_nothing_is_asked_of_an_unsolved_exercise(sat):
    pages, asked = sat[1], {"The surrogate", "One CG iteration", "The line search"}
    assert titles(pages["ann"])[0].startswith("Your own") and asked < {*titles(pages["ann"])}
    assert titles(pages["only_cg"])[:3] == ["Your own cg", "One CG iteration", "A step's length"]
    assert "secret" not in pages["only_cg"].text
    assert not re.search(r"\b(cg|CG)\b", pages["no_cg"].text)
    assert asked < {*titles(pages["unusual"])} and not pages["unusual"].ol
    for student in ("blank", "pdf"):
        assert not asked & {*titles(pages[student])} and not pages[student].ol


def test_the_code_is_the_students_own_but_for_one_line(sat):
    shown = [line.text for line in sat[1]["Zoë &amp co"].select("li")]
    own = CLASS["Zoë &amp co/trpo.ipynb"]["cells"]
    own = next(cell["source"] for cell in own if cell["id"] == "fvp_autograd")
    assert "    é = '</li><b>'" in shown and "mine" not in "".join(shown)
    assert sum(line not in own.replace(" # mine", "").split("\n") for line in shown[1:]) == 1


def test_the_same_inputs_give_the_same_quiz_and_an_earlier_one_is_kept(sat, tmp_path):
    root, pages = sat
    folder, out = write(tmp_path / "class", {"ann/trpo.ipynb": notebook()}), tmp_path / "out"
    assert quiz(folder, out, "--secret-file", root / "secret.txt")["ann"] == pages["ann"]
    before = (out / "key.html").read_bytes()
    write(tmp_path, {"out/quiz-marks.csv": "typed", "other.txt": "two"})
    assert quiz(folder, out, "--secret-file", tmp_path / "other.txt")["ann"] != pages["ann"]
    assert (out / "previous/quiz/key.html").read_bytes() == before
    assert (out / "quiz-marks.csv").read_text("utf-8") == "typed"
    assert main(["quiz", str(folder), "--out", str(tmp_path)]) != 0


def test_partners_sit_their_own_quiz_and_the_marks_come_back(tmp_path):
    work = {"ann/a.py": "import torch\n" + as_printed(RIGHT["cg"]), "bo/a.pdf": b"%PDF"}
    folder, out = write(tmp_path / "class", work), tmp_path / "grades"
    write(out, {"adjustments.csv": "student,what,value,reason\nbo,same_as,ann,\n"})
    pages = quiz(folder, out)
    assert titles(pages["bo"]) == titles(pages["ann"]) and pages["bo"].ol
    assert pages["bo"].select(".sums") != pages["ann"].select(".sums")
    rows = (out / "quiz-marks.csv").read_text("utf-8").replace(",,", ",7,").partition("\n")[2]
    write(out, {"adjustments.csv": (out / "adjustments.csv").read_text("utf-8") + rows})
    grade(folder, out)
    assert [row["adjustment"] for row in read_csv(out / "grades.csv")] == ["7", "7"]


def test_a_later_chapter_is_asked_about_and_a_given_exercise_is_not(tmp_path):
    six = str(list(RIGHT)).replace("'", '"')
    answer = "import torch\n" + as_printed(WHOLE.tasks["ppo_clip_loss"].definition)
    files = {"course/course.toml": f'version = 1\nchapters = ["ppo"]\ngiven = {six}'}
    write(tmp_path, files | {"class/ann/a.py": answer})
    page = quiz(tmp_path / "class", tmp_path / "out", "--course", tmp_path / "course")["ann"]
    assert titles(page)[:3] == ["Your own ppo_clip_loss", "Clipping", "A step's length"]


@pytest.mark.parametrize("name", RIGHT)
def test_a_change_keeps_the_other_lines_and_still_parses(name):
    code = as_printed(RIGHT[name].replace("    ### BEGIN SOLUTION", "    é = -1 # é"))
    for change in changes(code, Random(0)):
        new = change.applied_to(code)
        compile(new, "", "exec")
        assert sum(a != b for a, b in zip(code.split("\n"), new.split("\n"), strict=True)) == 1


@pytest.mark.parametrize(
    ("exercise", "mistake", "holds"),
    [
        ("compute_surr_loss", "gain", lambda bad, good: bad["return"] < good["return"] / 3),
        (
            "compute_kl",
            "summed",
            lambda bad, good: bad["ratio_max"] - 1 < (good["ratio_max"] - 1) / 4,
        ),
        (
            "fvp_finite_diff",
            "not_divided",
            lambda bad, good: bad["backtracks"] > good["backtracks"] + 2,
        ),
        ("fvp_finite_diff", "subtraction_reversed", lambda bad, good: bad["kl"] == 0),
        ("cg", "residual_sign", lambda bad, good: bad["cg_residual"] > 3 * good["cg_residual"]),
        ("linesearch", "adds_step", lambda bad, good: bad["kl"] == 0),
    ],
)
def test_a_mistake_does_in_training_what_the_key_says(fns, exercise, mistake, holds):
    task = TASKS[exercise]
    form = next(x for x in task.mistakes if x.name == mistake).forms[0]
    broken = replace(fns, **{exercise: load(task.answer(edited(task, mistake, form)))})
    settings = {"steps": 15_000, "damping": 0.01, "eval_episodes": 1, "fvp": "finite_diff"}
    runs = (run("CartPole-v1", x, check=False, progress=False, **settings) for x in (broken, fns))
    assert mistake in quiz_part(task, "IN_TRAINING") and holds(*(x.history[-1] for x in runs))


def test_effects_are_of_known_mistakes():
    for task in TASKS.values():
        assert {*(quiz_part(task, "IN_TRAINING") or ())} <= {x.name for x in task.mistakes}


@pytest.mark.slow
@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_fullest_quiz_prints_on_one_page(tmp_path, paper):
    code = "\n".join(["m" * (ROW - 1)] * MAX_ROWS)
    longest = sorted((drawn(draw, Random(0)) for draw in DRAWS), key=lambda x: -len(x.text))
    person, planted = Person("a" * 200, "1" * 50), Planted("cg", code, Change(1, "x"), "", "?")
    quizzes = [Quiz(person, planted, longest[:4], ""), Quiz(person, None, longest[:5], "")] * 2
    write(tmp_path, {"quiz.html": render("quiz", quizzes=quizzes, title="A long title " * 9)})
    with chromium() as page:
        page.goto((tmp_path / "quiz.html").as_uri())
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == len(quizzes)
        spills = "all => all.some(x => x.scrollHeight > x.clientHeight + 1)"
        assert not page.eval_on_selector_all("section, .sums > div", spills)
