"""Draws of the cluster's radial velocity, from the fitted members."""

import numpy as np
from scipy.special import expit, logit

from clusterfit.arrays import FloatArray
from clusterfit.membership.radial_velocity import fit_systemic_velocity
from clusterfit.membership.result import MembershipResult

# km/s: a survey's zero point, with the gravitational redshift and convective blueshift that it leaves in
VELOCITY_ZERO_POINT_ERROR = 0.3
_HOT_TEFF, _HOT_ZERO_POINT_ERROR = 8000.0, 4.0  # K; km/s, the size of the offset that Gaia DR3's hot stars share
_MIN_MEASURED_MEMBERS = 0.9


def draw_systemic_velocities(
    membership: MembershipResult, properties: dict[str, FloatArray], count: int, rng: np.random.Generator
) -> FloatArray | None:
    """Return (2, count) draws in km/s, without and with the zero point's error. None if no member has a velocity."""
    if not (velocities := membership.radial_velocities):
        return None
    p_member = properties["p_member"][velocities.stars].clip(1e-9, 1 - 1e-9)
    if p_member.sum() < _MIN_MEASURED_MEMBERS:
        return None
    # Each velocity is divided out of its star's probability, so that it is used once.
    priors = p_member if membership.priors is None else expit(logit(p_member) - velocities.log_ratios)
    is_hot = properties["teff"][velocities.stars] > _HOT_TEFF
    # An error of sqrt(n) times a common one gives n stars the weight that marginalizing it would.
    errors = np.hypot(velocities.errors, is_hot * _HOT_ZERO_POINT_ERROR * np.sqrt(max(p_member @ is_hot, 1)))
    posterior = fit_systemic_velocity(velocities.values, errors, priors)
    draws = posterior.compute_quantiles((rng.permutation(count) + 0.5) / count)
    return np.array([draws, draws + rng.normal(0, VELOCITY_ZERO_POINT_ERROR, count)])
