"""The clusterfit command."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from clusterfit.cli import catalogs, explore, fit, models, plot, survey
from clusterfit.errors import InputError

EXIT_BAD_INPUT = 2

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command("fit")(fit.fit_cluster)
app.command("inspect")(catalogs.inspect_catalog)
app.command("isochrone")(models.print_isochrone)
app.command("simulate")(models.simulate_catalog)
app.command("plot")(plot.plot_fit)
app.command("explore")(explore.explore_cluster)
app.command("compare")(plot.compare_fits)
app.command("survey")(survey.run_survey)
app.command("population")(survey.fit_survey_population)
app.command("fetch")(catalogs.fetch_cone)
app.command("bands")(models.list_bands)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        print(version("clusterfit"))
        raise typer.Exit


@app.callback()
def _parse_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Fit isochrones to open star clusters."""


def main(arguments: list[str] | None = None) -> None:
    """Run the command in `arguments`, or by default in sys.argv, and exit with its status."""
    # Set before numpy is imported: starting BLAS threads costs more than they save on small matrices.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The imports create a million long-lived objects, which the garbage collector would scan repeatedly.
    gc.set_threshold(1_000_000, 50, 100)
    atexit.register(gc.freeze)
    try:
        app(arguments, prog_name="clusterfit")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(EXIT_BAD_INPUT)
