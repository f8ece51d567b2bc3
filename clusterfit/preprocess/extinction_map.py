"""The part of the stars' differential extinction that is correlated on the sky.

Each star's displacement along the reddening vector is measured from the catalog's own ridge line (after Milone et al.
2012), so the map depends on no isochrone, and every grid and prior is judged on the same corrected stars.
"""

from dataclasses import dataclass, replace

import numpy as np

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.photometry.extinction import extinction_basis
from clusterfit.photometry.spectra import SPECTRA_AXES
from clusterfit.photometry.synthesis import compute_extinction_coefficients, compute_magnitudes
from clusterfit.preprocess.features import Features

_MIN_REFERENCE_PRIOR, _MIN_REFERENCE_COUNT, _MAX_REFERENCE_COUNT = 0.5, 40, 2000  # of the stars that define the map
_MIN_CORRECTED_PRIOR = 1e-3  # a star below it is not behind the cluster's dust
_RIDGE_HALF_WIDTH = 15  # stars on each side, of the running median that defines the ridge line
_MIN_RIDGE_SIGMA, _MAX_RESIDUAL_SIGMAS = 0.03, 2.5  # mag of A_V; larger residuals are binaries and field stars
_NEIGHBOUR_COUNTS = (3, 6, 12, 24)
_MIN_LOG_RATIO = 5.0  # of the map against no correlation
_MIN_MAP_SIGMA = 0.05  # mag of A_V; a weaker map is within the models' scatter
_REFERENCE_STAR = (0.0, 4.0, 4.5)  # [M/H], log Teff and log g
_REFERENCE_AVS = np.linspace(-2, 20, 45)  # the track starts bluer than any star
_VECTOR_ERROR = 0.02  # mag in each band, per magnitude of correction


@dataclass(frozen=True, eq=False)
class ExtinctionMap:
    """Each star's A_V minus the cluster's, as its neighbours predict it.

    Attributes
    ----------
    offsets : (n_stars,)
    sigma : float
        Their standard deviation among the members. Both are in mag, and 0 if the stars show no correlation.
    """

    offsets: FloatArray
    sigma: float = 0.0


def correct_extinction(
    features: Features, positions: FloatArray | None, priors: FloatArray | None
) -> tuple[Features, ExtinctionMap]:
    """Return the features without the correlated extinction, and its map. `positions` are (n_stars, 2)."""
    uncorrected = features, ExtinctionMap(np.zeros(len(features.values)))
    if positions is None:
        return uncorrected
    priors = np.isfinite(positions).all(axis=1) * (1 if priors is None else priors)
    reference = np.flatnonzero((priors > _MIN_REFERENCE_PRIOR) & features.has_main_colour)
    if len(reference) < _MIN_REFERENCE_COUNT:
        return uncorrected
    from scipy.spatial import KDTree  # imported here, since it is slow to import

    reference = reference[:: -(-len(reference) // _MAX_REFERENCE_COUNT)]
    track = _compute_reddening_track(features)
    residuals, weights = _measure_residuals(features.imputed[reference], track, features.main_colour)
    tree = KDTree(positions[reference])

    def find_neighbours(stars: IntArray, count: int) -> IntArray:
        """Return indices (n_stars, count) into `reference`, from the nearest. No star is its own neighbour."""
        nearest = tree.query(positions[stars], count + 1)[1]
        order = np.argsort(reference[nearest] == stars[:, None], axis=1, kind="stable")
        return np.take_along_axis(nearest, order[:, :count], axis=1)

    neighbours = find_neighbours(reference, _NEIGHBOUR_COUNTS[-1])
    fits = [_regress_on_neighbours(residuals, weights, neighbours[:, :count]) for count in _NEIGHBOUR_COUNTS]
    (log_ratio, slope), count = max(zip(fits, _NEIGHBOUR_COUNTS, strict=True))
    if log_ratio < _MIN_LOG_RATIO:
        return uncorrected
    offsets, stars = np.zeros(len(priors)), np.flatnonzero(priors > _MIN_CORRECTED_PRIOR)
    offsets[stars] = slope * _average_neighbours(residuals, weights, find_neighbours(stars, count))
    offsets[stars] -= np.median(offsets[reference])
    if (sigma := float(offsets[reference].std())) < _MIN_MAP_SIGMA:
        return uncorrected
    shifts = offsets[:, None] * _compute_extinction_vectors(features, track)
    errors = np.multiply.outer(offsets**2, features.build_covariance(0, 0, _VECTOR_ERROR))
    values, imputed = features.values - shifts, features.imputed - shifts
    corrected = replace(features, values=values, imputed=imputed, covariances=features.covariances + errors)
    return corrected, ExtinctionMap(offsets, sigma)


def _compute_reddening_track(features: Features) -> FloatArray:
    """Return a hot star's features at each of `_REFERENCE_AVS`. A broad band's extinction depends mostly on colour."""
    node = tuple(np.abs(axis - value).argmin() for axis, value in zip(SPECTRA_AXES, _REFERENCE_STAR, strict=True))
    basis, bands = extinction_basis(_REFERENCE_AVS), features.bands
    magnitudes = [compute_magnitudes(b)[node] + basis @ compute_extinction_coefficients(b)[node] for b in bands]
    return np.asarray(np.transpose(magnitudes) @ features.projection)


def _compute_extinction_vectors(features: Features, track: FloatArray) -> FloatArray:
    """Return each star's derivatives in A_V, (n_stars, n_features): the track's, at the same colour."""
    colours, vectors = features.imputed @ features.main_colour, np.gradient(track, _REFERENCE_AVS, axis=0)
    return np.column_stack([np.interp(colours, track @ features.main_colour, column) for column in vectors.T])


def _measure_residuals(values: FloatArray, track: FloatArray, colour: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each star's A_V relative to the ridge line, and the inverse variance of that among similar stars."""
    av, extinction = (np.interp(values @ colour, track @ colour, column) for column in (_REFERENCE_AVS, track[:, 0]))
    order = np.argsort(values[:, 0] - extinction)  # by a magnitude that extinction does not change
    windows = np.arange(len(av)).clip(_RIDGE_HALF_WIDTH, len(av) - _RIDGE_HALF_WIDTH - 1)[:, None]
    windows = order[windows + np.arange(-_RIDGE_HALF_WIDTH, _RIDGE_HALF_WIDTH + 1)][np.argsort(order)]
    residuals = av - np.median(av[windows], axis=1)
    sigmas = np.hypot(1.4826 * np.median(np.abs(residuals[windows]), axis=1), _MIN_RIDGE_SIGMA)
    return residuals.clip(-_MAX_RESIDUAL_SIGMAS * sigmas, _MAX_RESIDUAL_SIGMAS * sigmas), sigmas**-2


def _average_neighbours(residuals: FloatArray, weights: FloatArray, neighbours: IntArray) -> FloatArray:
    """Return the weighted mean of each row's `residuals`, with a taper from the nearest neighbour to the farthest."""
    tapered = weights[neighbours] * np.linspace(1, 0, neighbours.shape[1], endpoint=False)
    return np.asarray((tapered * residuals[neighbours]).sum(axis=1) / tapered.sum(axis=1))


def _regress_on_neighbours(residuals: FloatArray, weights: FloatArray, neighbours: IntArray) -> tuple[float, float]:
    """Return the log-likelihood ratio and the slope, from 0 to 1, of predicting `residuals` from their neighbours'."""
    means = _average_neighbours(residuals, weights, neighbours)
    means, residuals = (values - np.average(values, weights=weights) for values in (means, residuals))
    slope = np.clip((weights * means) @ residuals / (weights @ means**2 + 1e-12), 0, 1)
    variance_ratio = (weights @ (residuals - slope * means) ** 2 + 1e-12) / (weights @ residuals**2 + 1e-12)
    # Most pairs of neighbours predict each other, and so count twice.
    return float(-0.25 * len(residuals) * np.log(variance_ratio)), float(slope)
