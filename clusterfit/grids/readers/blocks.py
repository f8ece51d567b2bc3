"""Split an isochrone file's text into blocks: numeric tables, each with its header."""

import gzip
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from clusterfit.errors import InputError
from clusterfit.grids.readers.band_columns import SYSTEM_LINE

TEMPERATURE_NAMES = ("logte", "log_teff", "logteff")  # a line with one of these is the line of column names
_NUMERIC_LINES = re.compile(r"(?:^[ \t]*[-+]?\.?\d+\.?\d*(?:[eE][-+]?\d+)?[ \t,;].*\n?)+", re.MULTILINE)
_PADOVA_TRAILING_COLUMNS = ("C/O", "int_IMF", "Flum", "stage")
_DARTMOUTH_NAMES = re.compile(r"(.*LogL/Lo) ?(.*\S)")  # the theory columns, then bands in fixed-width fields


class Block(NamedTuple):
    header: str  # the file's preamble, and the text directly above the rows
    table: pd.DataFrame  # with the file's column names


def is_gzipped(file: Path) -> bool:
    """Check for one gzipped file. A tar archive is not one, and usually lies beside its extracted files."""
    with file.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b" and not file.name.lower().endswith((".tar.gz", ".tgz"))


def read_blocks(file: Path) -> Iterator[Block]:
    """Yield the blocks of `file`. Raise InputError if a block's rows do not match its column names."""
    with (gzip.open if is_gzipped(file) else open)(file, "rt", encoding="utf-8-sig", errors="replace") as stream:
        text = stream.read()
    for header, name_line, rows in _split_sections(text):
        yield Block(header, _parse_table(name_line, rows.replace(",", " ").replace(";", " "), file))


def _split_fields(line: str) -> list[str]:
    return re.split(r"[\s,;]+", line.strip("# \t").replace('"', ""))


def _split_sections(text: str) -> Iterator[tuple[str, str, str]]:
    """Yield each header, its line of column names, and the rows up to the next such line."""
    preamble, header, name_line, position = "", "", "", 0
    rows: list[str] = []
    for match in _NUMERIC_LINES.finditer(text):
        comments, position = text[position : match.start()], match.end()
        name_lines = [line for line in comments.splitlines() if {*_split_fields(line.lower())} & {*TEMPERATURE_NAMES}]
        if name_lines:
            if rows:
                yield header, name_line, "".join(rows)
            if not preamble or SYSTEM_LINE.search(comments):  # the text may be several concatenated files
                preamble = comments
            header, name_line, rows = preamble + comments, name_lines[-1], []
        if name_line:
            rows.append(match.group())
    if rows:
        yield header, name_line, "".join(rows)


def _parse_table(name_line: str, rows: str, file: Path) -> pd.DataFrame:
    """Parse whitespace-separated `rows` under the names in `name_line`.

    The columns after the magnitudes in Padova files before CMD 3 are dropped. Rows have more or fewer of them than
    the header names, and some end with the name of an evolutionary stage.
    """
    names = _parse_column_names(name_line, len(rows.partition("\n")[0].split()))
    trailing = [index for index, name in enumerate(names) if name in _PADOVA_TRAILING_COLUMNS and "M_ini" in names]
    names = names[: min(trailing, default=len(names))]
    try:
        values = np.loadtxt(io.StringIO(rows), usecols=range(len(names)) if trailing else None, ndmin=2)
        return pd.DataFrame(values, columns=names)
    except ValueError as error:
        cause = _describe_mismatch(rows, len(names))
        raise InputError(f"{file}: the rows do not match the {len(names)} column names. {cause}") from error


def _parse_column_names(line: str, column_count: int) -> list[str]:
    """Split `line` into names. Dartmouth's band names have no separator where they fill their fixed-width fields."""
    if len(names := _split_fields(line)) < column_count and (match := _DARTMOUTH_NAMES.match(line)):
        theory_names, text = _split_fields(match[1]), match[2]
        for width in range(len(text), 1, -1):
            bands = [text[start : start + width].strip() for start in range(0, len(text), width)]
            if len(theory_names) + len(bands) == column_count and all(len(band.split()) == 1 for band in bands):
                names = theory_names + bands  # the smallest width wins: larger ones truncate the last name
    return names


def _describe_mismatch(rows: str, name_count: int) -> str:
    counts = [len(row.split()) for row in rows.splitlines()]
    if len(set(counts)) == 1 and counts[0] != name_count:
        return f"Each has {counts[0]} values. Give each column one name, with spaces between the names."
    if counts[-1] < max(counts) == min(counts[:-1] or counts):
        return "The last row is truncated. Download the file again."
    return "Some have text or gaps in place of numbers. Use the file as it was downloaded."
