"""Passbands: the fraction of a flat-spectrum source's detected photons in each wavelength bin.

A passband has shape (n_bins,), on `spectra.WAVELENGTHS_UM`, and sums to 1.
"""

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.photometry.bands import BANDS
from clusterfit.photometry.spectra import WAVELENGTHS_UM, bin_curve, load_bundled_curve

_MIN_RELATIVE_RESPONSE = 1e-5  # of the peak; lower values in published curves are padding
_MIN_LOBE_RESPONSE = 1e-3  # of the peak; lower values separate a curve's lobes (empirical)
_MAX_LEAK_FRACTION = 0.01  # of the photons; a lobe with fewer is a leak (empirical)

REGISTERED_PASSBANDS: dict[str, FloatArray] = {}  # of the user-defined bands, by name


def get_passband(band: str) -> FloatArray:
    """Return the passband of `band`, or that of its base band if it has no curve."""
    if band in REGISTERED_PASSBANDS:
        return REGISTERED_PASSBANDS[band]
    return load_bundled_curve(BANDS[band].base_band or band)


def build_passband(wavelength_um: FloatArray, response: FloatArray) -> FloatArray:
    """Bin and normalize a `response` per photon. The result is NaN if no bin samples the curve."""
    weights = bin_curve(wavelength_um, response)
    weights[weights < _MIN_RELATIVE_RESPONSE * weights.max()] = 0
    with np.errstate(invalid="ignore"):
        return weights / weights.sum()


def remove_leaks(passband: FloatArray) -> FloatArray:
    """Remove the leaks from `passband`, and normalize it again.

    At high extinction a red leak would dominate a blue band, whose stars are by then too faint to detect.
    """
    is_gap = passband < _MIN_LOBE_RESPONSE * passband.max()
    lobe_indices = np.cumsum(is_gap)
    weights = passband * ~is_gap * (np.bincount(lobe_indices, passband)[lobe_indices] > _MAX_LEAK_FRACTION)
    return weights / weights.sum()


def compute_pivot_wavelength(passband: FloatArray) -> float:
    """Compute the pivot wavelength without leaks, in micron."""
    return float(np.sqrt(remove_leaks(passband) @ WAVELENGTHS_UM**2))


def compute_ab_minus_vega(passband: FloatArray) -> float:
    """Compute Vega's AB magnitude."""
    return float(-2.5 * np.log10(passband @ load_bundled_curve("vega")))
