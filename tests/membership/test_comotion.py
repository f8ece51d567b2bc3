"""A comoving group against unrelated motions, in simulated member lists."""

import numpy as np
import pytest

import clusterfit
from clusterfit.galaxy import compute_unit_vectors
from clusterfit.membership.assessment import assess_membership
from clusterfit.membership.comotion import fit_comotion
from clusterfit.membership.kinematics import Astrometry
from clusterfit.settings import Settings

PARALLAX_COLUMNS, MOTION_COLUMNS = ["parallax", "parallax_error"], ["pmra", "pmra_error", "pmdec", "pmdec_error"]


def is_flagged(table):
    return "not_comoving" in assess_membership(clusterfit.read_catalog(table), Settings(kind="members")).failures


@pytest.mark.parametrize("dropped_columns", [[], PARALLAX_COLUMNS, MOTION_COLUMNS])
@pytest.mark.parametrize(("stars", "field_stars", "expected"), [(0, 150, True), (150, 0, False), (150, 150, False)])
def test_only_unrelated_stars_are_flagged(simulate_catalog, dropped_columns, stars, field_stars, expected):
    table = simulate_catalog(stars=stars, field_stars=field_stars, radius_arcmin=30.0)
    assert is_flagged(table.drop(columns=dropped_columns)) == expected


def test_unrelated_stars_make_fit_unreliable(simulate_catalog):
    table = simulate_catalog(stars=100)
    table[["pmra", "pmdec"]] += np.random.default_rng(0).normal(0, 4, (100, 2))
    result = clusterfit.fit(table, threads=1)
    assert result.status == "unreliable"
    assert "not_comoving" in result.record["flags"]


def test_stars_with_low_catalog_probability_are_ignored(simulate_catalog):
    table = simulate_catalog(stars=50, field_stars=400)
    assert is_flagged(table)
    assert not is_flagged(table.assign(probability=np.where(table["true_member"], 0.9, 0.1)))


@pytest.mark.parametrize("error", [0.0, 5.0])
def test_noisy_proper_motions_do_not_reject_group(error):
    values = np.random.default_rng(0).normal(0, 5, (3, 200))
    is_measured = np.array([[0.0], [1.0], [1.0]]) * np.ones(200)
    assert not fit_comotion(
        Astrometry(values * is_measured, error**2 * is_measured, is_measured), None, None
    ).is_unrelated


@pytest.mark.parametrize(("centre_ra", "centre_dec"), [(67, 16), (0, -40), (200, 88)])
def test_perspective_of_nearby_cluster_is_modelled(centre_ra, centre_dec):
    """The group is like the Hyades: 47 pc away, 4 pc in radius, and receding at 40 km/s."""
    rng, centre = np.random.default_rng(0), compute_unit_vectors(centre_ra, centre_dec)
    locations = 47 * centre + rng.normal(0, 4, (300, 3))
    velocities = 40 * centre + 25 * compute_unit_vectors(centre_ra + 90, 0) + rng.normal(0, 0.4, (300, 3))
    distances = np.linalg.norm(locations, axis=1)
    ra, dec = np.degrees([np.arctan2(locations[:, 1], locations[:, 0]), np.arcsin(locations[:, 2] / distances)])
    east, north = compute_unit_vectors(ra + 90, 0 * dec), compute_unit_vectors(ra, dec + 90)
    values = 1000 / distances * np.array([np.ones(300), *((velocities * v).sum(axis=1) / 4.74 for v in (east, north))])
    astrometry = Astrometry(values, np.full((3, 300), 0.05**2), np.ones((3, 300)))
    projected, unprojected = fit_comotion(astrometry, ra, dec), fit_comotion(astrometry, None, None)
    assert projected.fraction > 0.95
    assert projected.log_likelihoods.max() > unprojected.log_likelihoods.max() + 200


def test_parallax_noise_does_not_disperse_distant_fast_group():
    rng, is_member, errors = np.random.default_rng(0), np.arange(300) < 210, np.full((3, 300), 0.05)
    intrinsic = np.where(is_member, 0, np.array([[0.3], [3.0], [3.0]]))
    values = rng.normal(np.array([[0.2], [-7.0], [4.0]]), np.hypot(errors, intrinsic))
    comotion = fit_comotion(Astrometry(values, errors**2, np.ones((3, 300))), None, None)
    assert comotion.fraction == pytest.approx(0.7, abs=0.07)
