"""The log-posterior and its gradient at fixed points equal their recorded values.

After an intended change to the likelihood, a prior, the preprocessing, the grid or the simulation, re-record with

    .venv/bin/python tests/model/test_regression.py

and give the reason in the commit. No point depends on a search.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from model_cases import build_case, compose_test_model

from clusterfit.bundled import example_catalog

RECORDED_PATH = Path(__file__).with_name("recorded_posteriors.json")
SIMULATED_CASES = ["young", "old", "nine bands", "no errors", "a prior on E(B-V)", "a field", "no blue stars"]
CASE_NAMES = ["example", *SIMULATED_CASES]
# The kernel is float32, and another CPU may order or fuse its operations differently.
VALUE_TOLERANCE = 0.02
GRADIENT_RELATIVE_TOLERANCE, GRADIENT_TOLERANCE = 0.01, 0.02  # the second is per prior scale, capped at 0.5


def build_model_and_centre(name):
    """Return the case's model, and a point near its true parameters."""
    if name != "example":
        return build_case(name)
    model = compose_test_model(example_catalog())
    centre = model.space.prior_median
    centre[:4] = -0.1, 8.2, 9.647, 0.62
    return model, centre


def record_case(name):
    """Evaluate two points near the centre, which itself lies on grid nodes, where the gradient is discontinuous."""
    model, centre = build_model_and_centre(name)
    offsets = np.random.default_rng(0).standard_normal((2, len(centre))) * [[0.02], [0.1]]
    points = (centre + offsets * model.space.prior_scales.clip(max=0.5)).round(5)
    values, gradients = model.posterior.compute_value_and_gradient(points)
    return {
        "names": " ".join(model.names),
        "points": points.tolist(),
        "log_prob": values.round(4).tolist(),
        "gradients": gradients.round(3).tolist(),
    }


@pytest.mark.parametrize("name", CASE_NAMES)
def test_log_posterior_and_gradient_match_recorded_values(name):
    model, expected = build_model_and_centre(name)[0], json.loads(RECORDED_PATH.read_text())[name]
    assert model.names == expected["names"].split()
    values, gradients = model.posterior.compute_value_and_gradient(np.array(expected["points"]))
    np.testing.assert_allclose(values, expected["log_prob"], rtol=0, atol=VALUE_TOLERANCE)
    scales = model.space.prior_scales.clip(max=0.5)
    np.testing.assert_allclose(
        gradients * scales, expected["gradients"] * scales, GRADIENT_RELATIVE_TOLERANCE, GRADIENT_TOLERANCE
    )


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(record_case(name))}" for name in CASE_NAMES]
    RECORDED_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")
