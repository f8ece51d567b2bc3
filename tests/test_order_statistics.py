"""The order statistics equal NumPy's."""

import numpy as np
import pytest

from clusterfit.order_statistics import compute_median, compute_quantiles, compute_weighted_quantiles

PROBABILITIES = np.array([0, 0.03, 0.5, 0.84, 1])


@pytest.mark.parametrize("count", [1, 2, 7, 100])
def test_order_statistics_match_numpy(count):
    values, weights = np.random.default_rng(count).random((2, 3, count))
    np.testing.assert_allclose(compute_median(values), np.median(values, axis=1))
    np.testing.assert_allclose(compute_quantiles(values, PROBABILITIES), np.quantile(values, PROBABILITIES))
    expected = np.quantile(values[0], PROBABILITIES, weights=weights[0], method="inverted_cdf")
    np.testing.assert_allclose(compute_weighted_quantiles(values[0], weights[0], PROBABILITIES), expected)
