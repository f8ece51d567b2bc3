"""Read measured masses, radii and temperatures of individual stars, and match those stars to a catalog."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.catalog.catalog import Catalog, StellarConstraints
from clusterfit.catalog.columns.band_names import normalize_name
from clusterfit.catalog.formats.registry import open_table
from clusterfit.catalog.limits import MAX_CONSTRAINED_STARS, check_limit
from clusterfit.catalog.raw_table import RawTable, format_items, normalize_text
from clusterfit.errors import InputError

# By quantity: the pattern of its column names, its unit, the pattern of that unit, and the range of real stars
_QUANTITIES = {
    "mass": ("mass|m", "solar masses", "solmass|msun|msol", (0.01, 300.0)),
    "radius": ("radius|rad|r", "solar radii", "solrad|rsun|rsol", (0.05, 3000.0)),
    "teff": ("teff|temperature|t", "K", "k", (1500.0, 100_000.0)),
}
_ID_PATTERN = "id|sourceid|name|star|designation"
_UNUSED_ADVICE = {  # by the start of a column's name
    "feh|mh|met": "Give a spectroscopic metallicity as a prior, such as --prior mh=normal:-0.1,0.05.",
    "logg": "With a mass, log g gives a radius: sqrt(mass / 10^(log g - 4.438)), in solar units.",
}
_MAX_LISTED_COLUMNS = 100


def attach_stellar_constraints(catalog: Catalog, source: Any) -> Catalog:
    """Read a table of stellar constraints into `Catalog.measured`.

    Parameters
    ----------
    catalog : Catalog
    source : path, astropy Table, DataFrame or None
        Has an id column, and at least one of mass and radius (solar units) and teff (K), each with its uncertainty.

    Returns
    -------
    Catalog
        A copy with the constraints, or `catalog` itself if `source` is None.

    Raises
    ------
    InputError
        If a column is missing, a value is out of range, or an id does not match exactly one star.
    """
    if source is None:
        return catalog
    with open_table(source) as raw:
        id_index, columns = _find_column(raw, _ID_PATTERN), _find_quantity_columns(raw)
        if id_index is None or not columns:
            raise InputError(f"{raw.source} needs a column id, and one of mass, radius and teff. {raw.list_columns()}")
        notes = _describe_unused_columns(raw, {id_index, *(index for pair in columns.values() for index in pair)})
        loaded = raw.load_columns([index for pair in columns.values() for index in pair], (), [id_index])
    ids = [normalize_text(text or "") for text in loaded.texts[id_index].to_pylist()]
    values, errors = np.full((2, len(ids), len(_QUANTITIES)), np.nan)
    for axis, (name, (_, unit, _, (lower, upper))) in enumerate(_QUANTITIES.items()):
        if name not in columns:
            continue
        for index in columns[name]:
            if loaded.numbers[index].unreadable:
                text = loaded.numbers[index].example[1]
                raise InputError(f"{raw.source}: {text[:40]!r} in column {raw.get_label(index)} is not a number.")
        value, error = values[:, axis], errors[:, axis] = [loaded.numbers[i].values for i in columns[name]]
        for row in np.flatnonzero(~np.isnan(value) & ~((value > lower) & (value < upper) & (error > 0))):
            raise InputError(
                f"{raw.source}: star {ids[row]} has a {name} of {value[row]:g} +- {error[row]:g}. "
                f"Give {lower:g} to {upper:g} {unit} with an error above 0, or leave the cell empty."
            )
    kept = np.flatnonzero(np.isfinite(values).any(axis=1))
    if not len(kept):
        raise InputError(f"{raw.source} has no mass, radius or teff in any row.")
    check_limit(raw.source, len(kept), MAX_CONSTRAINED_STARS, "measured stars")
    kept = kept[np.argsort(-values[kept, 0], kind="stable")]
    ids = [ids[row] for row in kept]
    rows = _match_catalog_rows(catalog, ids, values[kept], raw.source)
    measured = StellarConstraints(raw.source, ids, rows, values[kept], errors[kept])
    return replace(catalog, measured=measured, notes=[*catalog.notes, *notes])


def _describe_unused_columns(raw: RawTable, used_indices: set[int]) -> list[str]:
    """Return a note that names the columns that constrain nothing, with advice on [Fe/H] and log g."""
    if not (unused := [index for index in range(len(raw.names)) if index not in used_indices]):
        return []
    names = [normalize_name(raw.names[index]) for index in unused]
    advice = [text for pattern, text in _UNUSED_ADVICE.items() if any(re.match(pattern, name) for name in names)]
    labels = format_items(map(raw.get_label, unused), _MAX_LISTED_COLUMNS)
    return [" ".join([f"Ignored {labels} in {raw.source}: --measured uses only mass, radius and teff.", *advice])]


def _parse_name_and_unit(raw: RawTable, index: int) -> tuple[str, str]:
    """Return a column's name and unit, without case or punctuation."""
    name, *unit = re.split(r"[(\[]", raw.names[index], maxsplit=1)
    return normalize_name(name), normalize_name(unit[0] if unit else raw.units[index])


def _find_column(raw: RawTable, pattern: str) -> int | None:
    indices = [index for index in range(len(raw.names)) if re.fullmatch(pattern, _parse_name_and_unit(raw, index)[0])]
    if len(indices) > 1:
        raise InputError(f"{raw.source} has both {' and '.join(map(raw.get_label, indices[:2]))}. Keep one.")
    return indices[0] if indices else None


def _find_quantity_columns(raw: RawTable) -> dict[str, tuple[int, int]]:
    """Return, by quantity, the column indices of its values and its uncertainties."""
    columns = {}
    for name, (pattern, unit, unit_pattern, _) in _QUANTITIES.items():
        if (value_index := _find_column(raw, pattern)) is None:
            continue
        if (error_index := _find_column(raw, f"(e|err|sigma)({pattern})|({pattern})(err|error|sigma)")) is None:
            raise InputError(f"{raw.source} has no errors for {raw.get_label(value_index)}. Add a column e_{name}.")
        for index in value_index, error_index:
            if not re.fullmatch(f"({unit_pattern})?", _parse_name_and_unit(raw, index)[1]):
                raise InputError(f"{raw.source}: give {raw.get_label(index)} in {unit}.")
        columns[name] = value_index, error_index
    return columns


def _match_catalog_rows(catalog: Catalog, ids: list[str], values: FloatArray, source: str) -> IntArray:
    """Return each star's catalog row. `ids` are in descending order of mass, so a repeated id is a secondary: -1."""
    is_distinct = np.ones(len(catalog), bool) if catalog.duplicate_of is None else catalog.duplicate_of < 0
    rows = np.full(len(ids), -1)
    for index, star_id in enumerate(ids):
        matches = np.flatnonzero((catalog.ids == star_id) & is_distinct)
        if len(matches) != 1:
            raise InputError(
                f"{source}: {len(matches) or 'no'} stars of {catalog.source} have the id {star_id!r}. Its ids are "
                f"{format_items(catalog.ids[:3])} and so on; choose their column with --column id=NAME."
            )
        if star_id not in ids[:index]:
            rows[index] = matches[0]
        elif not np.isfinite(values[index, 0]) or np.isnan(values[index, 1:]).all():
            raise InputError(
                f"{source}: the id {star_id!r} is repeated, as for a binary's two stars. "
                "Give each a mass, and a radius or a teff."
            )
    return rows
