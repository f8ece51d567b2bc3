"""The field stars' density in the features: a mixture of broad Gaussians."""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from clusterfit.arrays import FloatArray
from clusterfit.gaussian_mixture import GaussianMixture
from clusterfit.model.outlier_density import SequenceEnvelope, fit_outlier_density
from clusterfit.preprocess.features import Features

_STARS_PER_COMPONENT, _MAX_COMPONENTS = 60, 24
_MAX_TRAINING_STARS, _MIN_TRAINING_WEIGHT = 5000, 1e-4  # more stars, or lighter ones, would only cost time
# Field stars lie at all distances, so they form no thin sequence. These floors on a component's width keep the density
# from absorbing the cluster's sequence through the members among its training stars.
_MIN_MAGNITUDE_WIDTH, _MIN_BAND_WIDTH = 0.4, 0.02  # mag
_MIN_COLOUR_WIDTH = 0.2  # as a fraction of the standard deviation of all colours
CONTROL_FIELD_WIDTH = 0.35  # a factor on the last two for a control field, which has no members
_MIN_NARROW_COMPONENTS = 3  # enough to follow a curved sequence
_MIN_BROAD_WEIGHT = 0.02  # of the outliers' density, which keeps the field's positive everywhere
_UNCORRECTED_FRACTION = 0.15  # of each weight in decontamination, so that no part of the diagram is left with no field
_DECONTAMINATION_STEPS, _EM_STEPS, _PSEUDOCOUNT = 40, 25, 2.0
# Fainter stars have larger astrometric errors, so more field stars pass a member list's selection. The growth (e-folds
# per mag, relative to the listed stars) and the envelope are near the maximum likelihood of 90 Gaia lists.
_CONTAMINATION_GROWTH = 0.7
_CONTAMINANT_ENVELOPE = SequenceEnvelope(*np.array([[0.6, 0.4], [0.0, 0.55], [0.2, 0.6]]))


def fit_contaminant_density(features: Features, priors: FloatArray) -> GaussianMixture:
    """Return the density of the field stars in a member list whose stars have the membership `priors`."""
    magnitudes = features.imputed[:, 0]
    weights = (1 - priors + _MIN_BROAD_WEIGHT) * np.exp(_CONTAMINATION_GROWTH * (magnitudes - magnitudes.max()))
    return fit_outlier_density(features, features.imputed, weights / weights.mean(), _CONTAMINANT_ENVELOPE)


def fit_field_density(
    features: Features,
    values: FloatArray,
    weights: FloatArray,
    width_factor: float = 1.0,
    min_components: int = 0,
    broad: GaussianMixture | None = None,
) -> GaussianMixture:
    """Fit the weighted `values` (n_stars, n_features). If they are few, `broad` or the outliers' is mixed in."""
    stride, is_used = int(weights.sum() // _MAX_TRAINING_STARS) + 1, weights > _MIN_TRAINING_WEIGHT
    broad = broad or fit_outlier_density(features, values, weights + _MIN_BROAD_WEIGHT)
    values, weights = values[is_used][::stride], weights[is_used][::stride]
    if not (count := int(np.clip(weights.sum() / _STARS_PER_COMPONENT, min_components, _MAX_COMPONENTS))):
        return broad
    colour = features.main_colour
    colour_sigma = np.ptp(np.quantile(values @ colour, [0.16, 0.84])) / 2 / (features.colour_vector @ colour)
    colour_width, band_width = width_factor * _MIN_COLOUR_WIDTH * colour_sigma, width_factor * _MIN_BAND_WIDTH
    floor = features.build_covariance(_MIN_MAGNITUDE_WIDTH, colour_width, band_width)
    covariance = np.cov(values.T, aweights=weights) + floor
    # The components start at real stars, spread through the magnitudes and more densely at the bright end.
    ranks = np.searchsorted(np.cumsum(weights), weights.sum() * ((np.arange(count) + 0.5) / count) ** 1.5)
    initial = GaussianMixture(np.full(count, 1 / count), values[ranks], np.tile(covariance / count**0.7, (count, 1, 1)))
    fitted = initial.refit_to_points(values, weights, _EM_STEPS, _PSEUDOCOUNT, floor)
    return fitted.mix_with(broad, _MIN_BROAD_WEIGHT + _STARS_PER_COMPONENT / (weights.sum() + 2 * _STARS_PER_COMPONENT))


def decontaminate_field(field: GaussianMixture, values: FloatArray, priors: FloatArray) -> GaussianMixture:
    """Reduce each component's weight by its fraction of members, which the stars' membership `priors` reveal.

    A cluster's outer stars individually look like field stars, and would otherwise put its upper sequence in the field.
    """
    stride = len(values) // (2 * _MAX_TRAINING_STARS) + 1
    responsibilities = field.compute_responsibilities(values[::stride])
    responsibilities[responsibilities < 1e-20] = 0  # denormal products are slow
    odds = np.exp(logit(priors[::stride].clip(1e-9, 1 - 1e-9)) - logit(priors.mean()))
    counts, member_fractions = responsibilities.sum(axis=1), np.full((len(field), 1), priors.mean())
    for _ in range(_DECONTAMINATION_STEPS):
        posteriors = member_fractions * odds / (member_fractions * odds + 1 - member_fractions)
        member_counts = (responsibilities * posteriors).sum(axis=1)
        member_fractions = ((member_counts + _PSEUDOCOUNT * priors.mean()) / (counts + _PSEUDOCOUNT))[:, None]
    weights = (counts + 1) * (1 - member_fractions[:, 0])
    return replace(
        field, weights=(1 - _UNCORRECTED_FRACTION) * weights / weights.sum() + _UNCORRECTED_FRACTION * field.weights
    )


def compute_narrow_field_log_ratio(features: Features, weights: FloatArray) -> float:
    """Return the log-likelihood that narrower components would add if every star were a field star.

    An isochrone can add about as much by lying along the field's blue edge.
    """
    values, ones = features.imputed, np.ones(len(features.imputed))
    broad = fit_field_density(features, values, ones)
    narrow = fit_field_density(features, values, ones, CONTROL_FIELD_WIDTH, _MIN_NARROW_COMPONENTS)
    return float(weights @ (narrow.compute_log_density(values) - broad.compute_log_density(values)))
