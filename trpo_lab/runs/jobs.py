"""Running jobs on this machine's cores, or on a Dask cluster."""

import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager

from trpo_lab import kit
from trpo_lab.errors import LabError


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def local_pool(workers: int) -> Iterator[Executor]:
    # Spawned, as on Windows and macOS, so that every platform runs the same way.
    pool = ProcessPoolExecutor(workers, mp_context=multiprocessing.get_context("spawn"))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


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
