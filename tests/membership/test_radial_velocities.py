"""Radial velocities in the membership priors, and the systemic velocity, in simulated catalogs."""

import numpy as np
import pytest

import clusterfit
from clusterfit.inference.systemic_velocity import draw_systemic_velocities
from clusterfit.membership.assessment import assess_membership
from clusterfit.membership.radial_velocity import compute_log_density_ratios, fit_systemic_velocity
from clusterfit.settings import Settings


def assess_table(table, **options):
    return assess_membership(clusterfit.read_catalog(table), Settings(**options))


def test_intervals_cover_with_binaries_and_field_stars():
    rng, quantiles = np.random.default_rng(0), []
    for _ in range(200):
        errors, is_member = rng.uniform(0.3, 5, 25), rng.random(25) < 0.8
        orbits = (rng.random(25) < 0.2) * rng.standard_t(2, 25) * 4
        values = np.where(is_member, rng.normal(40 + orbits, np.hypot(0.6, errors)), rng.normal(0, 30, 25))
        posterior = fit_systemic_velocity(values, errors, np.full(25, 0.8))
        quantiles.append(np.interp(40, posterior.grid, posterior.cdf))
    deviations = np.abs(np.array(quantiles) - 0.5)
    assert np.mean(deviations < 0.34) == pytest.approx(0.68, abs=0.08)
    assert np.mean(deviations < 0.475) == pytest.approx(0.95, abs=0.04)


def test_binary_or_noisy_velocity_counts_less_against_a_star_than_a_distant_one():
    values, errors = np.r_[np.linspace(19, 21, 30), 30, 60, 140], np.r_[np.full(31, 0.5), 30, 0.5]
    *members, binary, noisy, unrelated = compute_log_density_ratios(values, errors, np.full(33, 0.9))
    assert min(members) > 2
    assert min(binary, noisy) > -2
    assert unrelated < -5


@pytest.mark.parametrize("field_stars", [60, 1500], ids=["list", "field"])
def test_velocities_separate_members_where_there_is_no_astrometry(simulate_catalog, field_stars):
    table = simulate_catalog(field_stars=field_stars, radial_velocity=45.0, radius_arcmin=30.0, faint_limit=14.5)
    table = table.filter(regex="^(?!parallax|pm)")
    kind = "members" if field_stars < 100 else "field"
    membership = assess_table(table, kind=kind)
    is_member = table["true_member"].to_numpy()[membership.sample.rows]
    assert np.median(membership.priors[is_member]) > 0.85
    assert np.median(membership.priors[~is_member]) < (0.3 if kind == "members" else 0.02)
    assert assess_table(table, kind=kind, astrometry=False).radial_velocities is None


def test_perspective_of_a_nearby_cluster_is_removed(simulate_catalog):
    table = simulate_catalog(distance_pc=60.0, logage=9.5, binary_fraction=0.0, radius_arcmin=600.0, radial_velocity=0)
    table = table[table["G"] < 9.5]
    velocities = assess_table(table, kind="members").radial_velocities
    assert velocities.values.std() < 0.85 * table["radial_velocity"].std()


def test_offset_that_hot_stars_share_does_not_bias_the_systemic_velocity(simulate_catalog):
    table = simulate_catalog(logage=8.0, stars=1500, radial_velocity=10.0, binary_fraction=0.0).dropna()
    is_hot, rng = table["true_log_teff"] > np.log10(8000), np.random.default_rng(0)
    table = table.assign(radial_velocity=rng.normal(10 - 4 * is_hot, 2), radial_velocity_error=2.0)

    def draw_velocities(stars):
        membership = assess_table(stars, kind="members")
        teff = 10 ** stars["true_log_teff"].to_numpy()[membership.sample.rows]
        return draw_systemic_velocities(membership, {"p_member": membership.priors, "teff": teff}, 400, rng)[0]

    assert is_hot.mean() > 0.25
    assert np.median(draw_velocities(table)) == pytest.approx(10, abs=0.3)
    assert draw_velocities(table[is_hot]).std() > 3
