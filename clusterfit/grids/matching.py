"""Match equivalent evolutionary points on neighbouring isochrones, by dynamic time warping.

Phase labels cannot do this: PARSEC's are not monotonic in mass at young ages, mark the hook differently on either side
of 3 Gyr, and are absent from other grids. Warping on the curves' local shape pairs hook with hook and loop with loop,
and lets a feature shrink to zero length. The scales and weights are empirical.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.grids.isochrone import compute_hr_coordinates, compute_step_lengths

_SHAPE_SCALES_MAG = (0.15, 0.5, 1.5)  # arc lengths of the secants, ahead and behind, that describe the local shape
_POSITION_WEIGHT, _MASS_WEIGHT, _LIFETIME_WEIGHT = 0.7, 1.0, 0.5  # relative to the shape features
_TEFF_SCALE = 2.0  # of the temperature axis, relative to the luminosity axis
_MAX_MASS_MARGIN = 1.002  # times the highest mass; keeps the logarithm of the remaining lifetime finite
_MH_WEIGHT_FLOOR, _MH_WEIGHT_WIDTH_DEX = 0.05, 0.3  # the metallicities of Galactic open clusters weigh most
_DIAGONAL_COST_FACTOR = 1 - 1e-9  # breaks ties in favour of the path with fewer points


def _compute_features(points: pd.DataFrame) -> FloatArray:
    """Compute (n_points, 1 + n_features): the arc length, which weights the mismatch, then the features to match."""
    hr_curve = compute_hr_coordinates(points) * [_TEFF_SCALE, 1]
    arc_length = np.r_[0, np.cumsum(compute_step_lengths(hr_curve))]
    mass = points["initial_mass"].to_numpy()
    secants = [
        (np.interp(arc_length + sign * scale, arc_length, coordinate) - coordinate) / scale
        for scale in _SHAPE_SCALES_MAG
        for sign in (-1, 1)
        for coordinate in hr_curve.T
    ]
    log_lifetime = np.log10(_MAX_MASS_MARGIN - mass / mass[-1])
    position = [*(_POSITION_WEIGHT * hr_curve.T), _MASS_WEIGHT * np.log(mass), _LIFETIME_WEIGHT * log_lifetime]
    return np.column_stack([arc_length, *position, *secants])


def match_grid(isochrones: list[list[pd.DataFrame]], mh: FloatArray) -> list[IntArray]:
    """Match `isochrones`, indexed by metallicity and then by age.

    Metallicities are matched first, and all of them then use one matching between ages. Cells therefore agree on their
    common edges, and the interpolated isochrone is continuous.

    Returns an array (n_path_points, n_mh, 2) for each interval in age: row indices on the younger and older isochrones.
    """
    mh_weights = _MH_WEIGHT_FLOOR + np.exp(-0.5 * (mh / _MH_WEIGHT_WIDTH_DEX) ** 2)
    by_age = []
    for same_age in zip(*isochrones, strict=True):
        features = [_compute_features(points) for points in same_age]
        rows = np.arange(len(features[0]))[:, None]
        for previous, following in pairwise(features):
            path = _find_warping_path(previous[rows[:, -1], None], following[:, None], np.ones(1))
            rows = np.column_stack([rows[path[:, 0]], path[:, 1]])
        by_age.append((rows, np.stack([f[r] for f, r in zip(features, rows.T, strict=True)], axis=1)))
    if len(by_age) == 1:
        return [np.stack([by_age[0][0]] * 2, axis=-1)]
    matches = []
    for (young_rows, young_features), (old_rows, old_features) in pairwise(by_age):
        path = _find_warping_path(young_features, old_features, mh_weights)
        matches.append(np.stack([young_rows[path[:, 0]], old_rows[path[:, 1]]], axis=-1))
    return matches


def _find_warping_path(first: FloatArray, second: FloatArray, weights: FloatArray) -> IntArray:
    """Find the monotonic pairing (n_pairs, 2) of two arrays (n_points, n_curves, 1 + n_features) with minimum cost.

    A step costs its arc length times the sum of the mismatches at its ends. Horizontal steps add up along a row, so
    the best column at which to enter the row is a running minimum.
    """
    a, b = ((x[..., 1:] * np.sqrt(weights)[:, None]).reshape(len(x), -1) for x in (first, second))
    mismatch = ((a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T).clip(0)
    steps_a, steps_b = np.diff(first[..., 0] @ weights)[:, None], np.diff(second[..., 0] @ weights)
    vertical_costs = steps_a * (mismatch[1:] + mismatch[:-1])
    diagonal_costs = (steps_a + steps_b) * (mismatch[1:, 1:] + mismatch[:-1, :-1])
    horizontal_sums = np.pad(np.cumsum(steps_b * (mismatch[:, 1:] + mismatch[:, :-1]), axis=1), [(0, 0), (1, 0)])
    is_diagonal, is_horizontal = np.zeros((2, *mismatch.shape), bool)
    is_horizontal[0] = True
    total_costs = horizontal_sums[0]
    for i in range(1, len(a)):
        entry_costs = total_costs + vertical_costs[i - 1]
        diagonal_entry_costs = (total_costs[:-1] + diagonal_costs[i - 1]) * _DIAGONAL_COST_FACTOR
        is_diagonal[i, 1:] = diagonal_entry_costs <= entry_costs[1:]
        np.minimum(entry_costs[1:], diagonal_entry_costs, out=entry_costs[1:])
        entry_costs -= horizontal_sums[i]
        min_entry_costs = np.minimum.accumulate(entry_costs)
        is_horizontal[i] = min_entry_costs < entry_costs
        total_costs = min_entry_costs + horizontal_sums[i]
    path = [(len(a) - 1, len(b) - 1)]
    while any(path[-1]):
        i, j = path[-1]
        path.append((i, j - 1) if is_horizontal[i, j] else (i - 1, j - 1) if is_diagonal[i, j] else (i - 1, j))
    return np.array(path[::-1])
