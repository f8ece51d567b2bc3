"""Executors that run tasks in local processes or on a Dask cluster."""

import logging
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from clusterfit.cores import count_usable_cores
from clusterfit.errors import InputError
from clusterfit.surveys.pool import WorkerPool
from clusterfit.surveys.tasks import CRASHED, Outcome, Task, create_failure

_MAX_INLINE_GRID_BYTES = 1000  # a smaller pickle is a bundled grid's name, and is sent with each task
_DASK_WORKER_POOL = WorkerPool()


@dataclass(frozen=True)
class Executor:
    """Submits a task with its pickled grid, counts the workers now available, and gets a finished task's outcome."""

    submit_task: Callable[[Task, bytes], Future[Outcome]]
    count_workers: Callable[[], int]
    get_outcome: Callable[[Future[Outcome]], Outcome] = Future.result


@contextmanager
def open_local_executor(workers: int | None) -> Iterator[Executor]:
    """Run tasks in `workers` processes, or by default in one per usable core."""
    worker_count = workers or count_usable_cores()
    with ThreadPoolExecutor(worker_count) as threads, closing(WorkerPool()) as pool:
        yield Executor(lambda task, grid: threads.submit(pool.run_task, task, grid), lambda: worker_count)


@contextmanager
def open_dask_executor(scheduler: Any) -> Iterator[Executor]:
    """Run tasks on Dask. Each of its threads uses a child process, so timeouts and crashes behave as locally."""
    try:
        import distributed
    except ImportError as error:
        raise InputError('--scheduler needs Dask. Install it with pip install "dask[distributed]".') from error
    try:
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {scheduler} ({error}). "
            "Give the address that `dask scheduler` printed, such as tcp://HOST:8786."
        ) from error
    executor = client.get_executor(pure=False)
    disconnected_error = InputError(f"Lost the Dask scheduler at {scheduler}. Run the same command again to resume.")

    @lru_cache(maxsize=8)
    def upload_grid(grid: bytes) -> Any:
        # Submitted as a task, which the scheduler can rerun. Scattered data is lost with the worker that holds it.
        return grid if len(grid) < _MAX_INLINE_GRID_BYTES else client.submit(bytes, grid, pure=False)

    def submit_task(task: Task, grid: bytes) -> Future[Outcome]:
        if client.status != "running":
            raise disconnected_error
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return executor.submit(_run_on_dask_worker, task, upload_grid(grid))

    def count_workers() -> int:
        try:
            return sum(client.nthreads().values())
        except (OSError, AttributeError) as error:  # a disconnected client's `scheduler` is None
            raise disconnected_error from error

    def get_outcome(future: Future[Outcome]) -> Outcome:
        try:
            return future.result()
        except distributed.KilledWorker:
            return create_failure(CRASHED, "Every Dask worker that ran this fit crashed. See their logs.")
        except (CancelledError, distributed.client.FutureCancelledError) as error:
            raise disconnected_error from error

    def should_log(record: logging.LogRecord) -> bool:
        """Drop the tracebacks that a reconnecting client logs, which add nothing to `disconnected_error`."""
        return client.status == "running" or not record.exc_info

    (logger := logging.getLogger("distributed.client")).addFilter(should_log)
    try:
        with closing(client):
            yield Executor(submit_task, count_workers, get_outcome)
    finally:
        logger.removeFilter(should_log)


def _run_on_dask_worker(task: Task, grid: bytes) -> Outcome:
    """Run `task` in the pool of the Dask worker that imports this module."""
    return _DASK_WORKER_POOL.run_task(task, grid)
