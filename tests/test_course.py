"""An instructor's own course: course.toml, chapters, and points that never get lost."""

import json
import re

import nbformat
import pytest
from helpers import (
    BLANK_NOTEBOOK,
    COURSE,
    NO_DAMPING,
    RIGHT,
    ROOT,
    SOLUTIONS,
    filled,
    notebook,
    python,
    read_csv,
    write,
)
from nbgrader.preprocessors import ClearSolutions, LockCells

from autograder.course.folder import open_course
from autograder.course.notebooks import notebooks
from autograder.course.release import handout_files
from autograder.course.review import review
from autograder.rubric import DEFAULT
from trpo_lab import LabError
from trpo_lab.cli import main

LESSON = (SOLUTIONS / "chapters/trpo.py").read_text(encoding="utf-8")
EXAMPLE = (SOLUTIONS / "example.py").read_text(encoding="utf-8")
NEW_QUESTION = """
# %% [markdown]
# **Question.** Why is the KL zero before a step?

# %% [markdown] nbgrader={"grade_id": "q8", "points": 1}
# The two policies are then one and the same policy.
"""


def course(folder, settings="", **files):
    files = {name.replace("__", "/") + ".py": text for name, text in files.items()}
    return open_course(write(folder, {"course.toml": f"version = 1\n{settings}"} | files))


def text_of(files, name="lab/trpo.ipynb"):
    return "\n".join("".join(cell["source"]) for cell in json.loads(files[name])["cells"])


def test_a_new_course_is_the_kits_homework_with_a_front_page(tmp_path, capsys):
    assert main(["init", str(tmp_path)]) == 0 and main(["init", str(tmp_path)]) == 1
    new = open_course(tmp_path)
    ours, usual = handout_files(new), handout_files(COURSE)
    assert {name for name in ours | usual if ours[name] != usual[name]} == {"lab/trpo.ipynb"}
    assert text_of(ours).endswith(text_of(usual)) and "**Collaborators:**" in text_of(ours)
    assert [line for line in review(new) if line.startswith("Note")] == []
    solved = (tmp_path / "lab/trpo_solved.ipynb").read_bytes()
    assert b"Marking notes" in solved and solved.count(b"image/png") >= 10


def test_the_default_rubric_is_the_tasks_own_points():
    assert {name: task.points for name, task in COURSE.tasks.items()} == COURSE.rubric.points
    assert DEFAULT.read_text(encoding="utf-8") == COURSE.rubric_text()


def test_the_text_follows_the_course(tmp_path):
    settings = """title = "RL <b>4</b> é"
    due = 2027-03-01T23:59:00-08:00
    policy = 'Write **alone**, for $5.'
    given = ["fvp_finite_diff"]
    skip_questions = ["q2", "q6"]"""
    lesson = LESSON.replace("Give three reasons", "Give four reasons") + NEW_QUESTION
    files = handout_files(course(tmp_path, settings, chapters__trpo=lesson))
    text = text_of(files)
    top = "# RL &lt;b>4&lt;/b> é\n\n**Due:** Monday 1 March 2027, 23:59 UTC-08:00.\n\nWrite **alone**, for $5."
    assert text.startswith(top) and files["README.md"].decode().startswith(top)
    assert "five short functions" in text and "six written questions" in text
    assert re.findall(r"\*\*Question (\d)\*\* \((.*?)\)", text) == list(
        zip("123456", ["3 points"] * 4 + ["2 points", "1 point"], strict=True)
    )
    assert text.count("YOUR ANSWER HERE") == 6 and "Give four reasons" in text
    assert "From your figures" not in text and "The exact product is the usual choice" in text
    assert "one and the same" not in text and "{{" not in text
    for place in (text, files["trpo_lab/exercises.py"].decode()):
        assert "(grad_nearby - grad0) / eps" in place and place.count("YOUR CODE HERE") == 5
    assert "test_once(fvp_finite_diff)" not in text and text.count("`fvp_finite_diff` (given)") == 2
    assert b"fvp_finite_diff" not in files["autograder/rubric.toml"]


def test_our_blank_notebook_is_what_nbgrader_makes_of_the_source(tmp_path):
    own = course(tmp_path, 'given = ["cg"]', exercises__discounted_returns=EXAMPLE)
    stripped = ClearSolutions().preprocess(notebooks(own, "source")["trpo"], {})[0]
    assert LockCells().preprocess(stripped, {})[0].cells == notebooks(own, "blank")["trpo"].cells
    nbformat.validate(notebooks(own, "blank")["trpo"])


def test_a_given_exercise_never_blocks(tmp_path):
    own = course(tmp_path / "course", 'given = ["cg"]', exercises__discounted_returns=EXAMPLE)
    write(tmp_path / "out", handout_files(own) | {"trpo_lab/exercises.py": ""})
    program = f"""from __future__ import annotations
import torch, dataclasses, trpo_lab
{chr(10).join(source for name, source in RIGHT.items() if name != "cg")}
def cg(f_Ax, b): return "broken"
trpo_lab.test_once(cg)
fns = trpo_lab.my_functions(globals())  # waits for neither cg nor the seventh exercise
print(len(vars(fns)), fns.cg(lambda x: 2 * x, torch.ones(1)))
{EXAMPLE}
more = trpo_lab.my_functions(globals(), "discounted_returns", "cg")
print(dataclasses.replace(more, cg=None).discounted_returns(torch.ones(2), 0.5))
"""
    assert python("-c", program, cwd=tmp_path / "out").splitlines() == [
        "Exercise 5 (cg) is given. The lab uses it as it was handed out.",
        "6 tensor([0.5000])",
        "tensor([1.5000, 1.0000])",
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('titel = "x"', "line 2: there is no key titel. The nearest is title."),
        ('policy = "Given: Due"\nDue = 1', "line 3: there is no key Due. The nearest is due."),
        ("\nskip-questions = []", "line 3: .* nearest is skip_questions"),
        ('given = [\n"cg",\n"fvp_finite"]', "line 4: .* The nearest is fvp_finite_diff"),
        ('given = "cg"', "line 2: given must be a list"),
        ('skip_questions = ["Q6"]', "line 2: there is no question Q6. The nearest is q6"),
        ("skip_questions = [6]", "line 2: skip_questions must be a list of names"),
        ('chapters = ["trop"]', "line 2: there is no chapter trop. The nearest is trpo"),
        ("chapters = []", "line 2: without .trpo., these must be given"),
        ("due = 03/04/2027", "line 2: .* such as 2027-03-01T"),
        ('due = "3 March"', "line 2: due must be a date"),
        ("title = “RL”", "line 2: .* must be straight"),
        ('policy = "$\\gamma$"', "line 2: .* 'single quotes'"),
        ("[lat]\npercent_per_day = 1", "line 2: .* nearest is late"),
        ("[late]\npercent = 1", "line 3: .* nearest is percent_per_day"),
        ("[late]\npercent_per_day = 110", "line 3: .* from 0 to 100"),
        ('[late]\ngiven = ["cg"]', r"line 3: given must stand above \[late\]"),
    ],
)
def test_a_typo_in_course_toml_gets_its_line(tmp_path, settings, message):
    with pytest.raises(LabError, match=f"course.toml, {message}"):
        handout_files(course(tmp_path, settings))


@pytest.mark.parametrize(
    ("text", "message"), [("", "needs a format"), ("version = 2\nnew = 1", "newer")]
)
def test_course_toml_has_a_version(tmp_path, text, message):
    with pytest.raises(LabError, match=message):
        open_course(write(tmp_path, {"course.toml": text}))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_course_however_it_was_saved(tmp_path, encoding):
    text = 'version = 1\r\ntitle = "Café"\r\ndue = "2027-03-01 23:59"\r\n'
    config = open_course(write(tmp_path, {"course.toml": text.encode(encoding)})).config
    assert (config.title, config.due.isoformat()) == ("Café", "2027-03-01T23:59:00")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (' nbgrader={"grade_id": "q8", "points": 1}', "", "needs a cell below it"),
        ('"points": 1}', '"points": 1', "needs a cell below it|cannot be read"),
        (', "points": 1', ', "solution": true', "needs a heading like"),
        ("**Question.** Why", "Why", "must end with"),
        ('"q8"', '"q1"', "grade_id q1"),
        (
            '[markdown] nbgrader={"grade_id": "q8"',
            'nbgrader={"grade_id": "q8"',
            "needs a cell below",
        ),
        ("from solutions.exercises import cg", "def cg(): pass", "is filled from exercises.py"),
        (' nbgrader={"grade_id": "cg", "solution": true}', "", "list it as given"),
        ("# Two unknowns", "# (hessian_v,) = torch.autograd.grad(grad_kl @ v, leaf)", "would leak"),
        ("# Two unknowns", "# The two policies are then one and the same policy.", "model answer"),
    ],
)
def test_a_chapter_that_would_leak_or_lose_something_is_refused(tmp_path, old, new, message):
    with pytest.raises(LabError, match=message):
        handout_files(course(tmp_path, chapters__trpo=(LESSON + NEW_QUESTION).replace(old, new)))


def test_work_that_does_not_reach_students_is_kept_and_named(tmp_path, capsys):
    assert main(["init", str(tmp_path)]) == 0
    mine = {
        "lab/trpo.ipynb": notebook({}, q1="Mine."),
        "chapters/trpo.ipynb": "",
        "exercises/a.txt": "",
    }
    write(tmp_path, mine | {"course.toml": 'version = 1\ntitle = "Another"'})
    assert main(["generate", f"--course={tmp_path}"]) == 0
    assert b"Mine." in (tmp_path / "lab/trpo.ipynb").read_bytes()
    assert b"# Another" in (tmp_path / "lab/trpo_solved.ipynb").read_bytes()
    notes = [line for line in review(open_course(tmp_path)) if line.startswith("Note")]
    assert [note.split()[1] for note in notes] == [str(tmp_path / name) for name in mine]


def test_grading_with_another_rubric_or_course_says_so(tmp_path, capsys):
    def grade(*options):
        words = ["grade", tmp_path / "class", "--out", tmp_path / "out", "--jobs=1", *options]
        assert main(list(map(str, words))) == 0
        rows = read_csv(tmp_path / "out/grades.csv")
        return {r["student"]: (r["total"], r["note"]) for r in rows}, capsys.readouterr().out

    moved = (
        DEFAULT.read_text(encoding="utf-8")
        .replace("core = 9", "core = 8")
        .replace("eps = 2", "eps = 3")
    )
    rubric = write(tmp_path, {"moved.toml": moved}) / "moved.toml"
    book = filled(
        handout_files(open_course(None, rubric))["lab/trpo.ipynb"],
        RIGHT | {"fvp_autograd": NO_DAMPING},
    )
    write(tmp_path, {"class/ann.ipynb": book | {"metadata": {}}})
    rows, said = grade()
    assert rows == {"ann": ("96", "")} and "released with another rubric" in said
    assert "released with another rubric" in (tmp_path / "out/report.html").read_text("utf-8")
    assert "released with" not in grade("--rubric", rubric)[1]

    files = handout_files(course(tmp_path / "course", 'given = ["cg"]'))
    write(tmp_path, {"class/ann.ipynb": files["lab/trpo.ipynb"]})
    total, note = grade()[0]["ann"]
    assert total == "20" and "for other exercises: it had 80 points" in note
    total, note = grade("--course", tmp_path / "course")[0]["ann"]
    assert total == "0" and note == "All exercises are blank: this may be the wrong file."


def test_one_notebook_is_graded_alone(tmp_path, capsys):
    path = write(tmp_path, {"ann.ipynb": filled(BLANK_NOTEBOOK, {"cg": RIGHT["cg"]})}) / "ann.ipynb"
    assert main(["grade", str(path), f"--out={tmp_path / 'out'}", "--jobs=1"]) == 0
    assert [(r["student"], r["total"]) for r in read_csv(tmp_path / "out/grades.csv")] == [
        ("ann", "20")
    ]
    assert main(["check", f"--answers={path}"]) == 1
    assert re.search(r"total +20 / 100", capsys.readouterr().out)


def test_the_manuals_examples_are_the_ones_that_are_tested(tmp_path):
    manual = (ROOT / "docs/course.md").read_text(encoding="utf-8")
    settings, alone, question = re.findall(r"```(?:toml|python)\n(.*?)```", manual, re.DOTALL)[:3]
    write(tmp_path / "alone", {"course.toml": alone})
    assert review(open_course(tmp_path / "alone"))[1] == "Written questions: 4, for 12 points."
    write(tmp_path, {"course.toml": settings, "chapters/trpo.py": f"{LESSON}\n{question}"})
    assert review(open_course(tmp_path))[1] == "Written questions: 7, for 19 points."
