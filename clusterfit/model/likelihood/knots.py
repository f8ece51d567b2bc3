"""The apparent isochrone, as single stars at the ends of its segments. SIMD lanes run over columns or bands."""

from typing import NamedTuple

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.kernel.jit import compile_inline, compile_internal
from clusterfit.kernel.simd import WIDTH
from clusterfit.kernel.simd.lanes import load_lanes, store_lanes
from clusterfit.model import knot_layout
from clusterfit.model.likelihood.layout import CORRECTIONS_OFFSET, view_parameters
from clusterfit.model.likelihood.packed_grid import PackedGrid
from clusterfit.model.terms import distance, extinction, isochrone, systematics
from clusterfit.model.terms.scatter import MAX_LATE_DWARF_SCATTER

# Real clusters continue below the grid's lowest mass, and must not favour the age that reaches faintest. So further
# segments extend the isochrone at a constant colour, with so much scatter that their colours carry no information.
EXTRAPOLATED_KNOT_COUNT, _EXTRAPOLATION_STEP_MAG = 5, 0.7
_MAG_PER_LOG_MASS = -5.0  # below the grid, for primaries and companions: that of young brown dwarfs


class Knots(NamedTuple):
    """The knots, and the log-likelihood's gradient in them, which the backward pass fills.

    Attributes
    ----------
    rows : (n_knots, knot_layout.ROW_PLANES, n_columns)
    magnitudes : (n_knots, knot_layout.MAGNITUDE_PLANES, padded bands)
        Apparent and corrected.
    path_coordinates : (padded n_steps,)
        The knot coordinate at each step of the grid's path.
    extinction_basis : (2, 3, n_basis)
    row_gradient : (n_knots, WIDTH)
        In the first columns of the rows.
    magnitude_gradient, extinction_vector_gradient : (n_knots, padded bands)
        In the magnitudes, and in their derivatives in A_V.
    """

    rows: FloatArray
    magnitudes: FloatArray
    path_coordinates: FloatArray
    extinction_basis: FloatArray
    row_gradient: FloatArray
    magnitude_gradient: FloatArray
    extinction_vector_gradient: FloatArray


@compile_internal
def allocate_knots(grid: PackedGrid, table: extinction.ExtinctionTable) -> Knots:
    count, bands = grid.max_knots + EXTRAPOLATED_KNOT_COUNT + 1, -(-grid.band_count // WIDTH) * WIDTH
    row_width = (grid.interpolator.rows.shape[1] // WIDTH + 2) * WIDTH  # aligned, and padded for a last vector load
    return Knots(
        np.zeros((count, knot_layout.ROW_PLANES, row_width), np.float32),
        np.empty((count, knot_layout.MAGNITUDE_PLANES, bands), np.float32),
        np.empty(grid.interpolator.max_path_length + 2 * WIDTH, np.float32),
        np.empty((2, 3, table.basis.shape[3]), np.float32),
        np.empty((count, WIDTH), np.float32),
        np.empty((count, bands), np.float32),
        np.empty((count, bands), np.float32),
    )


@compile_internal
def compute_knots(
    values: FloatArray, grid: PackedGrid, table: extinction.ExtinctionTable, knots: Knots, with_gradient: bool
) -> int:
    """Fill `knots` and return their count. The magnitudes' derivatives in [M/H] and age need `with_gradient`."""
    parameters, plane_count = view_parameters(values), knot_layout.ROW_PLANES if with_gradient else 1
    count = EXTRAPOLATED_KNOT_COUNT + isochrone.interpolate_knots(
        parameters, grid, knots.rows[EXTRAPOLATED_KNOT_COUNT:], knots.path_coordinates, with_gradient
    )
    _extrapolate_rows(grid.band_count, knots.rows)
    distance.initialize_magnitudes(parameters, knots, count, plane_count)
    systematics.add_corrections(values[CORRECTIONS_OFFSET:], knots, count, plane_count)
    extinction.interpolate_basis(parameters, table, knots.extinction_basis)
    extinction.add_reddened_magnitudes(knots, count, plane_count, grid.band_count)
    if with_gradient:
        knots.row_gradient[:count] = 0
        knots.magnitude_gradient[:count] = 0
        knots.extinction_vector_gradient[:count] = 0
    return count


@compile_internal
def backpropagate_knots(count: int, band_count: int, knots: Knots, value_gradient: FloatArray) -> None:
    """Add to `value_gradient` what the gradient in the knots implies."""
    gradient = view_parameters(value_gradient)
    extinction.backpropagate_extinction(knots, count, band_count, gradient)
    systematics.backpropagate_corrections(knots, count, value_gradient[CORRECTIONS_OFFSET:])
    distance.backpropagate_distance(knots, count, gradient)
    isochrone.backpropagate_isochrone(knots, count, band_count, gradient)


@compile_inline
def _extrapolate_rows(band_count: int, rows: FloatArray) -> None:
    size = rows.shape[1] * rows.shape[2]
    for knot in range(EXTRAPOLATED_KNOT_COUNT):
        shift = (EXTRAPOLATED_KNOT_COUNT - knot) * _EXTRAPOLATION_STEP_MAG
        for column in range(0, size, WIDTH):
            store_lanes(rows, knot * size + column, load_lanes(rows, EXTRAPOLATED_KNOT_COUNT * size + column))
        rows[knot, knot_layout.VALUE, knot_layout.LOG_MASS] += shift / _MAG_PER_LOG_MASS
        rows[knot, knot_layout.VALUE, knot_layout.LATE_DWARF_SCATTER] = MAX_LATE_DWARF_SCATTER
        rows[knot, knot_layout.D_MH, knot_layout.LATE_DWARF_SCATTER] = rows[
            knot, knot_layout.D_LOGAGE, knot_layout.LATE_DWARF_SCATTER
        ] = 0
        for band in range(band_count):
            rows[knot, knot_layout.VALUE, knot_layout.PHOTOMETRY + band] += shift
