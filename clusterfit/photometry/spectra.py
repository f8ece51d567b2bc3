"""The bundled model spectra, Vega's spectrum and the extinction curve, on common wavelength bins.

`SPECTRA_AXES` holds the models' nodes in [M/H], log Teff and log g. The temperatures are densest where colours change
fastest.
"""

from functools import cache

import numpy as np

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.bundled import get_bundled_path

_BIN_WIDTH_DEX = 0.003  # as in the source spectra: a resolving power of 145
WAVELENGTHS_UM = 0.0913 * 10 ** (_BIN_WIDTH_DEX * np.arange(46, 781))  # the source's bin centres, 0.125 to 20 micron
FLUX_STEP_DEX = 1e-3  # the quantization step of the stored spectra, as in the source
_SAMPLES_PER_BIN = 20  # of the midpoint rule (empirical)
SPECTRA_AXES = (
    np.arange(-2.5, 0.6, 0.5),
    np.log10(np.r_[2300:4000:200, 4000:10000:250, 10000:16000:1000, 16000:21000:2000, 25000:51000:5000]),
    np.arange(0.0, 5.6, 0.5),
)


def bin_curve(wavelength_um: FloatArray, values: FloatArray) -> FloatArray:
    """Average a curve over each bin, (n_bins,). It is linear between its points, and zero beyond them."""
    sample_offsets = (np.arange(_SAMPLES_PER_BIN) + 0.5) / _SAMPLES_PER_BIN - 0.5
    samples = np.outer(WAVELENGTHS_UM, 10 ** (_BIN_WIDTH_DEX * sample_offsets))
    order = np.argsort(wavelength_um, kind="stable")
    return np.interp(samples, wavelength_um[order], values[order], left=0, right=0).mean(axis=1)


def load_model_spectra(bin_indices: IntArray) -> FloatArray:
    """Load the surface F_nu / Teff^4 in arbitrary units, (len(bin_indices), n_models).

    The file is uncompressed and memory-mapped, so that a band reads only its own bins.
    """
    stored = np.load(get_bundled_path("isochrones", "spectra.npy"), mmap_mode="r")
    return np.exp(stored[bin_indices].reshape(len(bin_indices), -1) * np.float32(FLUX_STEP_DEX * np.log(10)))


@cache
def load_bundled_curve(name: str) -> FloatArray:
    """Load a band's passband, "vega" (F_nu over AB's), or the extinction curve's "intercept" or "slope", (n_bins,)."""
    with np.load(get_bundled_path("isochrones", "curves.npz")) as stored:
        return stored[name].astype(float)


def compute_extinction_curve(rv: FloatArray) -> FloatArray:
    """Compute A(lambda) / A_V of Gordon et al. 2023, (..., n_bins). It is linear in 1 / `rv`."""
    return load_bundled_curve("intercept") + load_bundled_curve("slope") / rv[..., None]
