"""Read delimited text: CSV, TSV, whitespace, VizieR's variants, BASE-9 and ECSV."""

import re
from collections.abc import Iterable, Sequence
from csv import writer as csv_writer
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import TextIO

import pyarrow as pa
from pyarrow import csv

from clusterfit.catalog.columns.names import is_recognized_name
from clusterfit.catalog.formats import text_layout
from clusterfit.catalog.formats.input_file import InputFile, open_text
from clusterfit.catalog.formats.text_layout import COMMENT_LINE, EMPTY_LINE, RULER_LINE, SPACES, TextLayout, split_line
from clusterfit.catalog.limits import MAX_LINE_LENGTH, MAX_ROWS, check_limit
from clusterfit.catalog.raw_table import Batches, RawTable
from clusterfit.errors import InputError

_CHUNK_SIZE = 2**22  # characters per batch
_MAX_LINES_PER_CELL = 100  # bounds the search for a closing quote
_TOTALS_LINE = re.compile(r'(?i:"?(totals?|sum|mean|median|average):?"?[\s,;|])')
_NON_DATA_LINE = re.compile("|".join(line.pattern for line in (COMMENT_LINE, EMPTY_LINE, RULER_LINE, _TOTALS_LINE)))


def read_delimited(file: InputFile) -> RawTable:
    return _build_table(file, text_layout.find_layout(file.source, file.first_lines))


def is_ecsv(file: InputFile) -> bool:
    return any(line.startswith("# %ECSV") for line in file.first_lines[:1])


def read_ecsv(file: InputFile) -> RawTable:
    """Read ECSV with the delimited reader, which is many times as fast as astropy's."""
    lines = file.first_lines
    header_index = next((index for index, line in enumerate(lines) if text_layout.is_content(line)), len(lines))
    separator, units = parse_astropy_header("".join(line[2:] for line in lines[1:header_index] if line[:2] == "# "))
    if header_index < len(lines) and split_line(lines[header_index], separator) != list(units):
        raise InputError(
            f"{file.source}: line {header_index + 1} does not list the columns that the ECSV header declares. "
            "Make the two agree, or delete the header's lines."
        )
    return _build_table(file, TextLayout(separator, list(units), list(units.values()), header_index + 1))


def parse_astropy_header(text: str) -> tuple[str, dict[str, str]]:
    """Return the separator, and the units by column name, from the YAML that astropy saves with a table.

    The base loader constructs only strings, lists and dicts, regardless of the file's tags.
    """
    import yaml

    header = yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    columns = header.get("datatype") if isinstance(header, dict) else None
    separator = columns is not None and header.get("delimiter", SPACES)
    if not (isinstance(separator, str) and len(separator) == 1):
        raise ValueError("its header needs a list of columns, and a delimiter of one character")
    return separator, dict(zip(*parse_column_list(columns), strict=True))


def parse_column_list(columns: object) -> tuple[list[str], list[str]]:
    """Return the names and units in a parsed header's list of `columns`. Raise ValueError if it is malformed."""
    if not (isinstance(columns, list) and all(isinstance(column, dict) for column in columns)):
        raise ValueError("its header has no list of columns")
    names, units = [column.get("name") for column in columns], [column.get("unit") or "" for column in columns]
    if not all(isinstance(text, str) for text in names + units):
        raise ValueError("its header has a column with no name, or with a name or unit that is not text")
    return names, units


def read_cells(file: InputFile, rows: Iterable[Sequence[str]]) -> RawTable:
    """Read `rows` that another format's reader has split. They may have titles and a row of units."""
    path = file.make_temporary_directory() / "table"
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv_writer(stream, delimiter="\t").writerows(rows)
    return read_delimited(replace(file, path=path))


def _build_table(file: InputFile, layout: TextLayout) -> RawTable:
    table = RawTable(file.source, layout.names, layout.units, lambda _: (), file.first_lines[: layout.data_start])
    table.iter_batches = partial(_iter_batches, table, file, layout)
    return table


def _iter_batches(table: RawTable, file: InputFile, layout: TextLayout, indices: list[int]) -> Batches:
    with open_text(file.path) as stream:
        line_count = len(list(islice(stream, layout.data_start)))
        skipped: list[int] = []
        while text := _read_chunk(stream):
            lines = text.removesuffix("\n").split("\n")
            check_limit(file.source, max(map(len, lines)), MAX_LINE_LENGTH, "characters in a line")
            check_limit(file.source, line_count, 2 * MAX_ROWS, "lines")
            rows = dict(enumerate(lines, line_count + 1))
            line_count += len(lines)
            skipped += _remove_non_data_lines(table, layout, rows)
            if not text.endswith("\n") and line_count in rows:
                _check_last_row(file.source, layout, line_count, rows[line_count])
            if rows:
                yield _parse_rows(file.source, layout, rows, indices)
    if skipped:
        table.notes.append(
            f"Skipped {len(skipped):,} rows that are commented out or hold totals, from line {skipped[0]}."
        )


def _read_chunk(stream: TextIO) -> str:
    """Read about `_CHUNK_SIZE` characters of complete lines, without ending inside a quoted cell."""
    text = stream.read(_CHUNK_SIZE) + stream.readline(MAX_LINE_LENGTH + 1)
    quote_count = text.count('"')
    for _ in range(_MAX_LINES_PER_CELL):
        if quote_count % 2 == 0:
            break
        line = stream.readline(MAX_LINE_LENGTH + 1)
        text, quote_count = text + line, quote_count + line.count('"')
    return text


def _check_last_row(source: str, layout: TextLayout, line_number: int, line: str) -> None:
    """Reject a fixed-width row that has no line ending and no last cell, which truncation would explain."""
    if layout.fixed_columns and (cells := layout.fixed_columns.split_row(line)) and not cells[-1]:
        raise InputError(f"{source}: line {line_number} appears to be truncated. If it is complete, add a line ending.")


def _remove_non_data_lines(table: RawTable, layout: TextLayout, rows: dict[int, str]) -> list[int]:
    """Remove the non-data lines from `rows`, keyed by line number. Return the numbers of those that resemble data."""
    header_lines = {line.rstrip("\n") for line in layout.header_lines}
    skipped = []
    for line_number in [n for n, line in rows.items() if _NON_DATA_LINE.match(line) or line in header_lines]:
        line, is_new_table = rows.pop(line_number), False
        if RULER_LINE.match(line):
            # A new table's ruler follows its names, and perhaps its units.
            previous = rows.get(line_number - 1) or rows.get(line_number - 2)
            is_new_table = bool("---" in line and previous and not re.search(r"\d\.\d", previous))
        elif line not in header_lines and not EMPTY_LINE.match(line):
            cells = split_line(line.lstrip("# "), layout.separator)
            is_full_row = len(cells) == len(layout.names)
            is_header = is_full_row and 2 * sum(map(is_recognized_name, cells)) > len(cells)
            is_new_table = is_header and cells != layout.names
            if is_full_row or _TOTALS_LINE.match(line):
                skipped.append(line_number)
            else:
                table.metadata.append(line)
        if is_new_table:
            raise InputError(f"{table.source}: another table starts near line {line_number}. Save one table per file.")
    return skipped


def _parse_rows(source: str, layout: TextLayout, rows: dict[int, str], indices: list[int]) -> list[pa.Array]:
    """Parse the columns at `indices` as strings. `rows` is keyed by line number."""
    if layout.separator == SPACES:
        rows = {n: text_layout.align_fields(line, layout.names, layout.fixed_columns) for n, line in rows.items()}
    text = "\n".join(rows.values())
    if layout.separator != SPACES and ' "' in text:
        text = text_layout.strip_quote_padding(text, layout.separator)
    data, keys = (text + "\n").encode(), list(map(str, indices))
    all_keys, types = list(map(str, range(len(layout.names)))), dict.fromkeys(keys, pa.string())
    try:
        parsed = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=all_keys, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True),
            csv.ConvertOptions(include_columns=keys, column_types=types, null_values=[""], strings_can_be_null=True),
        )
    except pa.ArrowInvalid:
        _check_field_counts(source, layout, rows)
        raise
    if len(parsed) < len(rows):
        _check_quotes(source, rows)
    return [column.combine_chunks() for column in parsed.columns]


def _check_field_counts(source: str, layout: TextLayout, rows: dict[int, str]) -> None:
    for line_number, line in rows.items():
        if (field_count := len(split_line(line, layout.separator))) != len(layout.names):
            raise InputError(
                f"{source}: line {line_number} has {field_count} fields where the table has {len(layout.names)}: "
                f"{line[:60]!r}. Correct it, or start it with # if it is not data. "
                "A file that is truncated, or that contains several tables, must be saved again."
            )


def _check_quotes(source: str, rows: dict[int, str]) -> None:
    """Reject an unclosed quote, which would merge the following rows into one cell. A cell may span lines."""
    unbalanced = [line_number for line_number, line in rows.items() if line.count('"') % 2]
    if len(unbalanced) % 2:
        raise InputError(f'{source}: a quote (") on line {unbalanced[-1]} is never closed. Close or remove it.')
