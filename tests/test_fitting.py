"""End-to-end fits of simulated and real clusters."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp
from threadpoolctl import threadpool_limits

import clusterfit
from clusterfit.inference.targets import TargetFactory
from clusterfit.photometry import synthesis
from clusterfit.sampling.optimization import find_maxima, stack_points

TRUTH = {"mh": 0.0, "logage": 8.7, "distance_modulus": 10.0, "av": 0.62}
INFRARED = {"survey": "2mass", "bands": ["J", "H", "Ks"]}


def fit_table(table, **options):
    return clusterfit.fit(table, threads=1, **options)


def assert_recovers(result, **overrides):
    assert result.status == "ok"
    for name, truth in (TRUTH | overrides).items():
        estimate = result.parameters[name]
        assert abs(estimate["median"] - truth) < 3.5 * estimate["err"] + 0.01, name
        assert estimate["err"] < 0.2
        if name in TRUTH:  # the chains run until these four converge
            assert estimate["ess"] >= 400
            assert estimate["rhat"] < 1.01


@pytest.fixture(scope="module")
def raw_field(simulate_catalog):
    table = simulate_catalog(stars=500, field_stars=3000, radius_arcmin=30.0, av_spread=0.1)
    return table, fit_table(table)


def test_example_parameters_are_recovered(example_fit):
    assert_recovers(example_fit, mh=-0.1, logage=8.2, distance_modulus=9.647)
    assert example_fit.record["n_stars"] == 750


def test_parameterizations_are_consistent(example_fit):
    median = {name: estimate["median"] for name, estimate in example_fit.parameters.items()}
    assert median["age_myr"] == pytest.approx(10 ** (median["logage"] - 6), rel=1e-3)
    assert median["distance_pc"] == pytest.approx(10 ** (median["distance_modulus"] / 5 + 1), rel=1e-3)
    assert median["av"] == pytest.approx(median["rv"] * median["ebv"], rel=0.02)
    assert example_fit.draws["av"] == pytest.approx(example_fit.draws["rv"] * example_fit.draws["ebv"])
    assert median["mh"] == pytest.approx(np.log10(median["z"] / (0.7515 - 2.78 * median["z"]) / 0.0207), abs=2e-3)


def test_total_error_includes_systematic_error(example_fit):
    for name, systematic_error in example_fit.record["model_errors"].items():
        estimate, draws = example_fit.parameters[name], example_fit.total_draws[name]
        assert estimate["err"] < estimate["err_total"] < 1.1 * np.hypot(estimate["err"], systematic_error)
        percentiles = [estimate[key] for key in ("lower_total", "median", "upper_total")]
        assert percentiles == pytest.approx(np.percentile(draws, [16, 50, 84]))
    age = example_fit.parameters["logage"]
    assert age["err_total"] == pytest.approx(
        np.hypot(age["err"], example_fit.record["model_errors"]["logage"]), rel=0.15
    )
    distance, modulus = example_fit.parameters["distance_pc"], example_fit.parameters["distance_modulus"]
    assert distance["err_total"] / distance["median"] == pytest.approx(0.4605 * modulus["err_total"], rel=0.02)
    assert np.corrcoef(example_fit.total_draws["logage"].ravel(), example_fit.draws["logage"].ravel())[0, 1] > 0.3


def test_posterior_respects_priors(simulate_catalog):
    priors = {
        "mh": "normal:-0.1,0.02",
        "distance_pc": "uniform:995,1005",
        "logage": "uniform:8.65,8.75",
        "ebv": "fixed:0.2",
    }
    result = fit_table(simulate_catalog(stars=150), priors=priors)
    assert 0.018 < result.parameters["mh"]["err_total"] < 0.0205
    assert result.record["z_prior_share"] > 0.9
    for draws in result.draws, result.total_draws:
        assert 995 <= draws["distance_pc"].min() < draws["distance_pc"].max() <= 1005
        assert 8.65 <= draws["logage"].min() < draws["logage"].max() <= 8.75
    assert result.parameters["ebv"]["fixed"]
    assert result.draws["av"] == pytest.approx(0.2 * result.draws["rv"])


def test_metallicity_prior_follows_galactocentric_radius(simulate_catalog):
    """The simulated cluster lies toward the anticentre, so 3 kpc away it is 11.2 kpc from the centre."""
    table = simulate_catalog(stars=100, distance_pc=3000.0, radius_arcmin=10.0)
    for options in {}, {"astrometry": False}:
        assert clusterfit.build_model(table, **options).space["mh"].prior.mean == pytest.approx(-0.18, abs=0.03)
    assert clusterfit.build_model(table.drop(columns=["ra", "dec"])).space["mh"].prior.mean == 0


@pytest.mark.parametrize("rv", [2.5, 4.0])
def test_rv_and_distance_are_recovered_at_high_extinction(simulate_catalog, rv):
    table = simulate_catalog(
        rv=rv, ebv=3 / rv, bands=["V", "B", "I", "J", "Ks"], survey=None, faint_limit=19.0, stars=200
    )
    estimates = fit_table(table).parameters
    for name, truth in {"rv": rv, "distance_modulus": 10.0}.items():
        assert estimates[name]["median"] == pytest.approx(truth, abs=2 * estimates[name]["err_total"])
    assert estimates["rv"]["err_total"] < 0.25


def test_colour_systematics_do_not_bias_distance(simulate_catalog):
    table = simulate_catalog(bands=["V", "U", "B"], survey=None, faint_limit=17.0, logage=8.2)
    table["U"] -= np.interp(table["true_log_teff"], [3.66, 3.76, 3.9], [0.2, 0.1, -0.05])
    result = fit_table(table, min_ess=50, max_steps=120)
    modulus = result.parameters["distance_modulus"]
    assert modulus["median"] == pytest.approx(10, abs=min(2.5 * modulus["err_total"], 0.25))
    assert result.record["corrections"]["largest"] > 0.1


def test_depth_of_nearby_cluster_is_not_fitted_as_binaries(simulate_catalog):
    table = simulate_catalog(distance_pc=45.0, ebv=0.0, binary_fraction=0.0, faint_limit=13.0, stars=150)
    modulus_offsets = np.random.default_rng(0).normal(0, 0.2, len(table))
    table[["G", "BP", "RP"]] += modulus_offsets[:, None]
    table["parallax"] *= 10 ** (-modulus_offsets / 5)
    assert fit_table(table, min_ess=50, max_steps=60).stars["p_binary"][modulus_offsets < -0.15].mean() < 0.15


@pytest.mark.parametrize("logage", [7.2, 9.6])
def test_young_and_old_clusters_are_recovered_without_initial_guess(simulate_catalog, logage):
    assert_recovers(fit_table(simulate_catalog(logage=logage, field_stars=30)), logage=logage)


def test_raw_field_recovers_cluster_and_per_star_values(raw_field):
    table, result = raw_field
    assert_recovers(result, av_spread=0.1, binary_fraction=0.3)
    assert result.record["kind"] == "field"
    assert "poor_fit" not in result.record["flags"]
    stars, is_member = result.stars, table["true_member"]
    assert list(stars["id"]) == list(table["id"])
    assert np.mean((stars["p_member"] > 0.5) == is_member) > 0.99
    standardized_residuals = ((stars["mass"] - table["true_mass"]) / stars["mass_err"])[is_member]
    assert np.mean(standardized_residuals.abs() < 2.5) > 0.95
    assert (stars["mass_err"] / stars["mass"])[is_member].median() < 0.06
    is_twin, is_single = is_member & (table["true_mass_ratio"] > 0.8), is_member & (table["true_mass_ratio"] == 0)
    assert stars["p_binary"][is_twin].median() > 0.9
    assert stars["p_binary"][is_single].median() < 0.25
    assert stars["mass_ratio"][is_twin].median() == pytest.approx(0.9, abs=0.1)


def test_cluster_mass_includes_undetected_stars(simulate_catalog):
    table = simulate_catalog(stars=4000, survey=None)
    observed, truth = table[table["G"] < 19], table["true_mass"] @ (1 + table["true_mass_ratio"])
    default_mass = fit_table(observed, min_ess=50, max_steps=100).parameters["cluster_mass"]
    assert default_mass["median"] == pytest.approx(truth, abs=2.5 * default_mass["err"])
    result = fit_table(observed, priors={"mass_turnover": "fixed:0.4"}, complete=True)
    mass, slope = result.parameters["cluster_mass"], result.parameters["mass_slope"]
    assert mass["median"] == pytest.approx(truth, rel=0.15)
    assert mass["err"] < 0.15 * mass["median"]
    assert slope["median"] == pytest.approx(2.3, abs=3 * slope["err"])


def test_saturated_survey_photometry_is_excluded(simulate_catalog):
    table = simulate_catalog(bands=["r_sdss", "g_sdss"], survey=None, faint_limit=21.0, stars=200)
    features = clusterfit.build_model(table).features
    assert 13 < features.values[:, 0].min() < 14.5
    shallow = table[table["r_sdss"] < 16]
    assert len(clusterfit.build_model(shallow).features.values) == len(shallow)


def test_rich_cluster_is_recovered_through_subsampled_search(simulate_catalog):
    assert_recovers(fit_table(simulate_catalog(stars=3500, field_stars=200, **INFRARED)))


def test_raw_field_without_astrometry_is_recovered(simulate_catalog):
    assert_recovers(fit_table(simulate_catalog(stars=600, field_stars=2000, radius_arcmin=30.0, **INFRARED)))


def test_bright_cut_in_unfitted_band_does_not_bias_age(simulate_catalog):
    table = simulate_catalog(stars=1500, field_stars=4000, radius_arcmin=30.0, survey="2mass", bands=["J", "Ks", "V"])
    result = fit_table(table[table["V"] > 11.8], bands="J,Ks", min_ess=50, max_steps=150)
    # With no turn-off the age interval is wide, and contains the true value.
    for name, truth in TRUTH.items():
        low, high = np.percentile(result.total_draws[name], [2.5, 97.5])
        assert low < truth < high, name
    assert result.parameters["logage"]["median"] > 8.2


def test_control_field_replaces_positions(simulate_catalog):
    table, control = simulate_catalog(stars=400, field_stars=400), simulate_catalog(1, stars=0, field_stars=2000)
    result = fit_table(table, control_field=control, astrometry=False)
    assert_recovers(result)
    assert result.record["n_members"] == pytest.approx(400, rel=0.15)


def test_non_detection_gives_wide_intervals_and_no_members(simulate_catalog):
    result = fit_table(simulate_catalog(stars=0, field_stars=2000, radius_arcmin=30.0, **INFRARED))
    assert (result.status, result.converged) == ("no_cluster", False)
    assert "No cluster" in result.warnings[0]
    assert min(result.parameters[name]["err"] for name in ("logage", "av", "distance_modulus")) > 0.7
    assert result.stars["p_member"].max() == 0


def test_overdensity_without_sequence_gives_no_cluster(simulate_catalog):
    table = simulate_catalog(stars=0, field_stars=2000, radius_arcmin=30.0, **INFRARED)
    for name, centre in ("ra", 92), ("dec", 24):
        table.loc[:300, name] = centre + 0.15 * (table.loc[:300, name] - centre)
    assert "follow no isochrone" in fit_table(table).warnings[0]


def test_galaxy_substructure_gives_no_cluster(shared_data):
    assert fit_table(shared_data / "formats" / "irsa_2mass.tbl").status == "no_cluster"


def test_stragglers_white_dwarfs_and_mismatches_do_not_bias_fit(simulate_catalog):
    table = simulate_catalog(stars=500, logage=9.5)
    outliers = table.head(20).copy()
    outliers["G"] = np.r_[np.linspace(11.5, 13, 10), np.linspace(18, 18.9, 10)]
    outliers["BP"], outliers["RP"] = outliers["G"] + 0.1, outliers["G"] - 0.2
    table.loc[20:35, "RP"] -= 1.5
    result = fit_table(pd.concat([outliers.assign(id="x" + outliers["id"]), table]))
    assert_recovers(result, logage=9.5)
    assert result.stars["p_isochrone"][:20].max() < 0.05


def test_stars_with_missing_bands_are_fitted(simulate_catalog):
    table = simulate_catalog(bands=["G", "BP", "RP", "J", "Ks", "V"], stars=150)
    table.loc[::2, ["J", "Ks"]] = table.loc[::3, "V"] = table.loc[1::4, ["BP", "RP"]] = np.nan
    result = fit_table(table)
    assert_recovers(result)
    assert (result.record["n_stars"], len(result.record["bands"])) == (150, 6)


def test_colour_without_errors_is_fitted_with_note(simulate_catalog):
    table = simulate_catalog(bands=["V", "B"], survey=None, error=0.02, faint_limit=18.0)
    result = fit_table(pd.DataFrame({"Vmag": table["V"], "B-V": table["B"] - table["V"]}))
    assert_recovers(result)
    assert result.record["bands"] == ["V", "B-V"]
    assert any("No errors" in note for note in result.notes)
    assert not any("No errors" in warning for warning in result.warnings)


def test_mist_grid_recovers_its_own_simulation(simulate_catalog):
    assert_recovers(fit_table(simulate_catalog(grid="mist"), grid="mist"))


def test_result_depends_on_seed_but_not_on_threads(simulate_catalog):
    table = simulate_catalog(stars=150, **INFRARED)
    first, repeated = (clusterfit.fit(table, seed=3, threads=threads, max_steps=40) for threads in (1, 2))
    assert first.parameters == repeated.parameters
    assert first.parameters != fit_table(table, seed=4, max_steps=40).parameters


@pytest.mark.parametrize(
    ("flag", "cluster", "options"),
    [
        ("not_converged", {}, {"max_steps": 20}),
        ("prior_bound", {}, {"priors": {"logage": "uniform:8,8.5"}}),
        ("grid_edge", {"mh": 0.5, "logage": 9.6}, {"priors": {"mh": "uniform:-1,0.5"}}),
        (
            "poor_fit",
            {"binary_fraction": 0.7},
            {"priors": {"binary_fraction": "fixed:0", "av_spread": "fixed:0"}},
        ),
        (
            "z_from_prior",
            {"stars": 30, **INFRARED},
            {"kind": "members", "priors": {"mh": "normal:0,0.04"}, "min_ess": 3000, "max_steps": 4000},
        ),
        ("no_turn_off", {}, {"bright_limit": 15}),
    ],
)
def test_warning_flag_is_set_only_by_its_cause(simulate_catalog, raw_field, flag, cluster, options):
    assert (
        flag in fit_table(simulate_catalog(**cluster), **{"min_ess": 100, "max_steps": 200} | options).record["flags"]
    )
    assert flag not in raw_field[1].record["flags"]


def test_evidence_matches_quadrature(simulate_catalog):
    table = simulate_catalog(stars=100, **INFRARED)
    default = clusterfit.build_model(table)
    priors = {name: f"fixed:{default.parameters(default.start)[name]}" for name in default.space.names}
    priors |= {"logage": "uniform:8,9.5", "distance_modulus": "normal:10,0.3"}
    model = clusterfit.build_model(table, priors=priors)
    ages, moduli = np.linspace(8, 9.5, 151), np.linspace(9, 11, 201)
    exact = logsumexp(model.log_prob(list(product(ages, moduli)))) + np.log(0.01 * 0.01)
    for sampler in "mh", "nested":
        log_z = fit_table(table, priors=priors, sampler=sampler).record["evidence"]["log_z"]
        assert log_z == pytest.approx(exact, abs=0.2)


def test_ngc_2168_matches_published_ranges(shared_data):
    result = fit_table(shared_data / "ngc2168" / "jhk_members.csv", bands="J,Ks")
    assert result.converged
    for name, (low, high) in {
        "logage": (7.95, 8.55),
        "distance_modulus": (9.35, 9.8),
        "ebv": (0.15, 0.32),
    }.items():
        assert low < result.parameters[name]["median"] < high


def test_search_finds_best_metallicity_mode_of_m67(shared_data):
    """Its turn-off also matches, less well, 0.3 dex lower."""
    model = clusterfit.build_model(shared_data / "fields" / "m67_gaia.csv", threads=1)
    starts, axis = np.tile(model.start, (4, 1)), model.names.index("mh")
    starts[:, axis] = -0.25, -0.1, 0.05, 0.2
    target = TargetFactory().build_target(model)
    modes = [mode for start in starts for mode in find_maxima(target, start[None], fixed_indices=[axis])]
    modes += find_maxima(target, stack_points(modes))
    assert max(mode.log_prob for mode in modes) < model.log_prob(model.start) + 3


def test_band_tables_do_not_depend_on_blas_threads():
    def compute_tables(threads):
        with threadpool_limits(threads):
            return synthesis.compute_magnitudes("J"), synthesis.compute_extinction_coefficients("J")

    for serial, parallel in zip(compute_tables(1), compute_tables(2), strict=True):
        np.testing.assert_array_equal(serial, parallel)
