"""The fraction of each Gaussian of a mixture that passes a sample's cuts, or falls in a bin of magnitude."""

from collections.abc import Sequence

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.gaussian_mixture import GaussianMixture
from clusterfit.preprocess.selection import Selection, SelectionCut

_TANH_LINEAR, _TANH_CUBIC = 0.7988, 0.035283  # Page's (1977) approximation of the normal CDF, within 2e-4


def _approximate_normal_cdf(sigmas: FloatArray) -> FloatArray:
    """Return the normal CDF in float32, about ten times faster than scipy's `ndtr`."""
    z = sigmas.astype(np.float32, copy=False)
    return 0.5 + 0.5 * np.tanh(z * (_TANH_LINEAR + _TANH_CUBIC * z * z))


def list_applied_cuts(selection: Selection, hypothesis: int) -> list[SelectionCut]:
    """List the known cuts, and the candidates of one hypothesis of `Selection.hypothesis_priors`."""
    candidates = selection.candidate_cuts
    return [*selection.known_cuts, *[(), *((cut,) for cut in candidates), candidates][hypothesis]]


def select_colour_cuts(cuts: Sequence[SelectionCut]) -> list[SelectionCut]:
    """Select the cuts that are not limits in the first band alone."""
    return [cut for cut in cuts if cut.normal[1:].any()]


def compute_inside_fractions(mixture: GaussianMixture, cuts: Sequence[SelectionCut]) -> FloatArray:
    """Return each component's fraction inside `cuts`, (n_components,). A component is taken to meet one cut at most."""
    fractions = np.ones(len(mixture))
    for cut in cuts:
        variances = mixture.covariances.reshape(len(mixture), -1) @ np.outer(cut.normal, cut.normal).ravel()
        sigmas = (mixture.means @ cut.normal - cut.limit) / np.sqrt(variances + cut.noise)
        fractions = np.minimum(fractions, _approximate_normal_cdf(sigmas))
    return fractions


def compute_brighter_fractions(mixture: GaussianMixture, magnitudes: FloatArray) -> FloatArray:
    """Return each component's fraction that is brighter than each of `magnitudes`, (n_magnitudes, n_components)."""
    means, sigmas = mixture.means[:, 0].astype(np.float32), np.sqrt(mixture.covariances[:, 0, 0], dtype=np.float32)
    return _approximate_normal_cdf((magnitudes[:, None].astype(np.float32) - means) / sigmas)
