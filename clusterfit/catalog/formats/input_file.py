"""The file that a format's detector and reader receive."""

import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TextIO

from clusterfit.catalog import limits
from clusterfit.catalog.formats.text_layout import is_content
from clusterfit.catalog.limits import check_limit
from clusterfit.errors import InputError

MEBIBYTE = 2**20
SAMPLE_ROW_COUNT = 60  # rows from which a table's layout is inferred
_PREFIX_BYTES = 4096  # enough for any signature, and for the root element of a VOTable
_MAX_WORDS_PER_CELL = 3  # on average over a row, as in a sexagesimal angle


def open_text(path: Path) -> TextIO:
    """Open `path` as UTF-8 text, skipping a byte order mark and replacing invalid bytes."""
    return path.open(encoding="utf-8-sig", errors="replace")


@dataclass(frozen=True)
class InputFile:
    """A file to be read.

    Attributes
    ----------
    source : str
        The path that the user specified, for messages.
    path : Path
        The content, which is a temporary file if `is_unpacked`.
    directory : Path
        The directory that may contain the file's CDS ReadMe.
    stack : ExitStack
        Owns the resources that must stay open until the table is loaded.
    is_unpacked : bool
        Whether `path` was extracted from a zip or gzip file.
    """

    source: str
    path: Path
    directory: Path
    stack: ExitStack
    is_unpacked: bool = False

    @cached_property
    def prefix(self) -> bytes:
        """The first bytes of the file."""
        with self.path.open("rb") as stream:
            return stream.read(_PREFIX_BYTES)

    @cached_property
    def first_lines(self) -> list[str]:
        """Every line up to the first `SAMPLE_ROW_COUNT` content lines, with its line ending."""
        lines: list[str] = []
        with open_text(self.path) as stream:
            row_count = 0
            while row_count < SAMPLE_ROW_COUNT and (line := stream.readline(limits.MAX_LINE_LENGTH + 1)):
                lines.append(line)
                row_count += is_content(line) and not line.startswith("\\")
                check_limit(self.source, len(line), limits.MAX_LINE_LENGTH, "characters in a line")
                check_limit(self.source, len(lines), limits.MAX_HEADER_LINES, "lines above the data")
                column_count = max(len(line.split()) // _MAX_WORDS_PER_CELL, *map(line.count, "\t|;,"))
                check_limit(self.source, column_count, limits.MAX_COLUMNS, "columns")
        return lines

    def read_lines(self) -> list[str]:
        """Read every non-blank line, without its line ending."""
        self.check_memory_limit()
        with open_text(self.path) as stream:
            return [line.rstrip("\n") for line in stream if line.strip()]

    def check_memory_limit(self) -> None:
        """Raise InputError if the file is too large for a reader that loads all of it."""
        check_limit(self.source, self.path.stat().st_size, limits.MAX_BYTES_IN_MEMORY, "bytes for this format")

    def make_temporary_directory(self) -> Path:
        return Path(self.stack.enter_context(tempfile.TemporaryDirectory()))

    def make_multiple_tables_error(self, description: str) -> InputError:
        return InputError(f"{self.source} contains {description}. Save one table per file.")
