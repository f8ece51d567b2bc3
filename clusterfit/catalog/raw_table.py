"""A table in any format, before its columns have roles."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clusterfit.catalog.cells import NumericCells, parse_numbers, to_text
from clusterfit.catalog.limits import MAX_COLUMNS, MAX_ROWS, check_limit
from clusterfit.errors import InputError

_TRUNCATION_MARKER = re.compile(r"QUERY_STATUS\W+OVERFLOW|truncated result", re.IGNORECASE)
_VIZIER_MARKER = re.compile(r"(?i:vizier)|yCat|CDS-CAT|\b[IVX]+/\d+\w?/\w+|\bJ/[\w+]+/\d+/")
_VIZIER_DEFAULT_MAX_ROWS = 50

type Batches = Iterator[list[pa.Array]]


@dataclass
class LoadedColumns:
    """The columns that `RawTable.load` read, by column index."""

    n_rows: int
    numbers: dict[int, NumericCells]
    texts: dict[int, pa.Array]


@dataclass
class RawTable:
    """A table's header, and a lazy reader of its columns.

    Attributes
    ----------
    source : str
        The file's path, or a description of an in-memory table, for messages.
    names : list of str
        Column names, which may repeat. All are empty if the file has no header.
    units : list of str
        Each column's unit, or "".
    iter_batches : callable
        Takes column indices and yields those columns in batches of rows, which bounds memory use.
    metadata : list of str
        Comments and header text. Reading the rows may append to it.
    notes : list of str
        Messages for the user.
    """

    source: str
    names: list[str]
    units: list[str]
    iter_batches: Callable[[list[int]], Iterable[list[pa.Array]]]
    metadata: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        check_limit(self.source, len(self.names), MAX_COLUMNS, "columns")
        if not self.names:
            raise make_empty_table_error(self.source)
        self.names = [name.strip() for name in self.names]

    def get_label(self, index: int) -> str:
        """Return the name of the column at `index`, or its number from 1 if it has no name."""
        return self.names[index] or str(index + 1)

    def find_column(self, name: str, option: str) -> int:
        """Find the column that the user specified.

        Parameters
        ----------
        name : str
            The column's name, matched exactly and then case-insensitively, or its number from 1.
        option : str
            The option that specified `name`, for messages.

        Returns
        -------
        int
            The column index.

        Raises
        ------
        InputError
            If no column matches, or several do.
        """
        name = str(name).strip()
        indices = [i for i, other in enumerate(self.names) if other and other.casefold() == name.casefold()]
        indices = [i for i in indices if self.names[i] == name] or indices
        if len(indices) > 1:
            numbers = " and ".join(str(index + 1) for index in indices)
            raise InputError(f"{self.source}: columns {numbers} are all named {name!r}. Give {option} a column number.")
        if indices:
            return indices[0]
        if name.isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        raise InputError(f"{self.source} has no column {name!r}, given in {option}. {self.list_columns()}")

    def list_columns(self) -> str:
        """Return a sentence that lists the columns, for error messages."""
        if not any(self.names):
            return f"It has no header line, so give columns by number, from 1 to {len(self.names)}."
        return f"Its columns are {format_items(map(self.get_label, range(len(self.names))), 40)}."

    def load_columns(self, numbers: Collection[int], angles: Collection[int], texts: Collection[int]) -> LoadedColumns:
        """Read the requested columns in one pass.

        astropy saves a masked column to Parquet, and on request to ECSV, as NAME and NAME.mask. The mask is applied.

        Parameters
        ----------
        numbers : collection of int
            Indices of the columns to parse as numbers.
        angles : collection of int
            Those of `numbers` that may be sexagesimal.
        texts : collection of int
            Indices of the columns to read as text.

        Returns
        -------
        LoadedColumns

        Raises
        ------
        InputError
            If the table has no rows, too many rows, or a malformed row.
        """
        indices = sorted({*numbers, *texts}) or [0]
        masks = {i: self.names.index(name) for i in indices if (name := f"{self.names[i]}.mask") in self.names}
        indices = sorted({*indices, *masks.values()})
        numeric_columns = {index: NumericCells(np.empty(0)) for index in numbers}
        text_batches: dict[int, list[pa.Array]] = {index: [] for index in texts}
        n_rows = 0
        for batch in self.iter_batches(indices):
            n_rows += len(batch[0])
            check_limit(self.source, n_rows, MAX_ROWS, "rows")
            columns = {index: _to_scalar_cells(cells) for index, cells in zip(indices, batch, strict=True)}
            for index, mask_index in masks.items():
                columns[index] = pc.if_else(columns[mask_index].cast(pa.bool_()), None, columns[index])
            for index in numbers:
                numeric_columns[index].append_batch(parse_numbers(columns[index], allow_sexagesimal=index in angles))
            for index in texts:
                text_batches[index].append(to_text(columns[index]))
        if not n_rows:
            raise make_empty_table_error(self.source)
        if _TRUNCATION_MARKER.search(metadata := "\n".join(self.metadata)):
            self.notes.append("The archive truncated this table at its row limit. Download it again with no limit.")
        elif n_rows == _VIZIER_DEFAULT_MAX_ROWS and _VIZIER_MARKER.search(metadata):
            self.notes.append(
                f"This table has exactly {n_rows} rows, VizieR's default limit, so it may be truncated. "
                "Download it again with the maximum set to unlimited."
            )
        return LoadedColumns(n_rows, numeric_columns, {i: pa.concat_arrays(text_batches.pop(i)) for i in texts})


def make_empty_table_error(source: str) -> InputError:
    return InputError(f"{source} has no data rows. Check the query or export that created it.")


def format_items(items: Iterable[str], max_count: int = 10) -> str:
    """Join the first `max_count` of `items` with commas, and count the rest."""
    items = list(items)
    return ", ".join(items[:max_count]) + (f" and {len(items) - max_count:,} more" if len(items) > max_count else "")


def normalize_text(text: str) -> str:
    """Normalize `text` for comparison. macOS stores an accent as a separate combining character."""
    return unicodedata.normalize("NFC", text.strip()).replace("\xa0", " ")


def _to_scalar_cells(cells: pa.Array) -> pa.Array:
    """Decode a dictionary column, and replace a nested column, which a fit cannot use, with nulls."""
    if pa.types.is_dictionary(cells.type):
        return cells.dictionary_decode()
    return pa.nulls(len(cells)) if pa.types.is_nested(cells.type) else cells
