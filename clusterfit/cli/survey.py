"""clusterfit survey and clusterfit population"""

import re
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import clusterfit
from clusterfit.cli import options
from clusterfit.cli.fit import EXIT_UNRELIABLE
from clusterfit.cli.plot import Journal, Width
from clusterfit.surveys import DEFAULT_TIMEOUT_S

EXIT_INTERRUPTED = 130  # the shell's convention: 128 + SIGINT
_MAX_FAILURES_SHOWN = 5
_SOURCE_HELP = "A table with a cluster column, a directory of catalogs or a manifest."
_PLOTS_HELP = "Draw each cluster's figures too, or no figures at all."
_FORMAT_HELP = "Also save the table in this format."
_REFERENCE_HELP = "Published values to compare with. They do not affect the fits."


@options.add_fit_options
def run_survey(
    source: Annotated[Path, Argument(metavar="INPUT", help=_SOURCE_HELP)],
    out: Annotated[Path, Option(metavar="DIR", help="Where to save. Run again to resume.")],
    group_by: Annotated[str | None, Option(metavar="COLUMN", help="The column of cluster names.")] = None,
    manifest: Annotated[Path | None, Option(metavar="FILE", help="Priors and options for some clusters.")] = None,
    workers: Annotated[int | None, Option(metavar="N", help="Processes; one per core by default.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Fit on this Dask cluster.")] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="The time limit for each fit.")] = DEFAULT_TIMEOUT_S,
    overwrite: Annotated[bool, Option("--overwrite", help="Delete results in DIR from other inputs.")] = False,
    plots: Annotated[bool | None, Option("--plots/--no-plots", help=_PLOTS_HELP, show_default=False)] = None,
    formats: Annotated[options.Repeated, Option("--format", metavar="parquet|fits|mrt", help=_FORMAT_HELP)] = None,
    reference: Annotated[Path | None, Option(metavar="FILE", help=_REFERENCE_HELP)] = None,
    reference_columns: Annotated[
        list[str] | None,
        Option("--reference-column", metavar="PARAMETER=NAME", help="A column of that table: logage=AgeNN."),
    ] = None,
    config: options.Config = None,
    *,
    fit_options: dict[str, Any],
) -> None:
    """Fit many clusters."""
    columns = options.parse_pairs("--reference-column", reference_columns)
    inputs = {"group_by": group_by, "manifest": manifest, "reference": reference, "reference_columns": columns}
    execution = {"workers": workers, "scheduler": scheduler, "timeout": timeout}
    outputs = {"overwrite": overwrite, "plots": plots, "formats": formats or ()}
    survey_options: dict[str, Any] = {**inputs, **execution, **outputs}
    try:
        table = clusterfit.survey(source, out, config=config, **survey_options, **fit_options)
    except KeyboardInterrupt:
        print("Stopped. Run the same command again to resume.", file=sys.stderr)
        raise Exit(EXIT_INTERRUPTED) from None
    for row in table[table["status"] == "failed"][:_MAX_FAILURES_SHOWN]:
        print(f"Warning: {row['cluster']} failed. {row['message']}", file=sys.stderr)
    counts = Counter(table["status"].tolist())
    print(f"{len(table):,} clusters: {', '.join(f'{n:,} {status}' for status, n in counts.most_common())}")
    print(f"Saved in {out}; open {out / 'index.html'}", file=sys.stderr)


def fit_survey_population(
    directory: Annotated[Path, Argument(metavar="DIR", help="A directory that `clusterfit survey` wrote.")],
    y: Annotated[str, Option("--y", metavar="PARAMETER", help="Such as mh, or 'log10(observed_mass)'.")],
    x: Annotated[str, Option("--x", metavar="COLUMN", help="Another parameter, or a column such as R_GC.")],
    x_range: Annotated[str | None, Option(metavar="LOW,HIGH", help="Use only the clusters in this range.")] = None,
    exclude: Annotated[options.Repeated, Option(metavar="NAME", help="A cluster to leave out. Repeatable.")] = None,
    seed: Annotated[int, Option(metavar="N", help="The random seed.")] = 0,
    out: Annotated[Path | None, Option(metavar="DIR", help="Where to save; DIR/population-Y-X by default.")] = None,
    no_plots: options.NoPlots = False,
    journal: Journal = "aas",
    columns: Width = None,
) -> None:
    """Fit a line to a survey's clusters, with their priors divided out."""
    bounds: Any = x_range and x_range.split(",")
    population = clusterfit.fit_population(directory, y, x, x_range=bounds, exclude=exclude or (), seed=seed)
    print(population, flush=True)
    out = out or directory / "-".join(re.sub(r"\W+", "_", name).strip("_") for name in ("population", y, x))
    population.save(out, not no_plots, journal=journal, columns=columns)
    print(f"Saved in {out}", file=sys.stderr)
    if population.status != "ok":
        raise Exit(EXIT_UNRELIABLE)
