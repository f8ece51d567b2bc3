"""Write a DataFrame as a machine-readable table, the fixed-width text that the AAS journals and CDS take.

astropy's writer formats cell by cell, renames the coordinates, and cannot fill in a title or notes.
"""

import re
from collections.abc import Mapping, Sequence
from textwrap import fill

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from clusterfit.result.columns import Column

_LINE_WIDTH = 80
_RULE = "-" * _LINE_WIDTH


def escape_to_ascii(text: str) -> str:
    """Replace line breaks and non-ASCII characters with backslash escapes."""
    return text.encode("unicode_escape").decode()


def encode_mrt(
    frame: pd.DataFrame, columns: Mapping[str, Column], file: str, caption: str, notes: Sequence[str] = ()
) -> bytes:
    """Encode a table in the machine-readable format of the AAS journals.

    Parameters
    ----------
    frame : pandas.DataFrame
        The table.
    columns : mapping of str to Column
        The columns to write, in order. The first must be numeric, so that no row parses as a comment or a rule.
    file : str
        The file name for the byte-by-byte description.
    caption : str
        The table's caption.
    notes : sequence of str
        General notes, which follow the description.

    Returns
    -------
    bytes
        The file's content, in ASCII.
    """
    cells, descriptions, start = [], [], 1
    label_width = max(map(len, columns))
    for name, column in columns.items():
        texts, template = _format_cells(frame[name], column.decimals)
        lengths = pc.min_max(pc.utf8_length(texts)).as_py()
        width = max(lengths["max"], column.decimals + 2 if template[0] == "F" else 1)
        cells.append((pc.utf8_rpad if template[0] == "A" else pc.utf8_lpad)(texts, width))
        unit = re.sub(r"dex\((.*)\)", r"[\1]", column.unit) or "---"
        prefix = f"{start:4}-{start + width - 1:3} {template.format(width):6} {unit:7} {name:{label_width}} "
        descriptions.append(_wrap_text(prefix, "? " * (lengths["min"] == 0) + column.description, len(prefix)))
        start += width + 1
    lines = [
        *("Title:", "Authors:", _wrap_text("Table: ", caption), "=" * _LINE_WIDTH),
        *(f"Byte-by-byte Description of file: {file}", _RULE),
        *(f"   Bytes Format Units   {'Label':{label_width}} Explanations", _RULE, *descriptions, _RULE),
    ]
    if notes:
        lines += [*(_wrap_text(f"Note (G{number}): ", note) for number, note in enumerate(notes, 1)), _RULE]
    rows = pc.binary_join_element_wise(*cells, " ").to_pylist()
    return "\n".join([*lines, *rows, ""]).encode()


def _format_cells(values: pd.Series, decimals: int) -> tuple[pa.Array, str]:
    """Return `values` as strings, blank where missing, and their Fortran format with {} for the width."""
    if values.dtype.kind in "iuf":
        decimals = decimals if values.dtype.kind == "f" else 0
        numbers = values.to_numpy(float).round(decimals)
        rounded = pa.array(numbers, mask=~np.isfinite(numbers)).cast(pa.decimal128(38, decimals))
        return rounded.cast(pa.string()).fill_null(""), f"F{{}}.{decimals}" if decimals else "I{}"
    return pa.array([escape_to_ascii(str(text)) for text in values.fillna("").tolist()], pa.string()), "A{}"


def _wrap_text(prefix: str, text: str, indent: int = 4) -> str:
    text = escape_to_ascii(text)
    return fill(text, _LINE_WIDTH, initial_indent=prefix, subsequent_indent=" " * indent, break_on_hyphens=False)
