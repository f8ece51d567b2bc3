"""The methods paragraph and the convergence statement describe what the fit did."""

import re

import numpy as np
import pytest

import clusterfit
from clusterfit.plotting.formatting import format_with_error
from clusterfit.report.methods import Methods
from clusterfit.result.summary import MAIN_PARAMETERS
from clusterfit.sampling.diagnostics import compute_bulk_ess, compute_diagnostics


def list_citations(result):
    return set(re.findall(r"@\w+\{(\w+),", Methods(result.info).bibtex))


@pytest.mark.parametrize(
    ("suffix", "release", "expected"),
    [
        ("_dr2", "DR2", {"Gaia2018", "Lindegren2018"}),
        ("", "DR3", {"Gaia2023", "Lindegren2021"}),
        ("_dr4", "DR4", {"Gaia2026"}),
    ],
)
def test_each_gaia_release_is_cited_with_the_parallax_in_the_likelihood(simulate_catalog, suffix, release, expected):
    stars = simulate_catalog(bands=[band + suffix for band in ("G", "BP", "RP")], stars=80, distance_pc=2000.0)
    result, model = clusterfit.fit(stars, max_steps=20), clusterfit.build_model(stars)
    paragraph = Methods(result.info).paragraph
    assert f"mean parallax, {format_with_error(*model.parallax)} mas," in paragraph
    assert model.parallax[0] == result.record["structure"]["parallax"]
    assert set(re.findall(r"DR\d", paragraph)) == {release}
    assert {key for key in list_citations(result) if key.startswith(("Gaia", "Lind"))} == {"Gaia2016", *expected}
    assert "transport map" in paragraph


@pytest.mark.parametrize(
    ("options", "has_parallax"), [({"parallax_zero_point": -0.02}, True), ({"astrometry": False}, False)]
)
def test_a_zero_point_that_was_not_used_is_not_cited(simulate_catalog, options, has_parallax):
    result = clusterfit.fit(simulate_catalog(stars=80), max_steps=20, **options)
    assert "Lindegren2021" not in list_citations(result)
    assert ("zero point of -0.02 mas" in Methods(result.info).paragraph) == has_parallax


def test_a_parallax_does_not_constrain_a_fixed_distance(simulate_catalog):
    result = clusterfit.fit(simulate_catalog(stars=80), max_steps=20, priors={"distance_pc": "fixed:1000"})
    assert "constrained the distance" not in Methods(result.info).paragraph


@pytest.mark.parametrize(("distance_pc", "is_cited"), [(50.0, True), (3000.0, False)])
def test_white_dwarf_models_are_cited_where_the_catalog_reaches_them(simulate_catalog, distance_pc, is_cited):
    result = clusterfit.fit(simulate_catalog(stars=150, distance_pc=distance_pc), max_steps=20)
    expected = {"Bedard2020", "Cummings2018", "Riello2021"}  # the nearer cluster also has saturated stars
    assert list_citations(result) & expected == (expected if is_cited else set())


@pytest.mark.parametrize("seed", range(3))
def test_a_converged_fit_meets_the_stated_rule_under_a_prior_on_ebv(simulate_catalog, seed):
    result = clusterfit.fit(simulate_catalog(stars=50, ebv=0.6), priors={"ebv": "uniform:0,1"}, seed=seed)
    assert result.converged
    assert "Converged: over [M/H], log age, the distance modulus and A_V," in str(result)
    for name in MAIN_PARAMETERS:
        assert compute_bulk_ess(result.draws[name]) >= 400 and compute_diagnostics(result.draws[name])[1] < 1.01
    for name in "av", "ebv":
        assert np.isclose(result.parameters[name]["ess"], compute_bulk_ess(result.draws[name]))
