"""Priors on every parameterization of a parameter."""

from dataclasses import replace

import numpy as np
import pytest
from model_cases import build_case, compose_test_model
from scipy.integrate import cumulative_trapezoid

import clusterfit
from clusterfit.errors import InputError
from clusterfit.model.parameter_space import ParameterSpace, apply_priors
from clusterfit.model.terms.isochrone import LOGAGE_SYSTEMATIC_ERROR, MH_SYSTEMATIC_ERROR


@pytest.fixture(scope="module")
def build_space(simulate_catalog):
    defaults = compose_test_model(simulate_catalog()).space.parameters
    return lambda **priors: ParameterSpace(apply_priors(defaults, priors, "parsec"))


def draw_true_values(space, points):
    return space.convert_points(space.draw_true_values(points, np.random.default_rng(0)))


@pytest.mark.parametrize(
    "priors", [{}, {"age_myr": "uniform:100,400", "z": "normal:0.015,0.002", "distance_pc": "normal:900,5"}]
)
def test_prior_integrates_to_1_and_prior_transform_inverts_its_cdf(priors):
    model = build_case("no errors")[0]
    model = replace(model, space=ParameterSpace(apply_priors(model.space.parameters, priors, "parsec")))
    origin, probabilities, log_total = model.start, np.array([0.001, 0.16, 0.5, 0.9, 0.999]), 0.0
    draws = model.prior_transform(np.tile(probabilities[:, None], len(origin)))
    for axis, name in enumerate(model.names):
        ends = model.prior_transform(np.outer([1e-7, 1 - 1e-7], np.ones(len(origin))))[:, axis]
        coordinates = np.sort(np.r_[np.linspace(model.lower[axis], model.upper[axis], 50), np.linspace(*ends, 300)])
        points = np.where(np.arange(len(origin)) == axis, coordinates[:, None], origin)
        cdf = cumulative_trapezoid(np.exp(model.log_prior(points) - model.log_prior(origin)), coordinates, initial=0)
        assert np.interp(draws[:, axis], coordinates, cdf / cdf[-1]) == pytest.approx(probabilities, abs=2e-3), name
        log_total += np.log(cdf[-1])
    # The priors are independent, so the whole integral is the product of those along each axis.
    assert model.log_prior(origin) + log_total == pytest.approx(0, abs=2e-3)


@pytest.mark.parametrize(
    ("name", "text", "mean", "width"),
    [
        ("logage", "normal:8.2,0.1", 8.2, 0.1),
        ("age_myr", "uniform:100,400", 250, 300 / 12**0.5),
        ("z", "normal:0.015,0.002", 0.015, 0.002),
        ("distance_pc", "Uniform: 500, 1500", 1000, 1000 / 12**0.5),
        ("ebv", "normal:0.3,0.05", 0.3, 0.05),
        ("av_spread", "uniform:0.1,0.3", 0.2, 0.2 / 12**0.5),
    ],
)
def test_prior_is_normalized_and_holds_in_its_own_parameterization(build_space, name, text, mean, width):
    space = build_space(**{name: text})
    axis = next(i for i, parameter in enumerate(space.free) if parameter.prior.parameterization.name == name)
    points = np.tile(space.prior_median, (200_000, 1))
    points[:, axis] = space.densities[axis].compute_quantiles((np.arange(len(points)) + 0.5) / len(points))
    density, draws = space.densities[axis], draw_true_values(space, points)[name]
    coordinates = np.linspace(*space.bounds[:, axis], 20_000)
    densities = np.exp(np.interp(coordinates, density.nodes, density.log_densities))
    assert np.trapezoid(densities, coordinates) == pytest.approx(1, abs=1e-3)
    assert draws.mean() == pytest.approx(mean, rel=2e-3)
    assert draws.std() == pytest.approx(width, rel=5e-3)


@pytest.mark.parametrize(
    ("name", "text", "low", "high"),
    [("logage", "uniform:8.1,8.15", 8.1, 8.15), ("z", "uniform:0.01,0.012", 0.01, 0.012)],
)
def test_true_value_stays_within_prior_bounds(build_space, name, text, low, high):
    space = build_space(**{name: text})
    draws = draw_true_values(space, np.repeat(space.bounds, 2000, axis=0))[name]
    assert low - 1e-9 <= draws.min() < draws.max() <= high + 1e-9


@pytest.mark.parametrize(
    ("name", "systematic_error", "centre"),
    [("mh", MH_SYSTEMATIC_ERROR, -0.4), ("logage", LOGAGE_SYSTEMATIC_ERROR, 8.8)],
)
@pytest.mark.parametrize("sigma", [0.02, 0.1, 5.0])
def test_true_value_combines_prior_and_systematic_error(build_space, name, systematic_error, centre, sigma):
    """They combine as two normal distributions, so the result is never wider than the prior."""
    space, error = (
        build_space(**{name: f"normal:{centre},{sigma}"}),
        np.interp(centre, systematic_error.nodes, systematic_error.sigmas),
    )
    points = np.tile(space.prior_median, (4000, 1))
    points[:, space.names.index(name)] = centre + 0.1
    draws, variance = draw_true_values(space, points)[name], 1 / (sigma**-2 + error**-2)
    node_spacing = np.diff(space[name].density.nodes).max()  # model values are rounded to the nodes
    assert draws.mean() == pytest.approx(
        centre + 0.1 * variance / error**2, abs=0.6 * node_spacing * variance / error**2
    )
    assert draws.std() == pytest.approx(variance**0.5, rel=0.02) and draws.std() < sigma


def test_fit_respects_priors_and_adds_systematic_error(simulate_catalog):
    priors = {"mh": "normal:-0.1,0.02", "distance_pc": "uniform:995,1005"}
    result = clusterfit.fit(simulate_catalog(stars=150), priors=priors, threads=1)
    distances, age = result.total_draws["distance_pc"], result.parameters["logage"]
    assert 995 <= distances.min() < distances.max() <= 1005
    assert result.parameters["mh"]["err_total"] < 0.02 * 1.05  # Monte Carlo error
    systematic_error = np.interp(8.7, LOGAGE_SYSTEMATIC_ERROR.nodes, LOGAGE_SYSTEMATIC_ERROR.sigmas)
    assert age["err_total"] == pytest.approx(np.hypot(age["err"], systematic_error), rel=0.15)


def test_fixing_one_parameterization_fixes_the_other(build_space):
    space = build_space(distance_pc="fixed:1000", ebv="fixed:0.1", z="fixed:0.01471", age_myr="fixed:100")
    fixed = [space.fixed[name] for name in ("distance_modulus", "av", "mh", "logage")]
    assert fixed == pytest.approx([10, 0.31, 0, 8], abs=1e-3)


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"logage": "uniform:11,12"}, "outside the grid"),
        ({"mh": "normal:2,0.1"}, "outside the grid"),
        ({"z": "fixed:0.2"}, "outside the grid"),
        ({"binary_fraction": "fixed:1.5"}, "possible range"),
        ({"logage": "gauss:8,1"}, "Cannot read"),
        ({"logage": "normal:8"}, "Cannot read"),
        ({"logage": "normal:nan,1"}, "Cannot read"),
        ({"logage": "normal:8,0"}, "sigma above 0"),
        ({"logage": "uniform:9,8"}, "LOW below HIGH"),
        ({"age": "fixed:8"}, "no parameter 'age'"),
        ({"av": "fixed:1", "ebv": "fixed:0.2"}, "two forms"),
    ],
)
def test_invalid_prior_is_rejected(build_space, priors, message):
    with pytest.raises(InputError, match=message):
        build_space(**priors)
