"""Absolute magnitudes and extinction coefficients of a grid's points, in any band."""

from functools import cache, lru_cache

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.bundled import get_bundled_path
from clusterfit.grids.grid import Grid
from clusterfit.grids.lookup import interpolate_table
from clusterfit.photometry.spectra import SPECTRA_AXES
from clusterfit.photometry.synthesis import compute_extinction_coefficients, compute_magnitudes, select_reference_bands

CORRECTION_STEP_MAG = 1e-3  # the quantization step of the stored bolometric corrections
_SOLAR_BOLOMETRIC_MAGNITUDE = 4.74  # IAU 2015 B2, which MIST's corrections assume
_REFERENCE_BANDS = ("G", "BP", "RP", "J", "H", "Ks", "u_sdss", "g_sdss", "r_sdss", "i_sdss", "z_sdss")
TABULATED_BANDS = (*_REFERENCE_BANDS, *"UBVRI", *(f"{name}_ps1" for name in "grizy"))  # in MIST's corrections


@lru_cache(maxsize=16)
def compute_band_terms(grid: Grid, band: str) -> FloatArray:
    """Compute the absolute magnitude and the extinction coefficients of each point of a grid.

    Parameters
    ----------
    grid : Grid
    band : str
        A registered band.

    Returns
    -------
    ndarray of float32, shape (n_points, 1 + TERM_COUNT)
        The absolute magnitude, then the coefficients of `extinction_basis`. The array is cached, so do not modify it.
    """
    coefficients = interpolate_table(grid, SPECTRA_AXES, compute_extinction_coefficients(band))
    return np.hstack([compute_absolute_magnitudes(grid, band)[:, None], coefficients], dtype=np.float32)


def compute_absolute_magnitudes(grid: Grid, band: str) -> FloatArray:
    """Return magnitudes (n_points,) from the grid, or else from MIST's corrections, or else from the model spectra."""
    if band in grid.bands:
        return grid.points[band].to_numpy()
    if band in TABULATED_BANDS:
        bolometric = _SOLAR_BOLOMETRIC_MAGNITUDE - 2.5 * grid.points["log_l"].to_numpy()
        return bolometric - interpolate_table(grid, *_load_bolometric_corrections(band))
    return synthesize_magnitudes(grid, band)


def synthesize_magnitudes(grid: Grid, band: str) -> FloatArray:
    """Compute magnitudes (n_points,) as those in the nearest reference bands plus a synthetic colour.

    UBVRI are not reference bands, because grids disagree by 0.03 mag on Vega's magnitude in them.
    """
    references = select_reference_bands(band, _REFERENCE_BANDS).items()
    colour = compute_magnitudes(band) - sum(weight * compute_magnitudes(name) for name, weight in references)
    reference_magnitudes = sum(weight * compute_absolute_magnitudes(grid, name) for name, weight in references)
    return interpolate_table(grid, SPECTRA_AXES, colour) + reference_magnitudes


@cache
def _load_bolometric_corrections(band: str) -> tuple[list[FloatArray], FloatArray]:
    """Load the axes ([Fe/H], log Teff, log g), and the bolometric correction at each node in mag."""
    with np.load(get_bundled_path("isochrones", "bolometric_corrections.npz")) as stored:
        return [stored[axis] for axis in ("mh", "log_teff", "log_g")], stored[band] * CORRECTION_STEP_MAG
