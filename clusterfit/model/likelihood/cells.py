"""Divide the cluster into cells of mass and mass ratio, each a weighted Gaussian in the catalog's features.

A block holds one segment of the isochrone. Its lanes hold the single stars, the bins of mass ratio, and the single
stars in the red tail of the extinction.
"""

from typing import Any, NamedTuple

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.kernel.blocks import MEAN_OFFSET, count_block_fields
from clusterfit.kernel.jit import compile_inline, compile_internal
from clusterfit.kernel.simd import WIDTH
from clusterfit.kernel.simd import lanes as simd
from clusterfit.kernel.simd.unrolling import get_pointer
from clusterfit.model.knot_layout import (
    COLOUR_RATE,
    COOL_PROFILE,
    D_AV,
    EVOLVED_PROFILE,
    LATE_DWARF_SCATTER,
    LOG_MASS,
    MAGNITUDE_RATE,
    VALUE,
)
from clusterfit.model.likelihood import covariance, layout
from clusterfit.model.likelihood.companions import Systems
from clusterfit.model.likelihood.knots import Knots
from clusterfit.model.term import Record
from clusterfit.model.terms.differential_extinction import backpropagate_av_lanes, compute_av_lanes

_FAINT_MARGIN = 1.5  # mag past the catalog's faintest star, from beyond which no star scatters in
_IS_BINARY = np.r_[0, np.ones(WIDTH - 2), 0].astype(np.float32)
_FIRST_LANE, _LAST_LANE = np.eye(WIDTH, dtype=np.float32)[[0, -1]]


class ObservableBasis(NamedTuple):
    """The padded `projection` (n_bands, n_features), and the scatters' packed `unit_covariances` (4, n_triangle)."""

    projection: FloatArray
    unit_covariances: FloatArray


class Cells(NamedTuple):
    """The cells, by segment.

    Attributes
    ----------
    blocks, gradient : (n_segments, n_fields, WIDTH)
        The Gaussians, and the log-likelihood's gradient in them. For the weights it is in their logarithms.
    counts : (padded n_segments,)
        The number of systems, observable or not, in the arbitrary unit of the weights.
    variances : (n_segments, covariance.EXTINCTION)
        Those that a segment's cells share.
    extinction_vectors : (n_segments, WIDTH)
        Each feature's derivative in A_V.
    """

    blocks: FloatArray
    gradient: FloatArray
    counts: FloatArray
    variances: FloatArray
    extinction_vectors: FloatArray


@compile_internal
def allocate_cells(knots: Knots, d: int) -> Cells:
    count = len(knots.rows)
    blocks = np.empty((count, count_block_fields(d), WIDTH), np.float32)
    counts, variances = np.zeros(count + WIDTH, np.float32), np.empty((count, covariance.EXTINCTION), np.float32)
    return Cells(blocks, np.empty_like(blocks), counts, variances, np.empty((count, WIDTH), np.float32))


@compile_internal
def find_first_observable(count: int, knots: Knots, faint_limit: float) -> int:
    """Return the first segment whose stars could enter the catalog."""
    first = 0
    while first < count - 2 and knots.magnitudes[first + 1, VALUE, 0] > faint_limit + _FAINT_MARGIN:
        first += 1
    return first


@compile_inline
def _compute_midpoint(rows: FloatArray, index: int, column: int) -> float:
    stride = rows.shape[1] * rows.shape[2]
    offset = index * stride + column
    return np.float32(0.5) * (simd.load_scalar(rows, offset) + simd.load_scalar(rows, offset + stride))


@compile_inline
def _fill_segment_inputs(rows: FloatArray, magnitudes: FloatArray, index: int, segment: Record) -> None:
    segment.log_mass = _compute_midpoint(rows, index, LOG_MASS)
    segment.magnitude = _compute_midpoint(magnitudes, index, 0)
    segment.cool_profile = _compute_midpoint(rows, index, COOL_PROFILE)
    segment.evolved_profile = _compute_midpoint(rows, index, EVOLVED_PROFILE)
    segment.late_dwarf_scatter = _compute_midpoint(rows, index, LATE_DWARF_SCATTER)
    segment.magnitude_rate = _compute_midpoint(rows, index, MAGNITUDE_RATE)
    segment.colour_rate = _compute_midpoint(rows, index, COLOUR_RATE)


@compile_inline
def _load_low_edges(corners: FloatArray, offset: int) -> Any:
    """Load each cell's corner of least mass ratio. The last lane repeats the single star."""
    is_last = simd.load_lanes(_LAST_LANE, 0)
    return simd.select_below(is_last, 0.5, simd.load_lanes(corners, offset), simd.load_scalar(corners, offset))


@compile_inline
def _compute_geometry(corners: FloatArray, index: int, feature: int) -> tuple[Any, Any, Any]:
    """Return the cells' centres in one feature, and their extents along mass and along mass ratio."""
    d, is_binary = corners.shape[1], simd.load_lanes(_IS_BINARY, 0)
    start, end = (index * d + feature) * WIDTH, ((index + 1) * d + feature) * WIDTH
    a, c = _load_low_edges(corners, start), _load_low_edges(corners, end)
    start_width = is_binary * (simd.load_lanes(corners, start + 1) - a)
    end_width = is_binary * (simd.load_lanes(corners, end + 1) - c)
    ratio_extent = 0.5 * (start_width + end_width)
    return 0.5 * (a + c + ratio_extent), c - a + 0.5 * (end_width - start_width), ratio_extent


@compile_inline
def _apply_segment_terms(parameters: Record, constants: Record, count: int, knots: Knots, cells: Cells) -> None:
    """Fill every segment's count and variances."""
    rows, counts, variances = knots.rows, cells.counts, cells.variances
    for index in range(np.uintp(count - 1)):
        segment = layout.allocate_segment()
        _fill_segment_inputs(rows, knots.magnitudes, np.intp(index), segment)
        layout.apply_segment_terms(parameters, constants, segment)
        counts[index] = segment.log_weight
        variances[index, covariance.BAND] = segment.band_variance
        variances[index, covariance.COLOUR] = segment.colour_variance
        variances[index, covariance.NOISE] = segment.noise_variance
        variances[index, covariance.MAGNITUDE_COLOUR] = segment.magnitude_colour_covariance
        variances[index, covariance.ACHROMATIC] = segment.achromatic_variance
    for start in range(0, count - 1, WIDTH):
        simd.store_lanes(counts, start, simd.exp(simd.load_lanes(counts, start)))
    for index in range(np.uintp(count - 1)):
        counts[index] *= max(rows[index + np.uintp(1), VALUE, LOG_MASS] - rows[index, VALUE, LOG_MASS], np.float32(0))


@compile_internal
def compute_cells(
    parameters: Record,
    constants: Record,
    first: int,
    count: int,
    knots: Knots,
    systems: Systems,
    basis: ObservableBasis,
    cells: Cells,
) -> None:
    """Fill the counts of all segments, and the blocks of those from `first`."""
    magnitudes, blocks, vectors = knots.magnitudes, cells.blocks, cells.extinction_vectors
    (band_count, d), vector_column = basis.projection.shape, D_AV * magnitudes.shape[2]
    mass_extent, ratio_extent, variances = simd.allocate_scratch(), simd.allocate_scratch(), simd.allocate_scratch()
    _apply_segment_terms(parameters, constants, count, knots, cells)
    av_offsets, av_sigmas = compute_av_lanes(parameters)
    for index in range(first, count - 1):
        block = index * blocks.shape[1] * WIDTH
        simd.store_lanes(blocks, block, simd.broadcast_scalar(simd.load_scalar(cells.counts, index)))
        extinction_vector = simd.broadcast_scalar(0.0)
        for band in range(band_count):
            extinction = _compute_midpoint(magnitudes, index, vector_column + band)
            extinction_vector += extinction * simd.load_lanes(basis.projection, band * d)
        simd.store_lanes(vectors, index * WIDTH, extinction_vector)
        for feature in range(d):
            mean, mass_extent[feature], ratio_extent[feature] = _compute_geometry(systems.corners, index, feature)
            mean += av_offsets * simd.load_scalar(vectors, index * WIDTH + feature)
            simd.store_lanes(blocks, block + MEAN_OFFSET + feature * WIDTH, mean)
        for kind in range(covariance.EXTINCTION):
            variances[kind] = simd.broadcast_scalar(cells.variances[np.uintp(index), kind])
        variances[covariance.EXTINCTION] = av_sigmas * av_sigmas
        unit_covariances, vector = get_pointer(basis.unit_covariances, 0), get_pointer(vectors, index * WIDTH)
        covariance.fill_covariance(
            d, mass_extent, ratio_extent, variances, unit_covariances, vector, get_pointer(blocks, block)
        )
    layout.apply_cell_terms(parameters, constants, cells, first, count - 1)


@compile_internal
def backpropagate_cells(
    parameters: Record,
    constants: Record,
    first: int,
    count: int,
    knots: Knots,
    systems: Systems,
    basis: ObservableBasis,
    cells: Cells,
    gradient: Record,
) -> None:
    """Propagate the cells' gradient to the systems, the knots and the parameters' `gradient`."""
    rows, vectors, projection, d = knots.rows, cells.extinction_vectors, basis.projection, basis.projection.shape[1]
    mass_extent, ratio_extent, d_variances = simd.allocate_scratch(), simd.allocate_scratch(), simd.allocate_scratch()
    d_mass, d_ratio, d_vector = simd.allocate_scratch(), simd.allocate_scratch(), simd.allocate_scratch()
    systems.low_gradient[first:count] = 0
    systems.high_gradient[first : count + 1] = 0
    layout.backpropagate_cell_terms(parameters, constants, cells, first, count - 1, gradient)
    av_offsets, av_sigmas = compute_av_lanes(parameters)
    d_av_offsets = d_av_sigmas = simd.broadcast_scalar(0.0)
    for index in range(first, count - 1):
        block = index * cells.blocks.shape[1] * WIDTH
        for feature in range(d):
            _, mass_extent[feature], ratio_extent[feature] = _compute_geometry(systems.corners, index, feature)
        d_block, vector = get_pointer(cells.gradient, block), get_pointer(vectors, index * WIDTH)
        unit_covariances = get_pointer(basis.unit_covariances, 0)
        covariance.backpropagate_covariance(
            d, d_block, mass_extent, ratio_extent, unit_covariances, vector, d_mass, d_ratio, d_vector, d_variances
        )
        for feature in range(d):
            component = simd.load_scalar(vectors, index * WIDTH + feature)
            d_mean = simd.load_lanes(cells.gradient, block + MEAN_OFFSET + feature * WIDTH)
            d_stretch = av_sigmas * d_vector[feature]
            d_av_offsets, d_av_sigmas = d_av_offsets + d_mean * component, d_av_sigmas + d_stretch * component
            d_component = simd.reduce_sum(av_offsets * d_mean + av_sigmas * d_stretch)
            for band in range(np.uintp(len(projection))):
                d_band = np.float32(0.5) * d_component * projection[band, np.uintp(feature)]
                knots.extinction_vector_gradient[np.uintp(index), band] += d_band
                knots.extinction_vector_gradient[np.uintp(index + 1), band] += d_band
            _backpropagate_geometry(systems, (index * d + feature) * WIDTH, d_mean, d_mass[feature], d_ratio[feature])

        segment, segment_gradient = layout.allocate_segment(), layout.allocate_segment_gradient()
        _fill_segment_inputs(rows, knots.magnitudes, index, segment)
        segment_gradient.log_weight = simd.reduce_sum(simd.load_lanes(cells.gradient, block))
        segment_gradient.band_variance = simd.reduce_sum(d_variances[covariance.BAND])
        segment_gradient.colour_variance = simd.reduce_sum(d_variances[covariance.COLOUR])
        segment_gradient.noise_variance = simd.reduce_sum(d_variances[covariance.NOISE])
        segment_gradient.achromatic_variance = simd.reduce_sum(d_variances[covariance.ACHROMATIC])
        segment_gradient.magnitude_colour_covariance = simd.reduce_sum(d_variances[covariance.MAGNITUDE_COLOUR])
        layout.backpropagate_segment_terms(parameters, constants, segment, segment_gradient, gradient)
        _backpropagate_segment_inputs(knots, index, segment_gradient)
    backpropagate_av_lanes(parameters, d_av_offsets, d_av_sigmas, gradient)


@compile_inline
def _backpropagate_geometry(systems: Systems, offset: int, d_mean: Any, d_mass: Any, d_ratio: Any) -> None:
    knot_stride, d_mass = systems.corners.shape[1] * WIDTH, covariance.MASS_EXTENT_VARIANCE * d_mass
    d_mean, d_ratio = 0.5 * d_mean, covariance.RATIO_EXTENT_VARIANCE * d_ratio
    for end in range(2):
        d_edge = d_mean + (2.0 * end - 1.0) * d_mass
        d_high = simd.load_lanes(_IS_BINARY, 0) * 0.5 * (d_edge + d_ratio)
        d_last = simd.load_lanes(_LAST_LANE, 0) * d_edge
        d_low = d_edge - d_high - d_last + simd.load_lanes(_FIRST_LANE, 0) * simd.reduce_sum(d_last)
        simd.accumulate_lanes(systems.low_gradient, offset + end * knot_stride, d_low)
        simd.accumulate_lanes(systems.high_gradient, offset + (end + 1) * knot_stride, d_high)


@compile_inline
def _backpropagate_segment_inputs(knots: Knots, index: int, segment_gradient: Record) -> None:
    log_mass_span = knots.rows[index + 1, VALUE, LOG_MASS] - knots.rows[index, VALUE, LOG_MASS]
    for end in range(2):
        knot, d_span = np.uintp(index + end), (2 * end - 1) * segment_gradient.log_weight / max(log_mass_span, 1e-9)
        knots.row_gradient[knot, LOG_MASS] += 0.5 * segment_gradient.log_mass + d_span
        knots.row_gradient[knot, COOL_PROFILE] += 0.5 * segment_gradient.cool_profile
        knots.row_gradient[knot, EVOLVED_PROFILE] += 0.5 * segment_gradient.evolved_profile
        knots.row_gradient[knot, LATE_DWARF_SCATTER] += 0.5 * segment_gradient.late_dwarf_scatter
        knots.row_gradient[knot, MAGNITUDE_RATE] += 0.5 * segment_gradient.magnitude_rate
        knots.row_gradient[knot, COLOUR_RATE] += 0.5 * segment_gradient.colour_rate
        knots.magnitude_gradient[knot, 0] += 0.5 * segment_gradient.magnitude
