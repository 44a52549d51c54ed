"""A student's and a lecturer's commands, each in a fresh copy of the kit."""

import re
import zipfile

import pytest
from helpers import (
    BLANK_PACKAGE,
    COURSE,
    REFERENCE,
    RIGHT,
    SOLUTIONS,
    notebook,
    python,
    write,
)

from autograder.course.leaks import leaks
from trpo_lab.cli import main

EXERCISES_ONLY = ["-m", "pytest", "autograder", "-k", "exercise"]


def total(output):
    return float(re.search(r"^total +([\d.]+) / 100", output, re.MULTILINE)[1])


def test_blank_stubs_get_0_and_the_reference_100(checkout):
    assert total(python("-m", "pytest", "autograder", cwd=checkout, code=1)) == 0
    assert total(python(*EXERCISES_ONLY, "--solutions", cwd=checkout)) == 100


@pytest.mark.slow
def test_answers_in_the_package_alone_get_100(checkout):
    write(checkout, {"trpo_lab/exercises.py": REFERENCE})
    output = python(*EXERCISES_ONLY, cwd=checkout)
    assert total(output) == 100 and "trpo_lab/exercises.py" in output


@pytest.mark.slow
def test_the_toggle_selects_and_edits_nothing(checkout):
    half_done = {
        "lab/trpo.ipynb": notebook({"cg": "def cg(f, b):\n    x = b\n"}),
        "trpo_lab/exercises.py": RIGHT["compute_kl"],
    }
    write(checkout, half_done)
    before = [(checkout / name).read_bytes() for name in half_done]

    def toggle(*words, **env):
        return python("-m", "trpo_lab", "solutions", *words, cwd=checkout, **env)

    assert toggle("on", "linesearch").count("REFERENCE") == toggle("status").count("REFERENCE") == 1
    output = toggle("on")
    assert output.count("REFERENCE") == 4 and "trpo.ipynb" in output and "exercises.py" in output
    # Neither grading a submission nor making a hand-out takes any notice.
    assert (
        total(python(*EXERCISES_ONLY, "--answers=trpo_lab/exercises.py", cwd=checkout, code=1))
        == 15
    )
    python("-m", "trpo_lab", "release", "out", cwd=checkout)
    assert (checkout / "out/trpo_lab/exercises.py").read_bytes() == BLANK_PACKAGE.encode()
    assert "REFERENCE" not in toggle("off")
    assert toggle("status", TRPO_LAB_SOLUTIONS="1").count("REFERENCE") == 4
    assert python("-m", "trpo_lab", "generate", cwd=checkout).count("has been typed in") == 2
    assert [(checkout / name).read_bytes() for name in half_done] == before


@pytest.mark.slow
def test_the_handout_works_alone_with_spawn_and_without_utf8(tmp_path):
    assert main(["release", str(tmp_path / "lab4")]) == 0
    with zipfile.ZipFile(tmp_path / "lab4.zip") as archive:
        archive.extractall(tmp_path / "mes devoirs é")
    home = write(tmp_path / "mes devoirs é/lab4", {"lab/trpo.ipynb": notebook()})
    old_locale = {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
        "TRPO_LAB_SPAWN": "1",
    }
    output = python("-m", "pytest", "autograder", cwd=home, **old_locale)
    assert total(output) == 100 and "Pendulum-v1: return" in output and "trpo.ipynb, cell" in output
    assert "no solutions" in python("-m", "trpo_lab", "solutions", "on", cwd=home, code=1)
    assert "release" not in python("-m", "trpo_lab", "--help", cwd=home)
    assert (
        b"nbgrader"
        not in (home / "requirements.txt").read_bytes() + (home / "pyproject.toml").read_bytes()
    )


def test_a_release_is_built_from_the_sources_and_says_what_it_leaves_out(checkout):
    source = checkout / "solutions/chapters/trpo.py"
    text = source.read_text(encoding="utf-8").replace("# # Trust", "# # CS 1: Trust")
    write(checkout, {source: text, "lab/trpo.ipynb": notebook({}, q1="Typed into the copy.")})
    assert "trpo.ipynb has been typed in" in python(
        "-m", "trpo_lab", "release", "out", cwd=checkout
    )
    released = (checkout / "out/lab/trpo.ipynb").read_bytes()
    assert b"CS 1: Trust" in released and b"Typed into" not in released


@pytest.mark.slow
def test_the_manuals_recipe_for_a_further_exercise_leaves_the_homework_as_it_was(checkout):
    task = """from solutions.task import Task
from solutions.tasks.cg import TASK as CG
TASK = Task("residual", CG.cases, CG.points, probe=CG.probe, chapter="more")"""
    listed = (checkout / "solutions/tasks/__init__.py").read_text(encoding="utf-8")
    answer = 'def residual(f_Ax, b, **options):\n    "At x = b."\n    return b - f_Ax(b)\n'
    files = {
        "solutions/exercises.py": f"{REFERENCE}\n\n{answer}",
        "solutions/tasks/residual/__init__.py": task,
        "solutions/tasks/__init__.py": listed.replace("advantages", "advantages, residual"),
        "solutions/chapters/more.py": '# %% nbgrader={"grade_id": "residual"}\n',
        "mine/course.toml": 'version = 1\nchapters = ["trpo", "more"]',
    }
    said = python("-m", "trpo_lab", "generate", cwd=write(checkout, files))
    written = {re.split(r"[/\\]", line)[-1] for line in said.splitlines()[1:]}
    assert written == {"residual.json", "assignment.json", "more.ipynb"}
    python("-m", "trpo_lab", "release", "default", cwd=checkout)
    assert not list((checkout / "default").rglob("residual*"))
    python("-m", "trpo_lab", "release", "out", "--course=mine", cwd=checkout)
    write(checkout / "out", {"trpo_lab/exercises.py": answer})
    assert "20 / 120" in python("-m", "trpo_lab", "check", cwd=checkout / "out", code=1)


def test_a_release_is_never_written_over_work(tmp_path, capsys):
    write(tmp_path, {"a/mine.py": "work", "b.zip": "work"})
    assert main(["release", str(tmp_path / "a")]) == main(["release", str(tmp_path / "b")]) == 1
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a", "b.zip", "mine.py"]


def test_after_the_deadline_students_get_the_code_but_no_marking_notes(tmp_path):
    assert main(["release", str(tmp_path / "late"), "--with-solutions"]) == 0
    solved = (tmp_path / "late/solutions/trpo_solved.ipynb").read_text(encoding="utf-8")
    assert "create_graph=True" in solved and "Marking notes" not in solved
    assert "REFERENCE" in python("-m", "trpo_lab", "solutions", "on", cwd=tmp_path / "late")


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        ("trpo_lab/mine.py", "def cg(f, b):\n    return b", "a filled-in exercise"),
        (
            "README.md",
            "(grad_nearby - grad0)/eps\nreturn hessian_v+damping*v",
            "a line of the reference",
        ),
        ("trpo_lab/x.py", (SOLUTIONS / "tasks/cg/wrong.py").read_bytes(), "a variant"),
        ("notes.md", (SOLUTIONS / "chapters/trpo.py").read_bytes(), "a model answer"),
        ("course-secret.txt", "x", "for instructors"),
        (".git/HEAD", "x", "for instructors"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_leak_check_finds_each_kind(name, content, what):
    content = content.encode() if isinstance(content, str) else content
    assert any(what in leak for leak in leaks({name: content}, COURSE))


@pytest.mark.parametrize(
    "words",
    [
        ["train", "Nope-v0", "--solutions", "--quiet"],
        ["train", "CartPole-v1", "--solutions", "--gamma", "high"],
        ["train", "CartPole-v1", "--solutions", "--quiet", "--network", "nowhere:net"],
        ["check", "--answers", "absent.py"],
        ["solutions", "on", "cgg"],
        ["evaluate", "absent"],
        ["plot", "absent"],
        ["grade", "absent", "--out", "out"],
        ["sweep", "CartPole-v1", "--solutions", "--out", "out", "--vary", "gama=1"],
    ],
    ids=" ".join,
)
def test_an_ordinary_error_is_one_line(words, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(words) == 1
    error = capsys.readouterr().err
    assert error.startswith("trpo-lab: ") and error.count("\n") == 1 and not any(tmp_path.iterdir())
