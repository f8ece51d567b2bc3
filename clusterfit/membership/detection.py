"""Whether a candidate is a cluster, and which candidate is the field's target.

An isochrone always improves on a smooth field, so colours are not used here. The thresholds exceed the values that
real fields without a cluster reach (scripts/validate_clusters.py, part `empty`).
"""

import numpy as np

from clusterfit.membership.footprint import ARCMIN_PER_RADIAN, Circle, Footprint, mark_inside_circles
from clusterfit.membership.kinematics import PARALLAX
from clusterfit.membership.king import MAX_CORE_RADIUS
from clusterfit.membership.mixture import Candidate, MembershipData
from clusterfit.preprocess.stars import MIN_STARS

_MIN_LOG_LIKELIHOOD_RATIO, _MIN_SPATIAL_LOG_LIKELIHOOD_RATIO = 20.0, 12.0
_MIN_PEAK_PROBABILITY = 0.3  # the mean membership probability of the 2 * MIN_STARS most probable stars
_MIN_KINEMATIC_PURITY = 0.75  # the members' mean membership probability
_TYPICAL_CORE_RADIUS_PC = 3.0
_TARGET_OFFSET_SIGMA = 0.3  # the prior on the target's offset from the centre, in units of the footprint's radius
_MIN_KINEMATIC_SIGMAS = 5.0  # between two clusters that overlap on the sky, in their members' combined dispersion
_MASKED_CORE_RADII = 4  # the radius that is masked around another cluster
_FIELD_DENSITY_VARIATION = 0.25  # the relative standard deviation of a real field's surface density; empirical
_TESTED_CORE_RADII, _MIN_EXCESS_SIGMAS = 2, 4.0


def is_cluster(candidate: Candidate, footprint: Footprint | None) -> bool:
    weights, king, kinematics = candidate.weights, candidate.king, candidate.kinematics
    if (
        candidate.log_likelihood_ratio < _MIN_LOG_LIKELIHOOD_RATIO
        or np.sort(weights)[-2 * MIN_STARS :].mean() < _MIN_PEAK_PROBABILITY
    ):
        return False
    if kinematics is None or candidate.spatial_log_likelihood_ratio > _MIN_SPATIAL_LOG_LIKELIHOOD_RATIO:
        return True
    # Quasars and the distant disc are kinematic overdensities too, but overlap the field; a few stars can be by chance.
    if weights @ weights < _MIN_KINEMATIC_PURITY * weights.sum() or weights.sum() < 1.5 * MIN_STARS:
        return False
    if king is None or footprint is None or king.core_radius < 0.99 * MAX_CORE_RADIUS * footprint.radius:
        return True
    # Only a field that lies inside the core may show no concentration.
    return bool(1000 * footprint.radius / ARCMIN_PER_RADIAN < _TYPICAL_CORE_RADIUS_PC * kinematics.mean[PARALLAX])


def select_target(candidates: list[Candidate], footprint: Footprint | None) -> tuple[Candidate, list[Candidate]]:
    """Return the cluster on which the field is centred, and any other compact overdensities."""

    def compute_sort_key(candidate: Candidate) -> tuple[bool, float]:
        offset = 0.0
        if candidate.king and footprint:
            offset = float(np.linalg.norm(candidate.king.centre - footprint.centre) / footprint.radius)
        prior = np.exp(-0.5 * (offset / _TARGET_OFFSET_SIGMA) ** 2)
        return is_cluster(candidate, footprint), candidate.log_likelihood_ratio * prior

    target = max(candidates, key=compute_sort_key)
    return target, [other for other in candidates if footprint and is_second_cluster(other, target, footprint)]


def list_mask_circles(candidates: list[Candidate]) -> list[Circle]:
    return [(king.centre, _MASKED_CORE_RADII * king.core_radius) for c in candidates if (king := c.king)]


def exceeds_field_variation(candidate: Candidate, data: MembershipData) -> bool:
    """Whether an overdensity is more than a real field's variation, which the likelihood ratio takes to be Poisson.

    Dust and uneven depth give wide patches of low contrast, and a bright star gives a few spurious sources.
    """
    if candidate.kinematics or not candidate.king or data.positions is None:
        return True
    circle = candidate.king.centre, _TESTED_CORE_RADII * candidate.king.core_radius
    weights = candidate.weights[mark_inside_circles(data.positions, [circle])]
    field_count = (1 - weights).sum()
    noise = np.sqrt(field_count + (_FIELD_DENSITY_VARIATION * field_count) ** 2)
    return bool(weights.sum() > _MIN_EXCESS_SIGMAS * noise and candidate.weights.sum() > 2 * MIN_STARS)


def is_second_cluster(candidate: Candidate, target: Candidate, footprint: Footprint) -> bool:
    """Whether `candidate` is a cluster, concentrated on the sky, and not a part of `target`."""
    if (
        not is_cluster(candidate, footprint)
        or candidate.spatial_log_likelihood_ratio < _MIN_SPATIAL_LOG_LIKELIHOOD_RATIO
    ):
        return False
    if candidate.kinematics and target.kinematics:
        dispersion = np.hypot(candidate.kinematics.dispersion, target.kinematics.dispersion)
        if np.linalg.norm((candidate.kinematics.mean - target.kinematics.mean) / dispersion) > _MIN_KINEMATIC_SIGMAS:
            return True
    return _is_separate_on_sky(candidate, target)


def _is_separate_on_sky(candidate: Candidate, target: Candidate) -> bool:
    if not candidate.king or not target.king:
        return False
    min_separation = _MASKED_CORE_RADII * candidate.king.core_radius + target.king.core_radius
    return bool(np.linalg.norm(candidate.king.centre - target.king.centre) > min_separation)
