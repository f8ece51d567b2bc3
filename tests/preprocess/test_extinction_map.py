"""The map of correlated extinction, on simulated clusters behind a dust gradient or behind uncorrelated dust."""

import numpy as np
import pytest

import clusterfit
from clusterfit.preprocess.extinction_map import correct_extinction
from clusterfit.preprocess.features import compute_features
from clusterfit.preprocess.stars import select_stars
from clusterfit.settings import Settings

MEDIAN_AV = 1.55


@pytest.fixture(scope="module")
def gradient_catalog(simulate_catalog):
    """Give the stars' RA in the order of their A_V, with some noise."""
    table = simulate_catalog(stars=400, ebv=MEDIAN_AV / 3.1, av_spread=0.4, radius_arcmin=20.0)
    noisy_av = table["true_av"] + np.random.default_rng(0).normal(0, 0.05, len(table))
    return table.assign(ra=np.sort(table["ra"])[np.argsort(np.argsort(noisy_av))])


def compute_map(table, positions):
    sample = select_stars(clusterfit.read_catalog(table), Settings())
    return sample.rows, correct_extinction(compute_features(sample), positions[sample.rows], None)[1]


def test_map_follows_true_extinction(gradient_catalog):
    rows, extinction_map = compute_map(gradient_catalog, gradient_catalog[["ra", "dec"]].to_numpy())
    assert np.corrcoef(extinction_map.offsets, gradient_catalog["true_av"].to_numpy()[rows])[0, 1] > 0.8
    assert (gradient_catalog["true_av"].iloc[rows] - extinction_map.offsets).std() < 0.55 * gradient_catalog[
        "true_av"
    ].std()


@pytest.mark.parametrize("seed", range(5))
def test_shuffled_positions_give_no_map(gradient_catalog, seed):
    positions = np.random.default_rng(seed).permutation(gradient_catalog[["ra", "dec"]].to_numpy())
    extinction_map = compute_map(gradient_catalog, positions)[1]
    assert extinction_map.sigma == 0 and not extinction_map.offsets.any()


def test_fit_reports_whole_spread_and_each_stars_extinction(gradient_catalog):
    result = clusterfit.fit(gradient_catalog, kind="members", min_ess=100)
    assert any("corrected by a map" in note for note in result.info.notes)
    assert result.info.parameters["av"].median == pytest.approx(MEDIAN_AV, abs=0.15)
    assert result.info.parameters["av_spread"].median == pytest.approx(gradient_catalog["true_av"].std(), abs=0.1)
    assert (result.stars["av"] - gradient_catalog["true_av"]).abs().median() < 0.15


def test_prior_on_av_spread_disables_map(gradient_catalog):
    model = clusterfit.build_model(gradient_catalog, kind="members", priors={"av_spread": "fixed:0.2"})
    assert model.extinction_map.sigma == 0
    assert model.convert_point(model.start)["av_spread"] == 0.2
