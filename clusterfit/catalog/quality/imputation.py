"""Impute the uncertainties of the few stars that lack one."""

import numpy as np

from clusterfit.arrays import FloatArray

_MIN_STARS_PER_BIN = 15  # for a stable median; empirical
_MAX_BIN_COUNT = 30  # enough to follow the trend with magnitude; empirical


def impute_errors(
    name: str, values: FloatArray, errors: FloatArray, magnitudes: FloatArray, notes: list[str]
) -> FloatArray | None:
    """Fill the gaps in `errors` with the median at the same `magnitudes`. Return None if no value has an error."""
    has_error, is_gap = np.isfinite(values) & np.isfinite(errors), np.isfinite(values) & ~np.isfinite(errors)
    if not has_error.any():
        return None
    imputed = np.where(has_error, errors, np.nan)
    if is_gap.any():
        imputed[is_gap] = np.median(errors[has_error])
        is_reference, is_interpolated = has_error & np.isfinite(magnitudes), is_gap & np.isfinite(magnitudes)
        if is_reference.any():
            order = np.flatnonzero(is_reference)[np.argsort(magnitudes[is_reference], kind="stable")]
            bins = np.array_split(order, np.clip(len(order) // _MIN_STARS_PER_BIN, 1, _MAX_BIN_COUNT))
            centres, medians = ([np.median(array[stars]) for stars in bins] for array in (magnitudes, errors))
            imputed[is_interpolated] = np.interp(magnitudes[is_interpolated], centres, medians)
        notes.append(f"{name}: {is_gap.sum():,} missing uncertainties were imputed from stars of similar magnitude.")
    return imputed
