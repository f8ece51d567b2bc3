"""Medians and quantiles of finite values, by sorting.

A fit takes hundreds, of short arrays, and NumPy's general functions spend ten times as long in their overhead.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from clusterfit.arrays import FloatArray


def compute_median(values: FloatArray) -> Any:
    """Return the median along the last axis."""
    ordered, count = np.sort(np.ascontiguousarray(values)), values.shape[-1]
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2


def compute_quantiles(values: FloatArray, probabilities: ArrayLike) -> Any:
    """Return `np.quantile(values, probabilities)`, over all elements."""
    ordered, ranks = np.sort(values, axis=None), np.multiply(probabilities, values.size - 1)
    below = ordered[np.floor(ranks).astype(int)]
    return below + ranks % 1 * (ordered[np.ceil(ranks).astype(int)] - below)


def compute_weighted_quantiles(values: FloatArray, weights: FloatArray, probabilities: ArrayLike) -> Any:
    """Return the smallest of `values` (n,) at which the cumulative `weights` (n,) reach each probability."""
    order = values.argsort()
    cdf = weights[order].cumsum()
    return values[order[cdf[:-1].searchsorted(np.multiply(probabilities, cdf[-1]))]]
