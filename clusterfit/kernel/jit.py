"""The numba decorators, with the options that all compiled functions share."""

import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.extending import register_jitable

from clusterfit.kernel.deferred import PENDING_FUNCTIONS

# Full fast-math would also assume that there are no infinities, and log-probabilities have them.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "arcp", "nsz"}}
_NO_WRAPPERS: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
# numba reuses a cached caller when a callee or constant in another file changes, so these files name the cache.
_SOURCE_PATTERNS = ("kernel/**/*.py", "model/*/*.py", "model/knot_layout.py", "preprocess/tempering.py")
_SOURCE_PATHS = sorted(path for pattern in _SOURCE_PATTERNS for path in Path(__file__).parents[1].glob(pattern))
_SOURCE_CHECKSUM = zlib.crc32(b"".join(map(Path.read_bytes, _SOURCE_PATHS)))


class _CompileNotice(event.Listener):
    """Prints one line when the first function of the package starts to compile."""

    is_printed = False

    def on_start(self, started: Any) -> None:
        if not self.is_printed and started.data["dispatcher"].py_func.__module__.startswith("clusterfit."):
            self.is_printed = True
            print("Compiling. This happens once after installing.", file=sys.stderr, flush=True)

    def on_end(self, _: Any) -> None:
        """Do nothing; numba requires this method."""


event.register("numba:compile", _CompileNotice())


def compile_cached(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile an entry point once per install. numba caches it beside the source, or else in the user's cache."""
    while PENDING_FUNCTIONS:  # every jitable function that it calls has been imported by now
        register_jitable(forceinline=True, **_OPTIONS)(PENDING_FUNCTIONS.pop())
    function.__qualname__ += f"_{_SOURCE_CHECKSUM:x}"
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable cache directory, so every run compiles
        dispatcher.enable_caching()
    return dispatcher


def compile_internal(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only compiled code calls, and that therefore needs no cache and no Python wrapper."""
    return numba.njit(**_OPTIONS, **_NO_WRAPPERS)(function)


def compile_inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function into each caller, so that constant arguments unroll its loops."""
    return numba.njit(forceinline=True, **_OPTIONS, **_NO_WRAPPERS)(function)
