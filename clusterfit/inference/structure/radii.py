"""Half-number and half-mass radii, and mass segregation, with no assumed profile.

`member_factors` (n_draws or 1, n_cells) scales each cell's members, as in `KingDraws`.
"""

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.inference.structure.rings import Rings
from clusterfit.order_statistics import compute_weighted_quantiles

_MASSIVE_FRACTION = 0.2  # of the members
_MIN_GROUP_MEMBERS = 3.0
_SOFTENING = 0.2  # of the median radius: a star at the centre would otherwise dominate a mean of ln(radius)


def draw_half_radii(
    rings: Rings,
    p_member: FloatArray,
    weights: FloatArray | float,
    member_factors: FloatArray,
    count: int,
    rng: np.random.Generator,
) -> FloatArray:
    """Draw `count` radii that enclose half of the members' `weights`, by a Bayesian bootstrap of the rings."""
    means, variances = (
        rings.sum_in_rings(member_factors * rings.sum_in_cells(p_member * weights**power)) + 1e-30 for power in (1, 2)
    )
    sums = rng.gamma(means**2 / variances, variances / means, (count, means.shape[1])) + 1e-30
    cumulative, draws = sums.cumsum(axis=1), np.arange(count)
    index = (cumulative < cumulative[:, -1:] / 2).sum(axis=1).clip(max=len(rings.areas) - 1)
    excess = (cumulative[draws, index] - cumulative[:, -1] / 2) / sums[draws, index]
    return rings.edges[index + 1] - excess.clip(0, 1) * np.diff(rings.edges)[index]


def draw_segregation_ratios(
    rings: Rings,
    p_member: FloatArray,
    masses: FloatArray,
    member_factors: FloatArray,
    count: int,
    rng: np.random.Generator,
) -> FloatArray | None:
    """Draw the geometric mean radius of the other members over that of the most massive. None if they are too few."""
    is_massive = masses > compute_weighted_quantiles(masses, p_member, 1 - _MASSIVE_FRACTION)
    log_radii = np.log(np.hypot(rings.radii, _SOFTENING * rings.median_radius))
    variance = np.cov(log_radii, aweights=p_member)
    means = []
    for weights in p_member * ~is_massive, p_member * is_massive:
        if weights.sum() < _MIN_GROUP_MEMBERS:
            return None
        totals, sums = (member_factors @ rings.sum_in_cells(values) for values in (weights, weights * log_radii))
        means.append(sums / totals + np.sqrt(variance / totals) * rng.standard_normal(count))
    return np.exp(means[0] - means[1])
