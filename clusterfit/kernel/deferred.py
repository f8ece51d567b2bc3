"""Declare compiled code without importing numba.

A model term holds its labels beside its compiled functions. Plotting a saved fit needs only the labels, and importing
numba would add a quarter of a second.
"""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

PENDING_FUNCTIONS: list[Callable[..., Any]] = []


def mark_jitable[Function: Callable[..., Any]](function: Function) -> Function:
    """Let compiled code inline `function`, which stays plain Python for other callers."""
    PENDING_FUNCTIONS.append(function)
    return function


class _LazyModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self.__name__), name)


def import_lazily(name: str) -> Any:
    """Return a proxy of the module `name`, which imports it when an attribute is first read."""
    return _LazyModule(name)
