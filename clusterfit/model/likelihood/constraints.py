"""The likelihood of individual stars' measured masses, radii and temperatures, given their photometry."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.gaussian_mixture import GaussianMixture
from clusterfit.kernel.jit import compile_inline, compile_internal
from clusterfit.kernel.mixture_density import PairWorkspace, compute_mixture_density, evaluate_batches
from clusterfit.kernel.simd import WIDTH
from clusterfit.kernel.simd import lanes as simd
from clusterfit.kernel.star_batches import StarBatches, build_star_batches
from clusterfit.model.knot_layout import D_LOGAGE, D_MH, LOG_MASS, VALUE
from clusterfit.model.likelihood.cells import Cells
from clusterfit.model.likelihood.covariance import MASS_EXTENT_VARIANCE
from clusterfit.model.stellar_constraints import ConstraintData
from clusterfit.model.term import Record

# The probability that a star does not follow single-star evolution, as after mass transfer, and the range in
# natural logarithm over which each of its quantities is then uniform
OUTLIER_PROBABILITY, OUTLIER_LOG_RANGE = 0.02, 2.0
_MAX_CHI2 = 60.0  # far below the outliers' density, and keeps exp() from underflowing


class PackedConstraints(NamedTuple):
    """The constrained stars. Those with photometry come first.

    Attributes
    ----------
    log_values, precisions : (n_stars, 3)
        The precision is 0 where a quantity was not measured.
    normalizations, outlier_densities : (n_stars,)
        The peak density of the measurements for an ordinary star and for an outlier, times the probability of each.
    batches : StarBatches
        One for each star with photometry.
    photometric_outlier_densities : (n_stars_with_photometry,)
        Times the probability of being an outlier.
    """

    log_values: FloatArray
    precisions: FloatArray
    normalizations: FloatArray
    outlier_densities: FloatArray
    batches: StarBatches
    photometric_outlier_densities: FloatArray


@cache
def _build_placeholder_batch(feature_count: int) -> StarBatches:
    """Build a batch that gives the arrays their types where no star has photometry."""
    return build_star_batches(np.zeros((1, feature_count)), np.eye(feature_count)[None], np.ones(1))[0]


def pack_constraints(data: ConstraintData, outliers: GaussianMixture) -> PackedConstraints:
    is_measured = np.isfinite(data.log_values)
    stars = zip(data.features[:, None], data.covariances[:, None], strict=True)
    batches = [build_star_batches(*star, np.ones(1))[0] for star in stars]
    placeholder = _build_placeholder_batch(outliers.means.shape[1])
    return PackedConstraints(
        np.nan_to_num(data.log_values),
        np.where(is_measured, 1 / data.variances, 0),
        (1 - OUTLIER_PROBABILITY) * np.where(is_measured, 2 * np.pi * data.variances, 1).prod(axis=1) ** -0.5,
        OUTLIER_PROBABILITY * OUTLIER_LOG_RANGE ** -is_measured.sum(axis=1).astype(float),
        StarBatches(*map(np.concatenate, zip(*batches, placeholder, strict=True))),
        OUTLIER_PROBABILITY * np.array([compute_mixture_density(batch, outliers)[0] for batch in batches], float),
    )


@compile_internal
def add_constraints(
    constraints: PackedConstraints,
    first: int,
    count: int,
    rows: FloatArray,
    cells: Cells,
    column: int,
    normalization: float,
    pairs: PairWorkspace,
    gradient: Record,
) -> float:
    """Return the constraints' log-likelihood, and add to the cells' gradient and to the parameters' `gradient`.

    The quantities start at `column` of the knots' `rows`, and `normalization` is the cells' observable weight.
    """
    size = cells.blocks.shape[1] * WIDTH
    blocks = np.empty_like(cells.blocks)
    block_gradient = np.empty_like(cells.blocks)
    matches, density, background = np.empty((count, 3)), np.empty(1, np.float32), np.empty(1, np.float32)
    log_likelihood = 0.0
    for star in range(len(constraints.log_values)):
        outlier_density = constraints.outlier_densities[star]
        for segment in range(count - 1):
            match = _compute_segment_density(constraints, star, rows, segment, column)
            matches[segment, VALUE], matches[segment, D_MH], matches[segment, D_LOGAGE] = match
        if star >= len(constraints.photometric_outlier_densities):
            # With no photometry, the prior is uniform in ln mass.
            total, d_mh, d_logage = outlier_density, 0.0, 0.0
            for segment in range(count - 1):
                log_mass_span = rows[segment + 1, VALUE, LOG_MASS] - rows[segment, VALUE, LOG_MASS]
                contribution = max(log_mass_span, 0.0) * matches[segment, VALUE] / OUTLIER_LOG_RANGE
                total += contribution
                d_mh += contribution * matches[segment, D_MH]
                d_logage += contribution * matches[segment, D_LOGAGE]
            log_likelihood += math.log(total)
            gradient.mh += d_mh / total
            gradient.logage += d_logage / total
            continue
        batch = _select_batch(constraints.batches, star)
        # The joint density of its photometry and measurements (sign 1), over that of its photometry alone (sign -1)
        for sign in range(-1, 2, 2):
            for segment in range(first, count - 1):
                scale = 1.0 if sign < 0 else matches[segment, VALUE] + outlier_density
                for offset in range(segment * size, (segment + 1) * size, WIDTH):
                    field = simd.load_lanes(cells.blocks, offset)
                    simd.store_lanes(blocks, offset, field * scale if offset == segment * size else field)
                    simd.store_lanes(block_gradient, offset, field * 0.0)
            scale = 1.0 if sign < 0 else outlier_density / OUTLIER_PROBABILITY
            background[0] = (constraints.photometric_outlier_densities[star] * normalization + 1e-20) * scale
            evaluate_batches(batch, blocks, first, count - 1, pairs, density, background, block_gradient)
            log_likelihood += sign * math.log(density[0] + background[0])
            for offset in range(first * size, (count - 1) * size, WIDTH):
                simd.accumulate_lanes(cells.gradient, offset, simd.load_lanes(block_gradient, offset) * sign)
        for segment in range(first, count - 1):
            segment_weight = simd.reduce_sum(simd.load_lanes(block_gradient, segment * size))
            responsibility = segment_weight * matches[segment, VALUE] / (matches[segment, VALUE] + outlier_density)
            gradient.mh += responsibility * matches[segment, D_MH]
            gradient.logage += responsibility * matches[segment, D_LOGAGE]
    return log_likelihood


@compile_inline
def _select_batch(batches: StarBatches, index: int) -> StarBatches:
    values, weights, starts, noise, scales, margins, magnitudes = batches
    row = slice(index, index + 1)
    return StarBatches(values[row], weights[row], starts[:2], noise[row], scales[row], margins[row], magnitudes[row])


@compile_inline
def _compute_segment_density(
    constraints: PackedConstraints, star: int, rows: FloatArray, segment: int, column: int
) -> tuple[float, float, float]:
    """Return the measurements' density under a Gaussian along the segment, and d ln(density) in [M/H] and age."""
    squared_length, projection, squared_distance = 0.0, 0.0, 0.0
    for k in range(constraints.log_values.shape[1]):
        start, end = rows[segment, VALUE, column + k], rows[segment + 1, VALUE, column + k]
        offset, precision = constraints.log_values[star, k] - (start + end) / 2, constraints.precisions[star, k]
        squared_length += MASS_EXTENT_VARIANCE * precision * (end - start) ** 2
        projection += precision * offset * (end - start)
        squared_distance += precision * offset**2
    position, d_mh, d_logage = MASS_EXTENT_VARIANCE * projection / (1 + squared_length), 0.0, 0.0
    for k in range(constraints.log_values.shape[1]):
        start, end = rows[segment, VALUE, column + k], rows[segment + 1, VALUE, column + k]
        precision = constraints.precisions[star, k]
        d_centre = precision * (constraints.log_values[star, k] - (start + end) / 2 - position * (end - start))
        d_extent = position * d_centre - MASS_EXTENT_VARIANCE * precision * (end - start) / (1 + squared_length)
        for side in range(2):
            d_knot = d_centre / 2 + (2 * side - 1) * d_extent
            d_mh += d_knot * rows[segment + side, D_MH, column + k]
            d_logage += d_knot * rows[segment + side, D_LOGAGE, column + k]
    chi2 = min(squared_distance - position * projection, _MAX_CHI2)
    return constraints.normalizations[star] * math.exp(-0.5 * chi2) / math.sqrt(1 + squared_length), d_mh, d_logage
