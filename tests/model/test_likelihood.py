"""The compiled posterior against the reference integration over mass and mass ratio in `slow_model`."""

import re
from dataclasses import replace

import numpy as np
import pytest
import slow_model
from model_cases import CASES, build_case, compose_test_model, make_mean_corrections

from clusterfit.gaussian_mixture import GaussianMixture
from clusterfit.inference.targets import TargetFactory


def evaluate_both(model, point):
    """Return the stars' terms (2, n_batched) and the totals (2,), of the kernel and then of the reference."""
    terms, sample_term = slow_model.compute_log_likelihood(model, point, make_mean_corrections(model.features.bands))
    fast = model.posterior.compute_pointwise(point[None])[0] + model.posterior.log_scales + np.log(2)
    totals = [model.log_likelihood(point), terms @ model.components.weights + sample_term]
    return np.array([fast, terms[model.posterior.order]]), np.array(totals)


def compute_conditional_sigmas(model, point):
    """Return the posterior's standard deviation along each axis, with the other coordinates fixed."""
    return np.diag(TargetFactory().build_target(model).approximate_precisions(point[None])[0]) ** -0.5


@pytest.mark.parametrize("case", CASES)
def test_pointwise_terms_selection_term_and_prior_match_reference(case):
    model, point = build_case(case)
    terms, totals = evaluate_both(model, point)
    residuals = terms[0] - terms[1]
    assert np.sqrt(np.mean(residuals**2)) < 0.15
    assert abs(residuals.mean()) < 0.02
    # The remainder consists of the parallax, the certain field stars and the selection's term.
    fast, slow = totals - terms @ model.posterior.weights
    assert fast == pytest.approx(slow, abs=0.6)
    assert model.log_prior(point) == pytest.approx(slow_model.compute_log_prior(model, point), abs=0.01)


@pytest.mark.parametrize(
    ("case", "name_pattern"),
    [
        ("a field", "^(?!correction_(warm|hot|cool|cold|colder|coldest)_RP)"),
        ("no errors", "sqrt_scatter|noise"),
        ("nine bands", "^rv|offset"),
        ("no blue stars", "age|slope"),
    ],
)
def test_response_to_each_parameter_matches_reference(case, name_pattern):
    model, point = build_case(case)
    terms, totals = evaluate_both(model, point)
    steps = np.minimum(3 * compute_conditional_sigmas(model, point), 1.5 * model.space.prior_scales)
    steps[point + steps > model.upper] *= -1
    shifted_points = {
        name: point + step
        for name, step in zip(model.names, np.diag(steps), strict=True)
        if re.search(name_pattern, name)
    }
    assert shifted_points
    for name, shifted in shifted_points.items():
        new_terms, new_totals = evaluate_both(model, shifted)
        (fast, slow), changes = new_terms - terms, new_totals - totals
        sigmas = np.linalg.norm(slow)  # the step's length in the Fisher metric
        assert np.linalg.norm(fast - slow) < 0.1 + 0.2 * sigmas, name
        assert changes[0] == pytest.approx(changes[1], abs=0.5 + 0.25 * sigmas), name


@pytest.mark.parametrize("case", [name for name, case in CASES.items() if case.row_query])
def test_applied_cut_is_inferred(case):
    model, point = build_case(case)
    assert model.compute_population(point).cut_probabilities[0] < 0.1


@pytest.mark.parametrize(
    ("row_query", "bands", "options"),
    [
        ("J > 0", ["J", "Ks"], {}),
        ("J > 13", ["J", "Ks"], {}),
        ("J - Ks > 0.45", ["J", "Ks"], {}),
        ("J > 0", ["V", "B", "J"], {"limits": {"B-V": (0.6, 1.3)}}),
        ("V > 14 and B - V < 1.4", ["V", "B", "J"], {}),
    ],
)
def test_component_densities_integrate_to_1_inside_cuts(simulate_catalog, row_query, bands, options):
    stars = simulate_catalog(bands=bands, survey=None, faint_limit=17.0, stars=1500, field_stars=150).query(row_query)
    truth = {
        "mh": 0,
        "logage": 8.7,
        "distance_pc": 1000,
        "av": 0.62,
        "outlier_fraction": 0,
        "field_fraction": 0,
    }
    control = simulate_catalog(1, bands=bands, survey=None, faint_limit=17.0, stars=0, field_stars=500)
    model = compose_test_model(
        stars, control=control, priors={name: f"fixed:{value}" for name, value in truth.items()}, **options
    )
    point, rng, components = model.start, np.random.default_rng(0), model.components
    noise = np.median(model.features.covariances, axis=0)
    for index, mixture in enumerate(
        [model.compute_population(point).build_member_density(), components.outliers, components.field]
    ):
        # Importance sampling: the kernel evaluates draws from a wider copy of the density as if they were stars.
        fractions = mixture.weights / mixture.weights.sum() + 1e-12
        proposal = GaussianMixture(fractions / fractions.sum(), mixture.means, 1.3 * (mixture.covariances + noise))
        draws = proposal.draw_points(rng.standard_normal((12_000, len(noise))), rng)
        probes = draws[model.selection.mark_inside(draws)]
        halves = np.full(len(probes), 0.5)
        probed = replace(
            model,
            features=replace(
                model.features, values=probes, imputed=probes, covariances=np.tile(noise, (len(probes), 1, 1))
            ),
            components=replace(components, membership_priors=halves, even_odds_priors=halves, weights=2 * halves),
        )
        isochrone = 2 * np.exp(probed.posterior.compute_pointwise(point[None])[0])
        density = [isochrone, *probed.posterior.get_background_densities()[1:]][index]
        weights = density * np.exp(
            probed.posterior.log_scales - proposal.compute_log_density(probes[probed.posterior.order])
        )
        # The model normalizes the last two by Monte Carlo integration, which adds an error.
        normalization_error = np.sqrt((mixture.weights.sum() - 1) / 20_000) if index else 0
        assert weights.sum() / len(draws) == pytest.approx(1, abs=3 * np.hypot(0.01, normalization_error)), index


@pytest.mark.parametrize(
    "case",
    ["J and Ks", "no errors", "nine bands", "a prior on E(B-V)", "a field", "no blue stars", "stated limits"],
)
def test_gradient_matches_finite_differences(case):
    model, point = build_case(case)
    sigmas = compute_conditional_sigmas(model, point)
    # The gradient is discontinuous at the isochrone's corners, so it is averaged over each difference's interval.
    steps, offsets = np.diag(0.05 * sigmas), np.linspace(-1, 1, 41)[1::2]
    differences = (model.log_prob(point + steps) - model.log_prob(point - steps)) / 0.1
    points = (point + offsets[:, None, None] * steps).reshape(-1, len(point))
    values, gradients = model.posterior.compute_value_and_gradient(points)
    assert np.array_equal(values, model.log_prob(points))
    gradients = np.diag(gradients.reshape(-1, *steps.shape).mean(axis=0))
    by_name = [dict(zip(model.names, per_sigma, strict=True)) for per_sigma in (gradients * sigmas, differences)]
    # These two derivatives omit the ripple from the knots' movement, so they are compared with the reference.
    for name in "mh", "logage":
        step = 10 * steps[model.names.index(name)]
        derivative = model.posterior.compute_value_and_gradient(point + offsets[:, None] * step)[1].mean(axis=0) @ step
        above, below = (evaluate_both(model, end)[1][1] + model.log_prior(end) for end in (point + step, point - step))
        assert derivative == pytest.approx((above - below) / 2, rel=0.15, abs=0.3), name
        del by_name[0][name], by_name[1][name]
    assert by_name[0] == pytest.approx(by_name[1], rel=0.03, abs=0.1)


def test_log_posterior_and_gradient_are_finite_throughout_prior(simulate_catalog):
    model = compose_test_model(simulate_catalog())
    fractions = np.random.default_rng(0).random((2000, len(model.names)))
    fractions[::2] = fractions[::2].round()  # the corners too
    values, gradients = model.posterior.compute_value_and_gradient(model.prior_transform(fractions))
    assert np.isfinite(values).all() and np.isfinite(gradients).all()


def test_cool_scatter_adds_reference_variance_to_cool_dwarfs_only():
    model, point = build_case("young")
    colour, variances = model.features.main_colour, []
    for cool_scatter in 0.0, 0.2:
        shifted = np.where(np.array(model.names) == "sqrt_cool_scatter", np.sqrt(cool_scatter), point)
        population = model.compute_population(shifted)
        systems = slow_model.build_systems(model, model.convert_point(shifted), model.mean_corrections)
        is_dwarf = (population.cell_mass_ratios == 0) & (population.cell_masses < 8)  # single, and not evolved
        masses, cells = population.cell_masses[is_dwarf], population.build_member_density().covariances[is_dwarf]
        reference = np.interp(masses, systems.masses, colour @ systems.covariances[0] @ colour)
        variances.append([colour @ cells @ colour, reference])
    added, expected = np.sqrt(np.abs(np.diff(variances, axis=0)[0]))
    assert expected[masses < 0.4].min() > 0.1 and expected[masses > 1.5].max() == 0
    assert added == pytest.approx(expected, rel=0.05, abs=0.01)
