"""The Python entry points of a fit."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from clusterfit.catalog.catalog import Catalog
from clusterfit.catalog.reading import read_catalog
from clusterfit.catalog.stellar_constraints import attach_stellar_constraints
from clusterfit.cores import count_usable_cores, limit_blas_threads
from clusterfit.errors import InputError
from clusterfit.grids.grid import Grid
from clusterfit.grids.loading import load_grid
from clusterfit.inference.pipeline import optimize_model, run_pipeline
from clusterfit.inference.targets import TargetFactory
from clusterfit.membership.assessment import assess_membership
from clusterfit.model.building import compose_model
from clusterfit.model.model import Model
from clusterfit.progress import show_stage_line
from clusterfit.report.result import Result
from clusterfit.settings import Settings, derive_cluster_name, read_settings

_MAX_DEFAULT_THREADS = 4  # a batch of points is too small to occupy more


def fit(
    catalog: Any = None,
    *,
    config: str | Path | None = None,
    name: str | None = None,
    threads: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Result:
    """Fit an isochrone to one cluster.

    Parameters
    ----------
    catalog : path, astropy Table, DataFrame or Catalog, optional
        A member list or a raw field. It may be omitted if `config` names one.
    config : path, optional
        A settings file.
    name : str, optional
        The cluster's name in tables and figures. By default it is derived from `select` or the file's name.
    threads : int, optional
        By default, the usable cores, up to 4. The result does not depend on it.
    progress : bool
        Whether to show the current stage on standard error.
    **options
        Fields of `clusterfit.settings.Settings`, which override those of `config`.

    Returns
    -------
    Result

    Raises
    ------
    InputError
        If the catalog or an option is invalid.
    """
    stars, settings, control = _read_inputs(catalog, config, options)
    with show_stage_line(progress) as report:
        return fit_catalog(stars, load_grid(settings.grid), settings, control, name, threads, report)


def build_model(
    catalog: Any = None, *, config: str | Path | None = None, threads: int | None = None, **options: Any
) -> Model:
    """Build the posterior that `fit` would sample, and find its highest point.

    Parameters
    ----------
    catalog, config, threads, **options
        As for `fit`.

    Returns
    -------
    Model
    """
    stars, settings, control = _read_inputs(catalog, config, options)
    targets, rng = TargetFactory(_resolve_threads(threads)), np.random.default_rng(settings.seed)
    with limit_blas_threads():
        membership = assess_membership(stars, settings, control)
        model = compose_model(membership, load_grid(settings.grid), settings)
        return optimize_model(model, membership, settings, targets, rng)[0][0]


def fit_catalog(
    catalog: Catalog,
    grid: Grid,
    settings: Settings,
    control: Catalog | None = None,
    name: str | None = None,
    threads: int | None = None,
    report: Callable[[str], object] = lambda stage: None,
) -> Result:
    """Fit inputs that are already in memory."""
    name = name or " ".join(settings.select.values()) or derive_cluster_name(settings.catalog)
    with limit_blas_threads():
        return Result.from_fit(run_pipeline(name, catalog, control, grid, settings, _resolve_threads(threads), report))


def _read_inputs(
    catalog: Any, config: str | Path | None, options: dict[str, Any]
) -> tuple[Catalog, Settings, Catalog | None]:
    """Return the catalog, the settings that would read it again, and the control field."""
    settings = read_settings(config) if config else Settings()
    tables = {name: options.pop(name, None) for name in ("control_field", "measured")}
    paths = {key: source for key, source in ({"catalog": catalog} | tables).items() if isinstance(source, str | Path)}
    settings = settings.with_options(**options, **paths)
    if catalog is None and settings.catalog is None:
        raise InputError("Give a catalog to fit, or --example, or a --config file that names one.")
    source = settings.catalog if catalog is None else catalog
    stars = read_catalog(source, select=settings.select, **settings.reader_options)
    if catalog is not None and "catalog" not in paths:
        settings = replace(settings, catalog=None).with_options(**stars.origin)
    in_memory: dict[str, Any] = {name: None for name in tables if tables[name] is not None and name not in paths}
    settings = replace(settings, **in_memory)
    control, constraints = (getattr(settings, name) or table for name, table in tables.items())
    if control is not None and not isinstance(control, Catalog):
        control = read_catalog(control, **settings.reader_options)
    return attach_stellar_constraints(stars, constraints), settings, control


def _resolve_threads(requested: int | None) -> int:
    return requested or min(count_usable_cores(), _MAX_DEFAULT_THREADS)
