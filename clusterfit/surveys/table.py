"""The survey's table, clusters.ecsv, with one row per cluster."""

import math
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from astropy.table import MaskedColumn, Table

from clusterfit.errors import InputError
from clusterfit.galaxy import SOLAR_GALACTOCENTRIC_RADIUS_PC, compute_galactic_coordinates
from clusterfit.model.labels import get_label
from clusterfit.plotting.formatting import round_to_error
from clusterfit.result.columns import Column
from clusterfit.result.io.directory import read_managed_summary
from clusterfit.result.io.ecsv import encode_ecsv
from clusterfit.result.io.migration import migrate_summary
from clusterfit.result.io.mrt import encode_mrt, escape_to_ascii
from clusterfit.result.summary import (
    HEADLINE_PARAMETERS,
    MAIN_PARAMETERS,
    RARE_CLASSES,
    WHITE_DWARF_AGE,
    Summary,
)
from clusterfit.surveys.ecsv_reading import READ_ERRORS, read_ecsv_header, read_ecsv_rows
from clusterfit.surveys.naming import escape_surrogates
from clusterfit.surveys.tasks import FAILED, VERSION

SURVEY_FORMAT = 1
TABLE_FILES = {name: f"clusters.{name}" for name in ("ecsv", "parquet", "fits", "mrt")}  # by format
STATUSES = ("ok", "unreliable", "not_converged", "no_cluster", "failed")
_LEADING_PARAMETERS = (
    *("logage", "age_myr", "mh", "z", "distance_modulus", "distance_pc", "av", "ebv"),
    *("binary_fraction", "cluster_mass", "mass_slope", "rv"),
)
_STRUCTURE_COLUMNS = {  # by its key in a fit's `structure`
    "ra": Column("Right ascension of the centre", "deg", 4),
    "dec": Column("Declination of the centre", "deg", 4),
    "pmra": Column("Mean proper motion in RA, times cos(Dec)", "mas/yr"),
    "pmra_error": Column("Uncertainty of pmra", "mas/yr"),
    "pmdec": Column("Mean proper motion in Dec", "mas/yr"),
    "pmdec_error": Column("Uncertainty of pmdec", "mas/yr"),
    "parallax": Column("Mean parallax, minus its zero point", "mas"),
    "parallax_error": Column("Uncertainty of the parallax, including its zero point's", "mas"),
}
_OMITTED_PARAMETERS = (*_STRUCTURE_COLUMNS, WHITE_DWARF_AGE)  # that age must not be reported without its caveat
_PARAMETERS = [
    name for name in dict.fromkeys(_LEADING_PARAMETERS + HEADLINE_PARAMETERS) if name not in _OMITTED_PARAMETERS
]
# Units and descriptions come from get_label. FITS has no unit dex.
PARAMETER_UNITS = {name: "" if "dex" in get_label(name).unit else get_label(name).unit for name in _PARAMETERS}
_SUFFIXES = {  # by the suffix of a parameter's column: the field of its Estimate, and its description
    "": ("median", "{}"),
    "_err": ("err", "{}: uncertainty without model systematics"),
    "_err_total": ("err_total", "{}: uncertainty with model systematics"),
    "_lower_total": ("lower_total", "{}: 16th percentile"),
    "_upper_total": ("upper_total", "{}: 84th percentile"),
    "_prior_fraction": ("prior_fraction", "{}: fraction of its precision from the prior"),
}
_DECIMALS = {"age_myr": 1, "z": 5, "distance_pc": 1, "cluster_mass": 0, "mass_slope": 2, "rv": 2}
_DECIMALS |= {"observed_mass": 0, "relaxation_time_myr": 1}
_PARAMETER_COLUMNS = [(name + suffix, name, key) for name in PARAMETER_UNITS for suffix, (key, _) in _SUFFIXES.items()]
COLUMNS = {  # in the table's order
    "cluster": Column("Name, as given"),
    "status": Column(f"One of {', '.join(STATUSES)}"),
    "message": Column("Why the status is not ok"),
    "flags": Column("Warnings, as codes"),
    "warnings": Column("Warnings, as sentences"),
    "n_stars": Column("Stars used"),
    "n_members": Column("Sum of the membership probabilities", "", 1),
    **{f"n_{kind}s": Column(f"Stars classed as {kind.replace('_', ' ')}s", "", 0) for kind in RARE_CLASSES},
    "p_single_population": Column("Probability that one coeval population explains the stars", "", 2),
    "z_prior_share": Column("Fraction of the metallicity's precision from its prior", "", 2),
    **{
        name + suffix: Column(
            text.format(get_label(name).description),
            *(("", 2) if key == "prior_fraction" else (unit, _DECIMALS.get(name, 3))),
        )
        for name, unit in PARAMETER_UNITS.items()
        for suffix, (key, text) in _SUFFIXES.items()
    },
    "complete_min_mass": Column("Lower end of the mass range of observed_mass_slope", "solMass", 2),
    "complete_max_mass": Column("Upper end of that range", "solMass", 2),
    "limits": Column("One-sided 95% bounds, where the data constrain only one side"),
    **_STRUCTURE_COLUMNS,
    "l": Column("Galactic longitude", "deg", 4),
    "b": Column("Galactic latitude", "deg", 4),
    "X": Column("Offset from the Sun towards the Galactic centre", "pc", 1),
    "Y": Column("Offset from the Sun along the Galaxy's rotation", "pc", 1),
    "Z": Column("Offset from the Sun towards the north Galactic pole", "pc", 1),
    "R_GC": Column(f"Planar Galactocentric radius, for the Sun at {SOLAR_GALACTOCENTRIC_RADIUS_PC:g} pc", "pc", 1),
    "shares_stars_with": Column("The cluster that has the most of this one's members, if over half"),
    "shared_fraction": Column("Fraction of the members that it has", "", 2),
    "grid": Column("Isochrone grid"),
    "priors": Column("Priors of the main parameters, and any others that were set"),
    "seed": Column("Random seed of the fit"),
    "folder": Column("Directory of the fit"),
}
_OMITTED_FROM_MRT = ("message", "warnings", "priors", "seed", "folder")
_TEXT_COLUMNS = ("message", "flags", "warnings", "limits", "shares_stars_with", "grid", "priors")
_META = {"format": SURVEY_FORMAT, "version": VERSION}

Row = dict[str, Any]


def build_row(record: dict[str, Any], directory: str) -> Row:
    """Build one cluster's row, without its Galactic coordinates.

    If no cluster was detected, the estimates describe only the priors.

    Parameters
    ----------
    record : dict
        The content of the cluster's summary.json, for a fit of any format or for a failure.
    directory : str
        The cluster's directory, relative to the survey's.

    Returns
    -------
    dict
        The values by column. Numbers that were not measured are NaN.
    """
    status = record["status"]
    summary = None if status == FAILED else migrate_summary(record, {})
    texts = summary.warnings if summary else record["warnings"]
    warnings = [" ".join(escape_surrogates(text).split()) for text in texts]
    measured = summary if summary and summary.has_cluster else None
    estimates, structure = (measured.parameters, measured.structure) if measured else ({}, {})
    numbers = {key: getattr(measured, key, None) for key in ("n_members", "p_single_population", "z_prior_share")}
    numbers |= {column: getattr(estimates.get(name), key, None) for column, name, key in _PARAMETER_COLUMNS}
    mass_function = measured and measured.mass_function
    numbers |= {f"complete_{key}": getattr(mass_function, key, None) for key in ("min_mass", "max_mass")}
    counts = measured.class_counts if measured else {}
    numbers |= {f"n_{kind}s": float(counts.get(kind, 0)) if counts else None for kind in RARE_CLASSES}
    bounded = [(name, row, row.limit) for name in PARAMETER_UNITS if (row := estimates.get(name)) and row.limit]
    limits = [f"{name}{limit.sign}{round_to_error(limit.value, row.err_total)[0]}" for name, row, limit in bounded]
    return {
        "cluster": record["name"],
        "status": status,
        "message": "" if status == "ok" else warnings[0],
        "flags": " ".join(summary.flags if summary else ()),
        "warnings": " ".join(warnings),
        "n_stars": summary.n_stars if summary else 0,
        **{key: math.nan if number is None else number for key, number in numbers.items()},
        "limits": " ".join(limits),
        **{name: structure.get(name, math.nan) for name in _STRUCTURE_COLUMNS},
        "grid": summary.grid.name if summary else "",
        "priors": _describe_priors(summary) if summary else "",
        "seed": record["settings"]["seed"],
        "folder": directory,
    }


def _describe_priors(summary: Summary) -> str:
    """Join the main parameters' priors, and the others that the user set. Each text starts with its parameter."""
    requested = {name.lower() for name in summary.settings.get("priors", ())}
    return "; ".join(
        text for name, text in summary.priors.items() if name in MAIN_PARAMETERS or name.lower() in requested
    )


def build_dataframe(rows: Iterable[Row], overlaps: pd.DataFrame | None = None) -> pd.DataFrame:
    """Combine the clusters' rows, and add their Galactic coordinates.

    Parameters
    ----------
    rows : iterable of dict
        Rows from `build_row`.
    overlaps : pandas.DataFrame, optional
        From `find_overlaps`. By default there are none.

    Returns
    -------
    pandas.DataFrame
        The columns of clusters.ecsv, sorted by name so that the order of the input and the fits has no effect.
    """
    frame = pd.DataFrame(sorted(rows, key=lambda row: row["cluster"]))
    if overlaps is not None:
        frame = frame.join(overlaps, "cluster")
    return _add_missing_columns(frame)


def _add_missing_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Return `COLUMNS` and then any others of `frame`. The Galactic coordinates are computed, and the rest empty."""
    coordinates = compute_galactic_coordinates(*frame[["ra", "dec", "distance_pc"]].to_numpy(float).T)
    missing = pd.DataFrame({name: values for name, values in coordinates.items() if name not in frame}, frame.index)
    frame = pd.concat([frame, missing], axis=1).reindex(columns=list(dict.fromkeys([*COLUMNS, *frame])))
    return frame.astype(dict.fromkeys(_TEXT_COLUMNS, "str")).fillna(dict.fromkeys(_TEXT_COLUMNS, ""))


def read_survey_table(directory: Path) -> tuple[pd.DataFrame, dict[str, Column]]:
    """Read the table of a finished survey of any release.

    Parameters
    ----------
    directory : Path
        The survey's output directory.

    Returns
    -------
    frame : pandas.DataFrame
        The current columns, of which those that the release lacked are empty, and any that the user added.
    columns : dict of str to Column
        Their units and descriptions.

    Raises
    ------
    InputError
        If `directory` holds no finished survey, or its table is damaged or too new.
    """
    path, summary = directory / TABLE_FILES["ecsv"], read_managed_summary(directory)
    if summary.get("holds") != "survey" or not path.exists():
        raise InputError(f"{directory} holds no finished survey. Give the --out of `clusterfit survey`, once it ends.")
    if summary.get("format", 0) > SURVEY_FORMAT:
        raise InputError(f"{directory} was written by a newer clusterfit. Upgrade clusterfit.")
    try:
        header = read_ecsv_header(path)
        frame = _add_missing_columns(read_ecsv_rows(path, header).to_pandas())
    except READ_ERRORS as error:
        raise InputError(f"{path} is damaged ({error}). Run the survey again to rewrite it.") from error
    for name in PARAMETER_UNITS:
        if f"{name}_lower_total" not in header.columns:  # release 0.1.0 gave symmetric errors
            frame[f"{name}_lower_total"] = frame[name] - frame[f"{name}_err_total"]
            frame[f"{name}_upper_total"] = frame[name] + frame[f"{name}_err_total"]
    return frame, header.columns | COLUMNS


def to_astropy_table(frame: pd.DataFrame) -> Table:
    """Add units and descriptions to `frame`, and mask its missing values."""
    table = Table(meta=_META)
    for name, column in frame.items():
        values = column.to_numpy(None if column.dtype.kind in "if" else str)
        missing = column.isna().to_numpy()
        table[name] = MaskedColumn(values, mask=missing) if missing.any() else values
        table[name].description, table[name].unit = COLUMNS[name].description, COLUMNS[name].unit or None
    return table


def _encode_journal_table(frame: pd.DataFrame) -> bytes:
    columns = {"seq": Column("Running number")} | {
        name: column for name, column in COLUMNS.items() if name not in _OMITTED_FROM_MRT and frame[name].notna().any()
    }
    note = f"Medians of the posteriors, from clusterfit {VERSION}. Rely only on rows with the status ok."
    numbered = frame.copy().assign(seq=range(1, len(frame) + 1))  # the copy defragments the columns
    return encode_mrt(numbered, columns, TABLE_FILES["mrt"], "Parameters of the clusters", [note])


def encode_table_files(frame: pd.DataFrame, formats: Collection[str]) -> dict[str, bytes]:
    """Return the table's files by name: ECSV, and each of `formats`."""
    files = {TABLE_FILES["ecsv"]: encode_ecsv(frame, COLUMNS, _META)}
    if "mrt" in formats:
        files[TABLE_FILES["mrt"]] = _encode_journal_table(frame)
    for file_format in {*formats} - {"ecsv", "mrt"}:
        # Missing numbers are NaN: astropy would give a masked column a second column in Parquet.
        table = to_astropy_table(frame).filled(math.nan)
        if file_format == "fits":
            for name in "cluster", *_TEXT_COLUMNS:
                table[name] = [escape_to_ascii(text).encode() for text in frame[name]]  # FITS text is ASCII
        with tempfile.TemporaryDirectory() as temporary_directory:
            table.write(path := Path(temporary_directory) / TABLE_FILES[file_format])
            files[path.name] = path.read_bytes()
    return files
