"""A second cluster in a simulated raw field."""

import re

import numpy as np
import pandas as pd
import pytest

import clusterfit
from clusterfit.membership.assessment import assess_membership
from clusterfit.settings import Settings


def assess_table(table, **options):
    return assess_membership(clusterfit.read_catalog(table), Settings(**options))


@pytest.fixture
def simulate_pair(simulate_catalog):
    """Draw a field centred on RA 92, Dec 24, with a more distant cluster `dec_offset` degrees to the north."""

    def draw_pair(stars, dec_offset):
        field = simulate_catalog(field_stars=3000, radius_arcmin=30.0)
        second = simulate_catalog(1, stars=stars, distance_pc=2500.0, radius_arcmin=6.0)
        return pd.concat([field, second.assign(dec=second["dec"] + dec_offset)], ignore_index=True).drop(columns="id")

    return draw_pair


@pytest.mark.parametrize("astrometry", [True, False])
@pytest.mark.parametrize("stars", [100, 250])
def test_second_cluster_is_reported_with_position(simulate_pair, stars, astrometry):
    membership = assess_table(simulate_pair(stars, 0.33), astrometry=astrometry)
    position = re.search(r"at RA (\S+), Dec (\S+)\.", membership.warnings["second_cluster"]).groups()
    assert np.array(position, float) == pytest.approx([92, 24.33], abs=0.01)
    assert membership.structure["dec"] == pytest.approx(24, abs=0.03)
    assert not membership.failures


def test_overlapping_cluster_is_distinguished_by_kinematics(simulate_pair):
    assert "second_cluster" in assess_table(simulate_pair(100, 0.05)).warnings


def test_position_is_given_in_pixels(simulate_pair):
    table = simulate_pair(100, 0.33).eval("x = (ra - 92) * 914\ny = (dec - 24) * 1000").drop(columns=["ra", "dec"])
    position = re.search(r"at x = (\S+), y = (\S+)\.", assess_table(table).warnings["second_cluster"]).groups()
    assert np.array(position, float) == pytest.approx([0, 330], abs=10)


@pytest.mark.parametrize("astrometry", [True, False])
@pytest.mark.parametrize("stars", [100, 2000])
def test_single_cluster_gives_no_warning(simulate_catalog, stars, astrometry):
    membership = assess_table(
        simulate_catalog(stars=stars, field_stars=3000, radius_arcmin=30.0), astrometry=astrometry
    )
    assert membership.is_detected
    assert not membership.warnings


@pytest.mark.parametrize(
    ("field_stars", "stars", "radius"), [(14_000, 400, 5.4), (2000, 14, 0.1)], ids=["deeper patch", "spurious sources"]
)
def test_variation_of_the_field_gives_no_warning(simulate_catalog, monkeypatch, field_stars, stars, radius):
    observation = {"survey": None, "faint_limit": 19.0}
    field = simulate_catalog(stars=field_stars // 10, field_stars=field_stars, radius_arcmin=30.0, **observation)
    patch = simulate_catalog(1, stars=0, field_stars=stars, radius_arcmin=radius, **observation)
    table = pd.concat([field, patch.assign(dec=patch["dec"] + 0.33)], ignore_index=True).drop(columns="id")
    assert not assess_table(table).warnings
    monkeypatch.setattr("clusterfit.membership.assessment.exceeds_field_variation", lambda *_: True)
    assert "second_cluster" in assess_table(table).warnings


def test_warning_leaves_status_ok(simulate_pair):
    result = clusterfit.fit(simulate_pair(100, 0.33), threads=1)
    assert result.status == "ok"
    assert "second_cluster" in result.record["flags"]
