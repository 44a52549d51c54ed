"""Running jobs on this machine's cores, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from functools import partial
from multiprocessing.connection import wait
from typing import Any

from trpo_lab import kit
from trpo_lab.errors import LabError


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LocalPool(ThreadPoolExecutor):
    """Each thread has a process of its own, so one that is killed takes only its own job along."""

    def __init__(self, workers: int) -> None:
        super().__init__(workers)
        self.own, self.processes = threading.local(), ExitStack()
        # Spawned, as on Windows and macOS, so that every platform runs the same way.
        self.spawn = multiprocessing.get_context("spawn")
        self.lifeline, self.our_end = self.spawn.Pipe(duplex=False)

    def submit(self, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(self._in_process, partial(job, *args, **kwargs))

    def _in_process(self, job: Callable[[], Any]) -> Any:
        if not hasattr(self.own, "process"):
            process = ProcessPoolExecutor(1, self.spawn, _end_with, (self.lifeline,))
            self.own.process = self.processes.enter_context(process)
        try:
            return self.own.process.submit(job).result()
        except BrokenProcessPool:
            del self.own.process
            raise LabError("Its process was killed, or crashed. Did memory run out?") from None

    def __exit__(self, kind: Any, *details: Any) -> None:
        self.shutdown(wait=False, cancel_futures=True)
        if kind is not None:
            self.our_end.close()  # do not wait for the jobs that are running
        self.shutdown()
        self.processes.close()
        self.our_end.close()


def _end_with(lifeline: Any) -> None:
    """In a worker: end when the pool closes this pipe, as the system does if the pool is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        wait([lifeline])
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    """Every worker needs this same version of the kit installed."""
    try:
        from distributed import Client
    except ImportError as error:
        raise LabError('--cluster needs Dask: pip install ".[cluster]"') from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LabError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        client.run_on_scheduler(kit.attach)  # it reads each job too
        client.register_worker_callbacks(setup=kit.attach)
        yield client.get_executor(pure=False)
