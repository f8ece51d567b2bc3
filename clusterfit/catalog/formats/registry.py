"""The registry of file formats. A file's format is detected from its content, not from its name.

To add a format, add a `FileFormat` to `FILE_FORMATS`, and remove its signature from `_UNSUPPORTED_SIGNATURES` if it
is listed there. `from_astropy` and `from_pandas` convert the output of most readers to a `RawTable`.
"""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from clusterfit.catalog import limits
from clusterfit.catalog.formats import binary, containers, delimited, latex, published, workbook
from clusterfit.catalog.formats.in_memory import from_astropy, from_pandas
from clusterfit.catalog.formats.input_file import InputFile
from clusterfit.catalog.raw_table import Batches, RawTable
from clusterfit.errors import InputError

_MAX_NUL_BYTES = 4  # in the prefix of a text file, which may contain an occasional NUL
_JSON_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*[\[{]|\{\s*")')
_SAVE_AS_CSV, _UNPACK = "Save the table as CSV in UTF-8.", "Unpack it first."


class FileFormat(NamedTuple):
    """One entry of `FILE_FORMATS`.

    Attributes
    ----------
    detect : callable
        Takes an `InputFile`, and returns a true value if it has this format.
    read : callable
        Takes the `InputFile`, and returns its `RawTable` or raises InputError.
    """

    detect: Callable[[InputFile], object]
    read: Callable[[InputFile], RawTable]


def _match_prefix(signature: bytes) -> Callable[[InputFile], bool]:
    return lambda file: file.prefix.startswith(signature)


def _match_line(prefix: str) -> Callable[[InputFile], bool]:
    return lambda file: any(line.startswith(prefix) for line in file.first_lines)


def _reject_if(detect: Callable[[InputFile], object], reason: str) -> FileFormat:
    def reject_file(file: InputFile) -> RawTable:
        raise InputError(f"{file.source} {reason}")

    return FileFormat(detect, reject_file)


# The first match is used. Binary formats come first, because the other detectors decode the file as text.
FILE_FORMATS = (
    FileFormat(containers.is_workbook, workbook.read_workbook),
    FileFormat(_match_prefix(b"PAR1"), binary.read_parquet),
    FileFormat(_match_prefix(b"SIMPLE  ="), binary.read_fits),
    FileFormat(_match_prefix(b"\x89HDF"), binary.read_hdf5),
    FileFormat(lambda file: b"<VOTABLE" in file.prefix, binary.read_votable),
    _reject_if(_match_prefix(b"<?xml"), "is XML, but not a VOTable. Save the table as CSV or VOTable."),
    _reject_if(_match_prefix(containers.ZIP_SIGNATURE), f"contains a workbook or a zip archive. {_UNPACK}"),
    _reject_if(lambda file: file.prefix.count(0) > _MAX_NUL_BYTES, f"is in an unknown binary format. {_SAVE_AS_CSV}"),
    FileFormat(lambda file: _JSON_START.match(file.prefix), published.read_json),
    FileFormat(delimited.is_ecsv, delimited.read_ecsv),
    FileFormat(published.find_cds_readme, published.read_cds),
    _reject_if(_match_line("File Summary:"), "is a CDS ReadMe. Give a table that it describes, kept beside it."),
    FileFormat(latex.is_latex, latex.read_latex),
    FileFormat(_match_line("Byte-by-byte Description"), partial(published.read_ascii_table, format_name="mrt")),
    FileFormat(_match_line(published.VIZIER_COLUMNS_MARKER), published.read_vizier_text),
    FileFormat(published.is_ipac, partial(published.read_ascii_table, format_name="ipac")),
    FileFormat(lambda _: True, delimited.read_delimited),
)
# By the pattern of a file's first bytes: the format's description, and the advice
_UNSUPPORTED_SIGNATURES = {
    rb"(?i)\s*<(!doctype html|html)": ("a web page", "Download the table itself, as CSV or VOTable."),
    rb"\xff\xfe|\xfe\xff|([^\0]\0){8}|(\0[^\0]){8}": ("UTF-16 text", _SAVE_AS_CSV),
    rb"\xd0\xcf\x11\xe0": ("an old Excel (.xls) or Word file", "Save the table as .xlsx or CSV."),
    rb"PK.{28}mimetype": ("an OpenDocument file", "Save the table as .xlsx or CSV."),
    rb"PK.{28}[^\0]{1,200}?\.npy|\x93NUMPY": ("a NumPy file", _SAVE_AS_CSV),
    rb"BZh\d": ("a bzip2 archive", _UNPACK),
    rb"\xfd7zXZ": ("an xz archive", _UNPACK),
    rb"\x28\xb5\x2f\xfd": ("a Zstandard archive", _UNPACK),
    rb"7z\xbc\xaf": ("a 7-Zip archive", _UNPACK),
    rb"Rar!": ("a RAR archive", _UNPACK),
    rb".{257}ustar": ("a tar archive", _UNPACK),
    rb"%PDF": ("a PDF document", "Download the table itself, from the journal or VizieR."),
    rb"\x89PNG|\xff\xd8\xff|GIF8": ("an image", "Give the table that it was plotted from."),
    rb"\{\\rtf": ("rich text (RTF)", "Save it as plain text."),
    rb"SQLite format": ("an SQLite database", _SAVE_AS_CSV),
    rb"ARROW1|FEA1": ("a Feather (Arrow) file", "Save the table as Parquet or CSV."),
    rb"\x80[\x02-\x05]": ("a Python pickle", _SAVE_AS_CSV),
    rb"#ASDF": ("an ASDF file", _SAVE_AS_CSV),
    rb"CDF[\x01\x02\x05]": ("a netCDF file", _SAVE_AS_CSV),
    rb"RD[AX]\d\n|X\n\0\0": ("an R data file", _SAVE_AS_CSV),
}


@contextmanager
def open_table(source: Any) -> Iterator[RawTable]:
    """Open a table in any supported format.

    Parameters
    ----------
    source : path, astropy Table or DataFrame
        A file may be compressed with zip or gzip.

    Yields
    ------
    RawTable
        Its columns can be loaded until the context exits.

    Raises
    ------
    InputError
        If `source` is missing, corrupt, too large or in an unsupported format.
    """
    if isinstance(source, getattr(sys.modules.get("astropy.table"), "Table", ())):
        yield from_astropy("the table", [source])
    elif isinstance(source, getattr(sys.modules.get("pandas"), "DataFrame", ())):
        yield from_pandas("the DataFrame", source)
    elif isinstance(source, str | os.PathLike):
        with ExitStack() as stack:
            with _translate_errors(name := str(os.fspath(source))):
                table = _read_file(name, stack)
            iter_batches = table.iter_batches

            def iter_checked_batches(indices: list[int]) -> Batches:
                with _translate_errors(name):
                    yield from iter_batches(indices)

            table.iter_batches = iter_checked_batches
            yield table
    else:
        raise InputError(f"A catalog is a path, an astropy Table or a DataFrame, not {type(source).__name__}.")


@contextmanager
def _translate_errors(source: str) -> Iterator[None]:
    """Convert to InputError the exceptions, specific to each format's library, that a corrupt file raises."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{source} does not exist. Check the path.") from error
    except PermissionError as error:
        raise InputError(f"{source} is not readable. Check its permissions.") from error
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{source} is corrupt or truncated ({cause}). Download or save it again.") from error


def _read_file(source: str, stack: ExitStack) -> RawTable:
    path = Path(source).expanduser()
    limits.check_limit(source, path.stat().st_size, limits.MAX_BYTES, "bytes")
    if not path.is_file():
        raise InputError(f"{source} is not a file. Give the path of one saved catalog.")
    _check_signature(file := InputFile(source, path, path.parent, stack))
    _check_signature(file := containers.unpack_file(file))
    return next(entry for entry in FILE_FORMATS if entry.detect(file)).read(file)


def _check_signature(file: InputFile) -> None:
    for signature, (description, advice) in _UNSUPPORTED_SIGNATURES.items():
        if re.match(signature, file.prefix, re.DOTALL):
            raise InputError(f"{file.source} is {description}, which is not supported. {advice}")
