"""Helpers for tables with one row per cluster: manifests and reference tables."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import pyarrow as pa

from clusterfit.arrays import FloatArray
from clusterfit.catalog.cells import parse_numbers
from clusterfit.catalog.columns.names import CLUSTER_COLUMN_NAMES, parse_heading
from clusterfit.catalog.raw_table import RawTable, normalize_text
from clusterfit.errors import InputError

NAME_COLUMNS = (*CLUSTER_COLUMN_NAMES, "name")


def find_column(table: RawTable, spellings: Collection[str]) -> int | None:
    """Return the index of the column that matches the earliest of `spellings`, ignoring case and punctuation."""
    base_names = [parse_heading(name).base_name for name in table.names]
    return next((base_names.index(spelling) for spelling in spellings if spelling in base_names), None)


def find_name_column(table: RawTable) -> int | None:
    return find_column(table, NAME_COLUMNS)


def reject_duplicate_names(source: str, names: list[str]) -> None:
    for name, count in Counter(map(normalize_text, filter(None, names))).items():
        if count > 1:
            raise InputError(f"{source} has {count} entries for the cluster {name!r}. Keep one.")


def parse_numeric_column(table: RawTable, index: int, texts: pa.Array) -> FloatArray:
    """Parse the cells `texts` of column `index`. An empty cell gives NaN, and any other non-number InputError."""
    numbers = parse_numbers(texts)
    if numbers.unreadable:
        row, text = numbers.example
        raise InputError(
            f"{table.source}: {text!r} in row {row + 1} of column {table.get_label(index)} is not a number. "
            "Correct it, or leave it empty."
        )
    return numbers.values


def tokenize_name(name: str) -> tuple[str, ...]:
    """Return a key that is equal for `NGC 2168`, `ngc_2168` and `NGC2168`, but not for `ESO 1-23` and `ESO 12-3`."""
    tokens = re.findall(r"\d+|[^\W\d_]+|\+", normalize_text(name).casefold())
    return tuple(token.lstrip("0") or "0" for token in tokens) or (name,)


def match_names(names: Sequence[str], listed: Sequence[str]) -> dict[str, int]:
    """Map `names` to rows of `listed`: by exact name, or else by a tokenized name that is unique on both sides."""
    exact = {normalize_text(name): row for row, name in enumerate(listed)}
    tokenized = {tokenize_name(name): row for row, name in enumerate(listed)}
    survey_counts, listed_counts = Counter(map(tokenize_name, names)), Counter(map(tokenize_name, listed))
    rows = {}
    for name in names:
        if normalize_text(name) in exact:
            rows[name] = exact[normalize_text(name)]
        elif survey_counts[key := tokenize_name(name)] == listed_counts[key] == 1:
            rows[name] = tokenized[key]
    return rows
