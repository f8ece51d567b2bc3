"""An isochrone at any metallicity, age, distance and extinction, by bilinear interpolation in a grid."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from clusterfit.arrays import FloatArray
from clusterfit.errors import InputError
from clusterfit.grids.bolometric import compute_band_terms
from clusterfit.grids.grid import Grid
from clusterfit.kernel.interpolation import GridInterpolator, build_interpolator, interpolate_rows
from clusterfit.photometry.bands import list_bands, parse_observable
from clusterfit.photometry.extinction import DEFAULT_RV, TERM_COUNT, extinction_basis

_NODE_TOLERANCE_DEX = 1e-3  # tabulated ages and metallicities are rounded


@lru_cache(maxsize=3)
def _build_band_interpolator(grid: Grid, bands: tuple[str, ...]) -> GridInterpolator:
    """Build an interpolator of ln(initial mass), log Teff, log L and log g, then each band's `compute_band_terms`."""
    theory = np.column_stack([np.log(grid.points["initial_mass"]), grid.points[["log_teff", "log_l", "log_g"]]])
    parts = [theory, *(compute_band_terms(grid, band) for band in bands)]
    return build_interpolator(grid.mh, grid.logage, parts, grid.paths, grid.path_starts)


def interpolate_columns(
    grid: Grid,
    observables: Sequence[str],
    mh: float,
    logage: float,
    modulus: float = 0.0,
    av: float = 0.0,
    rv: float = DEFAULT_RV,
) -> dict[str, FloatArray]:
    """Interpolate an isochrone between the four matched ones at the corners of its cell.

    Parameters
    ----------
    grid : Grid
    observables : sequence of str
        Bands and colours, in their standard spelling.
    mh : float
        [M/H], in dex.
    logage : float
        log10(age / yr).
    modulus : float
        The true distance modulus, in mag.
    av, rv : float
        A_V in mag, and R_V.

    Returns
    -------
    dict of str to ndarray
        `initial_mass` (solar masses, non-decreasing), `log_teff`, `log_l` and `log_g`, then each observable in mag.

    Raises
    ------
    InputError
        If `mh` or `logage` is outside the grid.
    """
    for label, value, nodes in (("[M/H]", mh, grid.mh), ("log age", logage, grid.logage)):
        if not nodes[0] - _NODE_TOLERANCE_DEX <= value <= nodes[-1] + _NODE_TOLERANCE_DEX:
            advice = f"Choose a value from {nodes[0]:g} to {nodes[-1]:g}."
            raise InputError(f"{label} = {value:g} is outside the grid {grid.name}. {advice}")
    bands = list_bands(observables)
    rows = interpolate_rows(_build_band_interpolator(grid, tuple(bands)), mh, logage)
    rows = rows[np.diff(rows, axis=0, prepend=np.inf).any(axis=1)]
    apparent = rows[:, 4:].reshape(len(rows), -1, 1 + TERM_COUNT) @ np.r_[1, extinction_basis(av, rv)] + modulus
    magnitudes = dict(zip(bands, apparent.T, strict=True))
    table: dict[str, Any] = {"initial_mass": np.exp(np.maximum.accumulate(rows[:, 0]))}
    table |= dict(zip(("log_teff", "log_l", "log_g"), rows[:, 1:4].T, strict=True))
    for name in observables:
        table[name] = sum(sign * magnitudes[band] for band, sign in parse_observable(name).items())
    return table


def interpolate_isochrone(grid: Grid, observables: Sequence[str], *arguments: float, **options: float) -> pd.DataFrame:
    """Return `interpolate_columns` as a table, which takes several times as long to build as the columns."""
    return pd.DataFrame(interpolate_columns(grid, observables, *arguments, **options))


def stack_bands(columns: Mapping[str, FloatArray], bands: Sequence[str]) -> FloatArray:
    """Return the magnitudes (n_points, n_bands)."""
    return np.column_stack([columns[band] for band in bands])
