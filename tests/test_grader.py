"""Student code in its own process: runaways, cheats, the sandbox, and the rubric."""

import re
import socket
import sys
from dataclasses import replace

import pytest
from helpers import COURSE, EXERCISES, NO_DAMPING, REFERENCE, RIGHT, ROOT, SOLUTIONS, write

from autograder.grading import Grader, Terms
from autograder.isolation import sandbox, seccomp
from autograder.isolation.runner import Runner
from autograder.isolation.strangers import runner_for_strangers
from autograder.rubric import DEFAULT, read_rubric
from trpo_lab import LabError
from trpo_lab.homework.answers.find import Answer

RUBRIC = replace(COURSE.rubric, seconds=1)
needs_sandbox = pytest.mark.skipif(bool(sandbox.why_unavailable()), reason="needs bubblewrap")
needs_filter = pytest.mark.skipif(not seccomp.can_filter(), reason="needs libseccomp")


@pytest.fixture(scope="module")
def grader():
    with runner_for_strangers(RUBRIC, warm=True) as runner:
        yield Grader(replace(COURSE.terms("secret"), rubric=RUBRIC), runner)


def score(grader, source, name="cg"):
    return grader.score(EXERCISES[name], Answer(name, "here", {"": [("a.py", 1, source)]}))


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
        ("import os; os._exit(0)", "crashed"),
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
    result = score(grader, doing(body))
    assert (result.points, result.status) == (0, status)
    assert score(grader, RIGHT["cg"]).points == 20


@pytest.mark.parametrize("name", EXERCISES)
def test_blanks_and_constants_earn_nothing(grader, name):
    assert grader.score(EXERCISES[name], None).points == 0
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
    assert score(grader, NO_DAMPING, "fvp_autograd").points == 9
    text = DEFAULT.read_text(encoding="utf-8").replace("core = 9 ", "core = 0.5")
    rubric = read_rubric(
        write(tmp_path, {"r.toml": text.replace("\n", "\r\n").encode("utf-16")}) / "r.toml",
        COURSE.assignment,
    )
    other = replace(grader, terms=replace(grader.terms, rubric=rubric))
    assert score(other, NO_DAMPING, "fvp_autograd").points == 0.5
    assert COURSE.rubric.most() == 100


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("core = 9", "core = -9", "0 or more"),
        ("core = 9", 'core = "9"', "must be a number"),
        ("core = 9", "cor = 9", "unknown: cor"),
        ("core = 9", "", "missing: core"),
        ("core = 9", "core = 9,5", "line"),
        ("version = 1", "version = 2", "newer"),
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
@pytest.mark.parametrize("body", ["import os; os.fork()", "import os; os.kill(os.getppid(), 0)"])
def test_processes_cannot_be_started_or_signalled(grader, body):
    assert "PermissionError" in score(grader, doing(body)).text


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
    places = "['/scratch/a', '/tmp/a', '/dev/shm/a', '/a']"
    leave = f"for p in {places}:\n  try: open(p, 'w').write('x')\n  except OSError: pass\nraise ValueError(open('a').read())"
    assert "ValueError: x" in score(grader, doing(leave)).text
    look = f"import os; raise ValueError([p for p in {places} if os.path.exists(p)])"
    assert "ValueError: []" in score(grader, doing(look)).text


def test_without_fork_or_a_sandbox_the_reference_is_still_out_of_reach(monkeypatch):
    monkeypatch.setenv("TRPO_LAB_SPAWN", "1")
    with runner_for_strangers(RUBRIC) as runner:
        grader = Grader(Terms(COURSE.assignment, RUBRIC), runner)
        cheat = score(
            grader, doing("from solutions.exercises import cg; return cg(*args, **options)")
        )
        assert cheat.points == 0 and "may not read the solutions" in cheat.text
        assert score(grader, doing("import os; os._exit(0)")).status == "crashed"
        assert score(grader, REFERENCE).points == 20


def test_a_students_own_answers_share_a_worker_until_one_gives_trouble():
    def worker(grader):
        return re.search(
            r"ValueError: (\d+)",
            score(grader, doing("import os; raise ValueError(os.getpid())")).text,
        )[1]

    with Runner(RUBRIC) as runner:
        grader = Grader(Terms(COURSE.assignment, RUBRIC), runner)
        first = worker(grader)
        assert score(grader, "cg = 1 / 0").status == "does not load" and worker(grader) == first
        assert score(grader, doing("import os; os._exit(0)")).status == "crashed"
        assert worker(grader) != first
        runner.clock_seconds, usual = 1, runner.clock_seconds
        assert score(grader, doing("while True: pass")).status == "timed out"
        runner.clock_seconds = usual
        assert score(grader, REFERENCE).points == 20
