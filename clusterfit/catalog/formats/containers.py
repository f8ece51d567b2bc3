"""Unpack zip and gzip files."""

import gzip
import re
import zipfile
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO

from clusterfit.catalog import limits
from clusterfit.catalog.formats.input_file import MEBIBYTE, InputFile
from clusterfit.catalog.raw_table import format_items
from clusterfit.errors import InputError

ZIP_SIGNATURE, _GZIP_SIGNATURE = b"PK\x03\x04", b"\x1f\x8b"
_README_NAME = re.compile(r"(?i)readme(\.txt|\.md)?")
_MAX_UNCHECKED_BYTES = 64 * MEBIBYTE  # output up to this size is harmless at any compression ratio


def is_workbook(file: InputFile) -> bool:
    if file.is_unpacked or not file.prefix.startswith(ZIP_SIGNATURE):
        return False
    with zipfile.ZipFile(file.path) as archive:
        return "xl/workbook.xml" in archive.namelist()


def unpack_file(file: InputFile) -> InputFile:
    """Extract the table from a zip archive, then from a gzip file. Return any other `file` unchanged."""
    if file.prefix.startswith(ZIP_SIGNATURE) and not is_workbook(file):
        file = _extract_zip(file)
    if file.prefix.startswith(_GZIP_SIGNATURE):
        path = file.make_temporary_directory() / file.path.name.removesuffix(".gz")
        with gzip.open(file.path) as stream:
            _copy_stream(file, stream, path)
        file = replace(file, path=path, is_unpacked=True)
    return file


def _extract_zip(file: InputFile) -> InputFile:
    """Extract the only table in a zip archive, and its ReadMe if it has one, into one directory."""
    directory = file.make_temporary_directory()
    with zipfile.ZipFile(file.path) as archive:
        if "word/document.xml" in archive.namelist():
            raise InputError(
                f"{file.source} is a Word document, which is not supported. Save the table as CSV in UTF-8."
            )
        names = {item: PurePosixPath(item.filename).name for item in archive.infolist() if not item.is_dir()}
        names = {item: name for item, name in names.items() if not name.startswith(".")}  # macOS's metadata files
        tables = [name for name in names.values() if not _README_NAME.fullmatch(name)]
        if len(tables) != 1:
            raise InputError(
                f"{file.source} is a zip archive of {len(tables)} files ({format_items(tables, 5)}). "
                "Unpack it, and give the file that contains the stars."
            )
        if any(item.flag_bits & 1 for item in names):
            raise InputError(f"{file.source} is a password-protected zip archive. Unpack it first.")
        for item, name in names.items():
            with archive.open(item) as stream:
                _copy_stream(file, stream, directory / Path(name).name)
    return replace(file, path=directory / Path(tables[0]).name, directory=directory, is_unpacked=True)


def _copy_stream(file: InputFile, stream: IO[bytes] | gzip.GzipFile, output_path: Path) -> None:
    """Write the decompressed `stream` of `file` to `output_path`, within the size limits."""
    with output_path.open("wb") as output:
        while block := stream.read(MEBIBYTE):
            output.write(block)
            check_unpacked_size(file, output.tell(), limits.MAX_BYTES)


def check_unpacked_size(file: InputFile, byte_count: int, max_bytes: int) -> None:
    """Raise InputError if `byte_count`, the unpacked size of `file`, exceeds `max_bytes` or the compression limit."""
    limits.check_limit(file.source, byte_count, max_bytes, "bytes, unpacked")
    if byte_count > _MAX_UNCHECKED_BYTES:
        ratio = byte_count / file.path.stat().st_size
        limits.check_limit(file.source, ratio, limits.MAX_COMPRESSION_RATIO, "times its compressed size")
