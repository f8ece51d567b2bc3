"""Find the column that names each star's cluster."""

import numpy as np
import pyarrow as pa

from clusterfit.arrays import IntArray
from clusterfit.catalog.cells import MISSING_PATTERN, match_cells
from clusterfit.catalog.columns.names import CLUSTER_COLUMN_NAMES, CLUSTER_OR_STAR_NAME, parse_heading
from clusterfit.catalog.raw_table import RawTable, normalize_text

_MIN_MEDIAN_CLUSTER_SIZE = 4  # rows per name, below which the names are taken to be the stars'; empirical


def list_cluster_columns(table: RawTable) -> list[int]:
    """Return the indices of the columns that may name clusters, the most probable first."""
    base_names = [parse_heading(name).base_name for name in table.names]
    spellings = (*CLUSTER_COLUMN_NAMES, CLUSTER_OR_STAR_NAME)
    return [index for spelling in spellings for index, name in enumerate(base_names) if name == spelling]


def list_cluster_names(label: str, cells: pa.Array, rows: IntArray) -> list[str]:
    """Return the cluster names in the `rows` of the column `label`. The list is empty if they are star names."""
    names = cells.take(rows)
    is_named = ~match_cells(names, MISSING_PATTERN)
    if not is_named.any():
        return []
    if parse_heading(label).base_name == CLUSTER_OR_STAR_NAME:
        distinct, counts = names.filter(is_named).value_counts().flatten()
        # Sequence numbers that restart in each field also repeat, so a cluster's name must contain a letter.
        if np.median(counts) < _MIN_MEDIAN_CLUSTER_SIZE or not match_cells(distinct, r"\pL").all():
            return []
    return list(group_rows_by_name(cells, rows[is_named]))


def find_cluster_column(table: RawTable) -> int | None:
    """Return the index of the column by which to group a survey's `table`, or None if no column names clusters."""
    for index in list_cluster_columns(table):
        if parse_heading(table.names[index]).base_name in CLUSTER_COLUMN_NAMES:
            return index
        loaded = table.load_columns([], [], [index])
        if list_cluster_names(table.names[index], loaded.texts[index], np.arange(loaded.n_rows)):
            return index
    return None


def group_rows_by_name(names: pa.Array, rows: IntArray) -> dict[str, IntArray]:
    """Group `rows` by their normalized `names`. Each key is the first spelling of its name."""
    encoded = names.take(rows).dictionary_encode()
    spellings = encoded.dictionary.to_pylist()
    first_codes: dict[str, int] = {}
    merged_codes = np.array([first_codes.setdefault(normalize_text(name), code) for code, name in enumerate(spellings)])
    codes = merged_codes[encoded.indices.to_numpy()]
    order = np.argsort(codes, kind="stable")
    groups = np.split(rows[order], np.flatnonzero(np.diff(codes[order])) + 1)
    return {spellings[code]: group for code, group in zip(first_codes.values(), groups, strict=True)}
