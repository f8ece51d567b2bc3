"""Synthetic photometry: a band's magnitudes and extinction, from its passband and the model spectra.

Tables have shape (n_mh, n_teff, n_logg, ...), on the nodes of `spectra.SPECTRA_AXES`. A band's are cached, so do not
modify them.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.bundled import get_bundled_path
from clusterfit.cores import limit_blas_threads
from clusterfit.photometry.bands import BANDS
from clusterfit.photometry.extinction import DEFAULT_RV, MAX_AV, RV_RANGE, TERM_COUNT, extinction_basis
from clusterfit.photometry.passbands import get_passband, remove_leaks
from clusterfit.photometry.spectra import SPECTRA_AXES, compute_extinction_curve, load_model_spectra

OFFSET_STEP_MAG = 1e-4  # the quantization step of the stored offsets from a base band
_TABLE_SHAPE = tuple(len(axis) for axis in SPECTRA_AXES)
_FIT_AV_NODES = (0.5, 1, 2, 3, 5, 7, 10, 13, 17, MAX_AV)  # mag; densest at the low A_V of most clusters
_FIT_RV_NODES = (RV_RANGE[0], 2.7, DEFAULT_RV, 3.6, 4.4, RV_RANGE[1])  # densest at the R_V of most clusters
_MIN_AV_FOR_RELATIVE_ERROR = 1.5  # mag; the fit minimises absolute errors below it, and relative errors above it
_MIN_REFERENCE_WEIGHT = 0.05  # a reference band with less weight does not justify its computation
_MAX_REFERENCE_COUNT = 2  # one bluer and one redder


@limit_blas_threads()
def compute_ab_magnitudes(passband: FloatArray) -> FloatArray:
    """Tabulate the AB magnitude in `passband` minus the bolometric magnitude, up to a constant."""
    bins = np.flatnonzero(passband)
    return -2.5 * np.log10(passband[bins].astype(np.float32) @ load_model_spectra(bins)).reshape(_TABLE_SHAPE)


@cache
def compute_magnitudes(band: str) -> FloatArray:
    """Tabulate `compute_ab_magnitudes` in the magnitude system of `band`. Differences between bands are colours."""
    record = BANDS[band]
    ab = compute_ab_magnitudes(get_passband(band)) + (_load_offsets(band)[..., 0] if record.base_band else 0.0)
    return ab - (record.ab_minus_vega if record.zero_point == "Vega" else 0.0)


def _load_offsets(band: str) -> FloatArray:
    """Load `band` minus its base band, (n_mh, n_teff, n_logg, 1 + TERM_COUNT): AB magnitude, then extinction."""
    with np.load(get_bundled_path("isochrones", "gaia_dr4.npz")) as stored:
        return np.moveaxis(stored[band], 0, -1) * OFFSET_STEP_MAG


def integrate_extinction(passband: FloatArray, av: FloatArray, rv: FloatArray) -> FloatArray:
    """Integrate the extinction in mag, (n_pairs, n_mh, n_teff, n_logg), for each pair of `av` and `rv` (n_pairs,)."""
    passband = remove_leaks(passband)
    bins = np.flatnonzero(passband)
    extinction = av[:, None] * compute_extinction_curve(rv)[:, bins]
    min_extinction = extinction.min(axis=1, keepdims=True)  # factored out, because 60 mag would underflow
    throughputs = np.vstack([passband[bins], passband[bins] * 10 ** (-0.4 * (extinction - min_extinction))])
    flux = throughputs.astype(np.float32) @ load_model_spectra(bins)
    return (min_extinction - 2.5 * np.log10(flux[1:] / flux[0])).reshape(len(av), *_TABLE_SHAPE)


@cache
def compute_extinction_coefficients(band: str) -> FloatArray:
    """Tabulate the coefficients of `extinction_basis` in `band`, (n_mh, n_teff, n_logg, TERM_COUNT)."""
    coefficients = fit_extinction_coefficients(get_passband(band))
    return coefficients + _load_offsets(band)[..., 1:] if BANDS[band].base_band else coefficients


@limit_blas_threads()
def fit_extinction_coefficients(passband: FloatArray) -> FloatArray:
    """Fit `extinction_basis` to the integrated extinction in `passband`, by weighted least squares."""
    av, rv = (nodes.ravel() for nodes in np.meshgrid(_FIT_AV_NODES, _FIT_RV_NODES))
    weights = 1 / np.maximum(av, _MIN_AV_FOR_RELATIVE_ERROR)
    pseudoinverse = np.linalg.pinv(extinction_basis(av, rv) * weights[:, None]) * weights
    extinction = integrate_extinction(passband, av, rv).reshape(len(av), -1)
    return (pseudoinverse @ extinction).T.reshape(*_TABLE_SHAPE, TERM_COUNT)


def select_reference_bands(band: str, candidates: Sequence[str]) -> dict[str, float]:
    """Select the `candidates`, with weights that sum to 1, whose mean passband is closest to that of `band`.

    Synthetic colours are accurate only over a short wavelength baseline, so a band is computed relative to these.
    The distance is between cumulative passbands, so that it also ranks bands that do not overlap.

    The search over subsets is exhaustive. scipy's nnls would suffice, but importing it takes longer than computing
    a band.
    """
    residuals = np.cumsum([get_passband(name) - get_passband(band) for name in candidates], axis=1)
    gram, min_misfit, best_weights = residuals @ residuals.T, np.inf, {}
    for size in range(1, _MAX_REFERENCE_COUNT + 1):
        for subset in combinations(range(len(candidates)), size):
            solution = np.linalg.solve(gram[np.ix_(subset, subset)] + 1e-9 * np.eye(size), np.ones(size))
            misfit = 1 / solution.sum()
            weights = {candidates[index]: misfit * value for index, value in zip(subset, solution, strict=True)}
            if misfit < min_misfit and min(weights.values()) >= _MIN_REFERENCE_WEIGHT:
                min_misfit, best_weights = misfit, weights
    return best_weights
