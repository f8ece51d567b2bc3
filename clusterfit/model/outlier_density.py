"""The density of stars off the isochrone: a wide band about the sequence, on the catalog's colour-colour locus.

Such a star is usually an ordinary one of another age or distance, so its colours are as consistent as a member's. A
density that ignored this would reward any isochrone for passing through it. The widths and fractions are empirical.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.gaussian_mixture import GaussianMixture
from clusterfit.model.terms.scatter import MIN_BAND_SCATTER
from clusterfit.order_statistics import compute_weighted_quantiles
from clusterfit.preprocess.features import Features

_MAGNITUDE_NODE_COUNT, _MIN_MAGNITUDE_SPACING = 8, 0.3  # mag
_WIDTH_PER_SPACING = 0.6  # a chain of Gaussians of this relative width sums smoothly
_UNIFORM_FRACTION = 0.12  # of the stars, spread evenly in magnitude, so that no bright star decides a fit alone
_BAD_PHOTOMETRY_FRACTION, _BAD_PHOTOMETRY_SIGMA = 0.25, 0.06  # mag in each band
_EXTREME_FRACTION, _EXTREME_COLOUR_SIGMA, _EXTREME_BAND_SIGMA = 0.15, 1.2, 0.5  # stars on no locus; mag
_LOCUS_SPACING, _LOCUS_MARGIN, _MAX_LOCUS_NODES = 0.25, 0.5, 24  # mag in colour, between nodes and past the stars
_MIN_NEIGHBOURS = 12  # stars that determine the locus at a node
_ROBUST_STEPS, _ROBUST_CHI2 = 4, 4  # of the reweighted regression; the chi-squared at which a weight is a quarter
_MAX_TRAINING_STARS = 2000


class SequenceEnvelope(NamedTuple):
    """The shape of a density about the sequence.

    Attributes
    ----------
    fractions, colour_offsets, colour_sigmas : (2,)
        For stars near the sequence, and for distant reddened ones. The last two are in mag.
    """

    fractions: FloatArray
    colour_offsets: FloatArray
    colour_sigmas: FloatArray


OUTLIER_ENVELOPE = SequenceEnvelope(*np.array([[0.47, 0.53], [0.0, 0.5], [0.3, 0.6]]))


def fit_outlier_density(
    features: Features, values: FloatArray, weights: FloatArray, envelope: SequenceEnvelope = OUTLIER_ENVELOPE
) -> GaussianMixture:
    """Fit the density about the sequence of the weighted `values` (n_stars, n_features)."""
    colour_fractions, colour_offsets, colour_sigmas = envelope
    centres = np.linspace(values[:, 0].min(), values[:, 0].max(), _MAGNITUDE_NODE_COUNT)
    stride, spacing = len(values) // _MAX_TRAINING_STARS + 1, max(centres[1] - centres[0], _MIN_MAGNITUDE_SPACING)
    values, weights, width = values[::stride], weights[::stride], _WIDTH_PER_SPACING * spacing
    kernel = weights * np.exp(-2 * ((values[:, 0] - centres[:, None]) / spacing) ** 2) + 1e-12
    medians = np.array([[compute_weighted_quantiles(column, row, 0.5) for column in values.T] for row in kernel])
    medians[:, 0] = centres
    fractions = (1 - _UNIFORM_FRACTION) * kernel.sum(axis=1) / kernel.sum() + _UNIFORM_FRACTION / len(centres)
    colour = features.main_colour / (features.colour_vector @ features.main_colour)
    means, covariances = _fit_locus(features, values, values @ colour)
    offsets = (means @ colour - (medians @ colour)[:, None])[..., None] - colour_offsets
    node_weights = np.exp(-0.5 * (offsets / colour_sigmas) ** 2) @ (colour_fractions / colour_sigmas) + 1e-9
    ordinary = GaussianMixture(
        (fractions[:, None] * node_weights / node_weights.sum(axis=1, keepdims=True)).ravel(),
        (means + np.multiply.outer(centres, np.eye(values.shape[1])[0])[:, None]).reshape(-1, means.shape[1]),
        np.tile(covariances + features.build_covariance(width, 0, MIN_BAND_SCATTER), (len(centres), 1, 1)),
    )
    noisy = replace(ordinary, covariances=ordinary.covariances + features.build_covariance(0, 0, _BAD_PHOTOMETRY_SIGMA))
    extreme_covariance = features.build_covariance(width, _EXTREME_COLOUR_SIGMA, _EXTREME_BAND_SIGMA)
    extreme = GaussianMixture(fractions, medians, np.tile(extreme_covariance, (len(centres), 1, 1)))
    return ordinary.mix_with(noisy, _BAD_PHOTOMETRY_FRACTION).mix_with(extreme, _EXTREME_FRACTION)


def _fit_locus(features: Features, values: FloatArray, colours: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Fit the colour-colour locus by robust local regression, as Gaussians' means and covariances at magnitude 0."""
    low, high = colours.min() - _LOCUS_MARGIN, colours.max() + _LOCUS_MARGIN
    nodes, step = np.linspace(low, high, min(int((high - low) / _LOCUS_SPACING) + 2, _MAX_LOCUS_NODES), retstep=True)
    offsets, remainders = colours - nodes[:, None], values - np.outer(colours, features.colour_vector)
    remainders[:, 0] = 0
    bandwidths = np.sort(np.abs(offsets), axis=1)[:, :_MIN_NEIGHBOURS].max(axis=1, keepdims=True).clip(step)
    kernel = np.exp(-0.5 * (offsets / bandwidths) ** 2)
    design, weights = np.stack([np.ones_like(offsets), offsets], axis=1), kernel
    for _ in range(_ROBUST_STEPS):
        weighted = design * weights[:, None]
        lines = np.linalg.solve(weighted @ design.mT + np.diag([1e-9, 1e-3]), weighted @ remainders)
        residuals = remainders - design.mT @ lines
        covariances = (residuals.mT * weights[:, None]) @ residuals / weights.sum(axis=1)[:, None, None]
        scaled = residuals @ np.linalg.inv(covariances + features.build_covariance(1, 0, MIN_BAND_SCATTER))
        weights = kernel / (1 + (scaled * residuals).sum(axis=2) / _ROBUST_CHI2) ** 2
    tangents = _WIDTH_PER_SPACING * step * (features.colour_vector + lines[:, 1])
    return lines[:, 0] + np.outer(nodes, features.colour_vector), covariances + tangents[:, :, None] * tangents[:, None]
