"""Download a cone of Gaia DR3 or DR4 with its 2MASS matches, and save it."""

import os
import re
import tempfile
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from clusterfit.catalog.archives.services import Services, require_pyvo, resolve_name, run_query
from clusterfit.catalog.cells import DEGREES_PER_HOUR, parse_numbers
from clusterfit.errors import InputError

DEFAULT_RADIUS_ARCMIN = 30.0
MAX_RADIUS_ARCMIN = 600.0  # with MAX_STARS, bounds the size of a download
MAX_STARS = 10**6
MISSING_FLAGS_KEY = "NO_CCFLG"  # the key in the table's meta of the error that prevented fetching cc_flg
FORMAT_BY_SUFFIX = {".ecsv": "ascii.ecsv", ".csv": "ascii.csv", ".fits": "fits", ".vot": "votable", ".xml": "votable"}

_GAIA_COLUMNS = [
    *("source_id", "ra", "dec", "ruwe"),
    *(f"{name}{suffix}" for name in ("parallax", "pmra", "pmdec") for suffix in ("", "_error")),
    *(f"phot_{band}_mean_{kind}" for band in ("g", "bp", "rp") for kind in ("mag", "flux_over_error")),
]
_VELOCITY_COLUMNS = ("radial_velocity", "radial_velocity_error")
_TWO_MASS_COLUMNS = [*(f"{band}_{kind}" for band in ("j", "h", "ks") for kind in ("m", "msigcom")), "ph_qual"]
# The best-neighbour table names one 2MASS source for each DR3 source.
_TWO_MASS_JOIN = (
    "LEFT OUTER JOIN gaiadr3.tmass_psc_xsc_best_neighbour AS xmatch ON xmatch.source_id = {dr3_source_id} "
    "LEFT OUTER JOIN gaiadr1.tmass_original_valid AS tmass "
    "ON tmass.designation = xmatch.original_ext_source_id"
)


@dataclass(frozen=True)
class _ReleaseQuery:
    """The parts of the query that depend on the data release.

    Attributes
    ----------
    zero_point_columns : tuple of str
        The optional columns of gaia_source that determine the parallax zero point.
    join : str
        The ADQL join to 2MASS. DR4 has its own source ids, and joins through each of a source's DR3 neighbours.
    match_columns : tuple of str
        The columns that select among the rows of one source.
    max_rows_per_source : int
    """

    zero_point_columns: tuple[str, ...]
    join: str
    match_columns: tuple[str, ...] = ()
    max_rows_per_source: int = 1


_RELEASE_QUERIES = {
    "dr3": _ReleaseQuery(
        ("nu_eff_used_in_astrometry", "pseudocolour", "ecl_lat", "astrometric_params_solved"),
        _TWO_MASS_JOIN.format(dr3_source_id="gaia.source_id"),
    ),
    "dr4": _ReleaseQuery(
        ("tentative_parallax_bias", "ref_epoch"),
        "LEFT OUTER JOIN gaiadr4.dr3_neighbourhood AS neighbour ON neighbour.source_id = gaia.source_id "
        + _TWO_MASS_JOIN.format(dr3_source_id="neighbour.dr3_source_id"),
        ("neighbour.probable_match", "neighbour.angular_distance"),
        max_rows_per_source=5,
    ),
}
_MARGIN_ARCMIN = 1.0  # a star near the edge may have been outside the cone at the epoch of 2MASS
_COORDINATES = re.compile(r"[\d.][\d\s.,:+\-−hdms°'\"′″]*")


def fetch_catalog(
    target: str, radius_arcmin: float = DEFAULT_RADIUS_ARCMIN, *, release: str = "dr3", services: Services | None = None
) -> Any:
    """Download every Gaia source in a cone, with its 2MASS match.

    Parameters
    ----------
    target : str
        An object's name, or coordinates such as "92.27 +24.33" or "06:09:05 +24:20:10".
    radius_arcmin : float
        The cone's radius, up to `MAX_RADIUS_ARCMIN`.
    release : {"dr3", "dr4"}
    services : Services, optional
        The endpoints and the timeout.

    Returns
    -------
    astropy.table.Table
        One row per source, in ascending order of G. Its meta has `MISSING_FLAGS_KEY` if VizieR's query failed.

    Raises
    ------
    InputError
        If an argument is invalid, a service fails, or a response is incomplete.
    """
    require_pyvo()
    if (release := release.lower()) not in _RELEASE_QUERIES:
        raise InputError(f"release (--release) must be {' or '.join(_RELEASE_QUERIES)}, got {release!r}.")
    release_query, services = _RELEASE_QUERIES[release], services or Services()
    if not 0 < radius_arcmin <= MAX_RADIUS_ARCMIN:
        raise InputError(f"radius_arcmin (--radius) must be in (0, {MAX_RADIUS_ARCMIN:g}], got {radius_arcmin:g}.")
    if not (target := " ".join(target.split())):
        raise InputError("Give a cluster's name, or coordinates such as '92.27 +24.33'.")
    ra, dec = _parse_position(target) if _COORDINATES.fullmatch(target) else resolve_name(target, services)

    # Only numbers are interpolated into the query. The count allows a truncated response to be detected.
    from_clause = f"FROM gaia{release}.gaia_source AS gaia"
    cone = _format_cone("gaia.ra, gaia.dec", ra, dec, radius_arcmin)
    count_table = run_query(f"SELECT COUNT(*) AS n {from_clause} {cone}", 2, services)
    if len(count_table) != 1:
        raise InputError(f"{services.tap_url} returned an empty response. Try again later.")
    source_count = int(count_table[0][0])
    if not 0 < source_count <= MAX_STARS:
        raise InputError(
            f"Gaia has {source_count:,} sources within {radius_arcmin:g} arcmin of {target}, and a download "
            f"must have 1 to {MAX_STARS:,}. Use a {'smaller' if source_count else 'larger'} radius."
        )
    optional_columns = (*_VELOCITY_COLUMNS, *release_query.zero_point_columns)
    columns = [f"gaia.{name}" for name in (*_GAIA_COLUMNS, *optional_columns)]
    columns += [f"tmass.{name}" for name in _TWO_MASS_COLUMNS] + list(release_query.match_columns)
    query = f"SELECT {', '.join(columns)}, tmass.designation AS tmass_id {from_clause} {release_query.join} {cone}"
    response = run_query(query, release_query.max_rows_per_source * source_count + 1, services)
    table = _normalize_response(_select_best_matches(response), source_count, optional_columns, services)
    table.meta = {"TARGET": ascii(target)[1:-1], "RA": ra, "DEC": dec, "RADIUS": radius_arcmin, "QUERY": query}
    if services.vizier_url:
        vizier_cone = _format_cone("RAJ2000, DEJ2000", ra, dec, radius_arcmin + _MARGIN_ARCMIN)
        try:
            table["cc_flg"] = _fetch_contamination_flags(table, vizier_cone, services)
        except InputError as error:  # the flags are optional, so keep the long download
            table.meta[MISSING_FLAGS_KEY] = ascii(str(error))[1:-1]
    return table


def _format_cone(position: str, ra: float, dec: float, radius_arcmin: float) -> str:
    circle = f"CIRCLE('ICRS', {ra:.7f}, {dec:.7f}, {radius_arcmin / 60:.7f})"
    return f"WHERE 1 = CONTAINS(POINT('ICRS', {position}), {circle})"


def _fetch_contamination_flags(table: Any, cone: str, services: Services) -> Any:
    """Return each row's cc_flg, from VizieR's copy of 2MASS. Only the flagged sources are requested."""
    from astropy.table import MaskedColumn

    query = f"""SELECT "2MASS", Cflg FROM "II/246/out" {cone} AND Cflg <> '000'"""
    response = run_query(query, MAX_STARS, replace(services, tap_url=services.vizier_url))
    if len(response.colnames) != 2:
        raise InputError(f"{services.vizier_url} returned other columns than were requested. Is it VizieR?")
    flagged = {str(name).strip(): str(flag).strip() for name, flag in response.iterrows()}
    flags = [flagged.get(name.strip(), "000") for name in table["tmass_id"].filled("")]
    return MaskedColumn(flags, mask=table["ph_qual"].mask)


def check_destination(path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Validate an output path for `save_fetched_catalog`, before a long download.

    Parameters
    ----------
    path : path-like
    overwrite : bool
        Whether `path` may already exist.

    Returns
    -------
    Path
        `path` with "~" expanded.

    Raises
    ------
    InputError
        If the suffix is unsupported, the directory is missing, or `path` may not be replaced.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() not in FORMAT_BY_SUFFIX:
        raise InputError(f"{path}: end the name with one of {', '.join(FORMAT_BY_SUFFIX)}.")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the directory {path.parent} does not exist. Create it first.")
    if path.is_dir():
        raise InputError(f"{path} is a directory. Give the name of a file.")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} already exists. Choose another name, or give --overwrite.")
    return path


def save_fetched_catalog(table: Any, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a table atomically.

    Parameters
    ----------
    table : astropy.table.Table
    path : path-like
        Its suffix, a key of `FORMAT_BY_SUFFIX`, selects the format.
    overwrite : bool
        Whether to replace an existing file.

    Raises
    ------
    InputError
        If `check_destination` rejects `path`, or writing fails.
    """
    path = check_destination(path, overwrite=overwrite)
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".clusterfit-") as directory:
            temporary_path = Path(directory) / "catalog"
            with warnings.catch_warnings(action="ignore"):
                table.write(str(temporary_path), format=FORMAT_BY_SUFFIX[path.suffix.lower()])
            temporary_path.replace(check_destination(path, overwrite=overwrite))
    except OSError as error:
        raise InputError(f"{path} could not be written ({error.strerror}). Choose another path.") from error


def _parse_position(text: str) -> tuple[float, float]:
    """Return (ra, dec) in degrees from "92.27 +24.33", or from hours and degrees: "06:09:05 +24:20:10"."""
    parts = re.split(r"\s*,\s*|\s*(?=[+\-−])", text, maxsplit=1)
    if len(parts) < 2 and len(fields := text.split()) % 2 == 0:
        parts = [" ".join(fields[: len(fields) // 2]), " ".join(fields[len(fields) // 2 :])]
    if len(parts) == 2:
        first, second = (parse_numbers(pa.array([part.rstrip("d°")]), allow_sexagesimal=True) for part in parts)
        is_in_hours = first.is_sexagesimal and not re.search("[d°]", parts[0])
        ra, dec = float(first.values[0]) * (DEGREES_PER_HOUR if is_in_hours else 1), float(second.values[0])
        if 0 <= ra <= 360 and abs(dec) <= 90 and text.count(",") < 2:
            return ra, dec
    raise InputError(
        f"{text!r} is not a position. Give RA (0 to 360) and Dec (-90 to 90) as '92.27 +24.33', "
        "or as '06:09:05 +24:20:10'."
    )


def _select_best_matches(response: Any) -> Any:
    """Keep each DR4 source's nearest probable DR3 match. A source with none loses its 2MASS columns."""
    from astropy.table import Table

    response = Table(response, names=[name.lower() for name in response.colnames], masked=True, copy=False)
    if not {"source_id", "probable_match", "angular_distance"} <= set(response.colnames):
        return response
    is_unmatched = ~np.asarray(response["probable_match"].filled(False), bool)
    for name in {*_TWO_MASS_COLUMNS, "tmass_id"} & set(response.colnames):
        response[name].mask = response[name].mask | is_unmatched
    response = response[np.lexsort((response["angular_distance"].filled(np.inf), is_unmatched))]
    return response[np.unique(response["source_id"], return_index=True)[1]]


def _normalize_response(response: Any, source_count: int, optional_columns: tuple[str, ...], services: Services) -> Any:
    """Check that `response` is complete, and convert its columns to types that every format can save."""
    from astropy.table import MaskedColumn, Table

    columns = response.columns
    names = [*_GAIA_COLUMNS, *_TWO_MASS_COLUMNS, "tmass_id"]
    if missing := [name for name in names if name not in columns]:
        raise InputError(f"{services.tap_url} returned no column {missing[0]}. Is it a Gaia archive?")
    if not len(response) == len(np.unique(columns["source_id"])) == source_count:
        raise InputError(
            f"{services.tap_url} returned {len(response):,} rows for {source_count:,} sources. Retry later."
        )
    table = Table()
    for name in [*names, *filter(columns.__contains__, optional_columns)]:
        values, mask = np.asarray(columns[name]), np.ma.getmaskarray(columns[name])
        if values.dtype.kind in "OSU":
            values = np.where(mask, "", values).astype(str)
            mask = values == ""
        table[name] = MaskedColumn(values, mask=mask, unit=columns[name].unit)
    table = table[np.lexsort((table["source_id"], table["phot_g_mean_mag"].filled(np.inf)))]
    # Gaia resolves pairs that 2MASS does not. The 2MASS photometry is assigned to the brightest source only.
    is_repeated = np.ones(len(table), bool)
    is_repeated[np.unique(table["tmass_id"].filled(""), return_index=True)[1]] = False
    for name in _TWO_MASS_COLUMNS:
        table[name].mask |= is_repeated
    return table
