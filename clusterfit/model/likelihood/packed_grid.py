"""An isochrone grid in the kernel's layout, with the coordinate that divides each isochrone into segments."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.grids.bolometric import compute_absolute_magnitudes, compute_band_terms
from clusterfit.grids.grid import Grid
from clusterfit.grids.isochrone import compute_step_lengths
from clusterfit.kernel.interpolation import GridInterpolator, build_interpolator
from clusterfit.kernel.simd import WIDTH
from clusterfit.model.stellar_constraints import compute_grid_log_properties
from clusterfit.model.terms import age_spread, scatter, systematics
from clusterfit.preprocess.features import compute_colour_response

_MAX_SEGMENT_MAG, _MAX_SEGMENT_LOG_MASS = 0.3, 0.25
_MAX_SAGITTA = 0.006  # mag: how far a straight segment may deviate from the isochrone
_CURVATURE_BASELINE = 0.15  # mag
_GIANT_LOG_G, _GIANT_SEGMENT_COUNT = 3.0, 10
# The relative density of segments by log g. Luminous giants are rare and poorly modelled, so they get longer segments;
# but in a cluster with many giants those would ripple the likelihood as they slide past the stars.
_DENSITY_LOG_G = (1.0, 2.5, 3.6, 4.1)
_SEGMENT_DENSITY = (0.15, 0.35, 0.7, 1.0)
_RICH_SEGMENT_DENSITY = (0.7, 1.0, 1.0, 1.0)
_MIN_GAP_DENSITY = 0.45  # a gap with no stars, as before the clump, needs two knots for figures to break the curve
_CONSTRAINED_DENSITY = 1.5  # a factor where stars have measured masses: a default segment is wider than their errors
_RGB_TIP_LOG_L = 2.9  # every low-mass star exceeds it before the helium flash
# The horizontal branch fades out over these ranges of initial mass (solar masses) and log L.
_HORIZONTAL_BRANCH_MASSES, _HORIZONTAL_BRANCH_LOG_L = (0.87, 1.0), (1.9, 2.4)
_HORIZONTAL_BRANCH_PROFILE = 3.5  # its stars spread by about 0.2 mag in colour, which `cool_scatter` then fits


class PackedGrid(NamedTuple):
    """A grid whose rows have the columns of `knot_layout`.

    Attributes
    ----------
    knot_coordinates : (4, padded n_steps)
        At each corner of each step of the paths. It increases by 1 over a segment.
    segment_density : float
        A factor on the knot coordinates.
    constraint_column : int
        The first column of ln mass, radius and temperature.
    """

    interpolator: GridInterpolator
    knot_coordinates: FloatArray
    band_count: int
    max_knots: int
    constraint_column: int
    segment_density: float = 1.0


@lru_cache(maxsize=3)
def pack_grid(grid: Grid, bands: tuple[str, ...], has_constraints: bool, has_many_giants: bool) -> PackedGrid:
    """Pack `grid` for `bands`. Masses, radii and temperatures cost time, so they need `has_constraints`."""
    photometry = np.stack([compute_band_terms(grid, band) for band in bands], axis=-1)
    mass, log_teff, log_g = (grid.points[name].to_numpy() for name in ("initial_mass", "log_teff", "log_g"))
    branch = compute_horizontal_branch_weight(grid)
    profiles = [
        np.log(mass),
        scatter.compute_cool_profile(log_teff) + _HORIZONTAL_BRANCH_PROFILE * branch,
        scatter.compute_evolved_profile(log_g, mass),
        scatter.compute_late_dwarf_scatter(compute_absolute_magnitudes(grid, "G")),
    ]
    rates = age_spread.compute_age_rates(grid, photometry[:, 0], compute_colour_response(bands))
    shapes = systematics.evaluate_shapes(log_teff, log_g, branch)
    columns = [np.column_stack(profiles), rates, shapes, photometry.reshape(len(mass), -1)]
    constraint_column = sum(group.shape[1] for group in columns)
    columns += [compute_grid_log_properties(grid)] if has_constraints else []
    coordinates = _compute_knot_coordinates(grid, np.ascontiguousarray(photometry[:, 0]), np.log(mass), has_many_giants)
    coordinates *= _CONSTRAINED_DENSITY if has_constraints else 1
    interpolator = build_interpolator(grid.mh, grid.logage, columns, grid.paths, grid.path_starts)
    max_knots = int(coordinates.max()) + 3
    corners = coordinates.astype(np.float32)[np.pad(grid.paths, [(0, WIDTH), (0, 0)]).T]
    return PackedGrid(interpolator, np.ascontiguousarray(corners), len(bands), max_knots, constraint_column)


def compute_horizontal_branch_weight(grid: Grid) -> FloatArray:
    """Return, by grid point, 1 for the least massive helium-burning stars and 0 for others.

    Mass loss sets their colour. A grid assumes one rate, but real clusters and their stars differ in it.
    """
    log_l, isochrone = grid.points["log_l"], np.repeat(np.arange(len(grid.starts) - 1), np.diff(grid.starts))
    is_past_tip = log_l.groupby(isochrone).cummax().to_numpy() > _RGB_TIP_LOG_L
    mass_weight = np.interp(grid.points["initial_mass"], _HORIZONTAL_BRANCH_MASSES, [1, 0])
    return is_past_tip * mass_weight * np.interp(log_l, _HORIZONTAL_BRANCH_LOG_L, [1, 0])


def _compute_knot_coordinates(
    grid: Grid, magnitudes: FloatArray, log_mass: FloatArray, has_many_giants: bool
) -> FloatArray:
    """Return a coordinate along each isochrone that increases by 1 over a segment, and faster where it curves.

    It is interpolated like any other column, so the segments move smoothly with the parameters.
    """
    curve, sizes = magnitudes / np.sqrt(magnitudes.shape[1]), np.diff(grid.starts)
    first, last = np.repeat(grid.starts[:-1], sizes), np.repeat(grid.starts[1:] - 1, sizes)
    steps = np.r_[0, compute_step_lengths(curve)] + 1e-6
    arc = np.cumsum(steps)
    baseline = np.minimum(_CURVATURE_BASELINE, np.minimum(arc - arc[first], arc[last] - arc))
    neighbours = np.column_stack(
        [np.interp(arc - baseline, arc, x) + np.interp(arc + baseline, arc, x) for x in curve.T]
    )
    curvature = 2 * np.linalg.norm(neighbours - 2 * curve, axis=1) / _CURVATURE_BASELINE**2
    segments_per_mag = np.sqrt(_MAX_SEGMENT_MAG**-2 + curvature / (8 * _MAX_SAGITTA))
    density = np.interp(
        grid.points["log_g"], _DENSITY_LOG_G, _RICH_SEGMENT_DENSITY if has_many_giants else _SEGMENT_DENSITY
    )
    mass_steps = np.diff(log_mass, prepend=0).clip(0)
    density[mass_steps == 0] = density[mass_steps == 0].clip(_MIN_GAP_DENSITY)
    # The clump holds most giants, and a long segment that extended into it would smear them.
    giant_fractions = mass_steps * (grid.points["log_g"].to_numpy() < _GIANT_LOG_G)
    giant_fractions /= np.repeat(np.add.reduceat(giant_fractions, grid.starts[:-1]), sizes) + 1e-9
    giant_increments = _GIANT_SEGMENT_COUNT * (1 + has_many_giants) * giant_fractions
    increments = [steps * density * segments_per_mag, mass_steps / _MAX_SEGMENT_LOG_MASS, giant_increments]
    coordinates = np.cumsum(np.linalg.norm(increments, axis=0))
    return coordinates - coordinates[first]
