"""Fit isochrones to open star clusters."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clusterfit.catalog.reading import read_catalog
    from clusterfit.comparing import compare
    from clusterfit.errors import InputError
    from clusterfit.explorer.server import explore
    from clusterfit.fitting import build_model, fit
    from clusterfit.isochrones import isochrone
    from clusterfit.report.result import Result, load_result
    from clusterfit.simulation import simulate
    from clusterfit.surveys.pipeline import survey
    from clusterfit.surveys.population.fitting import fit_population

__all__ = [
    "InputError",
    "Result",
    "build_model",
    "compare",
    "explore",
    "fit",
    "fit_population",
    "isochrone",
    "load_result",
    "read_catalog",
    "simulate",
    "survey",
]

# Imported on first use, so that `import clusterfit` and `--help` load no heavy library.
_DEFINING_MODULES = {
    "InputError": "errors",
    "Result": "report.result",
    "build_model": "fitting",
    "compare": "comparing",
    "explore": "explorer.server",
    "fit": "fitting",
    "fit_population": "surveys.population.fitting",
    "isochrone": "isochrones",
    "load_result": "report.result",
    "read_catalog": "catalog.reading",
    "simulate": "simulation",
    "survey": "surveys.pipeline",
}


def __getattr__(name: str) -> Any:
    if name not in _DEFINING_MODULES:
        raise AttributeError(f"module 'clusterfit' has no attribute {name!r}")
    return getattr(import_module(f"clusterfit.{_DEFINING_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
