"""Recalibrate a raw field's membership probabilities, at each magnitude, by the stars' positions.

The field's photometric density is smooth, so it underestimates the field stars that lie along the cluster's sequence.
Without kinematics to reject them, they would steepen the mass function. They are not concentrated on the sky, however.
"""

import numpy as np
from scipy.special import expit, logit

from clusterfit.arrays import FloatArray
from clusterfit.model.components import MixtureComponents

_BIN_WIDTH_MAG = 1.0
_OFFSET_SIGMA, _NEWTON_STEPS = 1.0, 8  # of the normal prior on a bin's offset in log-odds
_MIN_PROBABILITY = 1e-6  # keeps a logit finite


def recalibrate_membership(p_member: FloatArray, magnitudes: FloatArray, components: MixtureComponents) -> FloatArray:
    """Offset the log-odds of `p_member` in each bin, to best explain the positions given the photometry."""
    stars = components.is_candidate
    priors = components.membership_priors[stars].clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    log_odds = logit(p_member[stars].clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY))
    photometric_log_odds = log_odds - logit(priors) + logit(priors.mean())
    bins = ((magnitudes.max() - magnitudes[stars]) // _BIN_WIDTH_MAG).astype(int)
    offsets = np.zeros(bins.max() + 1)
    for _ in range(_NEWTON_STEPS):
        scores = expit(log_odds + offsets[bins]) - expit(photometric_log_odds + offsets[bins])
        gradients = np.bincount(bins, scores) - offsets / _OFFSET_SIGMA**2
        offsets += (gradients / (np.bincount(bins, scores**2) + _OFFSET_SIGMA**-2)).clip(-1, 1)
    recalibrated = p_member.copy()
    recalibrated[stars] = expit(log_odds + offsets[bins])
    return recalibrated
