"""Read the formats of journals and archives: MRT, IPAC, CDS, VizieR's plain text and the Gaia archive's JSON."""

import json
import re
import warnings
from fnmatch import fnmatch
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from clusterfit.catalog.formats.delimited import parse_column_list
from clusterfit.catalog.formats.in_memory import from_astropy, to_arrow
from clusterfit.catalog.formats.input_file import MEBIBYTE, InputFile, open_text
from clusterfit.catalog.raw_table import Batches, RawTable
from clusterfit.errors import InputError

_MAX_IPAC_HEADER_LINES = 4  # names, types, units and null values
VIZIER_COLUMNS_MARKER = "#---Details of Columns"
_VIZIER_COLUMN = re.compile(r"\s+(\S+)\s+(?:\((.*?)\)\s+)?\(\d*[A-Za-z][\d.]*\)")  # name (unit) (format)
_VIZIER_RULER = re.compile(r"-[- |]*")


def is_ipac(file: InputFile) -> bool:
    """Check for bars in the header only: a Markdown table has them in every line."""
    has_bar = [line.startswith("|") for line in file.first_lines if line.strip() and not line.startswith("\\")]
    return any(has_bar[:1]) and not all(has_bar[: _MAX_IPAC_HEADER_LINES + 1])


def read_ascii_table(file: InputFile, format_name: str) -> RawTable:
    """Read `file` with the reader `format_name` of `astropy.io.ascii`."""
    from astropy.io import ascii

    with warnings.catch_warnings(action="ignore"):
        return from_astropy(file.source, [ascii.read(file.read_lines(), format=format_name, guess=False)])


def find_cds_readme(file: InputFile) -> Path | None:
    """Return the CDS ReadMe in the directory of `file`, if it describes a file of that name."""
    for readme in filter(Path.is_file, (file.directory / name for name in ("ReadMe", "ReadMe.txt", "README"))):
        with open_text(readme) as stream:
            patterns = re.findall(r"(?im)^Byte-by-byte Description of file: (.+)", stream.read(MEBIBYTE))
        if any(fnmatch(file.path.name, pattern) for pattern in re.split(r"[,\s]+", " ".join(patterns))):
            return readme.absolute()
    return None


def read_cds(file: InputFile) -> RawTable:
    file.check_memory_limit()
    from astropy.io import ascii

    with warnings.catch_warnings(action="ignore"):
        table = ascii.read(str(file.path.absolute()), readme=str(find_cds_readme(file)), format="cds", guess=False)
    return from_astropy(file.source, [table])


def read_json(file: InputFile) -> RawTable:
    """Read the JSON of a TAP service such as the Gaia archive: `metadata` lists the columns, and `data` the rows."""
    file.check_memory_limit()
    with open_text(file.path) as stream:
        document = json.load(stream)
    match document:
        case {"metadata": [{"name": _}, *_] as columns, "data": list(rows)}:
            if any(not isinstance(row, list) or len(row) != len(columns) for row in rows):
                raise InputError(f"{file.source} has a row without {len(columns)} values. Download it again.")
        case _:
            raise InputError(f"{file.source} is JSON, but not in the Gaia archive's layout. Save the table as CSV.")
    names, units = parse_column_list(columns)
    return RawTable(file.source, names, units, lambda indices: [[to_arrow([row[i] for row in rows]) for i in indices]])


def read_vizier_text(file: InputFile) -> RawTable:
    """Read VizieR's plain text: a list of the columns, then fixed-width rows in which cells may be blank.

    The names are taken from the column list, because those between the rulers are wrapped to the column widths.
    """
    source, lines = file.source, file.read_lines()
    start, *other_starts = (index for index, line in enumerate(lines) if line.startswith(VIZIER_COLUMNS_MARKER))
    if other_starts:
        raise file.make_multiple_tables_error(f"{len(other_starts) + 1} tables")
    rulers = [index for index in range(start, len(lines)) if _VIZIER_RULER.fullmatch(lines[index])]
    if len(rulers) < 2:
        raise ValueError("its column names are not between two rulers")
    header_start, header_end = rulers[:2]
    columns = [match for line in lines[start:header_start] if (match := _VIZIER_COLUMN.match(line))]
    spans = [dashes.span() for dashes in re.finditer("-+", lines[header_start])]
    if len(spans) != len(columns):
        raise InputError(f"{source} describes {len(columns)} columns and has {len(spans)}. Download it as a VOTable.")
    rows = [line for line in lines[header_end:] if not (line.startswith("#") or _VIZIER_RULER.fullmatch(line))]

    def iter_batches(indices: list[int]) -> Batches:
        yield [pc.utf8_slice_codeunits(pa.array(rows, pa.string()), *spans[index]) for index in indices]

    names, units = [match[1] for match in columns], [match[2] or "" for match in columns]
    return RawTable(source, names, units, iter_batches, [line for line in lines if line.startswith("#")])
