"""Trilinear interpolation of a table in [M/H], log Teff and log g, at every point of a grid.

The cells and weights are cached across bands. scipy's interpolators locate them again for each band, which takes
several times as long.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.grids.grid import Grid


def interpolate_table(grid: Grid, axes: Sequence[FloatArray], table: FloatArray) -> FloatArray:
    """Interpolate `table` (n_mh, n_teff, n_logg, ...) to (n_points, ...). Points beyond `axes` are clamped to them."""
    indices, fractions = _locate_cells(grid.mh, axes[0])
    flat = table.reshape(len(table), -1)
    at_grid_mh = flat[indices] + fractions[:, None] * (flat[indices + 1] - flat[indices])
    at_grid_mh = at_grid_mh.reshape(-1, table[0, 0, 0].size).astype(np.float32)
    corners, weights = _compute_bilinear_weights(grid, tuple(axes[1]), tuple(axes[2]))
    return (weights[:, None] @ at_grid_mh.take(corners, axis=0)).reshape(-1, *table.shape[3:]).astype(float)


def _locate_cells(values: FloatArray, nodes: Sequence[float] | FloatArray) -> tuple[IntArray, FloatArray]:
    """Return the index of the node below each value, and the fraction of the interval to the next node."""
    positions = np.interp(values, nodes, np.arange(len(nodes)))
    indices = np.minimum(positions.astype(int), len(nodes) - 2)
    return indices, positions - indices


@lru_cache(maxsize=2)
def _compute_bilinear_weights(grid: Grid, log_teff: tuple, log_g: tuple) -> tuple[IntArray, FloatArray]:
    """Compute flat indices into a table (len(grid.mh), len(log_teff), len(log_g)), and weights, each (n_points, 4)."""
    mh_indices = np.repeat(np.arange(len(grid.mh)), np.diff(grid.starts[:: len(grid.logage)]))
    teff_indices, u = _locate_cells(grid.points["log_teff"].to_numpy(), log_teff)
    gravity_indices, v = _locate_cells(grid.points["log_g"].to_numpy(), log_g)
    first_corners = (mh_indices * len(log_teff) + teff_indices) * len(log_g) + gravity_indices
    weights = [(1 - u) * (1 - v), (1 - u) * v, u * (1 - v), u * v]
    return np.add.outer(first_corners, [0, 1, len(log_g), len(log_g) + 1]), np.stack(weights, 1, dtype=np.float32)
