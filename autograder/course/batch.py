"""Grading a class: several submissions at a time, each result saved as it comes."""

import atexit
import hashlib
import secrets
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from os import environ
from pathlib import Path

from trpo_lab import __version__
from trpo_lab.errors import LabError
from trpo_lab.files import decode, write_atomic
from trpo_lab.homework.answers.work import Work
from trpo_lab.runs import jobs

from ..archives import open_work
from ..assess import UNGRADABLE, Assessor
from ..grading import Terms
from ..isolation.runner import Runner
from ..isolation.strangers import protection, runner_for_strangers
from .results import Result, file_name
from .submission import Submission

SECRET_FILE = "course-secret.txt"
_local = threading.local()  # each thread of a pool, or of a Dask worker, keeps one Runner
_runners: list[Runner] = []


def _digest(thing: object) -> str:
    return hashlib.sha256(ascii(thing).encode()).hexdigest()


def read_secret(file: Path | None, default: Path | None = None) -> str:
    """From `file`, else TRPO_LAB_SECRET, else `default`, which is made on first use."""
    if file is None and environ.get("TRPO_LAB_SECRET"):
        return environ["TRPO_LAB_SECRET"]
    if file is None and default is not None and not default.exists():
        write_atomic(default, secrets.token_hex() + "\n")
    if (file := file or default) is None:
        return secrets.token_hex()
    if not (secret := decode(file.read_bytes()).strip()):
        raise LabError(f"{file} is empty. Put any text in it that students cannot guess.")
    return secret


def runner_for(terms: Terms) -> Runner:
    """This thread's."""
    setup = terms.rubric, terms.private, terms.uid
    if getattr(_local, "setup", None) != setup or _local.runner not in _runners:
        if hasattr(_local, "runner"):
            _local.runner.close()
        runner = runner_for_strangers(terms.rubric, warm=True, hidden=terms.private, uid=terms.uid)
        _local.setup, _local.runner = setup, runner
        _runners.append(runner)
    return _local.runner


def grade_work(terms: Terms, work: Work, student: str = "", id: str = "", key: str = "") -> Result:
    """One job. It needs no file of the submission, so it can run on another machine."""
    assessor = Assessor(work, terms, runner_for(terms))
    assessment = assessor.assess()
    return Result(**vars(assessment), student=student, id=id, key=key if assessor.is_final else "")


@atexit.register
def close_runners() -> None:
    while _runners:
        _runners.pop().__exit__()


@contextmanager
def pool_of(workers: int | None, cluster: str | None) -> Iterator[tuple[Executor, str, int]]:
    """Where jobs run, what protects that machine, and how many jobs to have under way."""
    with ExitStack() as stack:
        if cluster:
            pool = stack.enter_context(jobs.cluster(cluster))
            protected, window = pool.submit(protection).result(), 4 * (workers or 16)
        else:
            workers = workers or jobs.cores()
            pool = stack.enter_context(ThreadPoolExecutor(workers))
            stack.callback(close_runners)  # first, so that Ctrl-C need not wait for a runaway
            stack.callback(pool.shutdown, wait=False, cancel_futures=True)
            protected, window = protection(), 2 * workers
        print(f"Protection: {protected}", flush=True)
        yield pool, protected, window


def grade_class(
    submissions: list[Submission],
    terms: Terms,
    store: Path,
    pool: Executor,
    window: int,
    advance: Callable[[], object],
    reuse: bool = True,
) -> tuple[Callable[[str], Result], dict[str, list[str]]]:
    """Leaves one file for each student in `store`, and no other.

    Returns a reader of them, and each warning about a hand-out's rubric with its students.
    A stored result is reused only if it is final, and the work, the rubric and the cases are
    all unchanged.
    """
    paths = {s.student: store / f"{file_name(s.student)}.json" for s in submissions}
    for stale in set(store.glob("*.json")) - set(paths.values()):
        stale.unlink()
    terms_digest = _digest(
        (__version__, terms.rubric, terms.hidden, terms.assignment.graded, protection())
    )
    other_rubrics: dict[str, list[str]] = {}
    running: dict[Future[Result], Submission] = {}

    def finish_some() -> None:
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            who = running.pop(future)
            try:
                result = future.result()
            except LabError:  # the grader itself cannot start: every student would fail alike
                raise
            except Exception as error:
                reason = f"The grader failed on it: {type(error).__name__}: {error}"
                result = Result(UNGRADABLE, reason, student=who.student, id=who.id)
            result.save(paths[result.student])
            advance()

    for submission in submissions:
        work = open_work(submission.entries, terms.assignment, submission.notes)
        for text in terms.rubric.differences(work.stamps):
            other_rubrics.setdefault(text, []).append(submission.student)
        key, path = _digest((terms_digest, submission.id, work)), paths[submission.student]
        if reuse and _stored_key(path) == key:
            advance()
            continue
        path.unlink(missing_ok=True)
        job = pool.submit(grade_work, terms, work, submission.student, submission.id, key)
        running[job] = submission
        while len(running) >= window:  # so that memory does not grow with the class
            finish_some()
    while running:
        finish_some()
    return lambda student: Result.read(paths[student]), other_rubrics


def _stored_key(path: Path) -> str:
    try:
        return Result.read(path).key
    except (LabError, TypeError, KeyError):
        return ""
