"""The posterior of a King (1962) profile plus a uniform halo of members.

In a member list, each star counts by its membership probability. In a raw field, membership is inferred again for each
draw, and the likelihood is that of each star's position given its other data. Those data's odds are rescaled freely: a
smoothed field density overstates them near the isochrone, and would otherwise add members far from the centre.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from clusterfit.arrays import FloatArray
from clusterfit.inference.structure.rings import Rings
from clusterfit.membership.king import TYPICAL_CONCENTRATION, integrate_king_profile
from clusterfit.sampling.importance import sample_by_importance

# Normal priors on ln sqrt(core * tidal), ln(tidal / core), logit(halo fraction) and ln(factor on a field's odds)
LOG_CONCENTRATION_PRIOR_SIGMA, HALO_LOGIT_PRIOR_SIGMA = 0.8, 2.5
_PRIOR_SIGMAS = np.array([1.5, LOG_CONCENTRATION_PRIOR_SIGMA, HALO_LOGIT_PRIOR_SIGMA, 1.0])
_SCALE_PER_MEDIAN_RADIUS, _TYPICAL_HALO_FRACTION = 2.0, 0.01
_MAX_PRIOR_SIGMAS = 6.0  # the proposal's tails are clipped here, where the profile still has a finite integral


@dataclass(frozen=True)
class KingDraws:
    """Draws (n_draws,) of the profile, and the factors (n_draws, n_cells) by which each scales the cells' members."""

    core_radii: FloatArray
    tidal_radii: FloatArray
    halo_fractions: FloatArray
    member_factors: FloatArray


def draw_king_profiles(
    rings: Rings,
    p_member: FloatArray,
    p_uniform: FloatArray | None,
    has_halo: bool,
    count: int,
    rng: np.random.Generator,
) -> KingDraws:
    """Draw `count` profiles from the posterior.

    `p_uniform` (n_stars,) is each star's probability if members were uniform on the sky, or None if its position did
    not enter `p_member`.
    """
    member_counts, ring_count = rings.sum_in_cells(p_member), len(rings.areas)
    centres = np.log([_SCALE_PER_MEDIAN_RADIUS * rings.median_radius, TYPICAL_CONCENTRATION, _TYPICAL_HALO_FRACTION, 1])
    full_areas = np.diff(np.pi * rings.edges**2)

    def convert_points(points: FloatArray) -> FloatArray:
        values = _PRIOR_SIGMAS[: points.shape[1]] * points.clip(-_MAX_PRIOR_SIGMAS, _MAX_PRIOR_SIGMAS)
        return (centres[: points.shape[1]] + values).T

    def compute_profiles(points: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        log_scale, log_concentration, halo_logit = convert_points(points)[:3]
        core, tidal = np.exp(log_scale - log_concentration / 2), np.exp(log_scale + log_concentration / 2)
        return core, tidal, expit(halo_logit) * has_halo

    def compute_contrasts(points: FloatArray) -> FloatArray:
        """Return the members' density in each ring, (n_points, n_rings), relative to a uniform one."""
        core, tidal, halo = (values[:, None] for values in compute_profiles(points))
        densities = np.diff(integrate_king_profile(rings.edges, core, tidal)).clip(0) / full_areas
        return densities * ((1 - halo) * rings.areas.sum() / (densities @ rings.areas + 1e-300)[:, None]) + halo

    if p_uniform is None:
        ring_members = rings.sum_in_rings(member_counts)[:ring_count]
        points = sample_by_importance(lambda batch: np.log(compute_contrasts(batch)) @ ring_members, 3, count, rng)
        return KingDraws(*compute_profiles(points), np.ones((1, len(member_counts))))

    star_counts, cell_rings = np.bincount(rings.star_cells), rings.cell_rings.clip(max=ring_count - 1)
    class_counts = np.bincount(rings.cell_classes, star_counts)
    class_odds = np.exp(logit(np.bincount(rings.cell_classes, rings.sum_in_cells(p_uniform)) / class_counts.clip(1)))

    def compute_odds(points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the odds of membership in each class, and in each cell."""
        odds = np.exp(convert_points(points)[3])[:, None] * class_odds
        return odds, compute_contrasts(points)[:, cell_rings] * odds[:, rings.cell_classes]

    def compute_log_likelihood(points: FloatArray) -> FloatArray:
        odds, cell_odds = compute_odds(points)
        return np.log(1 + cell_odds) @ star_counts - np.log(1 + odds) @ class_counts

    points = sample_by_importance(compute_log_likelihood, 4, count, rng)
    cell_odds = compute_odds(points)[1]
    return KingDraws(*compute_profiles(points), cell_odds / (1 + cell_odds) * star_counts / member_counts)
