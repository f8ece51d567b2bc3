"""Decontamination removes the cluster's members from the field density."""

import numpy as np
import pytest
from model_cases import compose_test_model
from scipy.special import expit

from clusterfit.gaussian_mixture import GaussianMixture
from clusterfit.model.field_density import decontaminate_field, fit_field_density


def test_decontamination_reduces_weight_of_component_with_members():
    """Each component has 2,000 stars. The first has 1,600 members, so its true fraction of the field is 1/6."""
    rng, is_member = np.random.default_rng(0), np.arange(4000) < 1600
    mixture = GaussianMixture(np.full(2, 0.5), np.array([[0.0, 0], [10, 0]]), np.tile(np.eye(2), (2, 1, 1)))
    values = np.repeat(mixture.means, 2000, axis=0) + rng.standard_normal((4000, 2))
    # Calibrated priors, from a measurement with unit variance and a mean of 1 for members and -1 for field stars
    priors = expit(2 * rng.normal(np.where(is_member, 1, -1)) + np.log(0.4 / 0.6))
    expected = 0.85 * np.array([1 / 6, 5 / 6]) + 0.15 * mixture.weights  # 15% of each weight is not corrected
    assert decontaminate_field(mixture, values, priors).weights == pytest.approx(expected, abs=0.03)


def test_field_density_of_raw_field_is_decontaminated(simulate_catalog):
    """With positions alone, the outer members have low priors and so enter the field's training set."""
    observation = {"bands": ["V", "B"], "survey": None, "faint_limit": 19.0, "radius_arcmin": 30.0}
    model = compose_test_model(simulate_catalog(stars=1500, field_stars=1500, **observation), kind="field")
    features, priors = model.features, model.components.membership_priors
    contaminated = fit_field_density(features, features.imputed, (1 - priors) ** 4)
    np.testing.assert_allclose(model.components.field.means, contaminated.means)
    members, field_stars = (
        simulate_catalog(1, **counts, **observation).query("V < 13")[features.bands].to_numpy() @ features.projection
        for counts in ({"stars": 2000}, {"stars": 0, "field_stars": 2000})
    )
    # The contrast among bright stars does not depend on a density's normalization. It falls by about 0.1.
    before, after = (
        density.compute_log_density(members).mean() - density.compute_log_density(field_stars).mean()
        for density in (contaminated, model.components.field)
    )
    assert after < before - 0.05
