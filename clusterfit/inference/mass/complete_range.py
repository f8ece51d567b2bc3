"""The range of magnitude in which a catalog is taken to be complete, and its stars to be unevolved."""

import numpy as np
from scipy.special import expit, softmax

from clusterfit.arrays import FloatArray
from clusterfit.inference.mass.luminosity_function import PredictedCounts, StarCounts, Systems, divide_magnitudes
from clusterfit.model.terms.mass_function import MASS_SLOPE, MASS_TURNOVER
from clusterfit.order_statistics import compute_weighted_quantiles

MIN_COMPLETENESS = 0.95
_MAX_MASS_FRACTION = 0.9  # of the most massive surviving star; above it the numbers depend on the age
_MIN_MEMBERS = 8.0  # for a limit to be applied; with fewer inside it, the range is too short to normalize a model
_BIN_WIDTH_MAG = 0.2
# The completeness is logistic in magnitude. These are its trial scales (mag), and the number of trial midpoints.
_ROLL_OFF_SCALES, _MAX_SHARP_SCALE, _MIDPOINT_COUNT = np.array([0.08, 0.14, 0.22, 0.34, 0.5]), 0.25, 28
_MAX_MIDPOINT_EXCESS_MAG = 1.0  # past the faintest star; a catalog with a sharp limit is complete up to it
_SHARP_LIMIT_PRIOR = 0.5  # the probability that there is no roll-off
_MAX_EFFECTIVE_MEMBERS = 2000.0  # more would mistake the errors of the mass-luminosity relation for incompleteness
_NEWTON_STEPS, _MAX_NEWTON_STEP = 4, 1.5
_PRIOR_MEANS, _PRIOR_SIGMAS = np.transpose([(p.prior.mean, p.prior.sigma) for p in (MASS_SLOPE, MASS_TURNOVER)])


def find_complete_range(
    systems: Systems, magnitudes: FloatArray, p_member: FloatArray, has_sharp_limit: bool
) -> tuple[float, float]:
    """Return the range's bright and faint limits, in the first band.

    Parameters
    ----------
    systems : Systems
        At the best fit.
    magnitudes, p_member : (n_stars,)
    has_sharp_limit : bool
        Whether the user declared that only the last few tenths of a magnitude may be incomplete.
    """
    population = systems.population
    # Given the brightest member, the others are a fair sample of fainter stars, wherever the catalog was cut.
    bright = float(compute_weighted_quantiles(magnitudes, p_member, min(0.5 / (p_member.sum() + 1e-9), 0.5))) + 1e-6
    limits = bright, max(float(magnitudes.max()), bright + _BIN_WIDTH_MAG)

    def narrow_limits(bright_limit: float = -np.inf, faint_limit: float = np.inf) -> tuple[float, float]:
        low, high = max(limits[0], float(bright_limit)), min(limits[1], float(faint_limit))
        return (low, high) if p_member @ ((magnitudes > low) & (magnitudes <= high)) >= _MIN_MEMBERS else limits

    is_unevolved = population.knot_masses <= _MAX_MASS_FRACTION * population.knot_masses[-1]
    limits = narrow_limits(bright_limit=population.isochrone[is_unevolved, 0].min())
    limits = narrow_limits(faint_limit=population.late_dwarf_magnitude)
    edges = divide_magnitudes(*limits, _BIN_WIDTH_MAG)
    observed, predicted = (
        StarCounts.from_stars(magnitudes, p_member, edges),
        PredictedCounts.from_systems(systems, edges),
    )
    is_uncut = predicted.retained_fractions >= MIN_COMPLETENESS
    if is_uncut.any():
        first, last = np.flatnonzero(is_uncut)[[0, -1]]
        limits = narrow_limits(edges[first], edges[last + 1])
    scales = _ROLL_OFF_SCALES[_ROLL_OFF_SCALES <= _MAX_SHARP_SCALE] if has_sharp_limit else _ROLL_OFF_SCALES
    completeness = _estimate_completeness(observed, predicted, systems.shape, scales)
    return narrow_limits(faint_limit=np.interp(-MIN_COMPLETENESS, -completeness, edges))


def _estimate_completeness(
    observed: StarCounts, predicted: PredictedCounts, reference_shape: FloatArray, scales: FloatArray
) -> FloatArray:
    """Return the posterior mean completeness at the bins' edges, profiling the mass function for each roll-off."""
    edges, centres = observed.edges, (observed.edges[1:] + observed.edges[:-1]) / 2
    tempering = min(_MAX_EFFECTIVE_MEMBERS / (observed.squares.sum() + 1e-9), 1)
    counts = tempering * observed.squares
    median = compute_weighted_quantiles(centres, counts, 0.5)
    midpoints = np.repeat(np.linspace(median, edges[-1] + _MAX_MIDPOINT_EXCESS_MAG, _MIDPOINT_COUNT), len(scales))
    scales = np.tile(scales, _MIDPOINT_COUNT)
    log_rates = np.log(observed.weights * predicted.counts) - np.logaddexp(
        0, (centres - midpoints[:, None]) / scales[:, None]
    )
    log_posteriors = _maximize_over_shape(counts, log_rates, predicted.terms, _PRIOR_MEANS - reference_shape)
    # The faintest midpoint with the shortest scale has no loss, as for a catalog that was cut at one magnitude.
    priors = np.full(len(scales), (1 - _SHARP_LIMIT_PRIOR) / len(scales))
    priors[np.argmax((midpoints - edges[-1]) / scales)] += _SHARP_LIMIT_PRIOR
    return softmax(log_posteriors + np.log(priors)) @ expit((midpoints[:, None] - edges) / scales[:, None])


def _maximize_over_shape(
    counts: FloatArray, log_rates: FloatArray, terms: FloatArray, prior_means: FloatArray
) -> FloatArray:
    """Maximize the multinomial log-posterior of each row of `log_rates` - offsets @ `terms`, by Newton's method."""
    offsets, total = np.zeros((len(log_rates), 2)), counts.sum()
    products = (terms[:, None] * terms).reshape(4, -1)
    for _ in range(_NEWTON_STEPS):
        probabilities = softmax(log_rates - offsets @ terms, axis=1)
        means = probabilities @ terms.T
        gradients = total * means - terms @ counts - (offsets - prior_means) / _PRIOR_SIGMAS**2
        covariances = (probabilities @ products.T).reshape(-1, 2, 2) - means[:, :, None] * means[:, None]
        steps = np.linalg.solve(total * covariances + np.diag(_PRIOR_SIGMAS**-2.0), gradients[..., None])[..., 0]
        offsets += steps / np.maximum(np.abs(steps).max(axis=1, keepdims=True) / _MAX_NEWTON_STEP, 1)
    log_probabilities = np.log(softmax(log_rates - offsets @ terms, axis=1) + 1e-300)
    return log_probabilities @ counts - 0.5 * (((offsets - prior_means) / _PRIOR_SIGMAS) ** 2).sum(axis=1)
