"""The evidence for a cut in the sharpness of a sample's boundary."""

import numpy as np
import pytest

from clusterfit.preprocess.selection import compute_cut_bayes_factor


def test_bayes_factor_distinguishes_cut_from_natural_tail():
    samples = np.random.default_rng(0).normal(size=(40, 400))
    natural, cut = (np.log([compute_cut_bayes_factor(s[s > limit]) for s in samples]) for limit in (-np.inf, -0.5))
    assert np.median(natural) < -1 and np.median(cut) > 1
    rescaled = 3 * samples[0] + 10
    assert compute_cut_bayes_factor(rescaled) == pytest.approx(compute_cut_bayes_factor(samples[0]), rel=0.01)
