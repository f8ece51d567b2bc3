"""Nested sampling with nautilus (Lange 2023, MNRAS 525, 3181), for the evidence."""

from collections.abc import Callable

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.errors import InputError
from clusterfit.sampling import MIN_ESS
from clusterfit.sampling.sampler import CHAIN_COUNT, Draws
from clusterfit.sampling.target import LogProb

_LIVE_POINTS_PER_DIMENSION, _MIN_LIVE_POINTS = 40, 400
_WEIGHTED_ESS_FACTOR = 5  # times `min_ess`, because resampling to equal weights loses effective samples
_BATCH_SIZE, _MAX_EVALUATIONS = 200, 3_000_000  # of the likelihood
_MIN_DRAWS_PER_CHAIN = 10  # so that the diagnostics are defined


def sample_nested(
    log_likelihood: LogProb,
    prior_transform: Callable[[FloatArray], FloatArray],
    n_dim: int,
    rng: np.random.Generator,
    min_ess: int = MIN_ESS,
) -> Draws:
    """Sample a posterior and estimate its evidence with nautilus.

    The exploration phase is discarded, because points drawn while the bounds are being built would bias the evidence.

    Parameters
    ----------
    log_likelihood : callable
        Maps points (n_points, n_dim) to log-likelihoods (n_points,).
    prior_transform : callable
        Maps the unit cube (n_points, n_dim) to the prior.
    n_dim : int
        The number of parameters. nautilus needs two or more, so a single one is padded with a dimension that the
        likelihood ignores, which leaves the evidence unchanged.
    rng : numpy.random.Generator
    min_ess : int
        The effective sample size to reach.

    Returns
    -------
    Draws
        Equally weighted draws, arranged as `CHAIN_COUNT` chains. Their `log_probs` are log-likelihoods.

    Raises
    ------
    InputError
        If nautilus is not installed.
    """
    try:
        from nautilus import Sampler
    except ImportError as error:
        raise InputError("--sampler nested needs nautilus: pip install nautilus-sampler") from error

    sampler = Sampler(
        lambda cube: prior_transform(cube[:, :n_dim]),
        log_likelihood,
        n_dim=max(n_dim, 2),
        n_live=max(_LIVE_POINTS_PER_DIMENSION * n_dim, _MIN_LIVE_POINTS),
        n_networks=1,
        n_batch=_BATCH_SIZE,
        vectorized=True,
        pass_dict=False,
        seed=int(rng.integers(2**31)),
    )
    converged = sampler.run(n_eff=_WEIGHTED_ESS_FACTOR * min_ess, discard_exploration=True, n_like_max=_MAX_EVALUATIONS)
    points, log_weights, log_likelihoods = sampler.posterior()
    weights = np.exp(log_weights - log_weights.max())
    shape = CHAIN_COUNT, max(int(sampler.n_eff) // CHAIN_COUNT, _MIN_DRAWS_PER_CHAIN)
    indices = rng.choice(len(points), shape, p=weights / weights.sum())
    log_evidence = float(sampler.log_z), float(sampler.n_eff**-0.5)
    return Draws(points[indices], log_likelihoods[indices], bool(converged), log_evidence)
