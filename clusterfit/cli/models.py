"""clusterfit isochrone, clusterfit simulate and clusterfit bands"""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import clusterfit
from clusterfit.cli import options
from clusterfit.errors import InputError
from clusterfit.photometry.bands import BANDS
from clusterfit.result.columns import Column

_LogAge = Annotated[float, Option(help="log10 of the age in years.")]
_Metallicity = Annotated[float, Option("--mh", help="Metallicity, dex.")]
_Distance = Annotated[float, Option(metavar="PC", help="Distance.")]
_Reddening = Annotated[float, Option(help="E(B-V), mag.")]
_Bands = Annotated[str, Option(metavar="J,Ks", help="Bands.")]
_Rv = Annotated[float | None, Option("--rv", help="A_V / E(B-V); 3.1 by default.", show_default=False)]


def print_isochrone(
    logage: _LogAge,
    mh: _Metallicity,
    bands: _Bands,
    distance: _Distance = 10.0,
    ebv: _Reddening = 0.0,
    rv: _Rv = None,
    grid: options.Grid = None,
    filters: options.Filters = None,
) -> None:
    """Print one isochrone as ECSV."""
    from clusterfit.result.io.ecsv import encode_ecsv

    curves = options.parse_pairs("--filter", filters)
    table = clusterfit.isochrone(
        logage=logage, mh=mh, bands=bands, distance_pc=distance, ebv=ebv, rv=rv, grid=grid, filters=curves
    )
    for note in table.meta.pop("notes"):
        print(f"Warning: {note}", file=sys.stderr)
    frame = table.to_pandas().drop(columns="log_g")
    frame = frame.round(5).assign(initial_mass=frame["initial_mass"].round(8))
    columns = {name: Column("", str(table[name].unit)) for name in frame if table[name].unit}
    print(encode_ecsv(frame, columns, table.meta).decode(), end="")


def simulate_catalog(
    logage: _LogAge,
    mh: _Metallicity,
    distance: _Distance,
    ebv: _Reddening,
    bands: _Bands,
    stars: Annotated[int, Option(metavar="N", help="Members in the catalog.")],
    out: Annotated[Path, Option(metavar="FILE", help="A .csv or .ecsv file to write.")],
    binary_fraction: Annotated[float, Option(help="Fraction of members with a companion.")] = 0.0,
    field_stars: Annotated[int, Option(metavar="N", help="Field stars to add.")] = 0,
    survey: Annotated[str | None, Option(metavar="2mass|gaia", help="Noise and limit; gaia adds astrometry.")] = None,
    error: Annotated[float, Option(metavar="MAG", help="Uncertainty in bands that no survey sets.")] = 0.01,
    faint_limit: Annotated[float | None, Option(metavar="MAG", help="Limiting magnitude, in the first band.")] = None,
    av_spread: Annotated[float, Option(metavar="MAG", help="Differential extinction.")] = 0.0,
    age_spread: Annotated[float, Option(metavar="DEX", help="Standard deviation of log age.")] = 0.0,
    mass_slope: Annotated[float, Option(help="Above one solar mass; Salpeter's is 2.35.")] = 2.3,
    radius: Annotated[float | None, Option(metavar="ARCMIN", help="Give positions, in a cone of this radius.")] = None,
    core_radius: Annotated[float | None, Option(metavar="ARCMIN", help="Of the members' King profile.")] = None,
    tidal_radius: Annotated[float | None, Option(metavar="ARCMIN", help="Of the members' King profile.")] = None,
    radial_velocity: Annotated[float | None, Option(metavar="KM/S", help="Give bright stars velocities.")] = None,
    rv: _Rv = None,
    grid: options.Grid = None,
    filters: options.Filters = None,
    seed: options.Seed = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Simulate a catalog with known parameters."""
    if out.suffix.lower() not in (".csv", ".ecsv"):
        raise InputError(f"Cannot write {out}. End its name in .csv or .ecsv.")

    from clusterfit.result.io.ecsv import encode_ecsv

    cluster = {"logage": logage, "mh": mh, "distance_pc": distance, "ebv": ebv, "rv": rv, "av_spread": av_spread}
    members = {"stars": stars, "binary_fraction": binary_fraction, "mass_slope": mass_slope, "age_spread": age_spread}
    observation = {"survey": survey, "error": error, "faint_limit": faint_limit, "radius_arcmin": radius}
    parameters: dict[str, Any] = {**cluster, **members, **observation, "field_stars": field_stars}
    parameters |= {"core_radius_arcmin": core_radius, "tidal_radius_arcmin": tidal_radius}
    parameters["radial_velocity"] = radial_velocity
    curves = options.parse_pairs("--filter", filters)
    table = clusterfit.simulate(bands=bands, grid=grid, filters=curves, seed=seed, **parameters)
    frame = table.to_pandas().round(6)
    if out.suffix.lower() == ".ecsv":
        content = encode_ecsv(frame, {}, table.meta)
    else:
        comments = table.meta.pop("comments")
        metadata = "; ".join(f"{name} {value}" for name, value in table.meta.items()).replace(",", "")
        content = ("".join(f"# {line}\n" for line in [*comments, metadata]) + frame.to_csv(index=False)).encode()
    try:
        with out.open("wb" if overwrite else "xb") as file:
            file.write(content)
    except OSError as cause:
        raise InputError(f"Cannot write {out}: {cause.strerror}. Choose another --out, or add --overwrite.") from cause
    print(f"Saved {len(table):,} simulated stars in {out}", file=sys.stderr)


def list_bands() -> None:
    """List the bands, with their systems and zero points."""
    print(f"{'Band':15}{'System':17}{'Micron':>6}  {'Zero point':12}{'AB - Vega':>9}")
    for band in BANDS.values():
        zero_point = f"{band.zero_point:12}{band.ab_minus_vega:+9.3f}"
        print(f"{band.name:15}{band.system:17}{band.wavelength_um:6.3f}  {zero_point}")
