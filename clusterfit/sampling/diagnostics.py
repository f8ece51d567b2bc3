"""Rank-normalised split R-hat and effective sample sizes (Vehtari et al. 2021, Bayesian Anal. 16, 667).

Draws are (n_chains, n_steps), or (n_quantities, n_chains, n_steps) for a result of shape (n_quantities,).
"""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import ndtri

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.kernel.jit import compile_cached, compile_internal
from clusterfit.sampling.autocovariance import compute_power, invert_power

_TAIL_PROBABILITY = 0.05


def compute_diagnostics(draws: FloatArray) -> tuple[Any, Any]:
    """Compute the bulk effective sample size and the rank-normalised split R-hat.

    Returns
    -------
    ess : float or ndarray
        Of all chains together; 1 if no chain varies.
    rhat : float or ndarray
        The larger of the bulk R-hat and the folded (tail) R-hat.
    """
    scores, folded_scores = _normalize_ranks(_split_chains(draws))
    return _compute_ess(scores), np.maximum(_compute_classic_rhat(scores), _compute_classic_rhat(folded_scores))


def compute_bulk_ess(draws: FloatArray) -> Any:
    return _compute_ess(_normalize_ranks(_split_chains(draws))[0])


def compute_tail_ess(draws: FloatArray) -> Any:
    """Compute the smaller effective sample size of the 5% and 95% quantiles."""
    quantiles = np.quantile(draws, [_TAIL_PROBABILITY, 1 - _TAIL_PROBABILITY], axis=(-2, -1), keepdims=True)
    return _compute_ess(_split_chains((draws <= quantiles).astype(np.float32))).min(axis=0)


def _compute_ess(draws: FloatArray) -> Any:
    """Use Geyer's initial monotone sequence: pairs of lags are summed while positive, and none exceeds the last."""
    (within, pooled), size = _compute_variances(draws), draws.shape[-2] * draws.shape[-1]
    autocovariance = invert_power(compute_power(draws).mean(axis=-2), draws.shape[-1])
    autocorrelation = 1 - (within[..., None] - autocovariance) / (pooled[..., None] + 1e-30)
    autocorrelation[..., 0] = 1
    pair_sums = autocorrelation[..., :-1:2] + autocorrelation[..., 1::2]
    autocorrelation_time = 2 * np.minimum.accumulate(pair_sums, axis=-1).clip(0).sum(axis=-1, dtype=float) - 1
    return np.where(within > 1e-12, size / np.maximum(autocorrelation_time, 1 / np.log10(size)), 1.0)[()]


def _split_chains(draws: FloatArray) -> FloatArray:
    half = draws.shape[-1] // 2
    return np.concatenate([draws[..., :half], draws[..., -half:]], axis=-2)


def _normalize_ranks(draws: FloatArray) -> FloatArray:
    """Return the normal scores of the draws, and of their distances from the median: (2, *draws.shape)."""
    count = draws.shape[-2] * draws.shape[-1]
    rows = draws.reshape(-1, count).astype(float, order="C", copy=False)
    return _score_rows(rows, rows.argsort(), _tabulate_normal_scores(count)).reshape(2, *draws.shape)


@compile_cached
def _score_rows(rows: FloatArray, orders: IntArray, table: FloatArray) -> FloatArray:
    count, scores = rows.shape[1], np.empty((2, *rows.shape), np.float32)
    distances, folded_order = np.empty(count), np.empty(count, np.intp)
    for row in range(len(rows)):
        values, order = rows[row], orders[row]
        _assign_scores(values, order, table, scores[0, row])
        below, above = count // 2 - 1, count // 2
        median = (values[order[below]] + values[order[above]]) / 2
        for index in range(count):
            distances[index] = abs(values[index] - median)
        for rank in range(count):  # merges the two sorted halves
            if above == count or (below >= 0 and distances[order[below]] <= distances[order[above]]):
                folded_order[rank], below = order[below], below - 1
            else:
                folded_order[rank], above = order[above], above + 1
        _assign_scores(distances, folded_order, table, scores[1, row])
    return scores


@compile_internal
def _assign_scores(values: FloatArray, order: IntArray, table: FloatArray, scores: FloatArray) -> None:
    """Fill `scores`, given the `order` that sorts `values`. Ties get the score of their mean rank."""
    start = 0
    for end in range(1, len(order) + 1):
        if end == len(order) or values[order[end]] != values[order[start]]:
            for rank in range(start, end):
                scores[order[rank]] = table[start + end - 1]
            start = end


@lru_cache(maxsize=1)
def _tabulate_normal_scores(count: int) -> FloatArray:
    """Return the scores of the ranks 1, 1.5, 2 ... `count`, with Blom's offset of 3/8."""
    return ndtri((np.arange(2, 2 * count + 1) / 2 - 0.375) / (count + 0.25)).astype(np.float32)


def _compute_variances(draws: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Compute the within-chain variance and the pooled variance."""
    within = np.asarray(draws.var(axis=-1, ddof=1).mean(axis=-1, dtype=float))
    return within, np.asarray(within * (1 - 1 / draws.shape[-1]) + draws.mean(axis=-1).var(axis=-1, ddof=1))


def _compute_classic_rhat(draws: FloatArray) -> Any:
    within, pooled = _compute_variances(draws)
    return np.sqrt((pooled + 1e-12) / (within + 1e-12))
