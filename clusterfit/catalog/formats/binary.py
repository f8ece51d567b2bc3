"""Read the self-describing formats: Parquet, FITS, HDF5 and VOTable."""

import re
import warnings
from typing import Any

import numpy as np

from clusterfit.catalog import limits
from clusterfit.catalog.cells import parse_numbers
from clusterfit.catalog.columns.column import MAX_SAMPLE_SIZE
from clusterfit.catalog.columns.names import has_band_column
from clusterfit.catalog.formats.delimited import parse_astropy_header
from clusterfit.catalog.formats.in_memory import convert_column, from_astropy
from clusterfit.catalog.formats.input_file import MEBIBYTE, InputFile
from clusterfit.catalog.raw_table import Batches, RawTable, make_empty_table_error
from clusterfit.errors import InputError


def read_parquet(file: InputFile) -> RawTable:
    from pyarrow import parquet

    reader = file.stack.enter_context(parquet.ParquetFile(file.path, pre_buffer=False, buffer_size=MEBIBYTE))
    limits.check_limit(file.source, reader.metadata.num_rows, limits.MAX_ROWS, "rows")
    names, header = reader.schema_arrow.names, (reader.schema_arrow.metadata or {}).get(b"table_meta_yaml")
    metadata = [header.decode()] if header else []
    units = parse_astropy_header(metadata[0])[1] if metadata else {}

    def iter_batches(indices: list[int]) -> Batches:
        for batch in reader.iter_batches(columns=[names[index] for index in indices], use_threads=False):
            yield [batch.column(names[index]) for index in indices]

    return RawTable(file.source, names, [units.get(name, "") for name in names], iter_batches, metadata)


def read_fits(file: InputFile) -> RawTable:
    from astropy.io import fits
    from astropy.table import Table

    with warnings.catch_warnings(action="ignore"):
        stream = file.stack.enter_context(file.path.open("rb"))
        hdus = file.stack.enter_context(fits.open(stream, character_as_bytes=True))
        table_hdus = [hdu for hdu in hdus if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]
        limits.check_limit(file.source, sum(hdu.header["NAXIS2"] for hdu in table_hdus), limits.MAX_ROWS, "rows")
        tables = [Table.read(hdu, unit_parse_strict="silent") for hdu in table_hdus]
        return _select_star_table(file, tables, [str(hdus[0].header)])


def read_hdf5(file: InputFile) -> RawTable:
    file.check_memory_limit()
    import h5py
    from astropy.table import Table

    with h5py.File(file.path) as root, warnings.catch_warnings(action="ignore"):
        names: list[str] = []
        root.visit(names.append)
        tables = [name for name in names if isinstance(root[name], h5py.Dataset) and root[name].dtype.names]
        if not tables or any("pandas_type" in root[name].attrs for name in names):
            raise InputError(
                f"{file.source} is HDF5, but not a table with named columns in astropy's layout. "
                "Save it with astropy, or as Parquet or CSV."
            )
        limits.check_limit(file.source, sum(root[name].size for name in tables), limits.MAX_ROWS, "rows")
        byte_count = sum(root[name].nbytes for name in tables)
        limits.check_limit(file.source, byte_count, limits.MAX_BYTES_IN_MEMORY, "bytes, unpacked")
        return _select_star_table(file, [Table.read(root, path=name, format="hdf5") for name in tables], [])


def read_votable(file: InputFile) -> RawTable:
    """Read a VOTable. One that references external data is rejected, because astropy would download them."""
    file.check_memory_limit()
    from astropy.io import votable

    with file.path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
        while block := stream.read(MEBIBYTE):
            block += stream.readline(MEBIBYTE)
            for row_count in re.findall(rb"TABLE[^<>]*\snrows\s*=\s*.(\d+)", block):  # astropy allocates these at once
                limits.check_limit(file.source, int(row_count), limits.MAX_ROWS, "rows")
            if re.search(rb"STREAM[^>]*\shref", block):
                raise InputError(f"{file.source} only links to its data. Save the table with its data embedded.")
        stream.seek(0)
        document = votable.parse(stream, verify="ignore")
        tables = [table.to_table(use_names_over_ids=True) for table in document.iter_tables()]
    metadata = [f"{element.name} {element.value} {element.content}" for element in document.iter_info()]
    return _select_star_table(file, tables, metadata)


def _select_star_table(file: InputFile, tables: list[Any], metadata: list[str]) -> RawTable:
    """Select the table with photometry among a file's `tables`. Tables with the same columns are concatenated."""
    tables_by_schema: dict[tuple[str, ...], list[Any]] = {}
    for table in filter(len, tables):
        tables_by_schema.setdefault(tuple(table.colnames), []).append(table)
    if not tables_by_schema:
        raise make_empty_table_error(file.source)
    schemas = [schema for schema, group in tables_by_schema.items() if any(map(_has_magnitudes, group))]
    schemas = schemas or list(tables_by_schema)
    if len(schemas) > 1:
        raise file.make_multiple_tables_error(f"{len(tables_by_schema)} tables with different columns")
    return from_astropy(file.source, tables_by_schema[schemas[0]], metadata)


def _has_magnitudes(table: Any) -> bool:
    """Check for a column with a band's name and decimal numbers, which excludes counts and classes."""
    columns = (column for name, column in table.columns.items() if has_band_column([name]))
    return any(np.any(parse_numbers(convert_column(column[:MAX_SAMPLE_SIZE])).values % 1 > 0) for column in columns)
