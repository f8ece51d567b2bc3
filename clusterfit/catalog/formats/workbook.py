"""Read an Excel workbook, in memory that depends on its filled cells and not on their positions."""

import warnings
import zipfile
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from clusterfit.catalog import limits
from clusterfit.catalog.columns.names import has_band_column
from clusterfit.catalog.formats.containers import check_unpacked_size
from clusterfit.catalog.formats.delimited import read_cells
from clusterfit.catalog.formats.input_file import SAMPLE_ROW_COUNT, InputFile
from clusterfit.catalog.raw_table import Batches, RawTable, format_items
from clusterfit.errors import InputError

_MIN_INEXACT_NUMBER = 10**15  # Excel keeps 15 significant digits


@dataclass
class _Sheet:
    """The text of the filled cells by row and column index, and by column the first formula with no saved value."""

    rows: dict[int, dict[int, str]] = field(default_factory=dict)
    unsaved_formulas: dict[int, str] = field(default_factory=dict)

    @property
    def has_band_column(self) -> bool:
        return any(has_band_column(row.values()) for row in islice(self.rows.values(), SAMPLE_ROW_COUNT))


def read_workbook(file: InputFile) -> RawTable:
    """Read the sheet that has photometry, or else the only non-empty sheet."""
    sheets = {name: sheet for name, sheet in _load_sheets(file).items() if sheet.rows}
    names = [name for name, sheet in sheets.items() if sheet.has_band_column] or list(sheets)
    if len(names) > 1:
        raise file.make_multiple_tables_error(f"{len(names)} sheets ({format_items(names)})")
    sheet = sheets[names[0]] if names else _Sheet()
    # The table ends at the last column with two cells: a name and a value, or two values.
    cell_counts = Counter(index for row in sheet.rows.values() for index in row) + Counter(list(sheet.unsaved_formulas))
    width = 1 + max([index for index, count in cell_counts.items() if count > 1] or cell_counts, default=0)
    limits.check_limit(file.source, width, limits.MAX_COLUMNS, "columns")
    table = read_cells(file, ([row.get(index, "") for index in range(width)] for row in sheet.rows.values()))
    if isolated := [text for row in sheet.rows.values() for index, text in row.items() if index >= width]:
        table.notes.append(f"Skipped isolated cells to the right of the table: {format_items(map(repr, isolated), 3)}.")

    def iter_batches(indices: list[int]) -> Batches:
        if coordinates := [sheet.unsaved_formulas[index] for index in indices if index in sheet.unsaved_formulas]:
            raise InputError(
                f"{file.source}: cell {coordinates[0]} has a formula with no saved value. Open the workbook in a "
                "spreadsheet program and save it, which computes the values."
            )
        yield from table.iter_batches(indices)

    return replace(table, iter_batches=iter_batches)


def _load_sheets(file: InputFile) -> dict[str, _Sheet]:
    """Stream the workbook twice in parallel, because openpyxl gives either the saved values or the formulas."""
    with zipfile.ZipFile(file.path) as archive:
        check_unpacked_size(file, sum(item.file_size for item in archive.infolist()), limits.MAX_BYTES_IN_MEMORY)
    from openpyxl import load_workbook

    with (
        warnings.catch_warnings(action="ignore"),
        file.path.open("rb") as stream,
        closing(load_workbook(stream, read_only=True, data_only=True)) as values,
        closing(load_workbook(stream, read_only=True)) as formulas,
    ):
        return {sheet.title: _load_sheet(sheet, formulas[sheet.title]) for sheet in values.worksheets}


def _load_sheet(values: Any, formulas: Any) -> _Sheet:
    sheet = _Sheet()
    for worksheet in (values, formulas):
        worksheet.reset_dimensions()  # or else every row is padded to the farthest cell
    for row_index, (row, formula_row) in enumerate(zip(values.rows, formulas.rows, strict=True)):
        for index, cell in enumerate(row):
            if cell.value is not None and (text := _format_value(cell.value)):
                sheet.rows.setdefault(row_index, {})[index] = text
            elif formula_row[index].data_type == "f" and cell.data_type == "n":  # a saved empty string has type "str"
                sheet.unsaved_formulas.setdefault(index, cell.coordinate)
    return sheet


def _format_value(value: Any) -> str:
    """Convert a cell's `value` to text. A number that has lost digits gets an exponent, to show it."""
    is_inexact = isinstance(value, int | float) and abs(value) >= _MIN_INEXACT_NUMBER
    return f"{value:.15e}" if is_inexact else str(value).strip()
