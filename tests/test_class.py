"""`trpo-lab grade` on a class, and the downloads that it takes."""

import io
import shutil
import tarfile

import pytest
from helpers import (
    COURSE,
    EXERCISES,
    NO_DAMPING,
    RIGHT,
    as_bytes,
    grade,
    notebook,
    read_csv,
    script,
    write,
    zip_of,
)

from autograder.archives import open_work
from autograder.course import batch
from autograder.course.collect import submissions_in
from autograder.course.results import file_name
from trpo_lab.cli import main

ONE = RIGHT["compute_kl"]
ODD_NAME = "=Zoë, 'x' & co"


def test_a_class_is_graded_resumed_and_regraded(tmp_path, monkeypatch, capsys):
    shouting = "def cg(*args, **options):\n    raise ValueError('<script>alert(1)</script>')"
    folder, out = tmp_path / "class", tmp_path / "out"
    write(
        folder,
        {
            "ann/trpo.ipynb": notebook(),
            "bob/work.zip": zip_of(
                {"x/a.py": script(fvp_autograd=NO_DAMPING), "__MACOSX/x/._a.py": b"\0"}
            ),
            "blank/trpo.ipynb": notebook({}),
            "pdf/trpo.pdf": b"%PDF-1.7",
            "torn/a.py": ONE,
            "torn/b.py": ONE.replace(".mean()", ".sum()"),
            "twice/a.py": ONE,
            "twice/b.py": ONE.replace("return", "return 1 *"),
            f"{ODD_NAME}/a.py": shouting,
            "gone/a.py": ONE,
        },
    )
    (folder / "nothing").mkdir()
    rows = grade(folder, out)
    assert list(rows["ann"])[:9] == ["student", "status", "total", *EXERCISES]
    assert {name: (row["status"], row["total"]) for name, row in rows.items()} == {
        "ann": ("graded", "100"),
        "bob": ("graded", "96"),
        "blank": ("graded", "0"),
        "pdf": ("could not grade", ""),
        "nothing": ("could not grade", ""),
        "torn": ("ambiguous", ""),
        "twice": ("graded", "15"),
        "gone": ("graded", "15"),
        "'" + ODD_NAME: ("graded", "0"),
    }
    assert "not a notebook" in rows["pdf"]["note"] and "wrong file" in rows["blank"]["note"]
    assert "a.py earns 15; b.py earns 0." in rows["torn"]["note"]
    assert "- 4 for damping" in (out / "feedback/bob.html").read_text("utf-8")
    pages = {
        name: (out / row["feedback"]).read_text(encoding="utf-8") for name, row in rows.items()
    }
    assert "The damping has no effect" in pages["bob"] and "work.zip: unpacked" in pages["bob"]
    assert "&lt;script&gt;" in pages["'" + ODD_NAME] and "<script>" not in pages["'" + ODD_NAME]
    assert "no damping" in (out / "report.html").read_text(encoding="utf-8")

    # As after an interruption, one result is missing. One student has changed, and one has left.
    (out / "results/twice.json").unlink()
    write(folder, {"ann/trpo.ipynb": notebook({"cg": RIGHT["cg"]})})
    shutil.rmtree(folder / "gone")
    ran, real = [], batch.grade_work
    monkeypatch.setattr(batch, "grade_work", lambda *args: (ran.append(args[2]), real(*args))[1])
    sheet = write(
        tmp_path, {"s.csv": "Student,ID,SIS Login ID,TRPO (7)\nAnn,1,ann,100\nCy,2,cy,\n"}
    )
    rows = grade(folder, out, "--sheet", sheet / "s.csv")
    assert ran == ["ann", "twice"] and rows["ann"]["total"] == "20" and rows["bob"]["total"] == "96"
    assert "not in this one: 1." in capsys.readouterr().out
    assert len(read_csv(out / "previous/run/grades.csv")) == 9
    assert "gone" not in rows and not list(out.rglob("gone*"))
    assert (out / "sheet.csv").read_bytes().endswith(b"Ann,1,ann,20\nCy,2,cy,\n")
    assert "bob: submitted, but is not in the sheet" in (out / "unmatched.txt").read_text("utf-8")


def test_grading_never_writes_into_someone_elses_folder(tmp_path, capsys):
    write(tmp_path, {"class/a/a.py": ONE, "out/grades.csv": "mine"})
    assert main(["grade", str(tmp_path / "class"), "--out", str(tmp_path / "out")]) == 1
    assert (
        "not empty" in capsys.readouterr().err
        and (tmp_path / "out/grades.csv").read_bytes() == b"mine"
    )


DOWNLOADS = {
    "canvas": (
        {
            "leeann_101_5001_trpo.ipynb": "old",
            "leeann_101_5009_trpo.ipynb": "new",
            "leeann_101_5002_helpers-1.py": "helper",
            "bo_103_5004_exercise-1.py": "one",
            "bo_103_5005_exercise-6.py": "six",
            "de_la_cruz_LATE_102_5003_trpo_2_3_final.py": "late",
        },
        {"leeann_101": ("101", {"trpo.ipynb": b"new", "helpers.py": b"helper"}),
         "bo_103": ("103", {"exercise-1.py": b"one", "exercise-6.py": b"six"}),
         "de_la_cruz_102": ("102", {"trpo_2_3_final.py": b"late"})},
    ),
    "anonymous canvas": (
        {"anon_aB3dE_1_a.py": "a", "anon_aB3dE_2_b.py": "b", "LATE_anon_12345_3_a.py": "c"},
        {"anon_aB3dE": ("anon_aB3dE", {"a.py": b"a", "b.py": b"b"}),
         "anon_12345": ("anon_12345", {"a.py": b"c"})},
    ),
    "moodle": (
        {"Zoë O'Neil_77_assignsubmission_file_/a.py": "z", "Li Na_78_assignsubmission_file/b/a.py": "l",
         ". Sari_79_assignsubmission_file/a.py": "s"},
        {"Zoë O'Neil_77": ("77", {"a.py": b"z"}), "Li Na_78": ("78", {"b/a.py": b"l"}),
         ". Sari_79": ("79", {"a.py": b"s"})},
    ),
    "blackboard": (
        {
            "HW_4_s_ann_attempt_2026-03-01-10-00-00_old.py": "old",
            "HW_4_s_ann_attempt_2026-03-02-09-00-00_my_new.py": "new",
            "HW_4_s_ann_attempt_2026-03-02-09-00-00.txt": "Name: Ann Lee (s_ann)\n",
            "HW_4_s_bob_attempt_2026-03-01-11-00-00.txt": "Name: Bob (s_bob)\n",
        },
        {"s_ann": ("s_ann", {"my_new.py": b"new"}), "s_bob": ("s_bob", {})},
    ),
    "repositories": (
        {"ann/lab/a.py": "a", "ann/.git/config": "", "bob.ipynb": "b", "README.md": ""},
        {"ann": ("ann", {"lab/a.py": b"a"}), "bob": ("bob", {"bob.ipynb": b"b"})},
    ),
}  # fmt: skip


@pytest.mark.parametrize("form", ["folder", "zip", "wrapped zip"])
@pytest.mark.parametrize("platform", DOWNLOADS)
def test_downloads_are_sorted_by_student(tmp_path, platform, form):
    files, expected = DOWNLOADS[platform]
    prefix = "submissions/" if form == "wrapped zip" else ""
    write(tmp_path / "folder", files)
    write(tmp_path, {"zip": zip_of({prefix + name: data for name, data in files.items()})})

    def read(entry):
        with entry.open() as file:
            return file.read()

    with submissions_in(tmp_path / form.split()[-1]) as found:
        assert {s.student: (s.id, {e.name: read(e) for e in s.entries}) for s in found} == expected


def nested(depth):
    return zip_of({"a.zip": nested(depth - 1)} if depth else {"a.py": ONE})


def tar_of(name, content):
    buffer, info = io.BytesIO(), tarfile.TarInfo(name)
    info.size = len(content)
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        tar.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: nested(2), None),
        (lambda: tar_of("a.py", as_bytes(ONE)), None),
        (lambda: nested(3), "nested more than 3"),
        (lambda: zip_of({"../../a.py": ONE}), "leads out"),
        (lambda: tar_of("/a.py", b"x"), "leads out"),
        (lambda: zip_of({"a/" * 20 + "a.py": ONE}), None),
        (lambda: zip_of({"a/" * 21 + "a.py": ONE}), "folders deep"),
        (lambda: zip_of({f"{i}.py": "x = 1" for i in range(1999)} | {"a.py": ONE}), None),
        (lambda: zip_of({"a.ipynb": bytes(31_000_000)}), "larger than 30 MB"),
        (lambda: zip_of({f"{i}.py": bytes(21_000_000) for i in range(5)}), "over 100 MB"),
        (lambda: zip_of({f"{i}.py": "" for i in range(2001)}), "2000 files"),
        (lambda: zip_of({"a.py": ONE})[:200], "could not be unpacked"),
    ],
)
def test_archives_are_opened_within_their_limits(tmp_path, make, reason):
    with submissions_in(write(tmp_path, {"ann/work.zip": make()})) as (submission,):
        found = open_work(submission.entries, COURSE.assignment)
    assert bool(found.candidates) == (reason is None)
    assert reason is None or reason in found.unreadable[-1]


def test_a_link_to_someone_elses_work_is_not_followed(tmp_path):
    write(tmp_path, {"ann/a.py": ONE, "bob/notes.md": ""})
    try:
        (tmp_path / "bob/a.py").symlink_to(tmp_path / "ann/a.py")
    except OSError:
        pytest.skip("no links here")
    with submissions_in(tmp_path) as submissions:
        assert [
            bool(open_work(submission.entries, COURSE.assignment).candidates)
            for submission in submissions
        ] == [True, False]


def test_file_names_are_safe_and_distinct():
    names = [file_name(name) for name in ("ann", "Ann", "Änn", "../ann", "安", "李")]
    assert len(set(names)) == 6 and all(name.isascii() and "/" not in name for name in names)


@pytest.mark.slow
def test_a_dask_cluster_runs_the_same_jobs(tmp_path):
    distributed = pytest.importorskip("distributed")
    folder = write(
        tmp_path / "class", {"a/a.py": script(fvp_autograd=NO_DAMPING), "b/a.pdf": "%PDF"}
    )
    options = {
        "n_workers": 1,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster:
        rows = grade(folder, tmp_path / "out", "--cluster", cluster.scheduler_address)
        quiz = ["quiz", str(folder), "--out", str(tmp_path / "out")]
        assert main([*quiz, "--cluster", cluster.scheduler_address]) == 0
        sweep = ["sweep", "CartPole-v1", "--solutions", "--steps", "256", "--seeds", "0"]
        assert (
            main([*sweep, "--out", str(tmp_path / "sweep"), "--cluster", cluster.scheduler_address])
            == 0
        )
    assert [row["total"] for row in rows.values()] == ["96", ""]
    assert "Your own" in (tmp_path / "out/quiz.html").read_text(encoding="utf-8")
    assert float(read_csv(tmp_path / "sweep/sweep.csv")[0]["eval_return"]) > 0


def test_a_zip_of_one_students_folder_keeps_their_name(tmp_path):
    write(tmp_path, {"d.zip": zip_of({"ann/submission.zip": zip_of({"a.py": ""})})})
    with submissions_in(tmp_path / "d.zip") as found:
        assert [one.student for one in found] == ["ann"]


def test_a_forgotten_course_or_marks_is_said(tmp_path, capsys):
    sheet = "Student,ID,TRPO (5)\nPoints Possible,,120\nAnn,7,\n"
    late = "version = 1\n[late]\npercent_per_day = 10"
    write(tmp_path, {"in/7.py": RIGHT["cg"], "s.csv": sheet, "c/course.toml": late})
    folders, options = (tmp_path / "in", tmp_path / "out"), ["--sheet", str(tmp_path / "s.csv")]
    assert main(["grade", str(folders[0]), "--out", str(folders[1]), *options]) == 1
    assert "count only with --marks" in capsys.readouterr().err
    grade(*folders, *options, "--scale", "--course", tmp_path / "c")
    assert "code alone is scaled up" in (said := capsys.readouterr().out) and "policy" not in said
    grade(*folders)
    assert "late policy is not the last run's" in capsys.readouterr().out


def test_a_pasted_file_may_bring_its_header(tmp_path):
    rows = "student,what,value,reason\nann,add,1,\n\ufeffStudent,what,value,reason\nann,add,2,\n"
    write(tmp_path, {"in/ann.py": RIGHT["cg"], "out/adjustments.csv": rows})
    assert grade(tmp_path / "in", tmp_path / "out")["ann"]["total"] == "23"
