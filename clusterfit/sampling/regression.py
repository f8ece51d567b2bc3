"""Weighted ridge regression with robust weights, in float32 for speed. Points run along the last axis."""

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.order_statistics import compute_weighted_quantiles

_RELATIVE_PENALTY = 1e-6  # of each diagonal entry; exceeds the rounding error of float32


def solve_ridge(design: FloatArray, responses: FloatArray, weights: FloatArray, penalties: FloatArray) -> FloatArray:
    """Return the coefficients (n_features, ...) of `design` (n_features, n_points) for `responses` (..., n_points)."""
    root = np.sqrt(weights, dtype=np.float32)
    weighted = design * root
    gram = (weighted @ weighted.T).astype(float)
    gram.flat[:: len(gram) + 1] += penalties + _RELATIVE_PENALTY * gram.diagonal()
    return np.linalg.solve(gram, weighted @ (responses * root).T).astype(np.float32)


def downweight_outliers(squared_residuals: FloatArray, weights: FloatArray, threshold: float) -> FloatArray:
    """Apply Cauchy weights, which are halved at `threshold` times the median of `squared_residuals`."""
    scale = threshold * float(compute_weighted_quantiles(squared_residuals, weights, 0.5)) + 1e-12
    return weights / (1 + squared_residuals / scale)
