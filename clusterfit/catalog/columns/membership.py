"""Recognize and normalize a column of membership probabilities."""

from dataclasses import replace

import numpy as np

from clusterfit.catalog.cells import NumericCells, is_sentinel
from clusterfit.catalog.columns.column import Column

_MAX_FRACTION = 1.001  # 1, with a tolerance for rounding
_MAX_CLASS_CODE = 9  # integers with a maximum from 2 to this are classes, not percentages; empirical
_SMALL_SENTINELS = np.array([9.9, 9.99, 9.999], "f4")


def has_probabilities(column: Column) -> bool:
    """Check that `column` has probabilities, and not Y and N, the classes 1, 2 and 3, or periods."""
    if "%" in column.unit:
        return not column.is_text
    if column.heading.base_name == "p":
        if column.is_integer and len(np.unique(column.sample)) < 3:  # a binary flag, or an empty column
            return False
        if column.unit.strip("- ") or column.sample.max() > (100 if column.is_integer else 1):
            return False
    is_class = column.is_integer and 1 < np.nanmax(column.values, initial=0) <= _MAX_CLASS_CODE
    return not column.is_text and not is_class


def normalize_probabilities(column: Column) -> Column:
    """Convert `column` to fractions, with NaN outside 0 to 1. 99 is a sentinel only among fractions."""
    values = column.values
    above_one = values[(values > _MAX_FRACTION) & (values <= 100)]
    has_only_sentinels = (is_sentinel(above_one) | np.isin(above_one.astype(np.float32), _SMALL_SENTINELS)).all()
    has_fractions = ((values > 0) & (values < 1)).any()
    if "%" in column.unit or not has_only_sentinels or (len(above_one) and not has_fractions):
        values = values / 100
    is_valid = (values >= 0) & (values <= _MAX_FRACTION)
    return replace(column, numbers=NumericCells(np.where(is_valid, np.minimum(values, 1), np.nan)))
