"""Check that a column with the name of a radial velocity holds one."""

import numpy as np

from clusterfit.catalog.columns.column import Column

_EXTINCTION_RATIO_RANGE = (1.5, 7.0)  # of R_V, which is also written "RV"
_MAX_MEDIAN_KM_S = 1000  # no cluster is this fast


def describe_velocity_problem(column: Column) -> str:
    """Return why `column` is not read as radial velocities unless --column names it, or "" if it is."""
    if column.numbers.unreadable:
        row, text = column.numbers.example
        return f"{text[:40]!r} in data row {row + 1} is not a number. To use it, correct or empty such cells."
    if column.unit or not len(values := column.sample):
        return ""
    low, high = _EXTINCTION_RATIO_RANGE
    if column.heading.base_name == "rv" and low < values.min() and values.max() < high:
        return f"its values resemble R_V. If they are velocities, give --column radial_velocity={column.label}."
    if np.median(np.abs(values)) > _MAX_MEDIAN_KM_S:
        return f"its values are too large for km/s. If they are in m/s, rename it '{column.label} [m/s]'."
    return ""
