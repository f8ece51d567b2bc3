"""Decide whether the saved draws support a population's posterior."""

from dataclasses import dataclass

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.catalog.raw_table import format_items
from clusterfit.sampling.sampler import CHAIN_COUNT, Draws
from clusterfit.surveys.population.likelihood import BOUND_COUNT, PopulationLikelihood
from clusterfit.surveys.population.posterior import PRIOR_BOUND
from clusterfit.surveys.population.sample import PopulationSample
from clusterfit.surveys.population.variables import DRAW_COUNT

_POINT_COUNT = 64  # posterior draws at which the likelihood is checked
# Monte Carlo noise of this variance in ln L moves the posterior by about its square root, in posterior sigmas.
_MAX_LOG_LIKELIHOOD_VARIANCE = 0.25
_MIN_CLUSTER_ESS, _MAX_LOW_ESS_FRACTION = 10, 0.05  # below this, a few draws in the tail carry a cluster's likelihood
_MAX_CENSORED_FRACTION = 0.25  # of the clusters' probability that lies beyond their priors' bounds
_MAX_PRIOR_FRACTION = 0.25  # the median, of a prior that cannot be divided out
_MAX_TAIL_PROBABILITY = 0.05  # of the posterior, in the outer half of a prior's range
_MIN_OUTLIER_SIGMA = 4.5  # expected for one in 150,000 clusters
WARNING_ONLY_FLAGS = ("outliers",)


@dataclass(frozen=True)
class Diagnostics:
    """The accuracy of the importance sampling.

    Attributes
    ----------
    log_likelihood_variance : float
        The variance across the posterior of the Monte Carlo error in ln L, from the differences between chains.
    cluster_ess : ndarray, shape (n_clusters,)
        The effective number of each cluster's draws under the population.
    censored_fraction : float
        The clusters' mean probability of lying beyond the bounds of their priors.
    """

    log_likelihood_variance: float
    cluster_ess: FloatArray
    censored_fraction: float


def compute_diagnostics(likelihood: PopulationLikelihood, sample: PopulationSample, draws: Draws) -> Diagnostics:
    points = draws.points.reshape(-1, 3)
    points = points[np.linspace(0, len(points) - 1, _POINT_COUNT, dtype=int)]
    weights = likelihood.chain_weights.sum(axis=0).clip(1e-150)
    chain_fractions, inverse_counts = likelihood.chain_weights / weights, likelihood.squared_weights / weights**2
    ratios, inverse_ess, censored = [], [], []
    for point in points:
        responsibilities = likelihood.compute_responsibilities(point)
        ratios.append(CHAIN_COUNT * np.einsum("ckn,kn->cn", chain_fractions, responsibilities))
        inverse_ess.append((responsibilities**2 * inverse_counts).sum(axis=0))
        censored.append(responsibilities[-BOUND_COUNT:].sum(axis=0).mean())
    # An error that is the same at every point does not change the posterior.
    variance = np.var(ratios, axis=0).sum() / (CHAIN_COUNT * (CHAIN_COUNT - 1))
    # The logarithm of a noisy sum is biased low, which pulls the line toward the priors, where it is least noisy.
    biases = np.var(ratios, axis=1, ddof=1).sum(axis=1) / (2 * CHAIN_COUNT)
    efficiencies = np.array([y.ess for y in sample.y]) / DRAW_COUNT
    cluster_ess = np.maximum(efficiencies / np.median(inverse_ess, axis=0), 1)
    return Diagnostics(float(variance + biases.var()), cluster_ess, float(np.mean(censored)))


def collect_warnings(
    sample: PopulationSample, draws: Draws, diagnostics: Diagnostics, residual_sigmas: FloatArray
) -> dict[str, str]:
    """Return the warnings by flag. `residual_sigmas` has each cluster's offset from the line, in sigmas."""
    warnings, names, advice = {}, np.array(sample.names, object), "Refit with a wider prior, or a larger --min-ess."
    if not draws.converged:
        warnings["not_converged"] = "The population's chains did not converge."
    if (is_low := diagnostics.cluster_ess < _MIN_CLUSTER_ESS).mean() > _MAX_LOW_ESS_FRACTION:
        warnings["low_ess"] = (
            f"The saved draws do not cover the population: {is_low.sum():,} of {len(names):,} clusters have under "
            f"{_MIN_CLUSTER_ESS} effective draws ({format_items(names[is_low], 3)}). {advice}"
        )
    if diagnostics.log_likelihood_variance > _MAX_LOG_LIKELIHOOD_VARIANCE:
        warnings["noisy_likelihood"] = (
            "The saved draws are too few for this precision: the Monte Carlo variance of the log-likelihood is "
            f"{diagnostics.log_likelihood_variance:.2g}, above {_MAX_LOG_LIKELIHOOD_VARIANCE}. {advice}"
        )
    if (np.abs(draws.points) > PRIOR_BOUND / 2).any(axis=-1).mean() > _MAX_TAIL_PROBABILITY:
        warnings["unconstrained"] = "The clusters do not constrain the line: its posterior reaches its prior's bounds."
    if diagnostics.censored_fraction > _MAX_CENSORED_FRACTION:
        warnings["censored"] = (
            f"{diagnostics.censored_fraction:.0%} of the clusters lie beyond the range of their own prior on y, "
            "where they have no draws."
        )
    fraction = max(np.median([draws.prior_fraction for draws in variable]) for variable in (sample.x, sample.y))
    if fraction > _MAX_PRIOR_FRACTION:
        warnings["prior_not_removed"] = (
            f"{fraction:.0%} of a variable's precision comes from priors that cannot be divided out, since it is "
            "derived from other parameters."
        )
    if len(outliers := names[np.abs(residual_sigmas) > _MIN_OUTLIER_SIGMA]):
        warnings["outliers"] = (
            f"Clusters over {_MIN_OUTLIER_SIGMA} sigma from the line can bias it: {format_items(outliers, 5)}. "
            "Check their fits, and see whether --exclude changes the result."
        )
    return warnings
