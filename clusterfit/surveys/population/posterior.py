"""The posterior of the line, and the distribution of x that corrects its slope for errors in x."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.sampling.optimization import find_modes
from clusterfit.sampling.sampler import Draws, sample_modes
from clusterfit.sampling.target import Target
from clusterfit.surveys.population.likelihood import Covariate, PopulationLikelihood, Scale
from clusterfit.surveys.population.variables import DRAW_COUNT, WeightedDraws

PRIOR_BOUND = 10.0  # of the uniform priors on the standardized intercept, slope and scatter
_LOWER, _UPPER = np.array([-PRIOR_BOUND, -PRIOR_BOUND, 0]), np.full(3, PRIOR_BOUND)
_STARTS = np.array([[0.0, 0.0, 0.8], [0.0, 0.0, 0.2]])
_X_DEGREES_OF_FREEDOM = 10  # a Student t, so that a distant cluster is not pulled beyond its draws


def sample_line(likelihood: PopulationLikelihood, rng: np.random.Generator) -> Draws:
    """Sample the standardized intercept, slope and scatter."""
    target = Target.from_log_prob(likelihood.compute_log_prob, _LOWER, _UPPER)
    return sample_modes(target, find_modes(target, _STARTS), rng)


def infer_covariates(x: Sequence[WeightedDraws], scale: Scale) -> list[Covariate]:
    """Replace each cluster's prior on x by the distribution of x among the clusters, at its maximum likelihood.

    Without this, errors in x would dilute the slope. The stellar models' systematic error in x is taken
    as common to all clusters: if it were taken as independent and were not, the slope would be overcorrected.
    """
    x = [replace(draws, systematic_error=0.0) for draws in x]
    values = [scale.standardize_values(draws.values) for draws in x]
    if not any(map(np.ptp, values)):
        return list(map(Covariate, values))
    likelihood = PopulationLikelihood.from_draws(x, scale, [Covariate(np.zeros(DRAW_COUNT))] * len(x))
    target = Target.from_log_prob(likelihood.compute_log_prob, _LOWER, _UPPER).restrict_coordinates([0, 2], _STARTS[0])
    mean, sigma = find_modes(target, _STARTS[:, [0, 2]])[0].point
    variance = max(sigma**2, np.median(likelihood.min_variances))

    def build_covariate(draws: WeightedDraws, standardized: FloatArray) -> Covariate:
        chi2 = (standardized - mean) ** 2 / variance
        log_densities = -(_X_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(chi2 / (_X_DEGREES_OF_FREEDOM - 2))
        return Covariate(standardized, log_densities - draws.log_priors)

    return list(map(build_covariate, x, values, strict=True))
