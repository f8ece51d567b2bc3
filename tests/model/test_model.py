"""The public Model: its interface, its corrections' priors and its approximations."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest
from model_cases import compose_test_model

import clusterfit
from clusterfit.grids.loading import load_grid
from clusterfit.inference.targets import TargetFactory
from clusterfit.model.correction_prior import load_correction_prior
from clusterfit.model.likelihood.layout import build_coordinate_map
from clusterfit.model.parameter_space import ParameterSpace
from clusterfit.model.terms.systematics import SHAPES
from clusterfit.photometry.bands import BANDS


@pytest.fixture(scope="module")
def model(simulate_catalog):
    return clusterfit.build_model(simulate_catalog(), threads=1)


@pytest.fixture(scope="module")
def points(model):
    return 0.99 * model.start + 0.01 * model.prior_transform(np.random.default_rng(0).random((200, len(model.names))))


def test_start_is_near_true_parameters(model):
    best = model.parameters(model.start)
    assert (best["logage"], best["distance_modulus"], best["av"]) == pytest.approx((8.7, 10, 0.62), abs=0.15)
    assert best["fade"] == model.start[model.names.index("sqrt_fade")] ** 2


def test_point_gives_scalar_and_batch_gives_array(model, points):
    values = model.log_prob(points)
    assert np.array_equal(values, model.log_likelihood(points) + model.log_prior(points))
    assert isinstance(model.log_prob(points[3]), float) and model.log_prob(list(points[3])) == values[3]
    with pytest.raises(clusterfit.InputError, match=f"needs {len(model.names)} numbers"):
        model.log_prob(points[:, :4])


def test_points_outside_bounds_have_zero_probability(model):
    is_changed = np.eye(len(model.names), dtype=bool)
    for outside in model.lower - 1e-6, model.upper + 1e-6, np.nan, np.inf:
        for method in model.log_prob, model.log_likelihood, model.log_prior:
            assert (method(np.where(is_changed, outside, model.start)) == -np.inf).all()


def test_model_is_immutable(model, points):
    before, start = model.log_prob(points), model.start.copy()
    with pytest.raises(FrozenInstanceError):
        model.parallax = None
    model.lower[:], model.upper[:], model.start[:] = 0, 0, 0
    model.names.clear()
    model.subsample_stars(2.0).log_prob(points)
    assert np.array_equal(model.log_prob(points), before) and np.array_equal(model.start, start)
    assert (model.lower < model.upper).all() and len(model.names) == len(start)


def test_pickle_is_small_and_round_trips(model, points):
    before, pickled = model.log_prob(points), pickle.dumps(model)
    copy = pickle.loads(pickled)
    assert len(pickled) < 500_000 and copy.grid is load_grid("parsec")
    assert np.array_equal(copy.log_prob(points), before) and np.array_equal(copy.start, model.start)


def test_pickle_includes_user_filter(write_curve_file, unregister_added_bands):
    cluster = {"logage": 8.7, "mh": 0, "distance_pc": 500, "ebv": 0.1, "stars": 50}
    path = write_curve_file("Ks")
    model = compose_test_model(clusterfit.simulate(**cluster, bands="J,Kmodel", filters={"Kmodel": path}))
    before, pickled, band = model.log_prob(model.start), pickle.dumps(model), BANDS["Kmodel"]
    unregister_added_bands()
    path.unlink()
    assert pickle.loads(pickled).log_prob(model.start) == before and BANDS["Kmodel"] == band


def test_results_do_not_depend_on_threads(simulate_catalog, model, points):
    for serial, parallel in zip(
        *(model.posterior.compute_value_and_gradient(points, threads) for threads in (1, 2)), strict=True
    ):
        assert np.array_equal(serial, parallel)
    with ThreadPoolExecutor(2) as pool:
        assert np.array_equal(list(pool.map(model.log_prob, points)), model.log_prob(points))
    assert np.array_equal(clusterfit.build_model(simulate_catalog(), threads=2).start, model.start)


def test_fingerprints_track_stars_selection_and_field(simulate_catalog):
    stars = simulate_catalog()
    baseline = compose_test_model(stars).compute_fingerprints()

    def find_changed_parts(model):
        return {name for name, digest in model.compute_fingerprints().items() if digest != baseline[name]}

    assert (
        find_changed_parts(replace(compose_test_model(stars, priors={"mh": "fixed:0"}), grid=load_grid("mist")))
        == set()
    )
    assert "stars" in find_changed_parts(compose_test_model(stars.assign(BP=stars["BP"] + 0.01 * (stars.index == 7))))
    assert "stars" in find_changed_parts(compose_test_model(stars.assign(e_RP=2 * stars["e_RP"])))
    assert find_changed_parts(compose_test_model(stars, complete=True)) == {"selection"}
    controls = (simulate_catalog(seed, stars=0, field_stars=300) for seed in (1, 2))
    first, second = (compose_test_model(stars, control=control).compute_fingerprints() for control in controls)
    assert {name for name in baseline if first[name] != second[name]} == {"field density"}


@pytest.mark.parametrize("bands", [["J", "Ks"], ["G", "BP", "RP", "U", "B", "V", "I", "J", "Ks"]])
def test_correction_priors_sum_to_learned_covariance(simulate_catalog, bands):
    model = compose_test_model(simulate_catalog(bands=bands, survey=None, stars=100))
    colours, unreddened = model.features.projection[:, 1:], model.build_space(None, 0.0)
    effects = np.array([p.prior.sigma * p.correction @ colours for p in unreddened.free if p.correction is not None])
    covariance = np.einsum("psa,ptb->satb", effects, effects)
    expected = np.einsum(
        "sab,st->satb",
        colours.T @ load_correction_prior().compute_covariance(model.features.bands) @ colours,
        np.eye(len(SHAPES)),
    )
    np.testing.assert_allclose(covariance, expected, atol=1e-9)
    # Extinction adds the law's error, but only where A_V cannot mimic it, which requires more than one colour.
    offsets = [f"offset_{band}" for band in model.features.colour_bands]
    growth = max(model.build_space(None, 3.0)[name].prior.sigma / unreddened[name].prior.sigma for name in offsets)
    assert growth > 1.5 if len(offsets) > 1 else growth == pytest.approx(1)


def test_isochrone_beyond_stated_limit_gains_no_likelihood(simulate_catalog):
    stars = simulate_catalog(bands=["J", "Ks"], survey="2mass")
    model = compose_test_model(stars, limits={"J-Ks": (0.1, 0.7)}, complete=True)
    points = model.prior_transform(np.random.default_rng(0).random((3000, len(model.names))))
    truth = model.space.prior_median
    truth[:4], truth[model.names.index("field_fraction")] = (0, 8.7, 10, 0.62), 0.0
    assert model.log_likelihood(points).max() < model.log_likelihood(truth)


def test_outlier_density_follows_colour_colour_locus(simulate_catalog):
    """Field stars of other ages and distances have a much higher density than the same stars with G offset."""
    table = simulate_catalog(stars=200, field_stars=100)
    model = clusterfit.build_model(table, kind="members", threads=1)
    field = model.features.imputed[model.components.membership_priors < 0.1]
    shifted = field + np.array([0.08, 0, 0]) @ model.features.projection
    original, offset = (np.median(model.components.outliers.compute_log_density(values)) for values in (field, shifted))
    assert original > offset + 1.5


def test_subsample_of_rich_cluster_approximates_full_likelihood(simulate_catalog):
    model = clusterfit.build_model(simulate_catalog(stars=8000, field_stars=400), threads=1)
    covariance = np.linalg.inv(TargetFactory().build_target(model).approximate_precisions(model.start[None])[0])
    points = np.random.default_rng(0).multivariate_normal(model.start, covariance / 4, 40)
    points = points.clip(model.lower, model.upper)
    assert len(model.posterior.order) < 0.5 * len(model.full_posterior.order)
    assert np.std(model.full_posterior.compute_likelihood_and_prior(points).sum(axis=1) - model.log_prob(points)) < 0.4


def test_rich_giant_branch_gets_finer_segments(simulate_catalog):
    model = clusterfit.build_model(simulate_catalog(stars=8000, logage=9.3, faint_limit=15.5), threads=1)
    points = model.start + np.outer(np.linspace(-0.05, 0.05, 21), np.array(model.names) == "mh")
    finest = model.posterior.resample_segments(2.0).compute_likelihood_and_prior(points)[:, 0]
    fine, coarse = (
        np.std(variant.log_likelihood(points) - finest) for variant in (model, replace(model, has_many_giants=False))
    )
    assert fine < 0.5 * coarse
    assert not clusterfit.build_model(simulate_catalog(stars=200), threads=1).has_many_giants


def test_unmeasured_band_follows_wavelength_trend_not_nearest_band():
    means = {band: [0.1 * np.log(BANDS[band].wavelength_um)] * len(SHAPES) for band in load_correction_prior().means}
    trend = replace(load_correction_prior(), means=means)
    perturbed = replace(trend, means=means | {"g_sdss": [0.1 + mean for mean in means["g_sdss"]]})
    baseline, shifted = (prior.compute_mean(trend.grid, ["g_sdss", "F475W_acs"])[0] for prior in (trend, perturbed))
    assert baseline[1] == pytest.approx(0.1 * np.log(BANDS["F475W_acs"].wavelength_um))
    assert shifted[0] - baseline[0] == pytest.approx(0.1)
    assert 0 < shifted[1] - baseline[1] < 0.03


def test_parameter_that_no_term_declares_is_an_error(model):
    undeclared = replace(model.space["mass_slope"], name="rotation")
    for parameter in undeclared, undeclared.fix_if(True, 1.0):
        extended = replace(model, space=ParameterSpace((*model.space.parameters, parameter)), best_point=None)
        with pytest.raises(ValueError, match=r"No term .* declares the parameter 'rotation'"):
            extended.log_prob(extended.start)
    with pytest.raises(ValueError, match="declares the parameter 'completeness_9'"):
        build_coordinate_map(model.space, model.mean_corrections, {"completeness_9": 0.1})
