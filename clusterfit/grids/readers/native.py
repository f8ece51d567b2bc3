"""Read Padova, PARSEC (to CMD 3.9), MIST, BaSTI and Dartmouth files by column name."""

import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from clusterfit.errors import InputError
from clusterfit.grids.grid import Grid, build_grid, compute_parsec_mh, compute_parsec_z
from clusterfit.grids.isochrone import THEORY_COLUMNS, Isochrone
from clusterfit.grids.readers.band_columns import compute_zero_point_shift, identify_band_columns
from clusterfit.grids.readers.blocks import TEMPERATURE_NAMES, Block, is_gzipped, read_blocks

MAX_PARSEC_LABEL = 7  # the early AGB; thermal pulses (8) are erratic, and 9 is a placeholder
MAX_MIST_EEP = 808  # the first thermal pulse
MAX_BYTES = 1_000_000_000  # of all of a grid's files, which are read into memory
_MIN_ISOCHRONE_POINTS = 5  # fewer indicate a truncated file
_MAX_LOWER_MASS_LIMIT = 0.7  # solar masses; complete isochrones start lower
_MIN_MASS_RATIO = 0.99  # of an initial mass to the running maximum; rounding and thermal pulses give ratios nearer 1
_MAX_UNORDERED_FRACTION = 0.1  # of an isochrone's rows; CMD 2.7 writes a few near 0.3 solar masses
_SOLAR_LOG_G, _SOLAR_LOG_TEFF = 4.438, np.log10(5772)

_COLUMN_ALIASES = {
    "initial_mass": ("mini", "m_ini", "initial_mass", "m/mo(ini)", "m/mo"),
    "present_mass": ("m/mo(fin)",),
    "log_teff": TEMPERATURE_NAMES,
    "log_l": ("logl", "logl/lo", "log_l", "log(l/lo)"),
    "log_g": ("logg", "log_g"),
    "logage": ("logage", "log(age/yr)", "log10_isochrone_age_yr"),
    "age_yr": ("age", "isochrone_age_yr"),
    "mh": ("mh", "[fe/h]_init"),
    "z": ("zini", "z"),
    "label": ("label",),
    "eep": ("eep",),
}
_NUMBER = r"([-+]?\d*\.?\d+(?:[eE][-+]?\d+)?)"
_EXTINCTION_PATTERN = rf"\bAv\s*(?:,\s*Rv\s*)?=[\s(]*{_NUMBER}"  # MIST v2.5 writes "Av, Rv = 1.0 3.1"


def list_isochrone_files(path: Path) -> list[Path]:
    """List `path` itself, or the non-hidden files in that directory. Raise InputError if too large or unreadable."""
    try:
        files = sorted(f for f in path.iterdir() if f.is_file() and f.name[0] != ".") if path.is_dir() else [path]
        if sum(map(_measure_unpacked_size, files)) > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES / 1e9:g} GB. Use fewer ages or metallicities.")
    except OSError as error:
        raise InputError(f"{error.filename or path} could not be read ({error.strerror}).") from error
    return files


def _measure_unpacked_size(file: Path) -> int:
    """Return the size of `file` in bytes. A gzipped one is unpacked, without storing it, to just over `MAX_BYTES`."""
    if not is_gzipped(file):
        return file.stat().st_size
    try:
        with gzip.open(file) as stream:
            return stream.seek(MAX_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{file} is corrupt or truncated ({error}). Download it again.") from error


def read_native_grid(path: Path) -> Grid:
    """Build a Grid from an isochrone file or a directory of them. Files with no isochrones are skipped with a note."""
    isochrones, notes = [], []
    file_by_bands: dict[str, str] = {}
    for file in list_isochrone_files(path):
        file_isochrones, file_notes = read_isochrones(file)
        isochrones += file_isochrones
        notes += file_notes if file_isochrones else [f"{file.name} contains no isochrones and was skipped."]
        if file_isochrones:
            bands = ", ".join(file_isochrones[0].points.columns[len(THEORY_COLUMNS) :])
            file_by_bands.setdefault(bands or "none", file.name)
    if not isochrones:
        raise InputError(
            f"{path} contains no isochrones that can be read. They need initial mass, log Teff, log L, log g, "
            "an age and a metallicity, as in PARSEC, MIST, BaSTI and Dartmouth isochrone files. "
            "Evolutionary tracks, zip and tar archives and subdirectories are not read."
        )
    if len(file_by_bands) > 1:
        examples = " and ".join(f"{name} ({bands})" for bands, name in list(file_by_bands.items())[:2])
        raise InputError(
            f"The files in {path} contain different bands, such as {examples}. "
            "Give one file, or a directory with one set of models in one photometric system."
        )
    z_relation = "Z and [M/H] are as the isochrone files give them; if they give only one, PARSEC's relation."
    grid = build_grid(isochrones, str(path), z_relation)
    return replace(grid, notes=[*_describe_coverage(grid), *dict.fromkeys(notes)])


def _describe_coverage(grid: Grid) -> Iterator[str]:
    """Yield a note for each way in which the grid's coverage restricts a fit."""
    if len(grid.mh) == 1:
        yield f"The grid has one metallicity, so Z is fixed at {grid.z[0]:.4g} ([M/H] = {grid.mh[0]:+.2f})."
    if len(grid.logage) == 1:
        yield f"The grid has one age, so log age is fixed at {grid.logage[0]:g}."
    if (min_mass := grid.points["initial_mass"].min()) > _MAX_LOWER_MASS_LIMIT:
        yield f"The grid has no stars below {min_mass:.2f} solar masses, so it cannot fit fainter ones."


def read_isochrones(file: Path) -> tuple[list[Isochrone], list[str]]:
    """Read the isochrones in `file`, with notes on its bands. Raise InputError if they are reddened or corrupt."""
    isochrones = []
    notes: list[str] = []
    unordered_count = 0
    for block in read_blocks(file):
        if (av := _find_last_number(_EXTINCTION_PATTERN, block.header)) not in (None, 0):
            raise InputError(f"{file} is already reddened (Av = {av:g}). Download it with Av = 0.")
        band_columns, notes = identify_band_columns(list(block.table.columns), block.header)
        points = extract_standard_columns(block)
        if not {*THEORY_COLUMNS, "logage", "mh"} <= set(points):
            continue
        shifts = [compute_zero_point_shift(band, column, block.header) for band, column in band_columns.items()]
        points = points.join(block.table[list(band_columns.values())].set_axis(list(band_columns), axis=1) + shifts)
        for (mh, logage), group in points.groupby(["mh", points["logage"].round(3)], sort=False):
            curve = group[[*THEORY_COLUMNS, *band_columns]].dropna().reset_index(drop=True)
            ordered = _select_ordered_points(curve, f"{file}, at log age {logage:g},")
            unordered_count += len(curve) - len(ordered)
            isochrones.append(Isochrone(float(mh), float(group["z"].iloc[0]), float(logage), ordered))
    if unordered_count:
        notes.append(
            f"Rows of {file.name} whose initial mass is below an earlier row's were ignored: {unordered_count}."
        )
    return isochrones, notes


def _select_ordered_points(points: pd.DataFrame, source: str) -> pd.DataFrame:
    """Remove the few rows whose initial mass decreases. Raise InputError if the isochrone is corrupt."""
    if len(points) < _MIN_ISOCHRONE_POINTS:
        raise InputError(f"{source} has only {len(points)} points. If it is truncated, download it again.")
    mass = points["initial_mass"]
    if not (np.isfinite(points.to_numpy()).all() and (mass > 0).all()):
        raise InputError(f"{source} has an infinite value or a mass that is not positive. Download it again.")
    is_unordered = mass < _MIN_MASS_RATIO * mass.cummax()
    if is_unordered.mean() > _MAX_UNORDERED_FRACTION:
        raise InputError(f"{source} is not in order of initial mass. Use the file as it was downloaded.")
    return points[~is_unordered].reset_index(drop=True)


def extract_standard_columns(block: Block) -> pd.DataFrame:
    """Extract or derive `THEORY_COLUMNS`, logage, mh and z where possible, up to the last phase that is used."""
    by_lower_name = {name.lower(): name for name in reversed(block.table.columns) if name != "z"}  # z is a band
    matches = {role: [by_lower_name[n] for n in names if n in by_lower_name] for role, names in _COLUMN_ALIASES.items()}
    points = pd.DataFrame({role: block.table[names[0]] for role, names in matches.items() if names})
    for role, value in _parse_header_values(block.header).items():
        if role not in points and value is not None:
            points[role] = value
    if "logage" not in points and "age_yr" in points:
        points["logage"] = np.log10(points["age_yr"])
    if "mh" not in points and "z" in points:
        points["mh"] = compute_parsec_mh(points["z"].to_numpy())
    if "z" not in points and "mh" in points:
        points["z"] = compute_parsec_z(points["mh"].to_numpy())
    if "log_g" not in points and {"present_mass", "log_teff", "log_l"} <= set(points):
        log_radius_squared = points["log_l"] - 4 * (points["log_teff"] - _SOLAR_LOG_TEFF)
        points["log_g"] = _SOLAR_LOG_G + np.log10(points["present_mass"]) - log_radius_squared
    if "label" in points:
        points = points[points["label"] <= MAX_PARSEC_LABEL]
    if "eep" in points and "phase" in by_lower_name:
        points = points[points["eep"] <= MAX_MIST_EEP]
    return points


def _parse_header_values(header: str) -> dict[str, float | None]:
    """Parse the age and composition, for the formats that give them above the table."""
    values = _parse_composition_table(header)
    basti_age_myr = _find_last_number(rf"Age \(Myr\)\s*=\s*{_NUMBER}", header)
    dartmouth_age_gyr = _find_last_number(rf"#AGE=\s*{_NUMBER}", header)
    is_basti = basti_age_myr is not None
    z = _find_last_number(rf"\bZ\s*=\s*{_NUMBER}", header) if is_basti else values.get("Zinit", values.get("Z"))
    return {
        "age_yr": basti_age_myr * 1e6 if basti_age_myr else dartmouth_age_gyr * 1e9 if dartmouth_age_gyr else None,
        "mh": _find_last_number(rf"\[M/H\]\s*=\s*{_NUMBER}", header) if is_basti else values.get("[Fe/H]"),
        "z": z or _find_last_number(rf"Isochrone\s+Z\s*=\s*{_NUMBER}", header),  # the latter is Padova's
    }


def _parse_composition_table(header: str) -> dict[str, float]:
    """Parse the line of names and the line of numbers that MIST and Dartmouth write."""
    match = re.search(r"^#\s*((?:Yinit|MIX-LEN).*)\n#(.*)", header, re.MULTILINE)
    return dict(zip(match[1].split(), map(float, re.findall(_NUMBER, match[2])), strict=False)) if match else {}


def _find_last_number(pattern: str, text: str) -> float | None:
    matches = re.findall(pattern, text)
    return float(matches[-1]) if matches else None
