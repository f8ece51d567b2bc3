"""Shift PARSEC isochrones with magnitudes to a metallicity that only a grid without magnitudes covers.

That grid undersamples hooks and loops, so it supplies only the smoothed difference between the two metallicities.
The shape remains that of the fully sampled isochrone.
"""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d, median_filter

from clusterfit.grids.bolometric import compute_absolute_magnitudes
from clusterfit.grids.grid import Grid, compute_parsec_z
from clusterfit.grids.isochrone import (
    THEORY_COLUMNS,
    Isochrone,
    compute_hr_coordinates,
    compute_step_lengths,
    resample_isochrone,
)
from clusterfit.grids.matching import match_grid
from clusterfit.kernel.interpolation import build_interpolator, interpolate_rows

_ARC_STEP_MAG = 0.05
_MEDIAN_STEPS, _SMOOTHING_STEPS = 21, 6  # about 1 mag and 0.3 mag of arc: longer than a hook
_SMOOTHING_LN_MASS = 0.1  # the width of the Gaussian filter on the change in mass (empirical)


def shift_metallicity(start: Isochrone, mh: float, theory: Grid) -> Isochrone:
    """Apply to `start` the change that `theory` shows at its age, from its metallicity to `mh`."""
    points = resample_isochrone(start.points)
    interpolator = build_interpolator(
        theory.mh, theory.logage, [theory.points[THEORY_COLUMNS].to_numpy()], theory.paths, theory.path_starts
    )
    # Both lie in one cell of the grid, so their rows are equivalent points
    before, after = (
        pd.DataFrame(interpolate_rows(interpolator, x, start.logage)[:, : len(THEORY_COLUMNS)], columns=THEORY_COLUMNS)
        for x in (start.mh + 1e-6, mh - 1e-6)
    )
    before["initial_mass"] = before["initial_mass"].cummax()
    rows, theory_rows = match_grid([[points], [before]], np.zeros(2))[0][..., 0].T
    arc = np.r_[0, np.cumsum(compute_step_lengths(compute_hr_coordinates(points)))]
    shifted = points.copy()
    for name in ("log_teff", "log_l", "log_g"):
        shifted[name] += _smooth_along_arc(arc, arc[rows], (after[name] - before[name]).to_numpy()[theory_rows])
    # The shift depends only on mass, to preserve the giants' small mass steps, which determine their numbers.
    ln_mass = np.log(points["initial_mass"].to_numpy())
    shift = np.log(after["initial_mass"] / before["initial_mass"]).to_numpy()
    mass_nodes = np.linspace(ln_mass[0], ln_mass[-1], 200)
    shift = np.interp(mass_nodes, np.log(before["initial_mass"]), shift)
    shift = gaussian_filter1d(shift, _SMOOTHING_LN_MASS / (mass_nodes[1] - mass_nodes[0]), mode="nearest")
    shifted["initial_mass"] = np.maximum.accumulate(np.exp(ln_mass + np.interp(ln_mass, mass_nodes, shift)))
    for band in points.columns.drop(THEORY_COLUMNS):
        shifted[band] += _compute_magnitudes(shifted, mh, band) - _compute_magnitudes(points, start.mh, band)
    return Isochrone(mh, float(compute_parsec_z(mh)), start.logage, shifted)


def _smooth_along_arc(arc: np.ndarray, sample_arc: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Smooth `change`, sampled at the arc lengths `sample_arc`, and interpolate it to `arc`."""
    arc_nodes = np.arange(0, arc[-1] + _ARC_STEP_MAG, _ARC_STEP_MAG)
    filtered = median_filter(np.interp(arc_nodes, sample_arc, change), _MEDIAN_STEPS, mode="nearest")
    return np.interp(arc, arc_nodes, gaussian_filter1d(filtered, _SMOOTHING_STEPS, mode="nearest"))


def _compute_magnitudes(points: pd.DataFrame, mh: float, band: str) -> np.ndarray:
    """Compute absolute magnitudes from the bolometric corrections, ignoring those in `points`."""
    return compute_absolute_magnitudes(Grid.from_stars(points[THEORY_COLUMNS], mh), band)
