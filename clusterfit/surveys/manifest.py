"""Read a manifest: a table with one row per cluster, giving its catalog, priors and options.

A text manifest has its own parser: the catalog reader identifies a header by its bands and numbers, and a manifest
has neither.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np
import pyarrow as pa

from clusterfit.catalog.columns.names import has_band_column, parse_heading
from clusterfit.catalog.formats.input_file import open_text
from clusterfit.catalog.formats.registry import open_table
from clusterfit.catalog.formats.text_layout import RULER_LINE, TextLayout, detect_separator, is_content, split_line
from clusterfit.catalog.raw_table import RawTable
from clusterfit.errors import InputError
from clusterfit.settings import Settings, resolve_paths
from clusterfit.surveys import cluster_tables

_CATALOG_COLUMNS = ("catalog", "catalogue", "file", "filename", "path")
_IGNORED_COLUMNS = ("note", "notes", "comment", "comments")
_PREFIXES = {"prior": "priors", "column": "columns", "select": "select", "limit": "limits", "filter": "filters"}
_DIRECT_OPTIONS = [option.name for option in fields(Settings) if option.name not in _PREFIXES.values()]
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_MAX_HEADER_OFFSET = 20_000  # characters that are searched for the header


@contextmanager
def open_manifest(source: Any) -> Iterator[RawTable]:
    """Open any table as `open_table` does, but in plain text take the line with a cluster column as the header."""
    if isinstance(source, str | os.PathLike) and (layout := _detect_layout(path := Path(source).expanduser())):
        yield _create_table(path, layout)
    else:
        with open_table(source) as table:
            yield table


def _detect_layout(path: Path) -> TextLayout | None:
    head = ""
    with suppress(OSError), open_text(path) as file:  # open_table reports the error
        head = file.read(_MAX_HEADER_OFFSET) if path.is_file() else ""
    if "\0" in head or "<VOTABLE" in head or head.startswith("SIMPLE  ="):
        return None
    return detect_separator(head.split("\n"), _is_header)


def _is_header(names: list[str]) -> bool:
    base_names = {parse_heading(name).base_name for name in names} - {""}
    return len(base_names) > 1 and not base_names.isdisjoint(cluster_tables.NAME_COLUMNS)


def _create_table(path: Path, layout: TextLayout) -> RawTable:
    column_count = len(layout.names)

    def read_batches(column_indices: list[int]) -> Iterator[list[pa.Array]]:
        rows = []
        with open_text(path) as file:
            for line_number, line in enumerate(file, 1):
                if line_number > layout.data_start and is_content(line) and not RULER_LINE.match(line):
                    cells = split_line(line, layout.separator)
                    if any(cells[column_count:]) or line.count('"') % 2:
                        raise InputError(
                            f"{path}: line {line_number} does not match the header's {column_count} columns. Keep "
                            'each row on one line, and quote any cell that contains a separator: "normal:8.2,0.1".'
                        )
                    rows.append(cells + [""] * column_count)
        yield [pa.array([row[index] for row in rows], pa.string()) for index in column_indices]

    return RawTable(str(path), layout.names, layout.units, read_batches)


def is_manifest(table: RawTable) -> bool:
    """Return whether `table` has a column of catalog paths and no magnitudes."""
    return cluster_tables.find_column(table, _CATALOG_COLUMNS) is not None and not has_band_column(table.names)


def read_manifest(table: RawTable, source: Any, settings: Settings) -> dict[str, dict[str, Any]]:
    """Return each cluster's options, as attributes of Settings, with paths resolved against the manifest's directory.

    They are validated against the run's `settings`, whose grid may have bands of its own.
    """
    name_index = cluster_tables.find_name_column(table)
    if name_index is None:
        raise InputError(f"The manifest {table.source} needs a column called cluster. {table.list_columns()}")
    texts = table.load_columns((), (), range(len(table.names))).texts
    names = texts.pop(name_index).to_pylist()
    cluster_tables.reject_duplicate_names(table.source, names)
    rows: list[dict[str, Any]] = [{} for _ in names]
    assigned = set()
    for index, cells in texts.items():
        if table.names[index].lower() in _IGNORED_COLUMNS or not any(cells.to_pylist()):
            continue
        option, key = destination = _parse_column_name(table, index)
        if destination in assigned:
            raise InputError(f"The manifest {table.source} gives {table.get_label(index)} twice. Keep one.")
        assigned.add(destination)
        for row, value in zip(rows, _parse_cells(table, index, option, cells), strict=True):
            if value != "":
                row[option] = row.get(option, {}) | {key: value} if key else value
    directory = Path(source).expanduser().parent if isinstance(source, str | os.PathLike) else Path()
    rows = [resolve_paths(directory, row) for row in rows]
    for row_number, (name, row) in enumerate(zip(names, rows, strict=True), 1):
        if row and not name:
            raise InputError(f"Row {row_number} of the manifest {table.source} names no cluster. Give it a name.")
        try:
            settings.with_options(**row)
        except InputError as error:
            raise InputError(f"{table.source}, cluster {name!r}: {error}") from error
    return {name: row for name, row in zip(names, rows, strict=True) if name}


def _parse_column_name(table: RawTable, index: int) -> tuple[str, str]:
    """Return the option that column `index` sets, and the key within it if the option is a mapping."""
    name = table.names[index]
    if match := re.fullmatch(rf"(?i)({'|'.join(_PREFIXES)})s?[ _.:-]+(.+)", name):
        option = _PREFIXES[match[1].lower()]
        return option, match[2].lower() if option == "priors" else match[2]
    option = "catalog" if parse_heading(name).base_name in _CATALOG_COLUMNS else re.sub("[ -]", "_", name.lower())
    if option not in _DIRECT_OPTIONS:
        raise InputError(
            f"The manifest {table.source} has a column {table.get_label(index)!r} that is not an option. "
            f"Its columns can be cluster, {', '.join(_DIRECT_OPTIONS)}, prior_NAME, column_ROLE, select_COLUMN, "
            "limit_BAND, filter_NAME and notes."
        )
    return option, ""


def _parse_cells(table: RawTable, index: int, option: str, cells: pa.Array) -> list[Any]:
    """Convert `cells` to the type of `option`. An empty cell gives an empty string."""
    texts, option_type = cells.to_pylist(), get_type_hints(Settings)[option]
    if option_type is bool:
        return [_BOOLEANS.get(text.lower(), text) for text in texts]
    if {int, float} & {option_type, *get_args(option_type)}:
        numbers = cluster_tables.parse_numeric_column(table, index, cells).tolist()
        return ["" if np.isnan(n) else int(n) if n.is_integer() else n for n in numbers]
    if option == "masks":
        return [text and text.strip("; ").split(";") for text in texts]
    return [text.lower() for text in texts] if option in ("kind", "sampler") else list(texts)
