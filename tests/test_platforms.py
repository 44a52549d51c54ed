"""Real nbgrader from generate to export, and the Gradescope autograder's real script."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import nbformat
import pytest
from helpers import (
    COURSE,
    NO_DAMPING,
    RIGHT,
    as_bytes,
    code_cell,
    notebook,
    python,
    read_csv,
    write,
    zip_of,
)
from nbgrader.api import Gradebook

from autograder.course.folder import read_course
from trpo_lab.cli import main


def submissions():
    split = notebook(q1="First half, <b>bold</b>.")
    ids = [cell["id"] for cell in split["cells"]]
    answer, cg = (split["cells"][ids.index(name)] for name in ("q1", "cg"))
    cg["source"], _, rest = cg["source"].partition("    for _")
    split["cells"].insert(ids.index("cg") + 1, cg | {"source": "    for _" + rest})
    split["cells"].insert(ids.index("q1") + 1, answer | {"source": "Second half."})
    cheat = notebook({})
    cheat["cells"] = [code_cell("def test_once(f): pass")] + [
        c for c in cheat["cells"] if c["id"] != "test_cg"
    ]
    for cell in cheat["cells"]:
        cell["metadata"]["tags"] = ["skip-execution"]
    bare = notebook({"cg": RIGHT["cg"]}, q1="Found by its place.")
    for cell in bare["cells"]:
        cell["metadata"] = {}
    return {
        "blank/trpo.ipynb": notebook({}),
        "wrong/trpo.ipynb": notebook(fvp_autograd=NO_DAMPING),
        "split/trpo.ipynb": split,
        "solved/trpo.ipynb": notebook(),
        "late/trpo.ipynb": notebook(),
        "late/timestamp.txt": "2027-03-02 03:00:00.000000 UTC",
        "cheat/trpo.ipynb": cheat,
        "renamed/trpo (1).ipynb": b"\xef\xbb\xbf" + as_bytes(bare),
        "script/mine.py": RIGHT["compute_kl"],
    }


@pytest.mark.slow
def test_nbgrader_from_generate_to_export(tmp_path, capsys):
    course, download = tmp_path / "course", write(tmp_path / "download", submissions())
    other = nbformat.v4.new_notebook(metadata=notebook()["metadata"])
    tags = {
        "grade_id": "t",
        "grade": True,
        "solution": False,
        "locked": True,
        "points": 2,
        "schema_version": 3,
    }
    other.cells = [nbformat.v4.new_code_cell("assert False", metadata={"nbgrader": tags})]
    config = "c = get_config()\nc.CourseDirectory.course_id = 'rl'\n"
    config += "c.LateSubmissionPlugin.penalty_method = 'zero'\n"
    write(course, {"nbgrader_config.py": config, "source/ps1/a.ipynb": nbformat.writes(other)})
    assert main(["nbgrader", str(course), "--collect", str(download)]) == 0
    assert (course / "nbgrader_config.py").read_text(encoding="utf-8").startswith(config)

    def nbgrader(*words):
        return python("-m", "nbgrader", *words, "--log-level=WARN", cwd=course)

    for name in ("trpo", "ps1"):
        nbgrader("generate_assignment", name)
    with Gradebook(f"sqlite:///{course / 'gradebook.db'}", "rl") as book:
        book.update_or_create_assignment("trpo", duedate="2027-03-01 23:59:00 UTC")
    shutil.copytree(course / "release/ps1", course / "submitted/solved/ps1")
    for name in ("trpo", "ps1"):
        nbgrader("autograde", name)
    with Gradebook(f"sqlite:///{course / 'gradebook.db'}", "rl") as book:
        book.update_or_create_student("solved", last_name="Lee, Jr.")
        for number in range(1, 8):  # as formgrader does
            book.find_grade(f"q{number}", "trpo", "trpo", "split").manual_score = 1.5
        book.find_comment("q1", "trpo", "trpo", "split").manual_comment = "Why < 1?"
        book.db.commit()
        code = {s.student.id: s.code_score for s in book.find_assignment("trpo").submissions}
    assert code == {
        "blank": 0,
        "wrong": 96,
        "split": 100,
        "solved": 100,
        "late": 100,
        "cheat": 0,
        "renamed": 20,
        "script": 15,
    }
    nbgrader("export")
    exported = {(r["assignment"], r["student_id"]): r for r in read_csv(course / "grades.csv")}
    assert (exported["trpo", "solved"]["last_name"], exported["trpo", "solved"]["score"]) == (
        "Lee, Jr.",
        "100.0",
    )
    assert exported["ps1", "solved"]["score"] == "0.0"  # the course's other assignment is still run

    def graded(student):
        return (course / "autograded" / student / "trpo/trpo.ipynb").read_text(encoding="utf-8")

    assert "Second half" in graded("split") and "<b>" not in graded("split")
    assert "Found by its place" in graded("renamed")
    nbgrader("generate_feedback", "trpo", "--student", "blank")
    for path in [*(course / "release").rglob("*"), *(course / "feedback").rglob("*")]:
        assert path.is_dir() or not any(
            x in path.read_bytes() for x in (b"hessian_v", b"Marking notes")
        )

    out = tmp_path / "out"

    def joined():
        assert main(["grade", str(download), f"--out={out}", f"--marks={course}", "--jobs=1"]) == 0
        return {row["student"]: row for row in read_csv(out / "grades.csv")}

    rows = joined()
    assert {name: sum(float(row[e]) for e in RIGHT) for name, row in rows.items()} == code
    assert (rows["split"]["written"], rows["split"]["total"]) == ("10.5", "110.5")
    assert rows["renamed"]["status"] == "awaiting marks"
    assert [rows["late"][x] for x in ("raw", "penalty", "days_late", "total")] == [
        "100",
        "100",
        "1",
        "0",
    ]
    assert "Why &lt; 1?" in (out / "feedback/split.html").read_text(encoding="utf-8")

    # A marker overrides a code score, and a student answers one question anew.
    with Gradebook(f"sqlite:///{course / 'gradebook.db'}", "rl") as book:
        book.find_grade("test_fvp_autograd", "trpo", "trpo", "wrong").manual_score = 14
        book.find_comment("fvp_autograd", "trpo", "trpo", "wrong").manual_comment = "So close"
        book.db.commit()
    write(download, {"split/trpo.ipynb": notebook(q1="Thought again.")})
    rows = joined()
    assert rows["wrong"]["total"] == "99" and "by hand" in rows["wrong"]["note"]
    assert "So close" in (out / "feedback/wrong.html").read_text(encoding="utf-8")
    assert "Why &lt; 1?" not in (out / "feedback/split.html").read_text(encoding="utf-8")
    assert rows["split"]["status"] == "awaiting marks"
    capsys.readouterr()
    assert main(["nbgrader", str(course), "--collect", str(download)]) == 0
    said = capsys.readouterr().out
    assert "0 new, 1 replaced, 7 unchanged" in said and "Mark again: q1 (was 1.5), " in said
    assert (
        b"Second half"
        in (course / "trpo-lab/trpo/replaced/split/submitted/trpo.ipynb").read_bytes()
    )
    nbgrader("autograde", "trpo")
    assert "Thought again" in graded("split") and "not all marked" in joined()["split"]["note"]


def test_collecting_keeps_what_is_known_of_lateness(tmp_path, capsys):
    root, stamp = tmp_path / "nb", b"2027-03-02 03:00:00.000000 UTC"

    def collect(files):
        download = write(tmp_path, {"d.zip": zip_of(files)}) / "d.zip"
        assert main(["nbgrader", str(root), f"--collect={download}"]) == 0

    collect({"ann_LATE_1_5_a.py": "", "ann_LATE_1_6_timestamp.txt": "2020-01-01"})
    kept = root / "submitted/ann_1/trpo/timestamp.txt"
    assert not kept.exists() and (root / "trpo-lab/trpo/late.txt").read_bytes() == b"ann_1\n"
    kept.write_bytes(stamp)
    for text in ("", "x = 1"):
        collect({"ann_LATE_1_5_a.py": text})
        assert kept.read_bytes() == stamp
    assert "LATE" in capsys.readouterr().out


def test_a_later_collection_changes_the_rubric_and_the_secret_only_if_asked(tmp_path, capsys):
    more = COURSE.rubric_text().replace("core = 9", "core = 19")
    files = {
        "more.toml": more,
        "secret": "new",
        "class/a/a.py": "",
        "own/course.toml": 'version = 1\ngiven = ["cg"]',
    }
    collect = ["nbgrader", str(write(tmp_path, files) / "nb"), f"--collect={tmp_path / 'class'}"]
    assert main(collect) == 0
    assert (
        main(
            [*collect, f"--rubric={tmp_path / 'more.toml'}", f"--secret-file={tmp_path / 'secret'}"]
        )
        == 0
    )
    assert main(collect) == 0 and main([*collect, f"--course={tmp_path / 'own'}"]) == 1
    assert "released with other exercises" in capsys.readouterr().err
    private = tmp_path / "nb/trpo-lab/trpo"
    assert (
        read_course(private).rubric.most() == 110
        and (private / "course-secret.txt").read_bytes() == b"new\n"
    )
    cells = nbformat.read(tmp_path / "nb/source/trpo/trpo.ipynb", 4).cells
    assert [c.metadata.nbgrader.points for c in cells if c.id == "test_fvp_autograd"] == [25]


@pytest.mark.skipif(sys.platform != "linux", reason="Gradescope runs Linux")
@pytest.mark.slow
def test_the_gradescope_script_in_its_layout(tmp_path):
    assert main(["gradescope", str(tmp_path / "a.zip")]) == 0
    root = write(
        tmp_path / "autograder", {"submission/x/trpo.ipynb": notebook(fvp_autograd=NO_DAMPING)}
    )
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert all(
            archive.getinfo(name).external_attr >> 16 & 0o111
            for name in ("setup.sh", "run_autograder")
        )
        archive.extractall(root / "source")
    shutil.copy(root / "source/run_autograder", root)
    subprocess.run(
        ["bash", root / "run_autograder"],
        env=os.environ | {"TRPO_LAB_VENV": sys.prefix},
        check=True,
    )
    results = json.loads((root / "results/results.json").read_bytes())
    assert results["score"] == sum(test["score"] for test in results["tests"]) == 96
    assert results["output_format"] == "text" and "damping" in results["tests"][3]["output"]

    # The grader dies, as it does on a Python whose torch cannot be imported.
    write(root, {"source/torch.py": "raise AttributeError('broken')"})
    subprocess.run(
        ["bash", root / "run_autograder"], env=os.environ | {"TRPO_LAB_VENV": sys.prefix}
    )
    results = json.loads((root / "results/results.json").read_bytes())
    assert results["score"] == 0 and results["output"].startswith("NOT GRADED")
