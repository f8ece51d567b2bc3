"""The probability that one coeval population explains the stars, and not several of different ages.

The other explanations are mixtures of simple populations on a grid of age and A_V. Those share the fit's distance,
luminosity function and field stars, and have every other parameter at its prior's median.
"""

import numpy as np
from scipy.special import expit, logit, logsumexp

from clusterfit.arrays import FloatArray
from clusterfit.inference.fit_warnings import FitWarning, report_failure
from clusterfit.model.model import Model
from clusterfit.sampling.optimization import Mode

_SHARED_PREFIXES = ("distance_modulus", "mass_", "fade", "completeness", "faint_noise", "field_fraction")
_LOGAGES = np.arange(6.75, 10, 0.3)
# The grid is even in the square root of A_V, about the fit's. Each population's spread in A_V fills its cell.
_ROOT_STEP, _ROOT_OFFSETS, _MIN_ROOT, _SPREAD_PER_CELL = 0.2, np.arange(-3, 4), 0.3, 0.6
_SEGMENT_DENSITY = 0.5
_MIN_AGE_STEPS = 3  # between two populations; closer ones could be one young cluster's spread
# A population like the disc's: its possible mean log ages, and its widths in log age and in the root of A_V
_MIXED_LOGAGES, _MIXED_LOGAGE_SIGMA, _MIXED_ROOT_SIGMA = np.array([7.5, 8.25, 9.0]), 0.7, 0.35
_PRIOR_PROBABILITY, _MIN_PROBABILITY = 0.95, 0.01  # of a single population


def compute_single_population_probability(model: Model, modes: list[Mode]) -> float | None:
    """Compare the evidence at the highest mode with the mixtures'. Returns None if the age or A_V is fixed."""
    names, mode = model.space.names, max(modes, key=lambda mode: mode.log_prob)
    if not {"logage", "av"} <= set(names):
        return None
    is_own = np.array([not name.startswith(_SHARED_PREFIXES) for name in names])
    reference = np.where(is_own, model.space.prior_median, mode.point)
    roots = _ROOT_STEP * _ROOT_OFFSETS
    roots += max(np.sqrt(mode.point[names.index("av")]), _MIN_ROOT - roots[0])
    points = np.vstack([mode.point, _build_grid(model, reference, roots)])
    posterior = model.posterior.resample_segments(_SEGMENT_DENSITY)
    log_densities, weights = posterior.compute_pointwise(points), posterior.weights.astype(np.float32)
    densities = np.exp(log_densities[1:] - log_densities[0]).reshape(len(_LOGAGES), len(roots), -1)

    # Evidences are relative to the likelihood at the mode, so the fit's own is its Occam factor.
    scales = model.space.prior_scales[is_own]
    log_volume = -0.5 * np.linalg.slogdet(mode.precision[np.ix_(is_own, is_own)] * np.outer(scales, scales))[1]
    fitted = model.log_prior(mode.point) - model.log_prior(reference) + log_volume
    first, second = np.triu_indices(len(roots), 1)
    two_extinctions = _compute_log_likelihoods((densities[:, first] + densities[:, second]) / 2, weights)
    two_ages = [
        _compute_log_likelihoods((younger[:, None, None] + densities[index + _MIN_AGE_STEPS :]) / 2, weights)
        for index, younger in enumerate(densities[:-_MIN_AGE_STEPS])
    ]
    age_weights = _build_gaussian_weights(_LOGAGES, _MIXED_LOGAGES, _MIXED_LOGAGE_SIGMA)
    av_weights = _build_gaussian_weights(roots, roots[1:-1], _MIXED_ROOT_SIGMA)
    mixed = _compute_log_likelihoods(av_weights @ np.tensordot(age_weights, densities, 1), weights)
    single = np.logaddexp(fitted, _average_logs(two_extinctions))
    multiple = np.logaddexp(_average_logs(np.concatenate(two_ages)), _average_logs(mixed)) - np.log(2)
    return float(expit(logit(_PRIOR_PROBABILITY) + single - multiple))


def check_single_population(probability: float | None) -> list[FitWarning]:
    if probability is None or probability >= _MIN_PROBABILITY:
        return []
    message = (
        "Stars of different ages explain the colour-magnitude diagram better than one isochrone does. "
        "The catalog may hold unrelated stars or two clusters."
    )
    return [report_failure("multiple_populations", message)]


def _build_grid(model: Model, reference: FloatArray, roots: FloatArray) -> FloatArray:
    """Return the simple populations' points, (n_ages * n_roots, n_free). `roots` are square roots of A_V."""
    names, points = model.space.names, np.tile(reference, (len(_LOGAGES), len(roots), 1))
    points[..., names.index("logage")], points[..., names.index("av")] = _LOGAGES[:, None], roots**2
    if "av_spread" in names:  # sampled as its square root
        factors = scale.compute_factor(roots**2) if (scale := model.space["av_spread"].scale) else 1
        points[..., names.index("av_spread")] = np.sqrt(_SPREAD_PER_CELL * 2 * roots * _ROOT_STEP / factors)
    return points.reshape(-1, len(names)).clip(model.lower, model.upper)


def _build_gaussian_weights(nodes: FloatArray, means: FloatArray, sigma: float) -> FloatArray:
    weights = np.exp(-0.5 * ((nodes - means[:, None]) / sigma) ** 2)
    return weights / weights.sum(axis=1, keepdims=True)


def _compute_log_likelihoods(densities: FloatArray, weights: FloatArray) -> FloatArray:
    """Return one value for each mixture of `densities` (..., n_stars)."""
    return (np.log(densities) @ weights).ravel()


def _average_logs(log_values: FloatArray) -> float:
    return float(logsumexp(log_values) - np.log(len(log_values)))
