"""The features of each knot's star, alone and with companions.

SIMD lanes hold the single star, then the edges of the bins of mass ratio.
"""

import math
from typing import NamedTuple

import numpy as np

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.kernel.jit import compile_inline, compile_internal
from clusterfit.kernel.simd import WIDTH
from clusterfit.kernel.simd import lanes as simd
from clusterfit.kernel.simd.unrolling import TracedLanes, TracedMemory, get_pointer, sum_terms, unroll_function
from clusterfit.model.knot_layout import LOG_MASS, MAGNITUDE_PLANES, VALUE
from clusterfit.model.likelihood.knots import Knots
from clusterfit.model.terms.binaries import MASS_RATIO_EDGES

_LOG_FLUX_PER_MAG = -0.4 * math.log(10)
_HAS_COMPANION = np.r_[0, np.ones(WIDTH - 1)].astype(np.float32)
_LOG_MASS_RATIOS = np.log(MASS_RATIO_EDGES).astype(np.float32)


class Systems(NamedTuple):
    """Single stars and unresolved binaries at each knot. A companion is interpolated between two adjacent knots.

    Attributes
    ----------
    corners : (n_knots, n_features, WIDTH)
        The systems' features, which are the corners of the cells.
    log_masses : (padded n_knots,)
    lower_knots, fractions, log_mass_spans : (n_knots, WIDTH)
        The less massive of those knots; the fraction of the way to the other, which is negative below the first knot;
        and their difference in ln mass.
    flux_fractions, magnitude_spans : (n_knots, n_bands, WIDTH)
        The companion's fraction of the flux, and the two knots' difference in magnitude.
    low_gradient, high_gradient : (n_knots, n_features, WIDTH)
        The gradient in the corners as each cell's low edge in mass ratio, and, one lane early, as its high edge.
    """

    corners: FloatArray
    log_masses: FloatArray
    lower_knots: IntArray
    fractions: FloatArray
    log_mass_spans: FloatArray
    flux_fractions: FloatArray
    magnitude_spans: FloatArray
    low_gradient: FloatArray
    high_gradient: FloatArray


@compile_internal
def allocate_systems(knots: Knots, projection: FloatArray) -> Systems:
    count, (band_count, d) = len(knots.rows), projection.shape
    return Systems(
        np.zeros((count, d, WIDTH), np.float32),
        np.empty(count + WIDTH, np.float32),
        np.zeros((count, WIDTH), np.int32),
        np.zeros((count, WIDTH), np.float32),
        np.ones((count, WIDTH), np.float32),
        np.empty((count, band_count, WIDTH), np.float32),
        np.empty((count, band_count, WIDTH), np.float32),
        np.empty((count, d, WIDTH), np.float32),
        np.zeros((count + 1, d, WIDTH), np.float32),
    )


@compile_inline
def _locate_companions(first: int, count: int, rows: FloatArray, systems: Systems) -> None:
    log_masses = systems.log_masses
    for knot in range(np.uintp(count)):
        log_masses[knot] = rows[knot, VALUE, LOG_MASS]
    for knot in range(first, count):
        row = np.uintp(knot)
        for lane in range(1, WIDTH):
            log_mass = log_masses[row] + _LOG_MASS_RATIOS[lane - 1]
            previous = systems.lower_knots[np.uintp(knot - 1), lane] if knot > first else 0
            lower = simd.find_first_not_below(log_masses, previous + 1, log_mass) - 1
            lower_log_mass = simd.load_scalar(log_masses, lower)
            span = simd.load_scalar(log_masses, lower + 1) - lower_log_mass
            systems.lower_knots[row, lane], systems.log_mass_spans[row, lane] = lower, span
            systems.fractions[row, lane] = (log_mass - lower_log_mass) / span


@compile_internal
def add_companions(
    first: int, count: int, knots: Knots, projection: FloatArray, systems: Systems, with_gradient: bool
) -> None:
    """Fill `systems` for the knots from `first`. Companions below the first knot extrapolate the first segment.

    The flux fractions and magnitude spans need `with_gradient`.
    """
    magnitudes, (band_count, d) = knots.magnitudes, projection.shape
    stride, excesses, spans = MAGNITUDE_PLANES * magnitudes.shape[2], simd.allocate_scratch(), simd.allocate_scratch()
    _locate_companions(first, count, knots.rows, systems)
    for knot in range(first, count):
        for group in range(0, band_count, WIDTH):
            primary = simd.load_lanes(magnitudes, knot * stride + group)
            for lane in range(WIDTH):
                source = systems.lower_knots[np.uintp(knot), lane] * stride + group
                lower = simd.load_lanes(magnitudes, source)
                spans[lane] = simd.load_lanes(magnitudes, source + stride) - lower
                fraction = simd.load_scalar(systems.fractions, knot * WIDTH + lane)
                excesses[lane] = lower + fraction * spans[lane] - primary
            simd.transpose_lanes(excesses)
            for band in range(group, min(group + WIDTH, band_count)):
                simd.store_lanes(systems.flux_fractions, (knot * band_count + band) * WIDTH, excesses[band - group])
            if with_gradient:
                simd.transpose_lanes(spans)
                for band in range(group, min(group + WIDTH, band_count)):
                    simd.store_lanes(systems.magnitude_spans, (knot * band_count + band) * WIDTH, spans[band - group])
    # Separate passes, which reuse `flux_fractions`, keep the chains of dependent instructions short.
    for offset in range(first * band_count * WIDTH, count * band_count * WIDTH, WIDTH):
        flux_ratio = simd.exp(_LOG_FLUX_PER_MAG * simd.load_lanes(systems.flux_fractions, offset))
        simd.store_lanes(systems.flux_fractions, offset, simd.load_lanes(_HAS_COMPANION, 0) * flux_ratio)
    for knot in range(first, count):
        corners = get_pointer(systems.corners, knot * d * WIDTH)
        _clear_features(d, 0.0, corners)
        for band in range(band_count):
            offset = (knot * band_count + band) * WIDTH
            flux_ratio = simd.load_lanes(systems.flux_fractions, offset)
            brightening = simd.log(1.0 + flux_ratio) * (1 / _LOG_FLUX_PER_MAG)
            system = simd.load_scalar(magnitudes, knot * stride + band) + brightening
            _project_band(d, get_pointer(projection, band * d), system, corners)
            if with_gradient:
                simd.store_lanes(systems.flux_fractions, offset, flux_ratio / (1.0 + flux_ratio))


@compile_internal
def backpropagate_companions(first: int, count: int, knots: Knots, projection: FloatArray, systems: Systems) -> None:
    """Add the gradient in the corners to that in the knots' magnitudes and masses."""
    gradient, row_gradient, (band_count, d) = knots.magnitude_gradient, knots.row_gradient, projection.shape
    bands, corner_gradient, band_gradient = gradient.shape[1], simd.allocate_scratch(), simd.allocate_scratch()
    log_mass_gradient, is_single = np.empty(WIDTH, np.float32), 1.0 - simd.load_lanes(_HAS_COMPANION, 0)
    for knot in range(first, count):
        for feature in range(d):
            corner = (knot * d + feature) * WIDTH
            high = simd.load_lanes(systems.high_gradient, corner + d * WIDTH - 1)
            corner_gradient[feature] = simd.load_lanes(systems.low_gradient, corner) + high
        fraction_gradient = simd.broadcast_scalar(0.0)
        for group in range(0, band_count, WIDTH):
            for lane in range(WIDTH):
                band_gradient[lane] = simd.broadcast_scalar(0.0)
            for band in range(group, min(group + WIDTH, band_count)):
                system = _backpropagate_projection(d, get_pointer(projection, band * d), corner_gradient)
                offset = (knot * band_count + band) * WIDTH
                companion = system * simd.load_lanes(systems.flux_fractions, offset)
                fraction_gradient += companion * simd.load_lanes(systems.magnitude_spans, offset)
                # The single star has no companion, so its lane carries the primary's gradient.
                band_gradient[band - group] = companion + is_single * simd.reduce_sum(system - companion)
            simd.transpose_lanes(band_gradient)
            simd.accumulate_lanes(gradient, knot * bands + group, band_gradient[0])
            for lane in range(1, WIDTH):
                target = systems.lower_knots[np.uintp(knot), lane] * bands + group
                upper = simd.load_scalar(systems.fractions, knot * WIDTH + lane) * band_gradient[lane]
                simd.accumulate_lanes(gradient, target, band_gradient[lane] - upper)
                simd.accumulate_lanes(gradient, target + bands, upper)
        simd.store_lanes(
            log_mass_gradient, 0, fraction_gradient / simd.load_lanes(systems.log_mass_spans, knot * WIDTH)
        )
        row_gradient[np.uintp(knot), LOG_MASS] += simd.reduce_sum(simd.load_lanes(log_mass_gradient, 0))
        for lane in range(1, WIDTH):
            lower_knot, lane_gradient = np.uintp(systems.lower_knots[np.uintp(knot), lane]), log_mass_gradient[lane]
            upper_gradient = simd.load_scalar(systems.fractions, knot * WIDTH + lane) * lane_gradient
            row_gradient[lower_knot, LOG_MASS] -= lane_gradient - upper_gradient
            row_gradient[lower_knot + np.uintp(1), LOG_MASS] -= upper_gradient


@unroll_function
def _clear_features(d: int, zero: TracedLanes, features: TracedMemory) -> None:
    for feature in range(d):
        features[feature] = zero


@unroll_function
def _project_band(d: int, projection: TracedMemory, magnitude: TracedLanes, features: TracedMemory) -> None:
    for feature in range(d):
        features[feature] += projection.load_scalar(feature) * magnitude


@unroll_function
def _backpropagate_projection(d: int, projection: TracedMemory, gradient: TracedMemory) -> TracedLanes:
    return sum_terms([projection.load_scalar(feature) * gradient[feature] for feature in range(d)])
