"""The likelihood of a line with intrinsic scatter, marginalized over each cluster's true values.

A point is (intercept, slope, scatter) in standardized units. Each cluster's weighted draws are compressed to a few
Gaussian components in x and y, against which the integral is analytic.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr, ndtr, softmax

from clusterfit.arrays import FloatArray
from clusterfit.sampling.sampler import CHAIN_COUNT
from clusterfit.surveys.population.variables import DRAW_COUNT, WeightedDraws

# The first rank of each component, among draws sorted by y. For a normal posterior they are 0.4 sigma apart.
_FIRST_RANKS = np.r_[0, ndtr(np.linspace(-2.8, 2.8, 15)) * DRAW_COUNT].round().astype(int)
_MIN_KERNEL_WIDTH = 0.2  # in posterior sigmas: half the components' spacing, so that their sum is smooth
_BOUND_WINDOW = 0.25  # in posterior sigmas: the draws this close to a prior's bound give the likelihood there
_BOUND_SIGNS = np.array([[1.0], [-1.0]])  # lower, upper
BOUND_COUNT = 2


@dataclass(frozen=True)
class Scale:
    """The linear map from a variable to its standardized value."""

    origin: float
    unit: float

    @classmethod
    def from_draws(cls, draws: Sequence[WeightedDraws]) -> Scale:
        """Centre on the clusters' mean, and scale by their spread and typical error in quadrature."""
        means, variances = np.transpose([(d.values.mean(), d.values.var() + d.systematic_error**2) for d in draws])
        return cls(float(means.mean()), float(np.sqrt(means.var() + np.median(variances))))

    def standardize_values(self, values: FloatArray) -> FloatArray:
        return (values - self.origin) / self.unit


@dataclass(frozen=True)
class Covariate:
    """One cluster's standardized draws of x, and the log weights that replace its prior by the population's."""

    values: FloatArray
    log_weights: FloatArray | float = 0.0


@dataclass(frozen=True)
class PopulationLikelihood:
    """The compressed draws of all clusters. The last axis of every array is the cluster.

    The last `BOUND_COUNT` components stand for the values beyond the prior's bounds, where the likelihood is taken
    to equal that at the bound. A cluster whose likelihood is flat then has no effect.

    Attributes
    ----------
    moments : ndarray, shape (5, n_components, n_clusters)
        The mean of x and of y, their variances, and their covariance. The variance of y includes the systematic error.
    chain_weights : ndarray, shape (CHAIN_COUNT, n_components, n_clusters)
        The sum of the weights of each chain's draws.
    squared_weights : ndarray, shape (n_components, n_clusters)
        The sum of the squared weights.
    min_variances : ndarray, shape (n_clusters,)
        The floor on a component's variance about the line.
    """

    moments: FloatArray
    chain_weights: FloatArray
    squared_weights: FloatArray
    min_variances: FloatArray

    @classmethod
    def from_draws(cls, y: Sequence[WeightedDraws], scale: Scale, x: Sequence[Covariate]) -> PopulationLikelihood:
        clusters = [_compress_draws(draws, scale, covariate) for draws, covariate in zip(y, x, strict=True)]
        return cls(*(np.stack(arrays, axis=-1) for arrays in zip(*clusters, strict=True)))

    @cached_property
    def _log_weights(self) -> FloatArray:
        with np.errstate(divide="ignore"):
            return np.log(self.chain_weights.sum(axis=0))

    @cached_property
    def _has_bound_weight(self) -> FloatArray:
        return self.chain_weights[:, -BOUND_COUNT:].any(axis=0)

    def compute_log_terms(self, point: FloatArray) -> FloatArray:
        """Return each component's term of its cluster's likelihood, as a logarithm, (n_components, n_clusters)."""
        (intercept, slope, scatter), (x, y, x_variance, y_variance, covariance) = point, self.moments
        variances = y_variance + slope**2 * x_variance - 2 * slope * covariance + scatter**2
        precisions, residuals = 1 / np.maximum(variances, self.min_variances), y - slope * x - intercept
        terms = 0.5 * (np.log(precisions / (2 * np.pi)) - residuals**2 * precisions)
        deviates = _BOUND_SIGNS * residuals[-BOUND_COUNT:] * np.sqrt(precisions[-BOUND_COUNT:])
        terms[-BOUND_COUNT:][self._has_bound_weight] = log_ndtr(deviates[self._has_bound_weight])
        return terms + self._log_weights

    def compute_cluster_terms(self, point: FloatArray) -> FloatArray:
        """Return each cluster's log-likelihood, up to a constant."""
        terms = self.compute_log_terms(point)
        largest = terms.max(axis=0)
        return largest + np.log(np.exp((terms - largest).clip(-50)).sum(axis=0))  # exp is slow where it underflows

    def compute_log_prob(self, points: FloatArray) -> FloatArray:
        return np.array([self.compute_cluster_terms(point).sum() for point in points])

    def compute_responsibilities(self, point: FloatArray) -> FloatArray:
        """Return each component's fraction of its cluster's likelihood."""
        return softmax(self.compute_log_terms(point), axis=0)


def _compress_draws(y_draws: WeightedDraws, scale: Scale, covariate: Covariate) -> tuple[FloatArray, ...]:
    """Return one cluster's part of each attribute of `PopulationLikelihood`."""
    order = np.argsort(y_draws.values)
    x, y = covariate.values[order], scale.standardize_values(y_draws.values[order])
    log_weights = np.broadcast_to(covariate.log_weights - y_draws.log_priors, DRAW_COUNT)[order]
    weights = np.exp((log_weights - log_weights.max()).clip(-200))
    in_chain = order * CHAIN_COUNT // DRAW_COUNT == np.arange(CHAIN_COUNT)[:, None]
    sigma = (y[int(0.84 * DRAW_COUNT)] - y[int(0.16 * DRAW_COUNT)]) / 2 or y.std() or 1e-9

    sums = np.add.reduceat(weights * np.array([np.ones_like(x), x, y, x * x, y * y, x * y]), _FIRST_RANKS, axis=1)
    mean_x, mean_y, xx, yy, xy = sums[1:] / sums[0]
    moments = np.array([mean_x, mean_y, xx - mean_x**2, yy - mean_y**2, xy - mean_x * mean_y])

    bounds, window = scale.standardize_values(np.array(y_draws.bounds)), _BOUND_WINDOW * sigma
    bound_weights = weights * (_BOUND_SIGNS * (y - bounds[:, None]) < window) / window
    bound_moments = moments[:, [0, -1]] * np.array([[1], [0], [1], [0], [0]])
    bound_moments[1] = np.where(bound_weights.any(axis=1), bounds, 0)

    moments = np.hstack([moments, bound_moments])
    moments[3] += (y_draws.systematic_error / scale.unit) ** 2
    chain_weights = np.hstack([np.add.reduceat(weights * in_chain, _FIRST_RANKS, axis=1), in_chain @ bound_weights.T])
    squared_weights = np.r_[np.add.reduceat(weights**2, _FIRST_RANKS), (bound_weights**2).sum(axis=1)]
    return moments, chain_weights, squared_weights, np.array((_MIN_KERNEL_WIDTH * sigma) ** 2)
