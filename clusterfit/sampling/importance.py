"""Adaptive importance sampling, for a few parameters whose likelihood is cheap to evaluate in batches."""

from collections.abc import Callable

import numpy as np

from clusterfit.arrays import FloatArray

_BATCH_SIZE, _MAX_ROUNDS = 400, 40
_DEGREES_OF_FREEDOM = 5  # of the Student-t proposal
_MIN_ADAPTATION_ESS, _TARGET_ESS = 40, 300
_MIN_POOLED_ESS = 80  # of a batch, for its proposal to count as adapted


def sample_by_importance(
    compute_log_likelihood: Callable[[FloatArray], FloatArray], dimension: int, count: int, rng: np.random.Generator
) -> FloatArray:
    """Return `count` posterior draws (count, dimension) under a standard normal prior, in random order.

    `compute_log_likelihood` maps points (n, dimension) to (n,). Each batch's proposal has the weighted moments of the
    previous batch, and the batches of adapted proposals are pooled in proportion to their ESS.
    """
    mean, factor, nu = np.zeros(dimension), np.eye(dimension), _DEGREES_OF_FREEDOM
    batches: list[tuple[FloatArray, FloatArray]] = []
    for round_index in range(_MAX_ROUNDS):
        noise = rng.standard_normal((_BATCH_SIZE, dimension)) * np.sqrt(nu / rng.chisquare(nu, (_BATCH_SIZE, 1)))
        points = mean + noise @ factor.T
        log_proposal = -(nu + dimension) / 2 * np.log1p((noise**2).sum(axis=1) / nu)
        log_weights = compute_log_likelihood(points) - 0.5 * (points**2).sum(axis=1) - log_proposal
        weights = np.exp(log_weights - log_weights.max())
        weights *= weights.sum() / (weights @ weights)  # they now sum to the ESS
        if weights.sum() > _MIN_POOLED_ESS or round_index >= _MAX_ROUNDS // 2:
            batches.append((points, weights))
            if sum(pooled.sum() for _, pooled in batches) > _TARGET_ESS:
                break
        if weights.sum() < _MIN_ADAPTATION_ESS:  # clipping the largest weights keeps the proposal from collapsing
            weights = np.exp((log_weights - np.sort(log_weights)[-_MIN_ADAPTATION_ESS]).clip(max=0))
        weights = weights / weights.sum()
        mean = weights @ points
        factor = np.linalg.cholesky((points - mean).T * weights @ (points - mean) + 1e-12 * np.eye(dimension))
    points, weights = map(np.concatenate, zip(*batches, strict=True))
    cdf = weights.cumsum()
    return points[rng.permutation(cdf.searchsorted((np.arange(count) + 0.5) / count * cdf[-1]))]
