"""The main module of a worker process, which fits the clusters that `WorkerPool` sends it."""

import pickle
import traceback
from typing import Any

from clusterfit.errors import InputError
from clusterfit.surveys import tasks
from clusterfit.worker_process import ParentConnection


def main() -> None:
    parent = ParentConnection()
    from clusterfit.fitting import fit_catalog
    from clusterfit.grids.loading import load_grid
    from clusterfit.photometry.filters import register_passbands
    from clusterfit.report.saving import render_result_files
    from clusterfit.result.compaction import compact_fit

    parent.start_listening()
    _serialize_compilation(parent)
    while True:
        task, pickled_grid = parent.receive_message()
        parent.send_message(tasks.STARTED)
        if pickled_grid:
            grid = load_grid(pickle.loads(pickled_grid))
        try:
            catalog, settings, control_field, passbands = pickle.loads(task.inputs)
            register_passbands(passbands)
            result = fit_catalog(catalog, grid, settings, control_field, task.name, threads=1)
            files = render_result_files(compact_fit(result), task.plots, in_survey=True)
            parent.send_message(tasks.Outcome(result.record, files))
        except InputError as error:
            parent.send_message(tasks.create_failure(tasks.REJECTED, str(error)))
        except Exception as error:
            message = f"The fit raised {type(error).__name__}: {error}. See {tasks.ERROR_FILE} in its directory."
            parent.send_message(tasks.create_failure(tasks.ERROR, message, traceback.format_exc()))


def _serialize_compilation(parent: ParentConnection) -> None:
    """Hold the parent's compiler lock whenever numba holds its own.

    numba reads its cache inside that lock, so only the first worker compiles and the others load its kernel.
    """
    from numba.core import event, registry

    class CompilerLockListener(event.Listener):
        recursion_depth = 0  # numba's lock is re-entrant

        def on_start(self, _: Any) -> None:
            self.recursion_depth += 1
            if self.recursion_depth == 1:
                parent.send_message(tasks.ACQUIRE_COMPILER)
                parent.receive_message()

        def on_end(self, _: Any) -> None:
            self.recursion_depth -= 1
            if self.recursion_depth == 0:
                parent.send_message(tasks.RELEASE_COMPILER)

    # This is most of the time that loading from the cache takes, and it needs no lock.
    registry.cpu_target.target_context.refresh()
    event.register("numba:compiler_lock", CompilerLockListener())


if __name__ == "__main__":
    main()
