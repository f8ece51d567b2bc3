"""CPU core count and BLAS thread limits."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


def count_usable_cores() -> int:
    """Count the CPU cores available to this process, which a batch system may restrict."""
    return os.process_cpu_count() or 1


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, as a context manager or a decorator.

    Rounding depends on the thread count, so a seed alone would not determine the draws. On matrices this small,
    further threads only busy-wait.
    """
    with _get_thread_controller().limit(limits=1):
        yield


@cache
def _get_thread_controller() -> ThreadpoolController:
    return ThreadpoolController()
