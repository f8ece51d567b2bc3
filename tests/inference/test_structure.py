"""The structure and motion of simulated clusters."""

from dataclasses import replace

import numpy as np
import pytest
from astropy import units
from astropy.coordinates import SkyCoord

import clusterfit
from clusterfit.inference.structure.dynamics import compute_jacobi_radius, compute_relaxation_time
from clusterfit.inference.structure_and_motion import estimate_structure_and_motion
from clusterfit.membership.assessment import assess_membership
from clusterfit.model.structure_labels import STRUCTURE_LABELS
from clusterfit.plotting.fit.sky import compute_radial_profile
from clusterfit.sampling.importance import sample_by_importance
from clusterfit.settings import Settings

KING = {"core_radius_arcmin": 4.0, "tidal_radius_arcmin": 32.0}
PC_PER_ARCMIN = 1000 * np.radians(1 / 60)


def estimate_without_isochrone(table, kind="members", log_odds_offset=0.0, distance_error=0.0):
    """Take the membership priors as the probabilities, and the true masses."""
    membership, rng = assess_membership(clusterfit.read_catalog(table), Settings(kind=kind)), np.random.default_rng(0)
    stars = table.iloc[membership.sample.rows]
    priors = np.ones(len(stars)) if membership.priors is None else membership.priors
    properties = {"p_member": priors / (priors + (1 - priors) * np.exp(-log_odds_offset)), "p_binary": 0 * priors}
    properties |= {"mass": stars["true_mass"].to_numpy(), "mass_ratio": 0 * priors}
    draws, total_draws = ({"distance_pc": rng.normal(1000, error, 1000)} for error in (0, distance_error))
    return estimate_structure_and_motion(membership, properties, draws, total_draws, np.array(500), np.array(0.5), rng)


def compute_radii(table):
    return SkyCoord(table["ra"], table["dec"], unit="deg").separation(SkyCoord(92, 24, unit="deg")).arcmin


def assert_within_errors(estimates, **expected):
    for name, value in expected.items():
        assert abs(estimates[name].median - value) < 3 * estimates[name].err_total, name


@pytest.fixture(scope="module")
def king_catalog(simulate_catalog):
    return simulate_catalog(stars=800, radius_arcmin=40.0, radial_velocity=25.0, **KING)


@pytest.fixture(scope="module")
def king_fit(king_catalog):
    return clusterfit.fit(king_catalog, threads=1)


def test_importance_sampling_matches_a_narrow_correlated_posterior():
    mean, precision = np.array([1.5, -2.0]), 1e4 * np.array([[1.0, 0.95], [0.95, 1.0]])
    draws = sample_by_importance(
        lambda points: -0.5 * ((points - mean) @ precision * (points - mean)).sum(axis=1),
        2,
        500,
        np.random.default_rng(0),
    )
    covariance = np.linalg.inv(precision + np.eye(2))
    np.testing.assert_allclose(draws.mean(axis=0), covariance @ precision @ mean, atol=0.006)
    np.testing.assert_allclose(np.cov(draws.T), covariance, rtol=0.25)


def test_fit_recovers_structure_and_motion(king_catalog, king_fit):
    estimates, half_radius = king_fit.info.parameters, np.median(compute_radii(king_catalog)) * PC_PER_ARCMIN
    assert_within_errors(estimates, ra=92, dec=24, parallax=1, pmra=9 / 4.74, pmdec=-12 / 4.74, radial_velocity=25)
    assert_within_errors(estimates, core_radius_pc=4 * PC_PER_ARCMIN, tidal_radius_pc=32 * PC_PER_ARCMIN)
    assert_within_errors(estimates, half_number_radius_pc=half_radius, half_mass_radius_pc=half_radius)
    assert_within_errors(estimates, mass_segregation_ratio=1)
    assert estimates["tidal_radius_pc"].limit is None
    assert estimates["tidal_radius_pc"].err_total < 0.15 * estimates["tidal_radius_pc"].median
    assert estimates["radial_velocity"].err_total < 0.6
    assert compute_radial_profile(king_fit).core_radius == estimates["core_radius_arcmin"].median


def test_saved_fit_has_velocities_and_radii(king_catalog, king_fit, tmp_path):
    king_fit.save(tmp_path, plots=False)
    loaded = clusterfit.load_result(tmp_path)
    assert loaded.parameters["jacobi_radius_pc"] == king_fit.parameters["jacobi_radius_pc"]
    for name in "radial_velocity", "radial_velocity_error":
        np.testing.assert_allclose(loaded.stars[name], king_catalog[name], atol=1e-4)


def test_space_velocity_matches_astropy(king_fit):
    velocity = king_fit.to_skycoord().galactic.velocity.d_xyz.to_value(units.km / units.s)
    assert velocity == pytest.approx([king_fit.parameters[name]["median"] for name in "UVW"], abs=0.06)
    draws = king_fit.to_skycoord(draws=2000).galactic.velocity.d_xyz.to_value(units.km / units.s)
    assert draws.std(axis=1) == pytest.approx([king_fit.parameters[name]["err_total"] for name in "UVW"], rel=0.2)


def test_to_skycoord_reports_what_is_missing(king_fit):
    with pytest.raises(clusterfit.InputError, match="draws must be a positive integer"):
        king_fit.to_skycoord(draws=0)
    # As in format 2: the centre and the proper motion are only in `structure`.
    parameters = {name: row for name, row in king_fit.info.parameters.items() if name not in STRUCTURE_LABELS}
    info = replace(king_fit.info, parameters=parameters)
    with pytest.warns(UserWarning, match="no radial velocity"):
        coordinates = replace(king_fit, info=info).to_skycoord()
    assert coordinates.pm_dec.value == pytest.approx(king_fit.parameters["pmdec"]["median"])
    with pytest.raises(clusterfit.InputError, match="no sky position"):
        replace(king_fit, info=replace(info, structure={})).to_skycoord()


def test_to_arviz_matches_the_saved_posterior(king_fit, tmp_path):
    xarray = pytest.importorskip("xarray")
    king_fit.save(tmp_path, plots=False)
    tree, saved = king_fit.to_arviz(), xarray.load_datatree(tmp_path / "posterior.nc")
    for group in "posterior", "posterior_total", "sample_stats":
        xarray.testing.assert_allclose(tree[group].dataset, saved[group].dataset, rtol=1e-4, atol=1e-4)
    assert tree["observed_data"].sizes["star"] == len(king_fit.stars)


def test_total_error_includes_the_distance(king_catalog):
    estimates = estimate_without_isochrone(king_catalog.filter(regex="^(?!radial)"), distance_error=200)
    radius = estimates["half_number_radius_pc"]
    assert radius.err / radius.median < 0.05
    assert radius.err_total / radius.median == pytest.approx(0.2, abs=0.03)


def test_list_that_a_small_box_cuts_gives_limits_and_the_core_radius(simulate_catalog):
    table = simulate_catalog(stars=4000, radius_arcmin=40.0, **KING).query(
        "abs(ra - 92.02) < 0.11 & abs(dec - 24) < 0.08"
    )
    estimates = estimate_without_isochrone(table)
    assert_within_errors(estimates, core_radius_arcmin=4)
    assert estimates["tidal_radius_arcmin"].limit.side == estimates["half_number_radius_arcmin"].limit.side == "lower"
    assert 6 < estimates["tidal_radius_arcmin"].limit.value < 32


@pytest.mark.parametrize("log_odds_offset", [0.0, 1.0])
def test_raw_field_gives_the_radii_even_if_its_odds_are_overstated(simulate_catalog, log_odds_offset):
    table = simulate_catalog(stars=800, field_stars=4000, radius_arcmin=45.0, survey=None, faint_limit=18.0, **KING)
    estimates = estimate_without_isochrone(table, "field", log_odds_offset)
    half_radius = np.median(compute_radii(table)[table["true_member"]])
    assert_within_errors(estimates, half_number_radius_arcmin=half_radius, **KING)
    assert 0.04 < estimates["half_number_radius_arcmin"].err / half_radius < 0.12


def test_segregated_cluster_has_a_ratio_above_one(simulate_catalog):
    table = simulate_catalog(stars=800, radius_arcmin=40.0, **KING)
    scales = np.where(table["true_mass"] > table["true_mass"].quantile(0.8), 0.6, 1)
    table = table.assign(ra=92 + scales * (table["ra"] - 92), dec=24 + scales * (table["dec"] - 24))
    estimates = estimate_without_isochrone(table)
    assert estimates["mass_segregation_ratio"].median == pytest.approx(1 / 0.6, rel=0.15)
    assert estimates["half_mass_radius_pc"].upper < estimates["half_number_radius_pc"].median


def test_pixel_positions_give_radii_in_their_own_unit(simulate_catalog):
    table = simulate_catalog(radius_arcmin=40.0, **KING).eval("x = (ra - 92) * 548\ny = (dec - 24) * 600")
    estimates = estimate_without_isochrone(table.drop(columns=["ra", "dec"]))
    assert_within_errors(estimates, core_radius=40)
    assert not [name for name in estimates if name.endswith(("_pc", "_myr", "_arcmin"))]


def test_dynamics_match_independent_formulae():
    from astropy.constants import G

    omega = 233.4 * units.km / units.s / (8 * units.kpc)
    expected = np.cbrt(G * 1000 * units.solMass / (2 * omega**2)).to_value("pc")
    assert compute_jacobi_radius(1000.0, 8000.0) == pytest.approx(expected, rel=1e-4)
    # Spitzer & Hart's form, in years, for a half-mass radius of 4 pc in space
    years = 8.9e5 * np.sqrt(2000 * 4**3 / 0.5) / np.log10(0.4 * 2000)
    assert compute_relaxation_time(1000.0, 0.5, 3.0) == pytest.approx(years / 1e6, rel=0.01)
