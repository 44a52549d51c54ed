"""A further chapter, from its hand-out to its grade."""

import os
import shutil
import zipfile

import nbformat
import pytest
from helpers import COURSE, RIGHT, SOLUTIONS, WHOLE, answer_to, filled, grade, python, write
from nbclient import NotebookClient
from nbgrader.api import Gradebook
from test_kernel import SETUP, SUBMIT, shown

from autograder.course.folder import open_course
from autograder.course.leaks import leaks
from autograder.course.notebooks import notebooks
from autograder.course.release import handout_files, release
from autograder.remarks import remarks_on
from benchmarks.versions import COLAB
from solutions.tasks import TASKS
from trpo_lab import LabError
from trpo_lab.cli import main
from trpo_lab.figures.diagnosis import draw
from trpo_lab.homework.answers.choose import own_files
from trpo_lab.homework.answers.load import load
from trpo_lab.homework.checks.verdict import check

FURTHER = {name: answer_to(name) for name in ("lagrange_update", "cpo_step")}
NO_RECOVERY = FURTHER["cpo_step"].replace("c >= (2 * delta * s).sqrt()", "False")  # loses 7
AFTER = 'version = 1\nchapters = ["trpo", "constraints"]'
ALONE = f'version = 1\nchapters = ["constraints"]\ngiven = {list(RIGHT)}'


def course_of(folder, text):
    return open_course(write(folder, {"course.toml": text}))


def chapter(course, name="constraints", **changes):
    answers = {task.name: answer_to(task.name) for task in TASKS.values() if task.chapter == name}
    return filled(nbformat.writes(notebooks(course, "blank")[name]), answers | changes)


def lesson(course):
    return filled(nbformat.writes(notebooks(course, "blank")["trpo"]), RIGHT)


def test_the_default_handout_holds_nothing_of_the_chapter():
    files = handout_files(COURSE)
    assert not [name for name in files if "constraints" in name or "cpo_step" in name]
    assert not any(b"def cpo_step" in x or b"def lagrange_update" in x for x in files.values())
    for text in FURTHER.values():
        assert any("a line of the reference" in x for x in leaks({"a.md": text.encode()}, COURSE))


@pytest.mark.parametrize("name", ["loop", "ppo"])
def test_a_handout_has_a_chapters_files_only_with_the_chapter(tmp_path, name):
    files = handout_files(course_of(tmp_path, f'version = 1\nchapters = ["trpo", "{name}"]'))
    added = files.keys() - handout_files(COURSE).keys()
    names = [task.name for task in TASKS.values() if task.chapter == name]
    assert all(name in file or file.rpartition("/")[2][:-5] in names for file in added)
    assert not [x for x in files.keys() - added if f"/{name}" in x and "/methods/" not in x]
    text = files[f"lab/{name}.ipynb"].decode()
    assert f"Exercise 7: `{names[0]}`" in text and "{{" not in text
    assert ("open-book" in text) == (name == "loop")
    exec(files["trpo_lab/exercises.py"], stubs := {})
    assert set(names) < stubs.keys()


@pytest.mark.parametrize("later", ["loop", "ppo", "constraints", "project"])
@pytest.mark.parametrize("given", [[], list(RIGHT)])
def test_a_handout_speaks_only_of_notebooks_that_it_has(tmp_path, later, given):
    chapters = [later] if given else ["trpo", later]
    course = course_of(tmp_path, f"version = 1\nchapters = {chapters}\ngiven = {given}")
    files = handout_files(course)
    for name in (f"lab/{later}.ipynb", "README.md"):
        assert (b"trpo.ipynb" in files[name]) == (not given) and b"{{" not in files[name]
    for exercise in course.assignment.graded:
        assert exercise.lesson.endswith(f" of {TASKS[exercise.name].chapter}.ipynb")
        assert f"`{exercise.name}`" in files["README.md"].decode()
    if not given:
        assert (b"goes on in" in files["lab/trpo.ipynb"]) == (later != "project")
    assert b"goes on in" not in files[f"lab/{later}.ipynb"]


def test_advice_on_a_notebook_that_is_left_out_keeps_the_other_chapter(tmp_path):
    course = course_of(tmp_path, AFTER)
    books = {"lab/trpo.ipynb": lesson(course), "lab/constraints.ipynb": chapter(course)}
    write(tmp_path, books | {"lab/older.ipynb": lesson(course)})
    said = "\n".join(remarks_on(own_files(course.assignment), course.assignment))
    assert 'submit "lab/constraints.ipynb" "lab/older.ipynb"' in said
    assert "in lab/trpo.ipynb, 1, 2, 3, 4, 5, 6, 7; in lab/constraints.ipynb, 1, 2, 3, 4." in said
    assert "Your name is not filled in" in said


def test_exercises_are_numbered_in_the_order_of_the_chapters(tmp_path):
    course = course_of(tmp_path, 'version = 1\nchapters = ["trpo", "ppo", "constraints"]')
    assert list(course.tasks)[5::2] == ["linesearch", "sampled_kl", "lagrange_update"]


def test_an_own_exercise_may_have_the_name_of_one_in_a_chapter_that_is_not_set(tmp_path):
    text = (SOLUTIONS / "example.py").read_text(encoding="utf-8")
    write(tmp_path, {"exercises/gae.py": text.replace("discounted_returns", "gae")})
    course = course_of(tmp_path, "version = 1")
    assert course.tasks["gae"].is_own and "lab/loop.ipynb" not in handout_files(course)
    with pytest.raises(LabError, match="the kit uses the name gae"):
        course_of(tmp_path, 'version = 1\nchapters = ["trpo", "loop"]')


def test_a_course_has_its_chapters_points_numbers_and_hours(tmp_path):
    after, alone = course_of(tmp_path / "a", AFTER), course_of(tmp_path / "b", ALONE)
    assert [sum(map(x.rubric.most, x.rubric.points)) for x in (after, alone)] == [130, 30]
    files = handout_files(after)
    assert b"| 30 for code, 12 for questions | about three hours |" in files["README.md"]
    text = files["lab/constraints.ipynb"].decode()
    assert "Exercise 8: `cpo_step`" in text and "{{" not in text and "four written" in text
    assert "lab/trpo.ipynb" not in handout_files(alone)


def test_a_failing_step_is_drawn_beside_the_right_one(fns):
    def negated(*args, **options):
        return -fns.cpo_step(*args, **options)

    lines = draw(check(WHOLE.assignment.exercises["cpo_step"], negated, "").sketch).axes[0].lines
    drawn = {line.get_label(): line.get_xydata()[-1:] for line in lines}
    assert drawn["your step"] == pytest.approx(-drawn["the right step"], abs=1e-4)


@pytest.mark.parametrize(
    ("rest", "said"),
    [
        ("pass", "you return no vector of P numbers"),
        ("raise NotImplementedError()", "is not written yet. Write that case next"),
        (
            "return for_return if c < (2 * delta * s).sqrt() else y * (2 * delta / s).sqrt()",
            "on both boundaries, you return TRPO's step",
        ),
    ],
)
def test_a_half_written_step_is_told_which_case_is_next(rest, said):
    head = FURTHER["cpo_step"].partition("    if c >= ")[0]
    fn = load(TASKS["cpo_step"].answer(f"{head}    {rest}"))
    told = [x.message for x in check(WHOLE.assignment.exercises["cpo_step"], fn, "").diagnoses]
    assert said in told[0] and not any("Where TRPO's step" in x for x in told)


def test_a_class_with_two_notebooks_each_is_graded(tmp_path):
    course = course_of(tmp_path / "course", AFTER)
    files = {
        "all/trpo.ipynb": lesson(course),
        "all/constraints.ipynb": chapter(course, c1="They tie."),
        "slip/constraints.ipynb": chapter(course, cpo_step=NO_RECOVERY),
        "slip/trpo.ipynb": lesson(course),
        "first/trpo.ipynb": lesson(course),
        "second/constraints.ipynb": chapter(course),
    }
    rows = grade(write(tmp_path / "class", files), tmp_path / "out", "--course", course.folder)
    totals = {student: row["total"] for student, row in rows.items()}
    assert totals == {"all": "130", "slip": "123", "first": "100", "second": "30"}
    assert rows["all"]["note"] == ""
    assert "They tie." in (tmp_path / "out/marking/c1.html").read_text(encoding="utf-8")


SHORTER = {
    "constraints": "from trpo_lab.presets import PRESETS; PRESETS['PointCircle']['steps'] = 31_000",
    "loop": "cartpole.train.__defaults__ = (3, 200, 0.02); experiments.compare.__defaults__ = ([0],)",
    "ppo": "grpo.runs.__defaults__ = experiments.compare.__defaults__ = ([0],)",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "points", "pictures"), [("constraints", 130, 9), ("loop", 160, 7), ("ppo", 130, 8)]
)
def test_a_chapter_runs_on_the_students_own_six(tmp_path, name, points, pictures):
    course = course_of(tmp_path / "course", f'version = 1\nchapters = ["trpo", "{name}"]')
    home = release(course, tmp_path / "handout").with_suffix("")
    book = nbformat.from_dict(chapter(course, name))
    if name == "constraints":
        code = [cell.source for cell in book.cells if cell.cell_type == "code"]
        assert "of the first lesson" in shown(home / "lab", *code[:4])[-1]

    write(home, {"lab/trpo.ipynb": lesson(course), f"lab/{name}.ipynb": chapter(course, name)})
    next(cell for cell in book.cells if cell.id == "imports").source += f"\n{SHORTER[name]}"
    NotebookClient(book).execute(cwd=str(home / "lab"), env=dict(os.environ))
    outputs = [output for cell in book.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    assert f"{points} / {points}" in printed and "REFERENCE" not in printed
    assert sum("image/png" in output.get("data", {}) for output in outputs) == pictures
    assert not [output for output in outputs if output.get("name") == "stderr"]


@pytest.mark.slow
def test_with_the_six_given_pytest_and_nbgrader_grade_it(tmp_path):
    course = course_of(tmp_path / "course", ALONE)
    home = release(course, tmp_path / "handout").with_suffix("")
    write(home, {"lab/constraints.ipynb": chapter(course)})
    said = python("-m", "pytest", "autograder", cwd=home)
    assert "30 / 30" in said and "by cpo, at a cost of" in said
    assert "CartPole" not in said  # which would train with nothing of the student's

    root, work = tmp_path / "nb", {"ann/constraints.ipynb": chapter(course, cpo_step=NO_RECOVERY)}
    options = ["--course", course.folder, "--collect", write(tmp_path / "download", work)]
    assert main(["nbgrader", str(root), *map(str, options)]) == 0
    for command in ("generate_assignment", "autograde"):
        python("-m", "nbgrader", command, "trpo", cwd=root)
    with Gradebook(f"sqlite:///{root / 'gradebook.db'}") as book:
        found = book.find_submission("trpo", "ann")
        assert (found.code_score, found.max_code_score, found.max_written_score) == (23, 30, 12)


@pytest.mark.slow
def test_on_colab_the_uploaded_first_lesson_is_handed_in_too(tmp_path):
    course, content = course_of(tmp_path / "course", AFTER), tmp_path / "content"
    shutil.unpack_archive(release(course, tmp_path / "handout"), content)
    write(
        tmp_path, {"a.ipynb": chapter(course), "content/handout/lab/trpo (1).ipynb": lesson(course)}
    )
    assert (
        "130 / 130"
        in shown(content, COLAB.format(book=str(tmp_path / "a.ipynb")), SETUP, SUBMIT)[2]
    )
    with zipfile.ZipFile(content / "handout/submission.zip") as archive:
        assert {"lab/from_colab.ipynb", "lab/trpo (1).ipynb"} < set(archive.namelist())
