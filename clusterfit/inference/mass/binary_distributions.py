"""The binary fraction against primary mass, and the distribution of mass ratios.

The fitted model has one binary fraction and uniform mass ratios. Here its cells are grouped, and each group's number is
multiplied by a free factor, whose likelihood needs only each star's probability of lying in each group.
"""

from itertools import pairwise

import numpy as np
from scipy.special import expit

from clusterfit.arrays import FloatArray
from clusterfit.inference.mass.binary_fraction import BinaryFit
from clusterfit.inference.mass.selection import compute_inside_fractions
from clusterfit.model.model import Model
from clusterfit.model.terms.binaries import MASS_RATIO_EDGES
from clusterfit.result.summary import Binaries, BinnedFraction

_RATIO_EDGES = MASS_RATIO_EDGES[[0, 2, 4, 5, 6]]  # companions of low mass ratio are too faint to divide finely
_UNIFORM_FRACTIONS = np.diff(_RATIO_EDGES) / np.ptp(_RATIO_EDGES)
_LOG_FACTOR_SIGMA = 0.8  # of the normal prior on each group's log factor
_NEWTON_STEPS, _MIN_NEWTON_STEP = 12, 0.01
_MIN_FRACTION = 0.01  # keeps a logit finite


def measure_binary_distributions(fit: BinaryFit, mass_edges: FloatArray) -> Binaries:
    """Measure both distributions. The first and last bins of `mass_edges` include any primaries beyond them.

    The errors include the change when the scatters and corrections move by `fit.displacement`.
    """
    model = fit.model
    sign = 1 if fit.point[model.space.names.index("binary_fraction")] < 0.5 else -1
    displaced = (fit.point + sign * fit.displacement).clip(model.lower, model.upper)
    (logits, variances, prior_variances), (displaced_logits, *_) = (
        _estimate_logits(model, point, mass_edges) for point in (fit.point, displaced)
    )
    sigmas = np.sqrt(variances + (displaced_logits - logits) ** 2)
    columns = *expit([logits, logits - sigmas, logits + sigmas]), np.minimum(sigmas**2 / prior_variances, 1)
    bins = [*pairwise(mass_edges.tolist()), *pairwise([*_RATIO_EDGES[:-1].tolist(), 1.0])]
    rows = [BinnedFraction(*ends, *values) for ends, values in zip(bins, np.transpose(columns).tolist(), strict=True)]
    return Binaries(rows[: len(mass_edges) - 1], rows[len(mass_edges) - 1 :])


def _estimate_logits(model: Model, point: FloatArray, mass_edges: FloatArray) -> FloatArray:
    """Return the logits of the bins' fractions, with their posterior and prior variances: (3, n_bins).

    The bins of primary mass come first, then those of mass ratio.
    """
    point, axis, bin_count = point.copy(), model.space.names.index("binary_fraction"), len(mass_edges) - 1
    point[axis] = np.clip(point[axis], _MIN_FRACTION, 1 - _MIN_FRACTION)
    population = model.compute_population(point)
    cells, ratios = population.build_member_density(), population.cell_mass_ratios
    mass_groups = 2 * np.searchsorted(mass_edges[1:-1], population.cell_masses) + (ratios > 0)
    ratio_groups = np.searchsorted(_RATIO_EDGES, ratios)
    indicators = np.vstack(
        [mass_groups == np.arange(2 * bin_count)[:, None], ratio_groups == np.arange(len(_RATIO_EDGES))[:, None]]
    )
    p_isochrone, _, conditionals = population.compute_responsibilities(*indicators)
    stars, cell_counts = p_isochrone > 1e-4, cells.weights * compute_inside_fractions(cells, model.selection.cuts)
    responsibilities, weights = (conditionals * p_isochrone)[:, stars], model.components.weights[stars]
    expected = indicators @ cell_counts * (weights @ p_isochrone[stars] / (cell_counts.sum() + 1e-30))

    by_mass, by_ratio = slice(2 * bin_count), slice(2 * bin_count, None)
    log_factors, covariance = _fit_log_factors(responsibilities[by_mass], weights, expected[by_mass])
    gradients = np.kron(np.eye(bin_count), [-1, 1])
    logits = np.log(point[axis] / (1 - point[axis])) + gradients @ log_factors
    fraction_columns = [logits, *_propagate_variances(gradients, covariance)]

    log_factors, covariance = _fit_log_factors(responsibilities[by_ratio], weights, expected[by_ratio])
    counts, identity = _UNIFORM_FRACTIONS * np.exp(log_factors[1:]), np.eye(len(_UNIFORM_FRACTIONS))
    others = counts.sum() - counts
    gradients = identity - (1 - identity) * counts / others[:, None]
    return np.hstack(
        [fraction_columns, [np.log(counts / others), *_propagate_variances(gradients, covariance[1:, 1:])]]
    )


def _propagate_variances(gradients: FloatArray, covariance: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the posterior and prior variances of the linear functions `gradients` of the log factors."""
    return ((gradients @ covariance) * gradients).sum(axis=1), _LOG_FACTOR_SIGMA**2 * (gradients**2).sum(axis=1)


def _fit_log_factors(
    responsibilities: FloatArray, weights: FloatArray, expected: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Maximize the Poisson posterior of the groups' log factors, and return them with their covariance.

    `responsibilities` (n_groups, n_stars) and `expected` (n_groups,) are those at factors of 1.
    """
    log_factors, background = np.zeros(len(expected)), (1 - responsibilities.sum(axis=0)).clip(0)
    for _ in range(_NEWTON_STEPS):
        factors = np.exp(log_factors)
        updated = responsibilities * factors[:, None] / (background + factors @ responsibilities)
        excesses = updated @ weights - factors * expected
        precision = (updated * weights) @ updated.T + np.diag((-excesses).clip(0) + _LOG_FACTOR_SIGMA**-2)
        step = np.linalg.solve(precision, excesses - log_factors / _LOG_FACTOR_SIGMA**2)
        log_factors += step / max(np.abs(step).max(), 1)
        if np.abs(step).max() < _MIN_NEWTON_STEP:
            break
    return log_factors, np.linalg.inv(precision)
