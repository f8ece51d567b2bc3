"""In a large field the membership mixture is fitted to a subsample, and must agree with the fit to every star."""

import numpy as np
import pandas as pd
import pytest

from clusterfit.catalog.reading import read_catalog
from clusterfit.membership import mixture
from clusterfit.membership.assessment import assess_membership
from clusterfit.settings import Settings


@pytest.mark.parametrize("astrometry", [True, False])
def test_subsampled_iterations_match_full_ones(simulate_catalog, monkeypatch, astrometry):
    catalog, settings = (
        read_catalog(simulate_catalog(stars=600, field_stars=15_000, radius_arcmin=30)),
        Settings(kind="field", astrometry=astrometry),
    )
    full = assess_membership(catalog, settings)
    monkeypatch.setattr(mixture, "_MAX_ITERATED_STARS", 4000)
    subsampled = assess_membership(catalog, settings)
    assert full.is_detected and subsampled.is_detected
    assert 0.95 < np.corrcoef(subsampled.priors, full.priors)[0, 1] < 1
    assert subsampled.candidate.king.centre == pytest.approx(full.candidate.king.centre, abs=0.5)  # arcmin
    assert subsampled.candidate.log_likelihood_ratio == pytest.approx(full.candidate.log_likelihood_ratio, rel=0.1)


@pytest.fixture(scope="module")
def large_field(simulate_catalog):
    return simulate_catalog(stars=0, field_stars=100_000, radius_arcmin=30.0).drop(columns="id")


@pytest.mark.parametrize("distance_pc", [800.0, 1300.0, 2000.0])
def test_cluster_with_one_star_in_500_is_detected(simulate_catalog, large_field, distance_pc):
    cluster = simulate_catalog(1, stars=200, distance_pc=distance_pc, radius_arcmin=30.0).drop(columns="id")
    membership = assess_membership(read_catalog(pd.concat([large_field, cluster], ignore_index=True)), Settings())
    assert membership.is_detected
    assert membership.parallax[0] == pytest.approx(1000 / distance_pc, abs=0.04)
    assert membership.candidate.weights.sum() == pytest.approx(200, rel=0.5)
    assert not membership.warnings


def test_large_field_without_cluster_is_not_detected(large_field):
    assert not assess_membership(read_catalog(large_field), Settings()).is_detected
