"""Constraints from individual stars' measured masses, radii and temperatures, in simulated clusters."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import slow_model
from scipy import stats

import clusterfit
from clusterfit.catalog.stellar_constraints import attach_stellar_constraints
from clusterfit.cli.main import main
from clusterfit.grids.interpolation import interpolate_isochrone
from clusterfit.grids.loading import load_grid
from clusterfit.model.stellar_constraints import compute_log_properties

NAMES = ["mass", "radius", "teff"]
# Of the reference integral: fractional systematic errors, and the probability and ln range of a wrong measurement
SYSTEMATIC_ERRORS, OUTLIER_PROBABILITY, OUTLIER_LOG_RANGE = np.array([0.02, 0.03, 0.02]), 0.02, 2.0
CSV = "id,mass,e_mass,radius,e_radius\n2,1.1,0.01,1.05,0.02\n2,1.6,0.01,2.4,0.02\n3,2,0.1,,\n"


def compute_true_properties(masses, logage, mh=0.0):
    isochrone = interpolate_isochrone(load_grid("parsec"), ["G"], mh, logage)
    log_values = compute_log_properties(isochrone["log_teff"], isochrone["log_l"], isochrone["log_g"])
    return np.exp([np.interp(masses, isochrone["initial_mass"], column) for column in log_values.T]).T


def make_constraints(ids, masses, logage, names=NAMES):
    values = pd.DataFrame(compute_true_properties(masses, logage), columns=NAMES)[names]
    return values.join((0.01 * values).add_prefix("e_")).assign(id=list(ids))


@pytest.fixture(scope="module")
def catalog():
    return clusterfit.read_catalog(pd.DataFrame({"id": [1, 2, 3], "J": [9.0, 10, 11], "Ks": [8.9, 9.8, 10.7]}))


def test_solar_model_has_solar_mass_radius_and_temperature():
    assert compute_true_properties([1.0], np.log10(4.57e9), mh=0.06)[0] == pytest.approx([1, 1, 5772], rel=0.04)


@pytest.mark.parametrize("names", [NAMES, ["mass"], ["teff"], ["mass", "radius"]])
@pytest.mark.parametrize("rank", [2, 40])
def test_constraint_term_matches_reference_integral_and_finite_differences(simulate_catalog, names, rank):
    table = simulate_catalog(stars=150, mh=-0.1, binary_fraction=0.0, av_spread=0.03).sort_values("G")
    star = table.iloc[[rank]]
    constraints = make_constraints(star["id"], star["true_mass"], 8.7, names)
    baseline, model = (clusterfit.build_model(table, measured=m, threads=1) for m in (None, constraints))
    point = baseline.start
    p = baseline.convert_point(point)
    systems = slow_model.build_systems(baseline, p, baseline.mean_corrections)
    columns = [NAMES.index(name) for name in names]
    log_values = np.log(compute_true_properties(systems.masses, p["logage"], p["mh"]))[:, columns]
    likelihoods = stats.norm.pdf(
        np.log(constraints[names].to_numpy()), log_values, np.hypot(0.01, SYSTEMATIC_ERRORS[columns])
    )
    outlier_density = OUTLIER_PROBABILITY / OUTLIER_LOG_RANGE ** len(names)
    likelihoods = (1 - OUTLIER_PROBABILITY) * likelihoods.prod(axis=1) + outlier_density
    photometry = model.constraints.features[0], model.constraints.covariances[0]
    joint, marginal = (
        slow_model.compute_isochrone_density(*photometry, systems.weights * scale, systems.means, systems.covariances)
        for scale in (likelihoods, 1)
    )

    # Constraints shorten the segments, so the term is isolated by removing them from the same posterior.
    data = model.posterior.data._replace(constraints=baseline.posterior.data.constraints)
    unconstrained = replace(model.posterior, data=data)

    def compute_term(point):
        return model.log_likelihood(point) - unconstrained.compute_likelihood_and_prior(point[None])[0, 0]

    # Segments smooth the mass at a given magnitude, which lowers the peak of a constraint with a 3% error.
    assert np.log(0.5) < compute_term(point) - np.log(joint / marginal) < 0.15
    for name in "logage", "distance_modulus", "av":
        step = 0.02 * (np.array(model.names) == name)
        finite_difference = (compute_term(point + step) - compute_term(point - step)) / 0.04
        points = np.linspace(point - step, point + step, 21)
        gradients = (
            model.posterior.compute_value_and_gradient(points)[1] - unconstrained.compute_value_and_gradient(points)[1]
        )
        assert gradients[:, model.names.index(name)].mean() == pytest.approx(finite_difference, rel=0.3, abs=1.5), name


def test_eclipsing_binary_narrows_infrared_age(simulate_catalog):
    table = simulate_catalog(survey="2mass", bands=["J", "Ks"], stars=150, logage=8.5, distance_pc=600.0)
    table = table.query("true_mass < 2.9")
    binary = table.query("true_mass_ratio > 0.3").nlargest(1, "true_mass").iloc[0]
    masses = binary["true_mass"] * np.array([binary["true_mass_ratio"], 1])
    constraints = make_constraints([binary["id"]] * 2, masses, 8.5, ["mass", "radius"])
    baseline, constrained = (clusterfit.fit(table, measured=m, threads=1, min_ess=100) for m in (None, constraints))
    age = constrained.parameters["logage"]
    assert age["err"] < 0.6 * baseline.parameters["logage"]["err"]
    assert age["median"] == pytest.approx(8.5, abs=2 * age["err"])
    assert constrained.record["evidence"]["fingerprints"] != baseline.record["evidence"]["fingerprints"]


def test_catalog_mass_column_is_ignored(simulate_catalog):
    table = simulate_catalog(stars=40)
    baseline, with_mass = (clusterfit.build_model(t, threads=1) for t in (table, table.assign(mass=5.0, e_mass=0.1)))
    assert with_mass.log_prob(baseline.start) == baseline.log_prob(baseline.start)


def test_fit_command_records_constraints_in_config_and_methods(simulate_catalog, tmp_path):
    table = simulate_catalog(stars=40)
    table.to_csv(tmp_path / "stars.csv", index=False)
    make_constraints(table["id"][:2], table["true_mass"][:2], 8.7).to_csv(tmp_path / "m.csv", index=False)
    options = ["--measured", str(tmp_path / "m.csv"), "--out", str(tmp_path / "out"), "--max-steps", "20"]
    with pytest.raises(SystemExit, match="3"):
        main(["fit", str(tmp_path / "stars.csv"), "--no-plots", *options])
    assert "m.csv" in (tmp_path / "out/config.toml").read_text()
    assert "temperatures of 2 stars constrained" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        CSV.replace(",", ";"),
        "Eclipsing binaries\n\n" + CSV.upper() + ",,,,\n",
        "Star,M (M_sun),M_err,R [Rsun],R_err" + CSV[CSV.index("\n") :],
    ],
)
def test_file_variants_give_same_constraints(catalog, tmp_path, text):
    (tmp_path / "m.csv").write_text(text)
    measured = attach_stellar_constraints(catalog, tmp_path / "m.csv").measured
    assert measured.rows.tolist() == [2, 1, -1]
    np.testing.assert_array_equal(measured.values[:, :2], [[2, np.nan], [1.6, 2.4], [1.1, 1.05]])
    np.testing.assert_array_equal(measured.errors[:, 0], [0.1, 0.01, 0.01])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,age\n1,2\n", "one of mass, radius and teff"),
        ("id,mass\n1,2\n", "Add a column e_mass"),
        ("id,mass,e_mass\n1,2,0\n", "an error above 0"),
        ("id,teff,e_teff\n1,3.76,0.01\n", "Give 1500 to 100000 K"),
        ("id,radius [km],e_radius\n1,700,1\n", "in solar radii"),
        ("id,mass,e_mass\n1,2,0.1\n2,1.5+-0.1,0.1\n", "not a number"),
        ("id,mass,e_mass\n9,2,0.1\n", "no stars of .* have the id '9'"),
        ("id,mass,e_mass\n1,2,0.1\n1,1,0.1\n", "Give each a mass, and a radius"),
        ("id,m,mass,e_mass\n1,2,2,0.1\n", "both m and mass"),
        ("id,mass,e_mass\n" + "1,2,0.1\n" * 201, "limit of 200"),
    ],
)
def test_invalid_file_is_rejected_with_cause(catalog, tmp_path, text, message):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(clusterfit.InputError, match=message):
        attach_stellar_constraints(catalog, tmp_path / "m.csv")


def test_excluded_star_requires_mass_and_second_property(simulate_catalog):
    table = simulate_catalog(stars=40).sort_values("G")
    limit, star = table["G"].iloc[:2].mean(), table.iloc[:1]
    with pytest.raises(clusterfit.InputError, match=r"left out of the fit \(brighter"):
        constraints = make_constraints(star["id"], star["true_mass"], 8.7, ["mass"])
        clusterfit.build_model(table, bright_limit=limit, measured=constraints)
    constraints = make_constraints(star["id"], star["true_mass"], 8.7)
    baseline, model = (clusterfit.build_model(table, bright_limit=limit, measured=m) for m in (None, constraints))
    assert model.log_prob(model.start) > baseline.log_prob(baseline.start) + 3
