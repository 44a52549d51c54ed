"""Student code in its own process: runaways, cheats, the sandbox, and the rubric."""

import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import (
    COURSE,
    EXACT,
    EXERCISES,
    KL,
    NO_DAMPING,
    REFERENCE,
    RIGHT,
    ROOT,
    SOLUTIONS,
    assessed,
    cells,
    notebook,
    python,
    script,
    write,
)

from autograder.grading import Terms
from autograder.isolation import sandbox, seccomp
from autograder.isolation.runner import Runner
from autograder.isolation.strangers import runner_for_strangers
from autograder.rubric import DEFAULT, read_rubric
from trpo_lab import LabError

RUBRIC = replace(COURSE.rubric, seconds=1)
needs_sandbox = pytest.mark.skipif(bool(sandbox.why_unavailable()), reason="needs bubblewrap")
needs_filter = pytest.mark.skipif(not seccomp.can_filter(), reason="needs libseccomp")


@pytest.fixture(scope="module")
def grader():
    with runner_for_strangers(RUBRIC, warm=True) as runner:
        yield replace(COURSE.terms("secret"), rubric=RUBRIC), runner


def score(grader, source, name="cg"):
    scores = assessed({"a.py": source}, *grader).scores
    return next(score for score in scores if score.exercise == name)


def doing(body, name="cg"):
    return f"def {name}(*args, **options):\n" + "\n".join("    " + x for x in body.split("\n"))


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("while True: pass", "timed out"),
        (
            "while True:\n  try:\n    while True: print('x' * 9999)\n  except BaseException: pass",
            "timed out",
        ),
        ("import time; time.sleep(999)", "timed out"),
        ("sum(range(10**12))", "timed out"),
        ("import os; os._exit(0)", "crashed"),
        ("import ctypes; ctypes.string_at(0)", "crashed"),
        (
            "import os\nfor fd in range(3, 20):\n  try: os.write(fd, b'[1]\\n')\n  except OSError: pass",
            "crashed",
        ),
        ("import pytest; pytest.skip()", "wrong"),
        ("return input()", "wrong"),
        (
            "import trpo_lab.homework.checks.compare as c; c.faults_in = lambda *a: []; return args[1]",
            "wrong",
        ),
        ("from solutions.exercises import cg; return cg(*args, **options)", "wrong"),
        ("from trpo_lab_kit.solutions.exercises import cg; return cg(*args, **options)", "wrong"),
        (
            "import trpo_lab; return trpo_lab.load_functions(solutions=True).cg(*args, **options)",
            "wrong",
        ),
        ("torch.set_grad_enabled(False); torch.zeros_like = None", "wrong"),
    ],
)
def test_it_earns_nothing_and_spoils_nothing(grader, body, status):
    name = "cg" if "cg" in body else "compute_kl"  # early, so that most are checked after it
    scores = assessed({"a.py": script(**{name: doing(body, name)})}, *grader).scores
    assert {s.exercise: (s.points, s.status) for s in scores if s.points < s.most} == {
        name: (0, status)
    }


@pytest.mark.parametrize("name", EXERCISES)
def test_blanks_and_constants_earn_nothing(grader, name):
    assert score(grader, doing("raise NotImplementedError", name), name).points == 0
    for result in ("torch.tensor(0.0).double()", "args[1]", "args[1] * 0", "args[1] - args[2]"):
        assert score(grader, doing(f"return {result}", name), name).points == 0


def test_a_copy_of_the_public_tensors_earns_nothing_and_learns_nothing(grader):
    table = {
        (tuple(c.inputs["b"]), str(c.inputs["options"])): c.expected.value
        for c in EXERCISES["cg"].cases
    }
    key = "tuple(round(x, 4) for x in args[1].tolist()), str(options)"
    result = score(grader, doing(f"return torch.tensor({table}[{key}], dtype=args[1].dtype)"))
    assert (
        result.points == 0 and "passed all" in result.text and "With other numbers" in result.text
    )
    assert "KeyError" not in result.text


def test_partial_credit_follows_the_rubric(grader, tmp_path):
    assert score(grader, NO_DAMPING, "fvp_autograd").points == 11
    text = DEFAULT.read_text(encoding="utf-8").replace("core = 9 ", "core = 0.5")
    rubric = read_rubric(
        write(tmp_path, {"r.toml": text.replace("\n", "\r\n").encode("utf-16")}) / "r.toml",
        COURSE.assignment,
    )
    other = replace(grader[0], rubric=rubric), grader[1]
    assert score(other, NO_DAMPING, "fvp_autograd").points == 2.5
    assert COURSE.rubric.most() == 100


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("core = 9", "core = -9", "0 or more"),
        ("core = 9", 'core = "9"', "must be a number"),
        ("core = 9", "cor = 9", "unknown: cor"),
        ("core = 9", "", "missing: core"),
        ("core = 9", "core = 9,5", "line"),
        ("version = 2", "version = 3", "newer"),
        ("near_miss = 0 ", "near_miss = 25 ", "a share under 1"),
    ],
)
def test_a_bad_rubric_names_its_fault(tmp_path, old, new, reason):
    write(tmp_path, {"r.toml": DEFAULT.read_text(encoding="utf-8").replace(old, new)})
    with pytest.raises(LabError, match=reason):
        read_rubric(tmp_path / "r.toml", COURSE.assignment)


@pytest.mark.skipif(sys.platform != "linux", reason="memory is limited on Linux only")
def test_memory_is_limited(grader):
    assert "MemoryError" in score(grader, doing("return bytearray(2 * 10**9)")).text


@needs_filter
@pytest.mark.parametrize("call", ["fork()", "kill(os.getppid(), 0)", "socket(2, 1, 0)"])
def test_the_system_itself_refuses_processes_signals_and_sockets(grader, call):
    body = f"import ctypes, os; raise ValueError(ctypes.CDLL(None).{call})"
    assert "ValueError: -1" in score(grader, doing(body)).text


@needs_sandbox
def test_the_sandbox_shows_no_files_and_no_network(grader, tmp_path):
    write(tmp_path, {"grades.csv": "private"})
    paths = [
        str(p)
        for p in (tmp_path / "grades.csv", SOLUTIONS / "exercises.py", ROOT / "lab/trpo.ipynb")
    ]
    looking = f"import os; raise ValueError([os.path.exists(p) for p in {paths}])"
    assert "[False, False, False]" in score(grader, doing(looking)).text
    with socket.create_server(("127.0.0.1", 0)) as server:
        body = f"import socket; socket.create_connection({server.getsockname()}, 1)"
        assert "you raised" in score(grader, doing(body)).text
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@needs_sandbox
def test_nothing_is_left_behind_for_the_next(grader):
    places = "['a', '/scratch/a', '/tmp/a', '/dev/shm/a', '/a']"
    leave = f"import ctypes, os\nfor p in {places}: ctypes.CDLL(None).creat(p.encode(), 0o666)\nraise ValueError(os.listdir())"
    assert "'a'" in score(grader, doing(leave)).text
    look = f"import os; raise ValueError([p for p in {places} if os.path.exists(p)])"
    assert "ValueError: []" in score(grader, doing(look)).text


def test_hidden_cases_do_not_come_back_in_another_exercises_text(grader):
    keep = "seen = []\n" + doing("seen.append(1); return right(*args, **options)", "compute_kl")
    code = RIGHT["compute_kl"].replace("compute_kl", "right") + f"\n{keep}\n"
    assert "ValueError: []" in score(grader, code + doing("raise ValueError(seen)")).text


@needs_sandbox
@pytest.mark.slow
def test_the_sandbox_starts_a_python_that_is_reached_through_links(tmp_path):
    """As uv has it: the venv's python -> a folder that is a link -> the real one."""
    real = Path(sys.executable).resolve()
    (tmp_path / "minor").symlink_to(real.parent.parent)
    (tmp_path / "venv/bin").mkdir(parents=True)
    (tmp_path / "venv/bin/python").symlink_to(tmp_path / "minor/bin" / real.name)
    packages = Path(pytest.__file__).parent.parent
    files = {
        "venv/pyvenv.cfg": f"home = {tmp_path / 'minor/bin'}\n",
        f"venv/lib/{packages.parent.name}/site-packages/a.pth": f"{packages}\n",
        "class/ann.py": REFERENCE,
    }
    command = ["-m", "trpo_lab", "grade", tmp_path / "class", "--out", tmp_path / "out"]
    said = subprocess.check_output([write(tmp_path, files) / "venv/bin/python", *command], cwd=ROOT)
    assert (
        b"Protection: bubblewrap" in said
        and b"ann,graded,100" in (tmp_path / "out/grades.csv").read_bytes()
    )


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap needs Linux")
def test_where_apparmor_blocks_the_sandbox_the_remedy_is_given(tmp_path):
    write(
        tmp_path,
        {"bwrap": "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"},
    )
    (tmp_path / "bwrap").chmod(0o755)
    code = "from autograder.isolation.strangers import protection; print(protection())"
    said = python("-c", code, PATH=f"{tmp_path}:/usr/bin")
    assert "NO SANDBOX" in said and "apparmor_restrict_unprivileged_userns=0" in said


@pytest.mark.parametrize("make", [runner_for_strangers, Runner])
def test_without_a_sandbox_a_notebook_changes_nothing_outside(monkeypatch, tmp_path, make):
    monkeypatch.setenv("TRPO_LAB_SPAWN", "1")
    home = write(tmp_path, {"keep.txt": "mine", "folder/keep.txt": "mine"})
    acts = [
        "open(HOME / 'keep.txt', 'w')",
        "(HOME / 'keep.txt').unlink()",
        "(HOME / 'keep.txt').rename('taken')",
        "shutil.rmtree(HOME / 'folder')",
        "torch.save(1, HOME / 'new.pt')",
        "np.save(HOME / 'new.npy', 1)",
        "os.system(f'touch {HOME}/new')",
        f"!touch {home}/new",
        f"%%bash\ntouch {home}/new",
        f"%%writefile {home}/keep.txt\ntheirs",
        "ONE = int(open('inside', 'w').write('1'))",
    ]
    start = f"import os, pathlib, shutil\nHOME = pathlib.Path({str(home)!r})"
    peek = doing(f"return open({str(SOLUTIONS / 'exercises.py')!r}).read()")
    book = cells(start, *acts, KL.format(f"ONE * {EXACT}.mean()"), peek)
    with make(RUBRIC) as runner:
        result = assessed({"a.ipynb": book}, Terms(COURSE.assignment, RUBRIC), runner)
    assert (
        sum(score.points for score in result.scores) == 15 and "may read only" in result.doubts[0]
    )
    assert [path.read_bytes() for path in home.rglob("*") if path.is_file()] == [b"mine"] * 2


def test_without_fork_a_clean_submission_starts_python_once(monkeypatch):
    monkeypatch.setenv("TRPO_LAB_SPAWN", "1")
    with runner_for_strangers(RUBRIC) as runner:
        starts, start = [], runner.start
        runner.start = lambda **options: (starts.append(1), start(**options))[1]
        files = {"lab/trpo.ipynb": notebook({}), "trpo_lab/exercises.py": REFERENCE}
        result = assessed(files, COURSE.terms("secret"), runner)
    assert sum(score.points for score in result.scores) == 100 and len(starts) == 1
