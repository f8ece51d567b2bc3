"""A catalog's stars in the layout of the likelihood's inner loop."""

from typing import NamedTuple

import numpy as np

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.kernel.blocks import pack_lower_triangle
from clusterfit.kernel.simd import WIDTH

# Standard deviations in magnitude beyond which a star-cell pair is skipped. A smaller cutoff leaves discontinuities in
# the likelihood that lower the acceptance rate.
CUTOFF_SIGMAS = 4.2
_MARGIN_SIGMAS = CUTOFF_SIGMAS - 1.5  # of a star's own error; adding the whole cutoff would be safe but slower
_MISSING_VARIANCE = 1e8  # mag^2; marginalizes a missing colour
_TYPICAL_VARIANCE = 0.03**2  # mag^2; only sets the scale of the float32 densities
_MIN_MODEL_SCATTER = 0.018  # mag; smaller photometric errors need not be distinguished
# The bin width in log variance, by feature count. With many features, narrow bins would make the batches too small.
_LOG_VARIANCE_STEPS = {2: 0.6, 3: 0.6, 4: 1.0, 5: 1.0}
_BATCH_MAGNITUDE_RANGE = 0.8  # mag
MAX_BATCH_SIZE = 4 * WIDTH  # stars


class StarBatches(NamedTuple):
    """Stars in batches of similar magnitude and covariance, which share one Cholesky factorization for each cell.

    Attributes
    ----------
    values : (n_stars, n_features)
    weights : (n_stars,)
        The exponent of each star's likelihood.
    starts : (n_batches + 1,)
        The index of each batch's first star.
    noise : (n_batches, n_triangle)
        Each batch's mean covariance, packed.
    scales : (n_batches,)
        A factor on the densities, which keeps them within float32 and cancels the variance of a missing feature.
    margins : (n_batches,)
        How far the stars' own errors extend a cell's magnitude range, mag.
    magnitudes : (n_batches, MAX_BATCH_SIZE)
        In ascending order, padded with infinity.
    """

    values: FloatArray
    weights: FloatArray
    starts: IntArray
    noise: FloatArray
    scales: FloatArray
    margins: FloatArray
    magnitudes: FloatArray


def build_star_batches(
    values: FloatArray, covariances: FloatArray, weights: FloatArray
) -> tuple[StarBatches, IntArray, FloatArray]:
    """Group stars into batches.

    Parameters
    ----------
    values : (n_stars, n_features)
        In mag, with NaN where a colour is missing.
    covariances : (n_stars, n_features, n_features)
    weights : (n_stars,)

    Returns
    -------
    batches : StarBatches
    order : (n_stars,)
        The input index of each star in the batches.
    log_scales : (n_stars,)
        ln(true density / the kernel's scaled density), in the batches' order.
    """
    is_missing, diagonal = np.isnan(values), np.arange(values.shape[1])
    covariances = np.where(is_missing[:, None] | is_missing[:, :, None], 0, covariances)
    covariances[:, diagonal, diagonal] += is_missing * _MISSING_VARIANCE
    log_variances = np.log(covariances[:, diagonal, diagonal] + _MIN_MODEL_SCATTER**2) - 2 * np.log(_MIN_MODEL_SCATTER)
    _, magnitude_bins, sizes = np.unique(
        values[:, 0] // _BATCH_MAGNITUDE_RANGE, return_inverse=True, return_counts=True
    )
    median_ranks = sizes.cumsum() - sizes + (sizes - 1) // 2
    typical = np.column_stack(
        [column[np.lexsort([column, magnitude_bins])[median_ranks]] for column in log_variances.T]
    )
    keys = np.column_stack(
        [np.rint((log_variances - typical[magnitude_bins]) / _LOG_VARIANCE_STEPS[len(diagonal)]), magnitude_bins]
    )
    order = np.lexsort([values[:, 0], *keys.T])
    indices = np.arange(len(order))
    group_starts = np.maximum.accumulate(indices * np.diff(keys[order], axis=0, prepend=np.inf).any(axis=1))
    starts = np.r_[np.flatnonzero((indices - group_starts) % MAX_BATCH_SIZE == 0), len(order)]
    lengths, values = np.diff(starts), values[order]
    noise = np.add.reduceat(covariances[order], starts[:-1]) / lengths[:, None, None]
    variances = noise[:, diagonal, diagonal] + _TYPICAL_VARIANCE
    margins = _MARGIN_SIGMAS * np.sqrt(noise[:, 0, 0])
    magnitudes = np.full((len(lengths), MAX_BATCH_SIZE), np.inf, np.float32)
    magnitudes[np.arange(MAX_BATCH_SIZE) < lengths[:, None]] = values[:, 0]
    batches = StarBatches(
        np.ascontiguousarray(np.nan_to_num(values), np.float32),
        weights[order].astype(np.float32),
        starts,
        pack_lower_triangle(noise),
        np.sqrt(variances).prod(axis=1).astype(np.float32),
        margins.astype(np.float32),
        magnitudes,
    )
    log_scales = np.where(is_missing[order], 0, np.log(2 * np.pi * variances).repeat(lengths, axis=0))
    return batches, order, -0.5 * log_scales.sum(axis=1)
