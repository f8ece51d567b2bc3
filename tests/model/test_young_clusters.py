"""The terms that young, dusty clusters need, on simulated catalogs."""

import numpy as np
import pytest
from model_cases import compose_test_model

import clusterfit
from clusterfit.model.terms.binaries import BINARY_FRACTIONS, SINGLE_FRACTIONS
from clusterfit.model.terms.differential_extinction import compute_av_moments


@pytest.mark.parametrize("age_spread", [0.0, 0.2])
def test_age_spread_is_not_taken_for_binaries(simulate_catalog, age_spread):
    table = simulate_catalog(logage=7.0, stars=500, binary_fraction=0.3, age_spread=age_spread)
    parameters = clusterfit.fit(table, min_ess=100).info.parameters
    assert parameters["age_spread"].median == pytest.approx(age_spread, abs=0.07)
    assert parameters["binary_fraction"].median == pytest.approx(0.3, abs=0.15)


def test_default_age_spread_prior_depends_on_age_and_users_prior_does_not(simulate_catalog):
    table, spreads = simulate_catalog(), []
    for priors in {}, {"age_spread": "uniform:0,0.2"}:
        model = compose_test_model(table, priors=priors)
        points = np.tile(model.start, (2, 1))
        points[:, model.names.index("logage")] = 6.5, 9.0
        spreads.append(model.parameters(points)["age_spread"])
        true_points = model.space.draw_true_values(points, np.random.default_rng(0))
        assert model.parameters(true_points)["age_spread"] == pytest.approx(spreads[-1])
    assert spreads[0] == pytest.approx([0.11, 0.025], rel=0.1)
    assert spreads[1] == pytest.approx([0.1, 0.1], rel=0.01)


def test_av_spread_prior_is_conditional_on_each_points_extinction(simulate_catalog):
    model = compose_test_model(simulate_catalog())
    points = np.tile(model.start, (3, 1))
    points[:, model.names.index("av")] = 0.0, 1.0, 3.0
    spreads = model.parameters(points)["av_spread"]
    assert spreads == pytest.approx([0.072, 0.16, 0.336], rel=0.02)
    assert [model.compute_population(point).parameters["av_spread"] for point in points] == pytest.approx(spreads)
    assert len({model.adapt_to_point(point).space["av_spread"].prior for point in points}) == 1


@pytest.mark.parametrize("av", [0.0, 0.1, 0.5, 3.0])
@pytest.mark.parametrize("spread", [0.05, 0.5, 2.0])
def test_extinction_is_two_sigma_above_zero(av, spread):
    offsets, sigmas = compute_av_moments(av, spread)
    assert (av + offsets - 2 * sigmas).min() > -0.021


def test_extinction_has_stated_median_and_spread_and_red_skew():
    rng, (offsets, sigmas) = np.random.default_rng(0), compute_av_moments(5.0, 0.3)
    fractions = (0.7 * SINGLE_FRACTIONS + 0.3 * BINARY_FRACTIONS).astype(float)
    lanes = rng.choice(len(offsets), 50_000, p=fractions / fractions.sum())
    excess = rng.normal(offsets[lanes], sigmas[lanes])
    assert np.median(excess) == pytest.approx(0, abs=0.03)
    assert excess.std() == pytest.approx(0.3, rel=0.15)
    assert np.quantile(excess, 0.975) > -2 * np.quantile(excess, 0.025)


@pytest.mark.parametrize(("bands", "has_heavy_tails"), [("G,BP,RP", False), ("J,Ks", False), ("B,V,J,Ks", True)])
def test_rv_prior_has_heavy_tails_only_with_several_colours(simulate_catalog, bands, has_heavy_tails):
    model = compose_test_model(simulate_catalog(bands=bands.split(","), survey=None, faint_limit=17.0))
    assert (model.space["rv"].density.compute_quantiles(np.array([0.999]))[0] > 4.5) == has_heavy_tails


def test_field_stars_of_member_list_are_fainter_than_its_outliers(simulate_catalog):
    components = compose_test_model(simulate_catalog(stars=300, field_stars=15)).components
    field, outliers = (np.average(g.means[:, 0], weights=g.weights) for g in (components.field, components.outliers))
    assert field > outliers + 0.5
