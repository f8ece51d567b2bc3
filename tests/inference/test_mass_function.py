"""The second stage, on simulated clusters: the mass function, the binaries and the masses."""

from dataclasses import replace

import numpy as np
import pytest
from astropy.table import Table

import clusterfit
from clusterfit.inference import summarizing
from clusterfit.inference.estimates import propagate_prior_fraction
from clusterfit.inference.mass.luminosity_function import StarCounts
from clusterfit.inference.mass.slopes import CountModel, draw_shapes
from clusterfit.model.mass_terms import compute_mass_terms
from clusterfit.model.terms.mass_function import MASS_SLOPE, MASS_TURNOVER
from clusterfit.report.methods import Methods
from clusterfit.report.tables import build_paper_table
from clusterfit.result.summary import MAIN_PARAMETERS

RICH_CLUSTER = {"logage": 8.2, "distance_pc": 1400.0, "stars": 1500}
QUICK = {"threads": 1, "min_ess": 100}


def fit_stars(stars, **options):
    return clusterfit.fit(stars.filter(regex="^(?!true_)"), **QUICK, **options)


def sum_system_masses(stars):
    return (stars["true_mass"] * (1 + stars["true_mass_ratio"])).sum()


@pytest.fixture(scope="module")
def shallow_slope_stars(simulate_catalog):
    return simulate_catalog(**RICH_CLUSTER, mass_slope=1.3, binary_fraction=0.6)


@pytest.fixture(scope="module")
def shallow_slope_fit(shallow_slope_stars):
    return fit_stars(shallow_slope_stars)


def test_slope_and_binary_fraction_are_measured_far_from_their_priors(shallow_slope_fit, shallow_slope_stars):
    estimates, limits = shallow_slope_fit.info.parameters, shallow_slope_fit.info.mass_function
    slope, fraction = estimates["mass_slope"], estimates["binary_fraction"]
    assert slope.err < 0.12 and abs(slope.median - 1.3) < 2.5 * slope.err and slope.prior_fraction < 0.05
    assert fraction.median == pytest.approx(0.6, abs=0.07)
    assert np.median(shallow_slope_fit.draws["mass_slope"]) == pytest.approx(slope.median)
    assert 18.0 < limits.faint_limit < 18.8  # the simulated completeness is 95% at 18.56
    assert estimates["observed_mass"].median == pytest.approx(sum_system_masses(shallow_slope_stars), rel=0.05)
    assert estimates["observed_mass"].median < estimates["cluster_mass"].median


@pytest.mark.parametrize("cut", ["G > 15", "G < 17", "BP - RP > 0.6"])
def test_undeclared_cut_does_not_bias_the_slopes(simulate_catalog, cut):
    stars = simulate_catalog(**RICH_CLUSTER, mass_slope=3.0, mass_turnover=0.0, binary_fraction=0.15).query(cut)
    estimates = fit_stars(stars).info.parameters
    slope = estimates["observed_mass_slope"]
    assert slope.err < 0.25 and abs(slope.median - 3.0) < 2.5 * slope.err
    assert estimates["observed_mass"].median == pytest.approx(sum_system_masses(stars), rel=0.07)


def test_raw_field_counts_only_members(simulate_catalog):
    members = simulate_catalog(stars=500, field_stars=1500, radius_arcmin=30.0)
    result = fit_stars(members)
    slope, estimates = result.info.parameters["mass_slope"], result.info.parameters
    assert result.info.kind == "field" and slope.err < 0.25 and abs(slope.median - 2.3) < 2.5 * slope.err
    assert estimates["observed_mass"].median == pytest.approx(sum_system_masses(members.query("true_member")), rel=0.07)
    assert estimates["n_members"].median == pytest.approx(result.info.n_members) and estimates["n_members"].err > 0.5


def test_field_stars_on_the_sequence_are_discounted_by_their_positions(simulate_catalog):
    stars = simulate_catalog(stars=500, field_stars=1500, radius_arcmin=30.0, logage=8.3, distance_pc=1500.0)
    summary = fit_stars(stars, astrometry=False, kind="field").info
    assert summary.parameters["observed_mass"].median == pytest.approx(
        sum_system_masses(stars.query("true_member")), rel=0.06
    )


def test_binary_distributions_follow_the_stars(simulate_catalog):
    stars = simulate_catalog(**RICH_CLUSTER | {"stars": 2500}, binary_fraction=0.7)
    # Only twins remain, and a third as many of them below one solar mass.
    is_retained = (stars["true_mass"] > 1) | (np.arange(len(stars)) % 3 == 0)
    stars = stars[(stars["true_mass_ratio"] == 0) | (stars["true_mass_ratio"] > 0.86) & is_retained]
    binaries = fit_stars(stars).info.binaries
    assert binaries.by_primary_mass[0].upper < binaries.by_primary_mass[-1].lower
    assert binaries.mass_ratios[-1].median > 0.6
    assert sum(row.median for row in binaries.mass_ratios) == pytest.approx(1)


def test_second_stage_does_not_move_the_isochrone(simulate_catalog, monkeypatch):
    stars, measure_masses = simulate_catalog(stars=120), summarizing.measure_masses
    expected = fit_stars(stars)
    monkeypatch.setattr(summarizing, "measure_masses", lambda *inputs: replace(measure_masses(*inputs), draws={}))
    first_stage = fit_stars(stars)
    assert all(first_stage.info.parameters[name] == expected.info.parameters[name] for name in MAIN_PARAMETERS)
    assert first_stage.info.parameters["mass_slope"].err > 1.2 * expected.info.parameters["mass_slope"].err


def test_user_priors_and_no_corrections_apply(simulate_catalog):
    priors = {"mass_slope": "uniform:2.9,3.0", "binary_fraction": "fixed:0.3"}
    result = fit_stars(simulate_catalog(stars=120), priors=priors, corrections=False)
    summary, slopes = result.info, result.draws["mass_slope"]
    assert slopes.min() >= 2.9 and slopes.max() <= 3.0 and summary.parameters["mass_slope"].is_prior_dominated
    assert summary.binaries is None and summary.parameters["binary_fraction"].median == 0.3
    assert summary.corrections is None and summary.parameters["offset_BP"].fixed
    corrected, uncorrected = result.isochrone(corrected=True), result.isochrone()
    colours = [np.interp(0.6, table["initial_mass"], table["BP"] - table["RP"]) for table in (corrected, uncorrected)]
    assert colours[0] == pytest.approx(colours[1], abs=0.015)
    paragraph = Methods(summary).paragraph
    assert "No corrections were applied" in paragraph
    assert "mass-function slope" in paragraph.partition("mostly repeat their priors")[2]


def test_figures_show_the_quoted_values(shallow_slope_fit):
    estimates, ax = shallow_slope_fit.info.parameters, shallow_slope_fit.plot("mass_function").axes[0]
    for line, name in zip(ax.lines[-2:], ("mass_slope", "observed_mass_slope"), strict=True):
        log_masses, log_densities = np.log(line.get_xydata()[line.get_xdata() > 1]).T
        assert 1 - np.polyfit(log_masses, log_densities, 1)[0] == pytest.approx(estimates[name].median)
    masses, densities = ax.lines[0].get_data()
    assert np.abs(np.log(densities / np.interp(masses, *ax.lines[-2].get_data()))).mean() < 0.12
    medians = [container[0].get_ydata()[0] for container in shallow_slope_fit.plot("binaries").axes[0].containers]
    assert medians == [row.median for row in shallow_slope_fit.info.binaries.by_primary_mass]
    titles = [ax.get_title("left") for ax in shallow_slope_fit.plot("corner", parameters="rv,mass_slope").axes]
    assert ["dagger" in title for title in titles if title] == [True, False]


def test_saved_tables_hold_the_whole_cluster(shallow_slope_fit, tmp_path):
    summary = shallow_slope_fit.info
    shallow_slope_fit.save(tmp_path, plots=False)
    assert clusterfit.load_result(tmp_path).info.binaries == summary.binaries
    table = Table.read(tmp_path / "parameters.ecsv")
    assert {"observed_mass_slope", "observed_mass", "parallax", "n_members"} <= set(table["parameter"])
    assert ((table["prior_fraction"] >= 0) & (table["prior_fraction"] <= 1)).all()
    assert table.meta["mass_function"]["min_mass"] == summary.mass_function.min_mass
    values = {str(name): str(value) for name, value in build_paper_table(summary).rows}
    assert values["Extinction law R_V"].endswith("(prior)") and "prior" not in values["Mass-function slope alpha"]
    for name in "parameters.tex", "parameters_aas.tex", "parameters.md":
        text = (tmp_path / name).read_text()
        assert all(phrase in text for phrase in ("Number of members", "Binaries with", "assumed to be complete"))


@pytest.mark.parametrize("member_count", [100, 1_000_000])
def test_grid_gives_the_counting_error_at_any_size(member_count):
    terms = compute_mass_terms(np.geomspace(1, 10, 20))
    counts = member_count * np.exp(-1.7 * terms[0]) / np.exp(-1.7 * terms[0]).sum()
    predicted = np.exp(-1.3 * terms[:1])
    model = CountModel(
        StarCounts(np.arange(21.0), counts, counts), predicted, predicted, terms[:, None], np.array([2.3, 0])
    )
    slopes, turnovers = draw_shapes(model, (MASS_SLOPE, MASS_TURNOVER), np.zeros(4000, int), np.random.default_rng(0))
    information, prior_precision = member_count * np.cov(terms[0], aweights=counts, ddof=0), 0.6**-2
    sigma = (information + prior_precision) ** -0.5
    assert slopes.std() == pytest.approx(sigma, rel=0.05)
    assert slopes.mean() == pytest.approx(2.7 - 0.4 * prior_precision * sigma**2, abs=0.15 * sigma)
    assert np.median(turnovers) == pytest.approx(0.456, abs=0.03)  # the truncated prior's, since no star is below 1


def test_prior_fraction_propagates_to_a_sum():
    # One input repeats its prior. The other is as uncertain, but its prior is 100 times wider.
    prior_input, measured_input = np.random.default_rng(0).standard_normal((2, 20_000))
    inputs = np.array([prior_input, measured_input / 100])
    assert propagate_prior_fraction(prior_input + measured_input, inputs) == pytest.approx(0.5, abs=0.03)
