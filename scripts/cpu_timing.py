"""CPU time without compilation or imports. It needs only numba, so ASteCA's interpreter can import it too."""

import sys
import time
from collections.abc import Callable

from numba.core.event import install_recorder

_MAX_ATTEMPTS = 3


def measure_cpu_time[T](function: Callable[[], T]) -> tuple[T, float]:
    """Return the result and CPU seconds of the first call to `function` that compiles and imports nothing."""
    for _ in range(_MAX_ATTEMPTS):
        module_count = len(sys.modules)
        # numba takes this lock both to compile a function and to load one from its cache.
        with install_recorder("numba:compiler_lock") as recorder:
            start = time.process_time()
            result = function()
            cpu_s = time.process_time() - start
        if not recorder.buffer and len(sys.modules) == module_count:
            return result, cpu_s
    raise RuntimeError(f"The function still compiled or imported code after {_MAX_ATTEMPTS} calls.")
