"""Submit targets to an executor, a few at a time, and report progress."""

import sys
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager

from tqdm import tqdm

from clusterfit.errors import InputError
from clusterfit.surveys.executors import Executor
from clusterfit.surveys.inputs import SurveyTarget
from clusterfit.surveys.task_builder import Provenance, TaskBuilder
from clusterfit.surveys.tasks import UNREADABLE, VERSION, Outcome, create_failure

CompletedTask = tuple[SurveyTarget, Provenance, Outcome]

_TASKS_PER_WORKER = 2  # one running and one queued, so that no worker waits for a catalog to be read
_POLL_INTERVAL_S = 2.0  # between checks for new workers
_LOG_INTERVAL_S = 60.0  # between progress lines, if stderr is a file
_OVERHEAD_ROWS = 1000  # the fixed cost of a fit, as an equivalent number of rows; empirical


def print_warning(text: str) -> None:
    """Print to stderr without corrupting the progress bar."""
    tqdm.write(f"Warning: {text}", file=sys.stderr)


def run_tasks(targets: list[SurveyTarget], builder: TaskBuilder, executor: Executor) -> Iterator[CompletedTask]:
    """Fit `targets`, and yield them in order of completion. Only the submitted catalogs are held in memory."""
    pending, worker_count = targets[::-1], None
    running: dict[Future[Outcome], tuple[SurveyTarget, Provenance]] = {}
    while pending or running:
        previous_count, worker_count = worker_count, executor.count_workers()
        if worker_count == 0 != previous_count:
            print_warning("The scheduler has no workers. Waiting for some to join.")
        while pending and len(running) < max(_TASKS_PER_WORKER * worker_count, 1):
            target = pending.pop()
            try:
                task, pickled_grid, provenance = builder.build_task(target)
            except (InputError, OSError) as error:
                yield target, {"version": VERSION}, create_failure(UNREADABLE, str(error))
            else:
                running[executor.submit_task(task, pickled_grid)] = target, provenance
        for future in wait(running, _POLL_INTERVAL_S, FIRST_COMPLETED).done:
            yield *running.pop(future), executor.get_outcome(future)


@contextmanager
def show_progress(pending: list[SurveyTarget], total: int, enabled: bool) -> Iterator[Callable[[SurveyTarget], None]]:
    """Yield a function that marks a target as done. The bar is weighted by size, since the largest run first."""
    done_count = total - len(pending)
    with tqdm(
        desc=f"{done_count:,} of {total:,} clusters",
        total=sum(_OVERHEAD_ROWS + int(target.row_count) for target in pending),
        bar_format="{desc} |{bar}| {elapsed} so far, {remaining} left",
        smoothing=0.02,
        mininterval=0.1 if sys.stderr.isatty() or "ipykernel" in sys.modules else _LOG_INTERVAL_S,
        miniters=1,
        disable=not enabled,
    ) as bar:

        def mark_done(target: SurveyTarget) -> None:
            nonlocal done_count
            done_count += 1
            bar.set_description_str(f"{done_count:,} of {total:,} clusters", refresh=False)
            bar.update(_OVERHEAD_ROWS + int(target.row_count))

        yield mark_done
