"""The population fit, on surveys with exact posteriors."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table
from scipy import stats
from scipy.special import softmax
from synthetic_surveys import draw_posterior, write_cluster, write_gradient_survey, write_table

import clusterfit
from clusterfit.cli.main import main
from clusterfit.errors import InputError
from clusterfit.model.terms.age_spread import compute_age_scale
from clusterfit.surveys.population.variables import Variable, read_cluster
from clusterfit.surveys.table import read_survey_table


@pytest.fixture(scope="module")
def rising(tmp_path_factory):
    """A gradient of +0.05 dex/kpc, under priors of -0.06."""
    return write_gradient_survey(tmp_path_factory.mktemp("rising"), 0.05, 100, prior_sigma=0.15)


def read_draws(directory, text):
    (path,) = directory.glob("clusters/*")
    return read_cluster(path, {}, (Variable.from_text(text),), np.random.default_rng(0))[0]


def compute_flat_prior_moments(draws):
    weights = softmax(-draws.log_priors)
    mean = weights @ draws.values
    return mean, np.sqrt(weights @ (draws.values - mean) ** 2 + draws.systematic_error**2)


def test_gradient_opposite_to_the_prior_matches_the_analytic_fit(rising):
    population = clusterfit.fit_population(rising, y="mh", x="R_GC")
    table = read_survey_table(rising)[0]
    slope, scatter = population.parameters["slope"], population.parameters["total_scatter"]
    expected_error = np.linalg.norm([0.12, 0.13, 0.15]) / (table["R_GC"].std() * len(table) ** 0.5)
    assert population.status == "ok" and not population.warnings
    assert stats.linregress(table["R_GC"], table["mh"]).slope < 0.05e-3 - 3 * expected_error
    assert slope["median"] == pytest.approx(0.05e-3, abs=0.3 * expected_error)
    assert slope["err"] == pytest.approx(expected_error, rel=0.15)
    assert population.parameters["intercept"]["median"] == pytest.approx(-0.05e-3 * 8122, abs=0.03)
    assert scatter["median"] == pytest.approx(np.hypot(0.12, 0.13), abs=0.5 * scatter["err"])
    # The model error may be anything from common to all clusters to independent.
    ratios = population.draws["intrinsic_scatter"] / population.draws["total_scatter"]
    assert np.percentile(ratios, [1, 99]) == pytest.approx([0.12 / np.hypot(0.12, 0.13), 1], abs=0.1)
    assert 0.06 < population.parameters["value_at_pivot"]["err_total"] < 0.13
    line = population.parameters["intercept"]["median"] + slope["median"] * population.bins["x"]
    assert (abs(population.bins["y"] - line) < 3 * population.bins["y_error"]).all()


def test_errors_in_x_and_its_prior_do_not_dilute_the_slope(tmp_path):
    rng, rows, nodes = np.random.default_rng(1), [], np.linspace(4, 13, 901)
    priors = {"logage": "logage normal(8.4, 2) from 4 to 13", "mass_slope": "mass_slope uniform from -3 to 6"}
    for index, logage in enumerate(rng.normal(8.5, 0.4, 150)):
        draws = {"logage": draw_posterior(rng, rng.normal(logage, 0.3), 0.3, nodes, stats.norm.pdf(nodes, 8.4, 2))}
        draws["mass_slope"] = rng.normal(rng.normal(2 + (logage - 8.5), 0.25), 0.2, (4, 400))
        rows.append(write_cluster(tmp_path, f"C {index}", draws, priors))
    slope = clusterfit.fit_population(write_table(tmp_path, rows), "mass_slope", "logage").parameters["slope"]
    naive = stats.linregress(*pd.DataFrame(rows)[["logage", "mass_slope"]].to_numpy().T)
    assert abs(slope["median"] - 1) < 2 * slope["err"] < abs(naive.slope - 1)


def test_uninformative_fits_are_not_reported_as_the_priors_gradient(tmp_path, capsys):
    write_gradient_survey(tmp_path, 0.05, 30, error=1e3, prior_sigma=0.05)
    with pytest.raises(SystemExit, match="3"):
        main(["population", str(tmp_path), "--y", "mh", "--x", "R_GC", "--no-plots"])
    summary = json.loads((tmp_path / "population-mh-R_GC" / "summary.json").read_bytes())
    assert summary["status"] == "unreliable" and {"low_ess", "noisy_likelihood"} & set(summary["flags"])
    assert "Warning: The saved draws" in capsys.readouterr().out


def test_flat_likelihoods_within_bounds_leave_the_line_unconstrained(tmp_path):
    rng, priors = np.random.default_rng(2), {"binary_fraction": "binary_fraction uniform from 0 to 1"}
    rows = [write_cluster(tmp_path, f"C {i}", {"binary_fraction": rng.random((4, 400))}, priors) for i in range(12)]
    population = clusterfit.fit_population(write_table(tmp_path, rows, rank=range(12)), "binary_fraction", "rank")
    assert {"unconstrained", "censored"} <= set(population.flags)


def test_derived_parameter_uses_percentiles_and_reports_exclusions_and_outliers(tmp_path):
    rng, rows = np.random.default_rng(3), []
    for index in range(45):
        masses = 10 ** rng.normal(2 + 0.02 * index + rng.normal(0, 0.05) + 3 * (index == 20), 0.03, (4, 400))
        draws = {"av": rng.random((4, 400))} | ({"cluster_mass": masses} if index != 1 else {})
        keys = {"status": "unreliable", "warnings": ["Bad."]} if index == 0 else {"n_members": 50.0 + index}
        rows.append(write_cluster(tmp_path, f"C {index}", draws, {}, ["av"], {"prior_fraction": 0.4}, **keys))
    overlaps = pd.DataFrame({"shares_stars_with": ["C 3", "C 5"], "shared_fraction": 0.9}, ["C 2", "C 6"])
    write_table(tmp_path, rows, overlaps, **{"$rank_": range(45)})
    population = clusterfit.fit_population(tmp_path, "log10(cluster_mass)", "$rank_", x_range=(0, 43), exclude="C 9")
    assert {f"C {index}" for index in range(45)} - set(population.clusters["cluster"]) == {
        f"C {index}" for index in (0, 1, 2, 5, 9, 44)
    }
    assert sorted(population.excluded.values()) == [1, 1, 1, 1, 2] and population.approximate_count == 39
    assert population.flags == ["prior_not_removed", "outliers"] and ": C 20. " in population.warnings[1]
    assert population.parameters["slope"]["median"] == pytest.approx(0.02, abs=0.005)
    figure = population.plot()
    figure.draw_without_rendering()
    assert figure.axes[0].get_xlabel() == r"\$rank_"
    assert any(text.get_text().startswith("Unreliable") for text in figure.axes[0].texts)


@pytest.mark.parametrize(
    ("saved", "requested", "compute_density"),
    [
        ("logage Student t3(8, 0.1) from 6 to 10", {}, stats.t(3, 8, 0.1).pdf),
        ("age_myr uniform from 1 to 1e+04", {}, lambda logage: 10**logage),
        ("age_myr normal(20, 80) from 1 to 1e+04", {"age_myr": "normal:20.04,80"}, None),
    ],
)
def test_prior_in_any_parameterization_is_divided_out(tmp_path, saved, requested, compute_density):
    nodes, rng = np.linspace(6, 10, 4001), np.random.default_rng(4)
    densities = compute_density(nodes) if compute_density else stats.norm.pdf(10 ** (nodes - 6), 20.04, 80) * 10**nodes
    logages = draw_posterior(rng, 8.2, 0.1, nodes, densities)
    draws = {"logage": logages, "age_myr": 10 ** (logages - 6)}
    write_cluster(tmp_path, "C", draws, {"logage": saved}, requested=requested)
    assert abs(logages.mean() - 8.2) > 0.02
    assert compute_flat_prior_moments(read_draws(tmp_path, "logage")) == pytest.approx((8.2, 0.1), abs=0.012)
    assert compute_flat_prior_moments(read_draws(tmp_path, "log10(age_myr)")) == pytest.approx((2.2, 0.1), abs=0.012)
    expected_age_myr = 10 ** (2.2 + 1.5 * np.log(10) * 0.1**2)  # the mean under a prior that is flat in age
    assert compute_flat_prior_moments(read_draws(tmp_path, "age_myr"))[0] == pytest.approx(expected_age_myr, rel=0.03)


@pytest.mark.parametrize(("name", "scale"), [("scatter", 1), ("age_spread", compute_age_scale(6.8))])
def test_prior_on_a_square_root_is_divided_out_with_its_age_scale(tmp_path, name, scale):
    nodes = np.linspace(0.01, 2, 4001)
    densities = stats.norm.pdf(np.sqrt(nodes / scale), 0.1, 0.1) / np.sqrt(nodes)
    draws = {name: draw_posterior(np.random.default_rng(5), 0.3, 0.03, nodes, densities)}
    write_cluster(
        tmp_path,
        "C",
        draws | {"logage": np.full((4, 400), 6.8)},
        {name: f"sqrt({name}) normal(0.1, 0.1) from 0 to 0.7"},
    )
    weighted = read_draws(tmp_path, name)
    expected = np.interp(weighted.values, nodes, np.log(densities))
    assert np.ptp(weighted.log_priors - expected) < 0.02 < np.ptp(expected)
    assert weighted.values.mean() == pytest.approx(draws[name].mean())


@pytest.mark.parametrize("saved_format", [1, 2])
def test_earlier_formats_give_their_draws_priors_and_systematic_errors(tmp_path, saved_format):
    with tarfile.open(Path(__file__).parents[1] / "result" / f"format_{saved_format}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    names = ("mh", "z", "ebv")
    mh, z, ebv = read_cluster(tmp_path / "fit", {}, tuple(map(Variable, names)), np.random.default_rng(0))
    assert mh.systematic_error == {1: 0.12, 2: 0.13}[saved_format]
    # Only format 2 has the systematic error inside its prior, here a Student t3(0, 0.12).
    true_values = np.linspace(-2.192, 0.5, 300)[:, None]
    convolved = stats.t.pdf(true_values, 3, 0, 0.12) * stats.norm.pdf(mh.values, true_values, 0.13)
    convolved /= stats.norm.cdf(0.5, true_values, 0.13)
    expected = stats.norm.pdf(mh.values, 0, 0.13) if saved_format == 1 else convolved.sum(axis=0)
    assert np.ptp(mh.log_priors - np.log(expected)) < 0.02
    assert z.systematic_error == pytest.approx(np.log(10) * np.median(z.values) * mh.systematic_error, rel=0.1)
    assert np.median(ebv.values) == pytest.approx(
        clusterfit.load_result(tmp_path / "fit").get_model_median("ebv"), abs=0.002
    )
    table = read_survey_table(tmp_path / "survey")[0].set_index("cluster")
    assert table.loc["Sim 0", "logage_upper_total"] > table.loc["Sim 0", "logage"] and "R_GC" in table


def test_command_fits_a_real_survey_and_saves_its_table_and_figure(baseline, tmp_path, capsys):
    with pytest.raises(SystemExit, match=r"0|3"):
        main(["population", str(baseline.out), "--y", "logage", "--x", "distance_pc", "--out", str(tmp_path)])
    assert "dex per kpc" in capsys.readouterr().out
    assert {"population.png", "population.pdf", "population.tex"} < {path.name for path in tmp_path.iterdir()}
    rows = {row["name"]: row for row in Table.read(tmp_path / "parameters.ecsv")}
    assert rows["slope"]["unit"] == "dex per pc" and abs(rows["slope"]["median"]) < 2 * rows["slope"]["err"]
    assert abs(rows["value_at_pivot"]["median"] - 8.6) < 3 * rows["value_at_pivot"]["err"]
    assert len(Table.read(tmp_path / "clusters.ecsv")) == 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": "RGC", "exclude": [f"C {i}" for i in range(95)]}, "no parameter or column 'RGC'. It has .* R_GC"),
        ({"y": "R_GC", "x": "mh"}, "must be a fitted parameter"),
        ({"x": "status"}, "holds text"),
        ({"x": "z"}, "different parameters"),
        ({"x": "n_stars", "exclude": [f"C {i}" for i in range(95)]}, "50 for every cluster"),
        ({"y": "av", "exclude": [f"C {i}" for i in range(95)]}, "needs 3 clusters.* 5 whose av was fixed"),
        ({"x_range": (2, 1)}, "the lower first"),
        ({"x_range": ["a"]}, "two numbers"),
        ({"exclude": "M 67"}, "names 'M 67'"),
        ({"seed": -1}, "non-negative"),
    ],
)
def test_invalid_argument_is_rejected(rising, arguments, message):
    with pytest.raises(InputError, match=message):
        clusterfit.fit_population(rising, **{"y": "mh", "x": "R_GC"} | arguments)


def test_unfinished_or_damaged_survey_is_rejected(tmp_path):
    with pytest.raises(InputError, match="no finished survey"):
        clusterfit.fit_population(tmp_path, "mh", "R_GC")
    first, second, _ = sorted(write_gradient_survey(tmp_path, 0, 3).glob("clusters/*/posterior.nc"))
    shutil.copy(first, second)
    with pytest.raises(InputError, match="from different fits"):
        clusterfit.fit_population(tmp_path, "mh", "R_GC")
    (tmp_path / "clusters.ecsv").write_text("cluster\n")
    with pytest.raises(InputError, match=r"clusters\.ecsv is damaged"):
        clusterfit.fit_population(tmp_path, "mh", "R_GC")
