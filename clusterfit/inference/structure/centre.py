"""The centre of the members' density."""

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.membership.king import compute_squared_radii
from clusterfit.order_statistics import compute_weighted_quantiles

_MAX_ITERATIONS, _TOLERANCE = 50, 0.02  # the tolerance is in standard errors


def locate_centre(positions: FloatArray, p_member: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the centre (2,) of `positions` (n_stars, 2), and its standard error on each axis.

    It is the maximum-likelihood centre of a Plummer profile with the members' median radius, with a sandwich error
    that holds for any profile.
    """
    centre = np.array([compute_weighted_quantiles(axis, p_member, 0.5) for axis in positions.T])
    squared_scale = compute_weighted_quantiles(compute_squared_radii(positions, centre), p_member, 0.5) + 1e-12
    for _ in range(_MAX_ITERATIONS):
        kernel = 1 / (squared_scale + compute_squared_radii(positions, centre))
        scores = (positions - centre).T * kernel
        step = scores @ p_member / (kernel @ p_member)
        centre = centre + step
        if step @ step * p_member.sum() < _TOLERANCE**2 * squared_scale:
            break
    score_variance = scores**2 @ p_member
    curvature = squared_scale * kernel**2 @ p_member  # the mean over the two axes
    # An uncertain member carries a fraction p_member of a certain one's information.
    inflation = score_variance / (scores**2 @ p_member**2 + 1e-300)
    return centre, np.sqrt(score_variance * inflation) / curvature
