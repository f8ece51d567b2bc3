"""Convert astropy Tables and pandas DataFrames to raw tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from clusterfit.catalog.raw_table import Batches, RawTable


def from_astropy(source: str, tables: Sequence[Any], metadata: Sequence[str] = ()) -> RawTable:
    """Concatenate one or more astropy Tables that have the same columns."""
    expanded_tables = [_expand_coordinates(table) for table in tables]

    def iter_batches(indices: list[int]) -> Batches:
        for table in expanded_tables:
            columns = list(table.values())
            yield [convert_column(columns[index]) for index in indices]

    units = [str(getattr(column, "unit", None) or "") for column in expanded_tables[0].values()]
    return RawTable(source, list(expanded_tables[0]), units, iter_batches, [*metadata, str(tables[0].meta)])


def from_pandas(source: str, frame: Any) -> RawTable:
    """Convert a DataFrame. Its named index levels become the last columns."""
    columns = [frame.iloc[:, index] for index in range(frame.shape[1])]
    columns += [frame.index.get_level_values(level) for level, name in enumerate(frame.index.names) if name]
    names = [column.name if isinstance(column.name, str) else "" for column in columns]
    return RawTable(source, names, [""] * len(names), lambda indices: [[to_arrow(columns[i]) for i in indices]])


def _expand_coordinates(table: Any) -> dict[str, Any]:
    """Return the columns by name, with a SkyCoord replaced by its ICRS ra and dec."""
    columns: dict[str, Any] = {}
    for name, column in table.columns.items():
        if type(column).__name__ == "SkyCoord":
            columns |= {"coord.ra": column.icrs.ra, "coord.dec": column.icrs.dec}
        else:
            columns[name] = column
    return columns


def convert_column(column: Any) -> pa.Array:
    values = np.asarray(getattr(column, "unmasked", column))
    if values.ndim != 1:
        return pa.nulls(len(values))
    mask = np.broadcast_to(getattr(column, "mask", False), values.shape).copy()
    if values.dtype.kind == "O":
        return to_arrow(np.where(mask, None, values))  # type: ignore[call-overload]
    if values.dtype.kind == "S":
        values = np.char.decode(values, errors="replace")
    return _combine_chunks(pa.array(values.astype(values.dtype.newbyteorder("=")), mask=mask))


def to_arrow(values: Any) -> pa.Array:
    try:
        return _combine_chunks(pa.array(values, from_pandas=True))
    except pa.ArrowException, OverflowError:  # numbers mixed with text, or FITS byte order
        return pa.array([None if value is None else str(value) for value in values], pa.string())


def _combine_chunks(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
