"""Write a DataFrame as ECSV 1.0: delimited text under a YAML header.

astropy's writer is not used, since importing it takes longer than a fit. The tests read these files with astropy.
"""

import csv
import io
from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import yaml

from clusterfit.result.columns import Column

_YAML_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)  # the first is faster, but needs libyaml
_YAML_STYLE: dict[str, Any] = {"default_flow_style": None, "sort_keys": False, "width": 10_000}  # a line per column


def encode_ecsv(frame: pd.DataFrame, columns: Mapping[str, Column], meta: Mapping[str, Any] | None = None) -> bytes:
    """Encode a table as comma-separated ECSV. Arrow writes the rows, and quotes every string.

    Parameters
    ----------
    frame : pandas.DataFrame
        The table. Its index is not written.
    columns : mapping of str to Column
        Units and descriptions, by column name. A column may be omitted.
    meta : mapping, optional
        Metadata for the header.

    Returns
    -------
    bytes
        The file's content, in UTF-8.
    """
    attributes = {name: {"unit": column.unit, "description": column.description} for name, column in columns.items()}
    header, rows = _format_header(frame, attributes, meta, ","), io.BytesIO()
    # ECSV spells its booleans as Python does.
    frame = frame.astype({name: str for name, column in frame.items() if column.dtype.kind == "b"})
    options = pyarrow.csv.WriteOptions(include_header=False)
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), rows, options)
    return header.encode() + rows.getvalue()


def encode_spaced_ecsv(columns: Mapping[str, Any], formats: Mapping[str, str], meta: Mapping[str, Any]) -> bytes:
    """Encode a small table as space-separated ECSV, in which NaN is a value and not a masked cell.

    `formats` gives the display formats of some `columns`; their values are written in full.
    """
    frame, rows = pd.DataFrame(columns), io.StringIO()
    writer = csv.writer(rows, delimiter=" ", lineterminator="\n", skipinitialspace=True)  # which quotes empty strings
    writer.writerows(frame.itertuples(index=False))
    header = _format_header(frame, {name: {"format": text} for name, text in formats.items()}, meta, " ")
    return (header + rows.getvalue()).encode()


def _format_header(
    frame: pd.DataFrame, attributes: Mapping[str, Mapping[str, str]], meta: Mapping[str, Any] | None, delimiter: str
) -> str:
    """Format the YAML comment and the row of names. `attributes` has each column's optional ECSV keys."""
    datatypes = [
        {"name": name, "datatype": dtype.name if dtype.kind in "biuf" else "string"}
        | {key: value for key, value in attributes.get(str(name), {}).items() if value}
        for name, dtype in frame.dtypes.items()
    ]
    content = {"datatype": datatypes, "delimiter": delimiter, **({"meta": dict(meta)} if meta else {})}
    text = yaml.dump(content | {"schema": "astropy-2.0"}, Dumper=_YAML_DUMPER, **_YAML_STYLE)
    header = io.StringIO()
    header.writelines(f"# {line}\n" for line in ("%ECSV 1.0", "---", *text.splitlines()))
    csv.writer(header, delimiter=delimiter, lineterminator="\n").writerow(frame.columns)
    return header.getvalue()
