"""A compacted fit reproduces the percentiles in its summary."""

from dataclasses import replace

import arviz
import numpy as np
import pytest

import clusterfit
from clusterfit.result.compaction import compact_fit, quantize_draws
from clusterfit.result.summary import HEADLINE_PARAMETERS

PERCENTILES = [0, 5, 16, 50, 84, 95, 100]


def test_quantization_preserves_range_and_reported_percentiles():
    values = 845 + 10 * np.random.default_rng(0).beta(0.7, 2, (4, 1001))
    rounded = quantize_draws(values, 32)
    np.testing.assert_allclose(np.percentile(rounded, PERCENTILES), np.percentile(values, PERCENTILES), rtol=2e-7)
    assert np.abs(rounded - values).max() < values.std() / 50 and len(np.unique(rounded)) < 400
    assert (quantize_draws(np.full((4, 9), 0.25), 32) == 0.25).all()


def test_compacted_fit_loads_with_same_estimates(example_fit, tmp_path):
    compact_fit(example_fit).save(tmp_path, plots=False)
    loaded = clusterfit.load_result(tmp_path)
    assert loaded.record == example_fit.record
    for name, values in example_fit.total_draws.items():
        percentiles = np.percentile(loaded.total_draws[name], PERCENTILES)
        np.testing.assert_allclose(percentiles, np.percentile(values, PERCENTILES), rtol=1e-6, atol=1e-8)
    draws = arviz.from_netcdf(tmp_path / "posterior.nc").posterior["logage"].to_numpy()
    assert arviz.ess(draws) == pytest.approx(example_fit.parameters["logage"]["ess"], rel=0.05)
    assert list(loaded.stars["id"]) == list(example_fit.stars["id"])
    for name, tolerance in ("J", 1e-6), ("mass", 6e-6), ("p_member", 6e-6):
        np.testing.assert_allclose(loaded.stars[name], example_fit.stars[name], rtol=0, atol=tolerance)
    assert loaded.plot_cmd().axes and loaded.plot_density().axes


def test_long_chains_are_kept_only_for_headline_parameters(example_fit):
    draws = {name: np.resize(values, (4, 10_000)) for name, values in example_fit.draws.items()}
    compacted = compact_fit(replace(example_fit, draws=draws, log_probs=np.zeros((4, 10_000))))
    free = set(filter(example_fit.info.is_free, draws))
    assert compacted.draws.keys() & free == free & {*HEADLINE_PARAMETERS} != free
