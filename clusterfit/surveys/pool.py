"""A thread-safe pool of worker processes, with per-task timeouts and crash recovery."""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress

from clusterfit.errors import InputError
from clusterfit.surveys import tasks
from clusterfit.surveys.tasks import Outcome, Task
from clusterfit.worker_process import CONNECTION_ERRORS, WorkerProcess

_STARTUP_TIMEOUT_S = 1800.0  # for start-up or compilation, which do not count towards a task's timeout
_IDLE_TIMEOUT_S = 30.0  # an idle worker is then closed, since nothing closes the pool of a Dask worker
_SINGLE_THREADED = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_COMPILER_LOCK = threading.Lock()


class _FitWorker(WorkerProcess):
    """A worker process and its timer. It keeps the last grid that it received."""

    def __init__(self, bands_digest: str) -> None:
        python_path = os.pathsep.join(map(str, sys.path))
        super().__init__("clusterfit.surveys.worker", PYTHONPATH=python_path, **_SINGLE_THREADED)
        self.bands_digest, self.grid_digest = bands_digest, ""
        self.has_started = self.timed_out = False
        self._timer = threading.Timer(0, self._handle_timeout)

    def run_task(self, task: Task, pickled_grid: bytes) -> Outcome | None:
        """Return the outcome of `task`, or None if the process crashed or timed out."""
        with ExitStack() as compilation, suppress(*CONNECTION_ERRORS):
            self.reset_timer(_STARTUP_TIMEOUT_S)
            self.send_message((task, None if task.grid_digest == self.grid_digest else pickled_grid))
            self.grid_digest = task.grid_digest
            while not isinstance(message := self.receive_message(), Outcome):
                self.has_started = True
                if message == tasks.ACQUIRE_COMPILER:
                    self._timer.cancel()
                    compilation.enter_context(_COMPILER_LOCK)
                    self.reset_timer(_STARTUP_TIMEOUT_S)
                    self.send_message(None)
                else:
                    compilation.close()
                    self.reset_timer(task.timeout_s)
            return message
        return None

    def reset_timer(self, delay_s: float, callback: Callable[[], None] | None = None) -> None:
        """Replace the timer with one that calls `callback`, or by default kills the process, after `delay_s`."""
        self._timer.cancel()
        self._timer = threading.Timer(min(delay_s, threading.TIMEOUT_MAX), callback or self._handle_timeout)
        self._timer.daemon = True
        self._timer.start()

    def close(self) -> None:
        self._timer.cancel()
        super().close()

    def _handle_timeout(self) -> None:
        self.timed_out = True
        self.kill()


class WorkerPool:
    """Runs each task in a worker process, and starts a new process whenever none is idle."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[_FitWorker] = []
        self._busy: set[_FitWorker] = set()
        self._closed = False

    def run_task(self, task: Task, pickled_grid: bytes) -> Outcome:
        """Run `task` and wait for it. `pickled_grid` holds a Grid, or the name of a bundled one.

        A crash is retried once in a new process, because an earlier task may have caused it.
        """
        if task.version != tasks.VERSION:
            raise InputError(
                f"A worker has clusterfit {tasks.VERSION}, and this machine has {task.version}. "
                "Install the same version on both."
            )
        for is_retry in False, True:
            worker, outcome = self._acquire_worker(task.bands_digest, force_new=is_retry), None
            try:
                outcome = worker.run_task(task, pickled_grid)
            finally:
                self._release_worker(worker, is_reusable=outcome is not None and not worker.timed_out)
            if outcome:
                return outcome
            if worker.timed_out:
                message = f"The fit timed out after {task.timeout_s:g} s. Raise --timeout to retry it."
                return tasks.create_failure(tasks.TIMEOUT, message)
        if not worker.has_started:
            raise InputError(f"Cannot start a worker with {sys.executable}. Check the install, and any error above.")
        message = "The worker process crashed twice on this fit. If memory ran out, run again with fewer --workers."
        return tasks.create_failure(tasks.CRASHED, message)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._busy:
                worker.kill()  # the thread that acquired it closes it
            while self._idle:
                self._idle.pop().close()

    def _acquire_worker(self, bands_digest: str, force_new: bool) -> _FitWorker:
        with self._lock:
            if self._closed:
                raise RuntimeError("The worker pool is closed.")
            # A process cannot redefine a band, and on Dask one pool can serve several surveys.
            compatible = [worker for worker in self._idle if worker.bands_digest == bands_digest and not force_new]
            worker = self._idle.pop(self._idle.index(compatible[-1])) if compatible else _FitWorker(bands_digest)
            self._busy.add(worker)
            return worker

    def _release_worker(self, worker: _FitWorker, is_reusable: bool) -> None:
        with self._lock:
            self._busy.remove(worker)
            if is_reusable and not self._closed:
                worker.reset_timer(_IDLE_TIMEOUT_S, lambda: self._close_if_idle(worker))
                self._idle.append(worker)
            else:
                worker.close()

    def _close_if_idle(self, worker: _FitWorker) -> None:
        with self._lock:
            if worker in self._idle:
                self._idle.remove(worker)
                worker.close()
