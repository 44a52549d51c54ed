"""The grader's own trouble is never a student's loss, and two runs never share a folder."""

import errno
import io
import signal
import subprocess
import sys
import time
from dataclasses import replace

import psutil
import pytest
from helpers import COURSE, REFERENCE, RIGHT, ROOT, assessed, python, read_csv, script, write

from autograder.archives import Entry, open_work
from autograder.course import batch
from autograder.isolation import sandbox
from autograder.isolation.strangers import runner_for_strangers
from trpo_lab import LabError, resume, run
from trpo_lab.cli import main
from trpo_lab.files import locked

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sends signals")
TERMS = replace(COURSE.terms("secret"), rubric=replace(COURSE.rubric, seconds=1))


def interfering(runner, act, times):
    """Do something to the worker as it is asked for a check, so many times."""
    ask, left = runner.ask, [times]

    def asking(request, *args):
        if request["do"] == "observe" and left[0]:
            left[0] -= 1
            top = psutil.Process(runner.process.pid)
            act([top, *top.children(recursive=True)])
        return ask(request, *args)

    runner.ask = asking
    return runner


@pytest.mark.parametrize(
    ("spawn", "victim", "times", "total"),
    [("", -1, 2, 100), ("", 0, 1, 100), ("", -1, 99, None), ("1", -1, 1, 100)],
)
def test_a_killed_worker_is_tried_again_or_left_ungraded(monkeypatch, spawn, victim, times, total):
    monkeypatch.setenv("TRPO_LAB_SPAWN", spawn)
    with runner_for_strangers(TERMS.rubric) as runner:
        interfering(runner, lambda family: family[victim].kill(), times)
        result = assessed({"a.py": REFERENCE}, TERMS, runner)
    if total:
        assert sum(score.points for score in result.scores) == total and not result.doubts
    else:
        assert result.status == "could not grade" and "killed 3 times" in result.reason


@pytest.mark.slow
def test_a_pause_of_every_process_is_not_counted(tmp_path):
    marker = "import time\nwaited = []\n"
    slow = RIGHT["cg"].replace(
        "    ### BEGIN SOLUTION", "    waited or waited.append(time.sleep(2))"
    )
    rubric = (
        (ROOT / "autograder/rubric.toml").read_text("utf-8").replace("seconds = 3", "seconds = 1")
    )
    write(tmp_path, {"class/ann.py": marker + script(cg=slow), "rubric.toml": rubric})
    words = [
        "grade",
        tmp_path / "class",
        "--out",
        tmp_path / "out",
        "--rubric",
        tmp_path / "rubric.toml",
    ]
    process = psutil.Popen(
        [sys.executable, "-m", "trpo_lab", *words], cwd=ROOT, stdout=subprocess.DEVNULL
    )

    def workers():
        try:
            return [p for p in process.children(recursive=True) if p.num_threads() > 1]
        except psutil.Error:
            return []

    while process.poll() is None and not workers():
        time.sleep(0.05)
    time.sleep(1)
    family = [process, *process.children(recursive=True)]
    for sent, pause in ((signal.SIGSTOP, 5), (signal.SIGCONT, 0)):
        for member in family:
            member.send_signal(sent)
        time.sleep(pause)
    assert process.wait() == 0
    assert [(row["total"], row["note"]) for row in read_csv(tmp_path / "out/grades.csv")] == [
        ("100", "")
    ]


def test_a_time_out_or_a_crash_is_tried_again_by_the_next_run(tmp_path, monkeypatch):
    write(
        tmp_path,
        {"class/ann.py": RIGHT["cg"], "class/bob.py": "def cg(*a, **k): __import__('os')._exit(0)"},
    )
    words = ["grade", str(tmp_path / "class"), f"--out={tmp_path / 'out'}", "--jobs=1"]
    assert main(words) == 0
    ran, real = [], batch.grade_work
    monkeypatch.setattr(batch, "grade_work", lambda *args: (ran.append(args[2]), real(*args))[1])
    assert main(words) == 0 and ran == ["bob"]


@pytest.mark.skipif(bool(sandbox.why_unavailable()), reason="needs bubblewrap, for a small disk")
@pytest.mark.slow
def test_a_full_temporary_folder_gives_no_grade(tmp_path):
    big = "#" * 300_000 + "\n" + RIGHT["cg"]
    files = {
        "class/ann/a.py": script(cg="from big import cg"),
        "class/ann/big.py": big.replace("def cg", "def mine") + "\nglobals()['c' + 'g'] = mine",
        "class/bob/a.py": script(
            cg="open('x', 'w').write('#' * 300_000)\nONE = 1\n"
            + "def cg(*a, **k): open('y', 'w', 1).write('\\n')"
        ),
        "class/cy/a.py": REFERENCE,
        "small/.keep": "",
    }
    small = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--size",
        "200000",
        "--tmpfs",
        write(tmp_path, files) / "small",
    ]
    env = ["env", f"TMPDIR={tmp_path / 'small'}", "TRPO_LAB_NO_SANDBOX=1", sys.executable]
    words = ["-m", "trpo_lab", "grade", tmp_path / "class", "--out", tmp_path / "out", "--jobs=1"]
    subprocess.run([*small, *env, *words], cwd=ROOT, check=True, capture_output=True)
    rows = read_csv(tmp_path / "out/grades.csv")
    assert [row["total"] for row in rows] == ["", "", "100"] and "temporary folder" in rows[0][
        "note"
    ]


def test_a_file_that_the_disk_fails_to_read_is_not_graded_without():
    def failing():
        raise OSError(errno.EIO, "Input/output error")

    entries = [
        Entry("a.py", 9999, lambda: io.BytesIO(REFERENCE.encode())),
        Entry("b.py", 9, failing),
    ]
    work = open_work(entries, COURSE.assignment)
    assert not work.candidates and "Input/output error" in work.unreadable[0]


def test_a_folder_in_use_is_refused_and_left_as_it_is(tmp_path, fns):
    out = tmp_path / "out"
    write(tmp_path, {"class/ann.py": REFERENCE})
    with locked(out):
        said = python("-m", "trpo_lab", "grade", tmp_path / "class", "--out", out, code=1)
        assert "Another run is writing" in said
        assert main(["sweep", "CartPole-v1", "--solutions", f"--out={out}"]) == 1
        assert len(list(out.iterdir())) == 1
    refused = []

    def intrude(trainer, row):
        for second in (lambda: run("CartPole-v1", fns, out=out), lambda: resume(out, fns)):
            with pytest.raises(LabError, match="Another run") as error:
                second()
            refused.append(error)
        return True

    run("CartPole-v1", fns, out=out, callbacks=[intrude], progress=False, eval_episodes=1)
    assert len(refused) == 2 and not list(out.glob(".*"))
