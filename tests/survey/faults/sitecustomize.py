"""Inject faults by cluster name. Python runs this at the start of each worker that has this directory on its path."""

import os
import signal
import sys
import time
from pathlib import Path

if "clusterfit.surveys.worker" in sys.orig_argv:
    from clusterfit import fitting

    attempts, original_fit = Path(os.environ["SURVEY_TEST_ATTEMPTS"]), fitting.fit_catalog

    def fit_catalog(catalog, grid, settings, control, name, threads):
        is_retry = (attempts / name).exists()
        with (attempts / name).open("a") as file:
            print(os.getpid(), file=file)
        print("Output on stdout must not corrupt the messages.", flush=True)
        if name == "hangs" or (name == "hangs once" and not is_retry):
            time.sleep(600)
        if name == "dies" or (name == "dies once" and not is_retry):
            os.kill(os.getpid(), signal.SIGKILL)
        if name == "raises":
            raise ZeroDivisionError("on purpose")
        return original_fit(catalog, grid, settings, control, name, threads)

    fitting.fit_catalog = fit_catalog
