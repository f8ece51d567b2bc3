"""clusterfit inspect and clusterfit fetch"""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from clusterfit.cli import options
from clusterfit.settings import Settings


def inspect_catalog(
    catalog: Annotated[Path, Argument(help="A table of stars, as it was downloaded.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    columns: options.Columns = None,
    select: options.Select = None,
    magnitude_system: options.MagnitudeSystem = None,
    filters: options.Filters = None,
) -> None:
    """Show how a catalog is read, without fitting."""
    from clusterfit.catalog.reading import read_catalog

    Settings().with_options(filters=options.parse_pairs("--filter", filters))
    roles, selection = options.parse_pairs("--column", columns), options.parse_pairs("--select", select)
    description = read_catalog(catalog, columns=roles, select=selection, magnitude_system=magnitude_system).describe()
    if as_json:
        print(json.dumps(description, indent=2))
        return
    width = max([6, *map(len, description["bands"])]) + 2
    print(f"{catalog}: {description['n_rows']:,} rows\n\n{'Band':{width}}{'Values':>8}{'Median':>9}  Column")
    for name, band in description["bands"].items():
        median = f"{band['median']:.2f}" if band["n"] else "-"
        print(f"{name:{width}}{band['n']:8,}{median:>9}  {band['column']}")
    sections = {
        "Other columns": [f"{role}: {column}" for role, column in description["columns"].items()],
        "Dropped": [f"{reason}: {count:,}" for reason, count in description["dropped"].items()],
        "Notes": description["notes"],
    }
    for title, lines in sections.items():
        if lines:
            print(f"\n{title}", *lines, sep="\n  ")


def fetch_cone(
    name: Annotated[str, Argument(help='A name such as "NGC 2168", or coordinates such as "92.27 24.33".')],
    out: Annotated[Path, Option(metavar="FILE", help="The catalog to write.")],
    radius: Annotated[float, Option(metavar="ARCMIN", help="The cone's radius.")] = 30.0,
    overwrite: options.Overwrite = False,
    release: Annotated[str, Option(metavar="dr3|dr4", help="Gaia's data release.")] = "dr3",
) -> None:
    """Download a cluster's Gaia and 2MASS catalog."""
    from clusterfit.catalog.archives import fetching

    fetching.check_destination(out, overwrite=overwrite)
    table = fetching.fetch_catalog(name, radius_arcmin=radius, release=release)
    fetching.save_fetched_catalog(table, out, overwrite=overwrite)
    print(f"Saved {len(table):,} stars in {out}", file=sys.stderr)
    if cause := table.meta.get(fetching.MISSING_FLAGS_KEY):
        print(f"Warning: the file lacks 2MASS's contamination flags. {cause}", file=sys.stderr)
