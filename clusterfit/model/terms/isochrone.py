"""Metallicity and age, which select the isochrone from the grid."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.galaxy import SOLAR_GALACTOCENTRIC_RADIUS_PC, compute_galactic_coordinates
from clusterfit.kernel.deferred import import_lazily, mark_jitable
from clusterfit.kernel.simd import WIDTH
from clusterfit.model.knot_layout import D_LOGAGE, D_MH, MAGNITUDE_PLANES, PHOTOMETRY, ROW_PLANES
from clusterfit.model.label import Label
from clusterfit.model.parameters import Parameter, make_parameter
from clusterfit.model.priors import Parameterization, Prior, SystematicError
from clusterfit.model.term import PriorContext, Record, Term
from clusterfit.photometry.extinction import TERM_COUNT

simd = import_lazily("clusterfit.kernel.simd.lanes")
interpolation = import_lazily("clusterfit.kernel.interpolation")

# Their bounds and priors depend on the grid.
MH = make_parameter("mh", Label("Metallicity", "[M/H]", "[M/H]", "dex"), -math.inf, math.inf)
LOGAGE = make_parameter("logage", Label("Log age", "", "log age", "dex(yr)"), -math.inf, math.inf)
GRID_PARAMETERS = (MH.name, LOGAGE.name)

_MIN_LOGAGE, _MAX_LOGAGE = 6.3, 10.14  # of the default prior: emergence from the birth cloud, and the Universe's age
_LOGAGE_MEAN, _LOGAGE_SIGMA = 8.4, 1.0  # catalogued clusters peak at a few hundred Myr
# In dex. Overshooting sets every age scale, and rotation and mass transfer affect massive stars most.
LOGAGE_SYSTEMATIC_ERROR = SystematicError(nodes=(7.0, 7.6), sigmas=(0.11, 0.06))
# In dex. Helium, the element mixture and the mixing length all mimic metallicity.
MH_SYSTEMATIC_ERROR = SystematicError(nodes=(0.0,), sigmas=(0.13,))
# Spectroscopy of 200 open clusters: [M/H] falls by 0.06 dex/kpc out to 13 kpc, with an rms of 0.11 dex about that line
# and 0.16 dex about solar. The Student t scales below match those, with tails heavy enough for a globular cluster.
_MH_GRADIENT_PER_KPC, _MAX_GRADIENT_RADIUS_KPC = -0.06, 13.0
_MH_SCALE_ABOUT_GRADIENT, _MH_SCALE_ABOUT_SOLAR, _MH_DEGREES_OF_FREEDOM = 0.085, 0.12, 3
_METAL_POOR_GRID_MH = -0.5  # a grid that ends below it was chosen on purpose, and gets a uniform prior


def _convert_logage_to_myr(logage: FloatArray) -> FloatArray:
    return 10 ** (logage - 6)


def _convert_myr_to_logage(age_myr: FloatArray) -> FloatArray:
    return np.log10(age_myr) + 6


AGE_MYR = Parameterization("age_myr", _convert_logage_to_myr, _convert_myr_to_logage)


def predict_metallicity(ra: float, dec: float, distance_pc: float) -> float:
    """Return the mean [M/H] of open clusters at this position in the Galaxy."""
    radius_kpc = float(compute_galactic_coordinates(ra, dec, distance_pc)["R_GC"]) / 1000
    return _MH_GRADIENT_PER_KPC * (min(radius_kpc, _MAX_GRADIENT_RADIUS_KPC) - SOLAR_GALACTOCENTRIC_RADIUS_PC / 1000)


def _configure_parameters(context: PriorContext) -> list[Parameter]:
    grid, mh_prior = context.grid, [0.0, _MH_SCALE_ABOUT_SOLAR, _MH_DEGREES_OF_FREEDOM]
    if grid.mh[-1] < _METAL_POOR_GRID_MH:
        mh_prior = []
    elif context.position and context.distance_pc:
        mh_prior[:2] = round(predict_metallicity(*context.position, context.distance_pc), 2), _MH_SCALE_ABOUT_GRADIENT
    z = Parameterization("z", grid.convert_mh_to_z, grid.convert_z_to_mh)
    mh = make_parameter(MH.name, MH.label, grid.mh[0], grid.mh[-1], *mh_prior, alternative=z)
    logage = make_parameter(LOGAGE.name, LOGAGE.label, grid.logage[0], grid.logage[-1], alternative=AGE_MYR)
    if grid.logage[0] < _MAX_LOGAGE and grid.logage[-1] > _MIN_LOGAGE:
        bounds = max(grid.logage[0], _MIN_LOGAGE), min(grid.logage[-1], _MAX_LOGAGE)
        logage = replace(logage, prior=Prior(logage.parameterizations[0], *bounds, _LOGAGE_MEAN, _LOGAGE_SIGMA))
    return [
        replace(mh, systematic_error=MH_SYSTEMATIC_ERROR),
        replace(logage, systematic_error=LOGAGE_SYSTEMATIC_ERROR),
    ]


@mark_jitable
def interpolate_knots(
    parameters: Record, grid: Any, rows: FloatArray, path_coordinates: FloatArray, with_gradient: bool
) -> int:
    """Fill `rows` at each integer knot coordinate and at the isochrone's end, and return the knot count.

    Knots slide along the isochrone as it changes, which adds small ripples to the likelihood. The derivatives are taken
    at a fixed evolutionary point, so they follow the smooth surface under the ripples. They need
    `with_gradient`. `path_coordinates` is a workspace, two vectors longer than any path.
    """
    coordinates, stride = grid.knot_coordinates, rows.shape[2]
    table = grid.interpolator.rows
    first, last, x, y, mh_rate, age_rate = interpolation.locate_cell(
        grid.interpolator, parameters.mh, parameters.logage
    )
    for step in range(first, last + 1, WIDTH):
        values = grid.segment_density * _interpolate_coordinates(coordinates, step, x, y)
        simd.store_lanes(path_coordinates, step - first, values)
    count, length, step = math.ceil(simd.load_scalar(path_coordinates, last - first)), last - first, 1
    simd.store_lanes(path_coordinates, length + 1, simd.broadcast_scalar(np.inf))
    for knot in range(count + 1):
        step = min(simd.find_first_not_below(path_coordinates, step, knot), length)
        before, after = simd.load_scalar(path_coordinates, step - 1), simd.load_scalar(path_coordinates, step)
        fraction = min((np.float32(knot) - before) / (after - before + np.float32(1e-9)), np.float32(1))
        corners_before = interpolation.get_corner_offsets(grid.interpolator, first + step - 1)
        corners_after = interpolation.get_corner_offsets(grid.interpolator, first + step)
        for column in range(0, table.shape[1], WIDTH):
            a, a_dx, a_dy = interpolation.interpolate_lanes(table, corners_before, column, x, y)
            b, b_dx, b_dy = interpolation.interpolate_lanes(table, corners_after, column, x, y)
            offset = knot * ROW_PLANES * stride + column
            simd.store_lanes(rows, offset, a + fraction * (b - a))
            if with_gradient:
                simd.store_lanes(rows, offset + D_MH * stride, (a_dx + fraction * (b_dx - a_dx)) * mh_rate)
                simd.store_lanes(rows, offset + D_LOGAGE * stride, (a_dy + fraction * (b_dy - a_dy)) * age_rate)
    return count + 1


@mark_jitable
def _interpolate_coordinates(corners: FloatArray, step: int, mh_fraction: float, age_fraction: float) -> Any:
    """Interpolate the knot coordinate at `WIDTH` steps of the path, between their four `corners`."""
    stride = corners.shape[1]
    a, b = simd.load_lanes(corners, step), simd.load_lanes(corners, stride + step)
    c, d = simd.load_lanes(corners, 2 * stride + step), simd.load_lanes(corners, 3 * stride + step)
    low_mh, high_mh = a + age_fraction * (b - a), c + age_fraction * (d - c)
    return low_mh + mh_fraction * (high_mh - low_mh)


@mark_jitable
def backpropagate_isochrone(knots: Any, count: int, band_count: int, gradient: Record) -> None:
    """Add the derivatives in [M/H] and log age: through the knots' columns, magnitudes and extinction vectors."""
    rows, magnitudes, basis = knots.rows, knots.magnitudes, knots.extinction_basis
    width, bands = rows.shape[2], magnitudes.shape[2]
    mh, logage = simd.broadcast_scalar(0.0), simd.broadcast_scalar(0.0)
    for knot in range(count):
        row, row_gradient = knot * ROW_PLANES * width, simd.load_lanes(knots.row_gradient, knot * WIDTH)
        mh += row_gradient * simd.load_lanes(rows, row + D_MH * width)
        logage += row_gradient * simd.load_lanes(rows, row + D_LOGAGE * width)
        for band in range(0, bands, WIDTH):
            magnitude_gradient = simd.load_lanes(knots.magnitude_gradient, knot * bands + band)
            offset = knot * MAGNITUDE_PLANES * bands + band
            mh += magnitude_gradient * simd.load_lanes(magnitudes, offset + D_MH * bands)
            logage += magnitude_gradient * simd.load_lanes(magnitudes, offset + D_LOGAGE * bands)
            vector_gradient = simd.load_lanes(knots.extinction_vector_gradient, knot * bands + band)
            for k in range(TERM_COUNT):
                column = row + PHOTOMETRY + (k + 1) * band_count + band
                coefficient_gradient = vector_gradient * simd.load_scalar(basis, 3 * TERM_COUNT + k)
                mh += coefficient_gradient * simd.load_lanes(rows, column + D_MH * width)
                logage += coefficient_gradient * simd.load_lanes(rows, column + D_LOGAGE * width)
    gradient.mh += simd.reduce_sum(mh)
    gradient.logage += simd.reduce_sum(logage)


TERM = Term(
    parameters=(MH, LOGAGE),
    configure=_configure_parameters,
    derived_labels={"z": Label("Metal fraction", "Z", "$Z$"), "age_myr": Label("Age", "", "Age", "Myr")},
)
