"""Fits of truncated, merged or corrupted catalogs must cover the true values, or have a status other than ok."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import clusterfit
from clusterfit.cli.main import main
from clusterfit.grids.loading import load_grid
from clusterfit.inference.pipeline import optimize_model
from clusterfit.inference.targets import TargetFactory
from clusterfit.membership.assessment import assess_membership
from clusterfit.model.building import compose_model
from clusterfit.settings import Settings

TRUTH = {"logage": 8.7, "distance_modulus": 10.0, "av": 0.62}
INFRARED = {"survey": "2mass", "bands": ["J", "H", "Ks"]}


def fit_table(table, **options):
    return clusterfit.fit(table, **{"threads": 1, "min_ess": 50, "max_steps": 150} | options)


def assert_covers(result, **overrides):
    assert result.status in ("ok", "not_converged")  # max_steps is small
    for name, truth in (TRUTH | overrides).items():
        low, high = np.percentile(result.total_draws[name], [0.5, 99.5])
        assert low < truth < high, name


def compute_colour(table):
    return table["BP"] - table["RP"]


CUTS = {
    "bright": lambda table: table[table["G"] > table["G"].quantile(0.3)],
    "blue": lambda table: table[compute_colour(table) > compute_colour(table).quantile(0.3)],
    "red": lambda table: table[compute_colour(table) < 1.1],
    "giants": lambda table: table[table["true_log_g"] > 3.3],
}


@pytest.mark.parametrize("cut_type", CUTS)
def test_cut_is_inferred_and_does_not_bias_fit(simulate_catalog, cut_type):
    result = fit_table(CUTS[cut_type](simulate_catalog(stars=1500 if cut_type in ("giants", "red") else 400)))
    assert_covers(result)
    assert result.record["cuts"][0]["chance"] > 0.5


def test_uncut_sample_reports_no_cut(example_fit):
    assert example_fit.record["cuts"] == []


def test_age_is_wide_without_turn_off(simulate_catalog):
    table = simulate_catalog(logage=8.4, faint_limit=17.0)
    result = fit_table(table[table["G"] > 14.3])
    assert_covers(result, logage=8.4)
    assert result.parameters["logage"]["err_total"] > 0.25


def test_stated_limit_excludes_stars_and_is_recorded(simulate_catalog):
    table = simulate_catalog(stars=400)
    result = fit_table(table, limits={"BP-RP": "0.9,2"})
    assert_covers(result)
    assert result.record["n_stars"] == compute_colour(table).between(0.9, 2).sum()
    assert [cut["chance"] for cut in result.record["cuts"][:2]] == [1, 1]


def test_duplicate_stars_count_once(simulate_catalog):
    table = simulate_catalog(stars=20)
    once, repeated = fit_table(table), fit_table(pd.concat([table] * 5))
    assert repeated.record["excluded"] == {"repeats an earlier row": 80}
    assert repeated.parameters == once.parameters


def test_table_of_several_clusters_is_rejected(simulate_catalog):
    table = simulate_catalog(stars=60).assign(Name=np.repeat(["NGC_1", "King_2"], 30))
    with pytest.raises(clusterfit.InputError, match=r"NGC_1, King_2.*--select.*survey"):
        fit_table(table)


def test_cluster_without_positions_is_detected_photometrically(simulate_catalog):
    result = fit_table(simulate_catalog(stars=400, field_stars=600, bands=["V", "B"], survey=None, faint_limit=18.0))
    assert result.record["kind"] == "field"
    assert_covers(result)


def test_field_density_does_not_absorb_upper_main_sequence(simulate_catalog):
    table = simulate_catalog(
        stars=300, field_stars=3000, radius_arcmin=30.0, bands=["V", "B"], survey=None, faint_limit=19.0
    )
    result = fit_table(table)
    assert_covers(result)
    is_upper = table["true_member"] & (table["V"] < 13)
    assert (result.stars["p_member"][is_upper] > 0.5).mean() > 0.75  # the outermost have low spatial priors


CORRUPTED_CATALOGS = {
    "two_clusters": lambda simulate: pd.concat(
        [simulate(stars=150), simulate(1, stars=120, distance_pc=2500.0).drop(columns="id")]
    ),
    "impossible_colours": lambda simulate: simulate(stars=100).rename(columns={"G": "RP", "RP": "G"}),
    "parallax_conflict": lambda simulate: simulate(stars=200).eval(
        "parallax = parallax / 1000\nparallax_error = parallax_error / 1000"
    ),
    "off_isochrone": lambda simulate: pd.concat([simulate(n, stars=60, distance_pc=300.0 * 3**n) for n in range(3)])[
        ["G", "BP", "RP"]
    ],
}


@pytest.mark.parametrize("flag", CORRUPTED_CATALOGS)
def test_corrupted_catalog_is_unreliable_with_its_flag(simulate_catalog, flag):
    result = fit_table(CORRUPTED_CATALOGS[flag](simulate_catalog), kind="members")
    assert result.status == "unreliable"
    assert flag in result.record["flags"]


def test_large_zero_point_offset_is_unreliable(simulate_catalog):
    assert fit_table(simulate_catalog(stars=100).eval("RP = RP + 0.25"), kind="members").status == "unreliable"


def test_undeclared_ab_magnitudes_are_reported_with_exit_code_3(simulate_catalog, tmp_path, capsys):
    simulate_catalog(stars=100, **INFRARED).eval("J = J + 0.91\nH = H + 1.39\nKs = Ks + 1.85").to_csv(
        tmp_path / "ab.csv"
    )
    with pytest.raises(SystemExit) as exit_info:
        main(
            [
                "fit",
                str(tmp_path / "ab.csv"),
                "--out",
                str(tmp_path / "out"),
                "--no-plots",
                "--members",
                "--max-steps",
                "40",
            ]
        )
    assert exit_info.value.code == 3
    assert "AB magnitudes" in capsys.readouterr().err
    assert clusterfit.load_result(tmp_path / "out").status == "unreliable"


def test_fit_with_no_members_is_unreliable(simulate_catalog):
    result = fit_table(
        simulate_catalog(stars=60), priors={"ebv": "fixed:3", "distance_pc": "fixed:100"}, astrometry=False
    )
    assert (result.status, result.record["flags"][:2]) == ("unreliable", ["prior_conflict", "no_members"])


def test_one_sided_age_posterior_is_reported_as_limit(simulate_catalog):
    """Dwarfs fainter than any turn-off show only that the cluster is not young."""
    table = simulate_catalog(logage=9.5, distance_pc=300.0, stars=400)
    age = fit_table(table[table["true_mass"] < 0.7], max_steps=6000).parameters["logage"]
    assert age["limit"]["side"] == "lower"
    assert 7.5 < age["limit"]["value"] < 9.5


def test_search_recovers_simulated_globular_cluster(simulate_catalog):
    cluster = {"logage": 10.08, "mh": -1.6, "distance_pc": 10_000.0, "ebv": 0.02, "faint_limit": 21.0}
    table = simulate_catalog(bands=["V", "B"], survey=None, stars=1500, **cluster)
    model = clusterfit.build_model(table, threads=1)
    best = model.parameters(model.start)
    assert [best["logage"], best["distance_modulus"]] == pytest.approx([10.08, 15], abs=0.25)
    assert best["mh"] < -1


def test_search_recovers_globular_cluster_with_only_giants_in_centre(shared_data):
    model = clusterfit.build_model(shared_data / "beyond/m3_bv.tsv.gz", threads=1)
    best = model.parameters(model.start)
    assert [best["mh"], best["logage"], best["distance_modulus"]] == pytest.approx([-1.57, 10.08, 15.01], abs=0.3)


def test_search_finds_mode_whose_shifted_start_is_improbable(shared_data):
    """Trumpler 20's hook matches at [M/H] = -0.2 and +0.3, with nearly equal weights."""
    stars = pd.read_parquet(shared_data / "census/members.parquet", filters=[("Cluster", "==", "Trumpler_20")])
    result = clusterfit.fit(stars, threads=1)
    assert np.mean(result.draws["mh"] < 0) == pytest.approx(0.5, abs=0.2)
    assert "several_modes" in result.info.flags


def test_blue_horizontal_branch_does_not_bias_metallicity(simulate_catalog):
    """The blue horizontal branch is taken from a cluster with a sixth of the metallicity."""
    globular = {"distance_pc": 10_000.0, "ebv": 0.05, "stars": 12_000, "binary_fraction": 0.1}
    globular |= {"bands": ["V", "B"], "survey": None, "faint_limit": 21.0, "error": 0.04}
    cluster, metal_poor = (
        simulate_catalog(logage=10.04, mh=-1.3, **globular),
        simulate_catalog(1, logage=10.12, mh=-2.1, **globular),
    )
    branch = "V < 16.6 and true_log_teff > 3.74"
    result = fit_table(pd.concat([cluster.query(f"not ({branch})"), metal_poor.query(branch)]).drop(columns="id"))
    assert_covers(result, mh=-1.3, logage=10.04, distance_modulus=15.0, av=0.155)
    assert result.parameters["mh"]["median"] == pytest.approx(-1.3, abs=0.3)
    assert result.record["z_prior_share"] < 0.1  # the posterior is in the prior's tail


@pytest.mark.parametrize("has_low_priors", [False, True])
def test_cluster_filling_its_field_is_reclassified_if_priors_are_low(simulate_catalog, has_low_priors):
    table, settings = simulate_catalog(stars=400, field_stars=300, radius_arcmin=30.0), Settings(astrometry=False)
    membership = assess_membership(clusterfit.read_catalog(table), settings.with_options(kind="field"))
    if has_low_priors:
        membership = replace(membership, priors=np.full(len(membership.sample), 0.05))
    model = compose_model(membership, load_grid("parsec"), settings)
    (model, _), _, membership = optimize_model(model, membership, settings, TargetFactory(), np.random.default_rng(0))
    assert membership.is_field != has_low_priors
    assert model.parameters(model.start)["logage"] == pytest.approx(8.7, abs=0.1)
    probabilities = np.sum(model.compute_population(model.start).compute_responsibilities()[:2], axis=0)
    assert (probabilities[table["true_member"].to_numpy()[membership.sample.rows]] > 0.5).mean() > 0.8


def test_late_m_dwarfs_do_not_bias_distance_without_parallax(simulate_catalog):
    table = simulate_catalog(
        logage=8.1, distance_pc=130.0, ebv=0.05, bands=["I", "V"], survey=None, stars=500, grid="mist"
    )
    result = fit_table(table[table["true_mass"] < 0.55], grid="mist")
    assert any("late M dwarfs" in note for note in result.notes)
    assert_covers(result, logage=8.1, distance_modulus=5.57, av=0.155)


@pytest.mark.parametrize("seed", range(4))
def test_search_without_parallax_finds_sharp_sequence(simulate_catalog, seed):
    table = simulate_catalog(logage=9.3, distance_pc=900.0, ebv=0.05, bands=["V", "B"], survey=None, stars=500, seed=4)
    model = clusterfit.build_model(table, threads=1, seed=seed)
    best = model.convert_point(model.start)
    assert (best["logage"], best["distance_modulus"]) == pytest.approx((9.3, 9.77), abs=0.2)


def test_zero_point_prior_is_student_t_for_b_band_and_normal_for_gaia(simulate_catalog):
    model = clusterfit.build_model(simulate_catalog(stars=60, bands=["G", "BP", "RP", "B"]), threads=1)
    penalties = {}
    for name in "offset_B", "offset_RP":
        step = 4 * model.space[name].prior.sigma * (np.array(model.names) == name)
        penalties[name] = model.log_prior(model.space.prior_median) - model.log_prior(model.space.prior_median + step)
    assert penalties == pytest.approx({"offset_B": 2.5 * np.log(5), "offset_RP": 8}, abs=0.05)
