"""clusterfit fit"""

import sys
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from clusterfit.bundled import example_catalog
from clusterfit.cli import options
from clusterfit.errors import InputError
from clusterfit.settings import derive_cluster_name

EXIT_UNRELIABLE = 3  # the fit was saved, but its status is not ok


@options.add_fit_options
def fit_cluster(
    catalog: Annotated[Path | None, Argument(help="A table of stars, as it was downloaded.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Where to save; a new CATALOG_fit by default.")] = None,
    example: Annotated[bool, Option("--example", help="Fit the bundled, simulated cluster.")] = False,
    name: Annotated[str | None, Option(help="The cluster's name in tables and figures.")] = None,
    config: options.Config = None,
    no_plots: options.NoPlots = False,
    *,
    fit_options: dict[str, Any],
    measured: options.Measured = None,
    threads: Annotated[int | None, Option(min=1, metavar="N", help="Cores to use; up to 4 by default.")] = None,
) -> None:
    """Fit one cluster."""
    if example and catalog:
        raise InputError("Give a catalog or --example, not both.")
    catalog = example_catalog() if example else catalog
    fit_options["measured"] = measured
    out = out or _find_unused_path(f"{derive_cluster_name(catalog)}_fit")

    from clusterfit import fitting
    from clusterfit.report.saving import check_destination, save_result

    check_destination(out, plots=not no_plots)
    result = fitting.fit(catalog, config=config, name=name, threads=threads, progress=True, **fit_options)
    print(result, flush=True)
    for warning in result.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    for note in result.notes:
        print(f"Note: {note}", file=sys.stderr)
    if not no_plots:
        _import_matplotlib()
    save_result(result, out, not no_plots)
    print(f"Saved in {out}", file=sys.stderr)
    if result.status != "ok":
        raise Exit(EXIT_UNRELIABLE)


def _import_matplotlib() -> None:
    """Import matplotlib without the property tables in its docstrings, which take a third of that time to build."""
    from matplotlib import artist

    kwdoc, artist.kwdoc = artist.kwdoc, lambda artist: ""
    try:
        import_module("matplotlib.figure")
    finally:
        artist.kwdoc = kwdoc


def _find_unused_path(name: str) -> Path:
    """Return the first of `name`, `name_2`, ... that does not exist, so that only an explicit --out is replaced."""
    paths = (Path(f"{name}_{number}" if number > 1 else name) for number in count(1))
    return next(path for path in paths if not path.exists())
