"""The checks of a posterior for multimodality and for tension with its priors."""

import numpy as np
import pytest

import clusterfit
from clusterfit.inference.failures import _check_prior_tension
from clusterfit.inference.fit_warnings import find_separate_peaks


def test_separate_peaks_are_distinguished_from_long_tail():
    rng = np.random.default_rng(0)
    peaks = find_separate_peaks(np.r_[rng.normal(8, 0.05, 3000), rng.normal(9, 0.1, 1000)])
    assert np.ravel(peaks) == pytest.approx([8, 0.75, 9, 0.25], abs=0.02)
    assert len(find_separate_peaks(rng.lognormal(0, 0.6, 4000))) == 1


def test_correction_in_tension_with_prior_is_named(simulate_catalog):
    space = clusterfit.build_model(simulate_catalog(stars=50), threads=1).space
    axis, points = space.names.index("offset_RP"), space.prior_median[None]
    points[0, axis] = 4 * space.prior_scales[axis]
    assert not list(_check_prior_tension(space, points))
    points[0, axis] = -6 * space.prior_scales[axis]
    (warning,) = _check_prior_tension(space, points)
    assert warning.flag == "far_in_prior" and "offset_RP lies 6.0 sigma" in warning.message


@pytest.mark.parametrize(("sqrt_scatter", "is_flagged"), [(0.01, False), (0.39, True)])
def test_only_large_evolved_scatter_is_flagged(simulate_catalog, sqrt_scatter, is_flagged):
    model = clusterfit.build_model(simulate_catalog(stars=60), threads=1)
    point = np.where(np.array(model.names) == "sqrt_evolved_scatter", sqrt_scatter, model.space.prior_median)
    assert bool(list(_check_prior_tension(model.space, point[None]))) == is_flagged
