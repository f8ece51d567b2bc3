"""Detection of a simulated cluster among field stars, and its membership priors, before any isochrone is fitted."""

import numpy as np
import pandas as pd
import pytest

import clusterfit
from clusterfit.errors import InputError
from clusterfit.membership.assessment import assess_membership
from clusterfit.settings import Settings

INFRARED = {"survey": "2mass", "bands": ["J", "Ks"]}


def assess_table(table, **options):
    return assess_membership(clusterfit.read_catalog(table), Settings().with_options(**options))


def get_exclusion_reasons(membership):
    return pd.Series(membership.sample.exclusion_reasons)


@pytest.mark.parametrize("survey_options", [{}, INFRARED])
@pytest.mark.parametrize(("field_stars", "is_field"), [(0, False), (30, False), (3000, True)])
def test_member_lists_are_distinguished_from_raw_fields(simulate_catalog, survey_options, field_stars, is_field):
    membership = assess_table(simulate_catalog(field_stars=field_stars, radius_arcmin=30.0, **survey_options))
    assert (membership.is_field, membership.is_detected) == (is_field, True)


def test_kind_option_overrides_catalog_type(simulate_catalog):
    assert not assess_table(simulate_catalog(field_stars=2000, radius_arcmin=30.0), kind="members").is_field
    assert assess_table(simulate_catalog(field_stars=30, radius_arcmin=30.0), kind="field").is_field


def test_centre_kinematics_and_members_are_recovered(simulate_catalog):
    table = simulate_catalog(field_stars=4000, radius_arcmin=30.0)
    membership = assess_table(table)
    members = table[table["true_member"]]
    for name, tolerance in {"ra": 0.02, "dec": 0.02, "pmra": 0.03, "pmdec": 0.03}.items():
        assert membership.structure[name] == pytest.approx(members[name].median(), abs=tolerance)
    assert membership.parallax == pytest.approx((1.0, 0.0105), abs=0.03)
    assert membership.parallax[1] >= 0.010
    assert np.mean((membership.priors > 0.5) == table["true_member"].to_numpy()[membership.sample.rows]) > 0.99


def test_parallax_zero_point_is_subtracted(simulate_catalog):
    table = simulate_catalog()
    raw, published = assess_table(table, parallax_zero_point=0), assess_table(table)
    assert assess_table(table, parallax_zero_point=-0.02).parallax[0] - raw.parallax[0] == pytest.approx(0.02, abs=1e-3)
    correction = published.structure["parallax"] - raw.structure["parallax"]
    # The two means weight the stars differently.
    assert correction == pytest.approx(-published.structure["parallax_zero_point"], abs=0.01)
    assert 0.02 < correction < 0.06
    assert assess_table(table, astrometry=False).parallax is None


@pytest.mark.parametrize("survey_options", [{}, INFRARED])
@pytest.mark.parametrize("seed", range(3))
def test_pure_field_gives_no_cluster(simulate_catalog, survey_options, seed):
    table = simulate_catalog(seed, stars=0, field_stars=2500, radius_arcmin=30.0, **survey_options)
    assert clusterfit.fit(table, threads=1).status == "no_cluster"


def test_quasars_are_not_detected_as_cluster(simulate_catalog):
    table = simulate_catalog(stars=0, field_stars=3000, radius_arcmin=30.0)
    for name in "parallax", "pmra", "pmdec":
        table.loc[:150, name] = np.random.default_rng(len(name)).normal(0, table.loc[:150, f"{name}_error"])
    assert not assess_table(table).is_detected


def test_deeper_central_exposure_is_not_detected_as_cluster(simulate_catalog):
    table = simulate_catalog(stars=0, field_stars=20_000, radius_arcmin=30.0, **INFRARED)
    is_central = np.hypot((table["ra"] - 92) * 0.914, table["dec"] - 24) < 0.25
    table = table[is_central | (table["J"] < 14)]
    result = clusterfit.fit(table, threads=1)
    assert result.status == "no_cluster"
    assert 13.2 < result.stars["J"].max() < 14
    deep = assess_table(table, faint_limit=15.5)
    assert deep.sample.magnitudes.max() > 15.4
    assert deep.candidate is None
    assert deep.footprint.area == pytest.approx(np.pi * 15**2, rel=0.2)
    assert is_central[table.index].to_numpy()[deep.sample.rows].mean() > 0.97
    assert assess_table(table, faint_limit=15).sample.magnitudes.max() > 14.9


def test_star_of_high_proper_motion_does_not_widen_the_field(simulate_catalog):
    table = simulate_catalog(stars=60, field_stars=2000, radius_arcmin=30.0)
    expected = assess_table(table).structure["detection_gain"]
    table.loc[table.index[~table["true_member"]][0], ["pmra", "pmdec"]] = 3000.0
    membership = assess_table(table)
    assert membership.structure["detection_gain"] == pytest.approx(expected, rel=0.05)
    assert membership.priors[table["pmra"].to_numpy()[membership.sample.rows] == 3000.0] < 1e-6


def test_mask_removes_stars_and_area(simulate_catalog):
    table = simulate_catalog(field_stars=3000, radius_arcmin=30.0, **INFRARED)
    unmasked, masked = assess_table(table), assess_table(table, masks=["92,24.3,9"])
    is_inside = np.hypot((table["ra"] - 92) * 0.911, table["dec"] - 24.3) < 0.15
    assert np.mean((get_exclusion_reasons(masked) == "masked") == is_inside) > 0.998
    assert unmasked.footprint.area - masked.footprint.area == pytest.approx(np.pi * 81, rel=0.1)
    with pytest.raises(InputError, match="no positions to mask"):
        assess_table(table.drop(columns=["ra", "dec"]), masks=["92,24,5"])


def test_catalog_probabilities_replace_priors_and_stay_below_1(simulate_catalog):
    table = simulate_catalog().assign(probability=np.resize([1.0, 0.7, 0.9], 300))
    membership = assess_table(table)
    assert membership.priors == pytest.approx(table["probability"].to_numpy()[membership.sample.rows], abs=0.0051)
    assert membership.priors.max() < 1


def test_each_excluded_star_has_reason(simulate_catalog):
    table = simulate_catalog()
    table.loc[0, "G"] = np.nan
    reasons = get_exclusion_reasons(assess_table(table, bright_limit=12, faint_limit=18))
    assert reasons[0] == "no G magnitude"
    assert ((reasons == "brighter than the bright limit") == (table["G"] < 12)).all()
    assert ((reasons == "fainter than the faint limit") == (table["G"] > 18)).all()


def test_missing_probability_is_computed_and_contradicted_one_is_reduced(simulate_catalog):
    table = simulate_catalog(field_stars=60)
    is_member = table["true_member"].to_numpy()
    membership = assess_table(table.assign(probability=np.where(is_member & (table["G"] > 16), np.nan, 1.0)))
    assert np.median(membership.priors[is_member[membership.sample.rows] & (membership.sample.magnitudes > 16)]) > 0.9
    assert np.median(membership.priors[~is_member[membership.sample.rows]]) < 0.1


def test_pixel_positions_give_same_priors_as_sky_positions(simulate_catalog):
    table = simulate_catalog(field_stars=3000, radius_arcmin=30.0, **INFRARED)
    pixels = table.assign(x=(table["ra"] - 92) * 0.914 * 5000, y=(table["dec"] - 24) * 5000).drop(columns=["ra", "dec"])
    on_sky, in_pixels = assess_table(table), assess_table(pixels)
    assert in_pixels.priors == pytest.approx(on_sky.priors, abs=0.08)
    assert "ra" not in in_pixels.structure


@pytest.mark.parametrize("seed", range(3))
def test_field_with_narrow_sequence_and_unrelated_motions_is_raw_field(simulate_catalog, seed):
    table = simulate_catalog(seed, stars=600, field_stars=1800, radius_arcmin=30.0, mass_slope=1.3, logage=8.0)
    membership = assess_table(table)
    assert membership.is_field and membership.is_detected and not membership.failures
