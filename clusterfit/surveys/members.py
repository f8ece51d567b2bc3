"""members.parquet: the members of all of a survey's clusters, joined from their stars.ecsv."""

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import batched
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from clusterfit.errors import InputError
from clusterfit.plotting.fit.selection import MIN_MEMBER_PROBABILITY
from clusterfit.result.columns import Column
from clusterfit.result.io.ecsv import encode_ecsv
from clusterfit.surveys.ecsv_reading import READ_ERRORS, EcsvHeader, read_ecsv_header, read_ecsv_rows
from clusterfit.surveys.table import COLUMNS

MEMBERS_FILE = "members.parquet"
_STARS_FILE = "stars.ecsv"
_CLUSTERS_PER_ROW_GROUP = 250  # bounds the uncompressed rows in memory
_REQUIRED_SCHEMA = pa.schema({"cluster": pa.string(), "row": pa.int64(), "id": pa.string(), "p_member": pa.float32()})


def encode_members(directories: Mapping[str, Path]) -> bytes:
    """Join the stars that reach `MIN_MEMBER_PROBABILITY` in each cluster.

    Parameters
    ----------
    directories : mapping of str to Path
        The fit's directory by cluster name, in the order of the output.

    Returns
    -------
    bytes
        A Parquet file with `cluster` and every column that any of the fits has, which is null for the others.

    Raises
    ------
    InputError
        If a cluster's stars.ecsv is damaged.
    """
    headers: dict[str, EcsvHeader] = {}
    for name, directory in directories.items():
        with _translate_errors(directory):
            headers[name] = read_ecsv_header(directory / _STARS_FILE)
    schemas = dict.fromkeys([_REQUIRED_SCHEMA, *(header.schema for header in headers.values())])
    schema = pa.unify_schemas(list(schemas), promote_options="permissive")
    columns = {key: column for header in headers.values() for key, column in header.columns.items()}
    content, max_lengths = io.BytesIO(), {field.name: 1 for field in schema if field.type == pa.string()}
    # Without the Arrow schema, readers take the metadata that is added after the rows.
    with parquet.ParquetWriter(content, schema, compression="zstd", store_schema=False) as writer:
        for names in batched(directories, _CLUSTERS_PER_ROW_GROUP, strict=False):
            tables = [schema.empty_table(), *(_read_members(name, directories[name], headers[name]) for name in names)]
            writer.write_table(table := pa.concat_tables(tables, promote_options="permissive").combine_chunks())
            for key, length in max_lengths.items():
                max_lengths[key] = max(length, pc.max(pc.utf8_length(table[key])).as_py() or 0)
        metadata = {f"table::len::{key}": str(length) for key, length in max_lengths.items()}
        writer.add_key_value_metadata(metadata | {"table_meta_yaml": _format_astropy_header(schema, columns)})
    return content.getvalue()


def _read_members(name: str, directory: Path, header: EcsvHeader) -> pa.Table:
    with _translate_errors(directory):
        stars = read_ecsv_rows(directory / _STARS_FILE, header)
        members = stars.filter(pc.greater_equal(stars["p_member"], MIN_MEMBER_PROBABILITY))
    return members.append_column("cluster", pa.repeat(name, len(members)))


def _format_astropy_header(schema: pa.Schema, columns: Mapping[str, Column]) -> str:
    """Return the YAML from which astropy reads a Parquet file's units and descriptions: that of an ECSV header."""
    text = encode_ecsv(schema.empty_table().to_pandas(), {**columns, "cluster": COLUMNS["cluster"]}).decode()
    return "\n".join(line[2:] for line in text.splitlines()[2:-1])


@contextmanager
def _translate_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except READ_ERRORS as error:
        raise InputError(
            f"{directory / _STARS_FILE} is damaged ({error}). Delete it, and run the survey again to refit its cluster."
        ) from error
