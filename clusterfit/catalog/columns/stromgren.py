"""Derive Stromgren colours from the indices m1 = (v-b) - (b-y) and c1 = (u-v) - (v-b)."""

from dataclasses import replace

import numpy as np

from clusterfit.catalog.cells import NumericCells
from clusterfit.catalog.columns.column import Column, MappingContext
from clusterfit.catalog.columns.error_columns import find_error_column

_B_Y, _V_B, _U_V = (f"{blue}_stromgren-{red}_stromgren" for blue, red in ("by", "vb", "uv"))
INDEX_COLOURS = {"m1": (_V_B, _B_Y), "c1": (_U_V, _V_B)}  # each index is its first colour minus its second
_MAX_INDEX = 5  # mag, in absolute value; a larger one is a fill value


def add_index_colours(context: MappingContext, values: dict[str, Column], errors: dict[str, Column]) -> None:
    """Add v-b and u-v to `values`, and their uncertainties to `errors`, where the table has the indices."""
    columns = {column.heading.base_name: column for column in context.unassigned_columns}
    for name, (role, addend) in INDEX_COLOURS.items():
        if name not in columns or addend not in values or role in {*values, *context.overrides}:
            continue
        context.check_parsable(index := columns[name], role)
        colours = np.where(np.abs(index.values) < _MAX_INDEX, index.values, np.nan) + values[addend].values
        values[role] = replace(index, numbers=NumericCells(colours))
        if addend in errors and (error := find_error_column(role, index, context.unassigned_columns, context.columns)):
            context.check_parsable(error, f"e_{role}")
            total_errors = np.hypot(error.to_unit("mag").values, errors[addend].values)
            errors[role] = replace(error, numbers=NumericCells(total_errors))
