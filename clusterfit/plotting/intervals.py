"""Asymmetric 68% intervals for error bars. An interval array has shape (2, n): lower and upper bounds."""

import numpy as np
import pandas as pd

from clusterfit.arrays import FloatArray

_ONE_SIGMA_TAIL = 0.158655  # the standard normal's CDF at -1


def get_credible_intervals(clusters: pd.DataFrame, name: str) -> FloatArray:
    """Return the 16th and 84th percentiles, with systematic errors, of the parameter `name` in a survey's table."""
    return clusters[[f"{name}_lower_total", f"{name}_upper_total"]].to_numpy(float).T


def compute_poisson_intervals(counts: FloatArray) -> FloatArray:
    """Compute Garwood's central intervals for positive `counts`, which may be sums of membership probabilities."""
    from scipy.special import gammaincinv

    return np.array([gammaincinv(counts, _ONE_SIGMA_TAIL), gammaincinv(counts + 1, 1 - _ONE_SIGMA_TAIL)])


def compute_bar_lengths(values: FloatArray, intervals: FloatArray) -> FloatArray:
    """Compute the non-negative distances from `values` to each bound, with shape (2, n), as `errorbar` takes them."""
    return np.maximum([values - intervals[0], intervals[1] - values], 0)
