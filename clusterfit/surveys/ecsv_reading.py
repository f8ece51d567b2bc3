"""Read the ECSV files that a survey saved, with their declared types. astropy's reader is many times slower."""

from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import yaml
from pyarrow import csv

from clusterfit.result.columns import Column

READ_ERRORS = (OSError, ValueError, KeyError, TypeError, yaml.YAMLError)  # of a missing or damaged file


class EcsvHeader(NamedTuple):
    """The columns' types and metadata, the delimiter, and the number of comment lines above the names."""

    schema: pa.Schema
    columns: dict[str, Column]
    delimiter: str
    line_count: int


def read_ecsv_header(path: Path) -> EcsvHeader:
    """Parse the header of `path`. Raise one of `READ_ERRORS` if it is missing or damaged."""
    with path.open(encoding="utf-8") as stream:
        return _parse_header(tuple(takewhile(lambda line: line.startswith("#"), stream)))


@lru_cache(maxsize=64)  # most of a survey's clusters have the same columns
def _parse_header(lines: tuple[str, ...]) -> EcsvHeader:
    header = yaml.load("".join(line[2:] for line in lines[1:]), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    entries = {entry["name"]: entry for entry in header["datatype"]}
    schema = pa.schema({name: pa.type_for_alias(entry["datatype"]) for name, entry in entries.items()})
    columns = {name: Column(entry.get("description", ""), entry.get("unit", "")) for name, entry in entries.items()}
    return EcsvHeader(schema, columns, header.get("delimiter", " "), len(lines))


def read_ecsv_rows(path: Path, header: EcsvHeader) -> pa.Table:
    """Read the rows of `path`. An empty number is null, and an empty string stays empty."""
    return csv.read_csv(
        path,
        csv.ReadOptions(skip_rows=header.line_count, use_threads=False),
        csv.ParseOptions(delimiter=header.delimiter, newlines_in_values=True),
        csv.ConvertOptions(column_types=header.schema, include_columns=header.schema.names),
    )
