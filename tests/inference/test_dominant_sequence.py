"""Simulated catalogs with no positions or astrometry, in which only the colours can show a cluster."""

import pytest

import clusterfit

OBSERVATION = {"bands": ["V", "B"], "survey": None, "faint_limit": 17.5, "error": 0.03}
CLUSTER = {"logage": 9.2, "distance_pc": 1900.0, "ebv": 0.3}


@pytest.mark.parametrize("priors", [{}, {"mh": "fixed:0"}])
def test_contaminated_sequence_is_fitted_as_member_list(simulate_catalog, priors):
    table = simulate_catalog(stars=620, field_stars=580, **CLUSTER, **OBSERVATION)
    result = clusterfit.fit(table, priors=priors, threads=1)
    assert result.status == "ok"
    assert any("fitted as a member list" in note for note in result.record["notes"])
    assert not any("most probable members lie off" in warning for warning in result.record["warnings"])
    assert result.parameters["logage"]["median"] == pytest.approx(9.2, abs=0.1)
    assert result.parameters["distance_modulus"]["median"] == pytest.approx(11.39, abs=0.3)


@pytest.mark.parametrize("seed", range(3))
def test_field_stars_give_no_cluster_and_no_advice_to_use_members(simulate_catalog, seed):
    result = clusterfit.fit(simulate_catalog(seed, stars=0, field_stars=1200, **CLUSTER, **OBSERVATION), threads=1)
    assert result.status == "no_cluster"
    assert "there are no positions" in result.record["warnings"][0]
    assert "--members" not in result.record["warnings"][0]
