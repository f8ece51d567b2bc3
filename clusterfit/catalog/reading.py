"""Read one catalog, or a survey's catalogs, from a file or an in-memory table."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from clusterfit.arrays import IntArray, StringArray
from clusterfit.catalog.catalog import Catalog, describe_multiple_clusters
from clusterfit.catalog.cells import MISSING_PATTERN, match_cells
from clusterfit.catalog.columns.band_names import normalize_name
from clusterfit.catalog.columns.clusters import group_rows_by_name, list_cluster_columns, list_cluster_names
from clusterfit.catalog.columns.mapping import MappedTable, map_table
from clusterfit.catalog.columns.roles import get_error_role
from clusterfit.catalog.formats.registry import open_table
from clusterfit.catalog.quality.astrometry import read_astrometry, read_positions
from clusterfit.catalog.quality.duplicates import describe_duplicates, find_duplicates
from clusterfit.catalog.quality.parallax_zero_point import compute_parallax_zero_point
from clusterfit.catalog.quality.photometry import read_photometry
from clusterfit.catalog.raw_table import format_items, normalize_text
from clusterfit.errors import InputError
from clusterfit.photometry.bands import normalize_magnitude_system

_ID_SAMPLE_SIZE = 100  # distinct ids that are checked for rounding


def read_catalog(
    source: Any,
    *,
    columns: Mapping[str, str] | None = None,
    select: Mapping[str, str] | None = None,
    magnitude_system: str | None = None,
) -> Catalog:
    """Read a star catalog.

    Parameters
    ----------
    source : path, astropy Table, DataFrame or Catalog
        A Catalog is returned unchanged.
    columns : mapping of str to str, optional
        Maps a role ("J", "e_J", "B-V", "ra") to a column's name, its number from 1, or "none".
    select : mapping of str to str, optional
        Keeps the rows in which each of these columns has the specified text.
    magnitude_system : {"AB", "Vega", "Vega-Sirius", "ST"}, optional
        The system of the HST and JWST magnitudes whose columns declare none.

    Returns
    -------
    Catalog

    Raises
    ------
    InputError
        If `source` cannot be parsed or has no photometry, or if `columns` or `select` does not match it.
    """
    columns, select = columns or {}, select or {}
    if isinstance(source, Catalog):
        if columns or select or magnitude_system:
            raise InputError(
                f"{source.source} is already read. Give `columns`, `select` and `magnitude_system` to read_catalog."
            )
        return source
    catalog = _build_catalog(*_read_selected_rows(source, columns, select, magnitude_system, None))
    if isinstance(source, str | Path):
        catalog.origin["catalog"] = str(Path(source).absolute())
        for name, option in ("columns", columns), ("select", select):
            catalog.origin[name] = {str(key): str(value) for key, value in option.items()}
        if magnitude_system:
            catalog.origin["magnitude_system"] = magnitude_system
    return catalog


def read_groups(
    source: Any,
    group_by: str,
    *,
    columns: Mapping[str, str] | None = None,
    select: Mapping[str, str] | None = None,
    magnitude_system: str | None = None,
) -> CatalogGroups:
    """Read a table once, and split it into one catalog per cluster.

    Parameters
    ----------
    source : path, astropy Table or DataFrame
    group_by : str
        The name, or the number from 1, of the column whose text names each row's group.
    columns, select, magnitude_system : optional
        As for `read_catalog`.

    Returns
    -------
    CatalogGroups

    Raises
    ------
    InputError
        As for `read_catalog`, or if the column `group_by` does not exist.
    """
    table, rows, cluster_cells = _read_selected_rows(source, columns or {}, select or {}, magnitude_system, group_by)
    return CatalogGroups(table, group_rows_by_name(next(iter(cluster_cells.values())), rows))


class CatalogGroups(Mapping[str, Catalog]):
    """Catalogs by group name, in the table's order, each built on access. Rows with no name form the group ""."""

    def __init__(self, table: MappedTable, rows: dict[str, IntArray]) -> None:
        self._table, self._rows = table, rows

    def __getitem__(self, name: str) -> Catalog:
        return _build_catalog(self._table, self._rows[name], {})

    def __contains__(self, name: object) -> bool:
        return name in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def sizes(self) -> dict[str, int]:
        """The number of rows in each group."""
        return {name: len(rows) for name, rows in self._rows.items()}


def _read_selected_rows(
    source: Any,
    columns: Mapping[str, str],
    select: Mapping[str, str],
    magnitude_system: str | None,
    group_by: str | None,
) -> tuple[MappedTable, IntArray, dict[str, pa.Array]]:
    """Return the mapped table, the selected row indices, and by label the columns that may name clusters."""
    magnitude_system = magnitude_system and normalize_magnitude_system(magnitude_system)
    with open_table(source) as raw:
        selections = [(raw.find_column(name, "--select"), normalize_text(str(value))) for name, value in select.items()]
        cluster_indices = list_cluster_columns(raw) if group_by is None else [raw.find_column(group_by, "--group-by")]
        table, texts = map_table(
            raw, columns, magnitude_system, {*cluster_indices, *(index for index, _ in selections)}
        )
    rows = np.arange(table.n_rows)
    for index, value in selections:
        groups = {normalize_text(name): group for name, group in group_rows_by_name(texts[index], rows).items()}
        if value not in groups:
            qualifier = " that the other selections keep" * (len(rows) < table.n_rows)
            suggestions = sorted(groups, key=lambda name: normalize_name(name) != normalize_name(value))
            raise InputError(
                f"{table.source}: no row{qualifier} has {raw.get_label(index)} = {value!r}. "
                f"Give --select one of its values: {format_items(map(repr, suggestions))}."
            )
        rows = groups[value]
    return table, rows, {raw.get_label(index): texts[index] for index in cluster_indices}


def _build_catalog(table: MappedTable, rows: IntArray, cluster_cells: Mapping[str, pa.Array]) -> Catalog:
    """Validate the `rows` of `table`. `cluster_cells` are checked for the names of several clusters."""
    dropped: dict[str, int] = {}
    notes = list(table.notes)
    photometry, corrections = read_photometry(table, rows, dropped, notes)
    positions = read_positions(table, rows, dropped, notes)
    astrometry = read_astrometry(table, rows, photometry, dropped, notes)
    attributes: dict[str, Any] = astrometry | positions  # each of these roles is an attribute of Catalog
    if "membership" in table.values and not np.isnan(membership := table.values["membership"].values[rows]).all():
        attributes["membership"] = membership
    labels = table.text_labels | {role: table.values[role].label for role in attributes}
    for role, measurement in (photometry | astrometry).items():
        if measurement.errors is not None and role in table.errors:
            labels[get_error_role(role)] = table.errors[role].label
    ids, id_codes = _read_ids(table, rows, notes)
    catalog = Catalog(table.source, rows.copy(), ids, photometry, dropped=dropped, columns=labels, **attributes)
    zero_point = compute_parallax_zero_point(table, rows, catalog, notes)
    duplicate_of = find_duplicates(catalog, id_codes)
    notes += describe_duplicates(duplicate_of, id_codes, table.text_labels.get("id", ""))
    clusters = _find_multiple_clusters(cluster_cells, rows[duplicate_of < 0])
    return replace(
        catalog,
        notes=[describe_multiple_clusters(*clusters), *notes] if clusters else notes,
        duplicate_of=duplicate_of,
        clusters=clusters,
        parallax_zero_point=zero_point,
        gaia_release=table.releases.astrometry_name if catalog.astrometry else None,
        photometric_corrections=corrections,
    )


def _find_multiple_clusters(cluster_cells: Mapping[str, pa.Array], rows: IntArray) -> tuple[str, list[str]] | None:
    """Return the label and the names of the first column that names clusters, if it names more than one."""
    for label, cells in cluster_cells.items():
        if names := list_cluster_names(label, cells, rows):
            return (label, names) if len(names) > 1 else None
    return None


def _read_ids(table: MappedTable, rows: IntArray, notes: list[str]) -> tuple[StringArray, IntArray | None]:
    """Return each row's id and, if the ids can distinguish stars, its integer code, which is -1 for a blank."""
    if table.ids is None:
        return (rows + 1).astype(f"U{len(str(table.n_rows))}"), None
    ids = table.ids.take(rows)
    texts, encoded = np.array(ids.to_pylist(), dtype=str), ids.dictionary_encode()
    sample = encoded.dictionary[:_ID_SAMPLE_SIZE]
    is_rounded = match_cells(sample, r"^\d{15}0{3,4}$|^$")  # Excel keeps 15 significant digits
    if match_cells(sample, r"^\d[.,]\d+[eE]\+?1[5-9]$").any() or (len(sample) > 1 and is_rounded.all()):
        notes.append(f"The ids in {table.text_labels['id']} were saved as floating-point numbers and have lost digits.")
        return texts, None
    codes = encoded.indices.to_numpy()
    return texts, np.where(match_cells(encoded.dictionary, MISSING_PATTERN)[codes], -1, codes)
