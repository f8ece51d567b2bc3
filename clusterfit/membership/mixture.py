"""A cluster-plus-field mixture in position and kinematics, fitted by expectation-maximization.

Hundreds of stars constrain its few parameters, so the photometric fit treats them as known.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.membership.footprint import Circle, Footprint
from clusterfit.membership.kinematics import (
    LARGE_FIELD_STARS,
    MAGNITUDE_BIN_COUNT,
    Astrometry,
    ClusterKinematics,
    find_overdensity,
    fit_field_kinematics,
)
from clusterfit.membership.king import (
    TYPICAL_CONCENTRATION,
    KingProfile,
    compute_field_contrast,
    compute_squared_radii,
    find_density_peaks,
    find_highest_peak,
)
from clusterfit.membership.seeding import MotionHistogram

MAX_PROBABILITY = 0.995  # of membership before photometry, which can then still reject a star
_MAX_ITERATIONS = 25
# In a larger catalog, the iterations use a weighted subsample of about this size, drawn again about their first result.
_MAX_ITERATED_STARS, _SUBSAMPLE_ROUNDS = 50_000, 2
_MAX_SEED_STARS, _MIN_SEED_STARS = 600, 60  # near a trial centre, in which a kinematic overdensity is sought
_BIN_PSEUDOCOUNT = 3  # stars that shrink a magnitude bin's member fraction toward the overall one
_CENTRAL_CORE_RADII = (0.25, 0.08)  # initial values, in units of the footprint's radius
# The field's narrowest component: relative to a bound cluster's largest dispersion, and to a member list's own
_MIN_FIELD_SIGMA_RATIO, _MIN_LIST_FIELD_SIGMA_RATIO = 2.5, 5


@dataclass(frozen=True)
class MembershipData:
    """The stars' data other than colours.

    Attributes
    ----------
    magnitude_bins : (n_stars,)
    positions : (n_stars, 2) or None
        Present if and only if `footprint` is.
    control : tuple, optional
        A control field's astrometry and magnitude bins.
    multiplicities : (n_stars,) or float
        How many of the catalog's stars each represents.
    """

    magnitude_bins: IntArray
    positions: FloatArray | None
    footprint: Footprint | None
    astrometry: Astrometry | None
    control: tuple[Astrometry, IntArray] | None = None
    multiplicities: FloatArray | float = 1.0

    def draw_subsample(self, weights: FloatArray) -> tuple[MembershipData, IntArray]:
        """Select half of a subsample uniformly and half by the square of `weights`. Also return its indices.

        Selection is systematic along strips of the sky in each magnitude bin, which preserves the surface density.
        """
        rates = np.minimum(_MAX_ITERATED_STARS / 2 * (1 / len(weights) + weights**2 / (weights @ weights + 1e-30)), 1)
        keys = weights
        if self.positions is not None and self.footprint:
            x, y = ((self.positions - self.footprint.origin) / self.footprint.pixel_size).T
            keys = (np.floor(y) + x / (x.max() + 1)) / (y.max() + 2)
        order = np.argsort(2 * self.magnitude_bins + keys)
        rows = np.sort(order[np.diff(np.floor(0.5 + rates[order].cumsum()), prepend=0) > 0])
        positions = None if self.positions is None else self.positions[rows]
        arrays = self.magnitude_bins[rows], positions, self.footprint, self.astrometry and self.astrometry[rows]
        return MembershipData(*arrays, self.control, 1 / rates[rows]), rows

    def compute_log_field_density(self, field_weights: FloatArray, min_sigma: FloatArray | None = None) -> FloatArray:
        """Fit the field to the stars with `field_weights`, or to the control field, and evaluate it at the stars."""
        log_density = np.zeros(len(self.magnitude_bins))
        if self.positions is not None and self.footprint:
            log_density += np.log(compute_field_contrast(self.positions, field_weights, self.footprint))
        if self.astrometry:
            astrometry, bins = self.control or (self.astrometry, self.magnitude_bins)
            weights = np.ones(len(bins)) if self.control else field_weights
            if min_sigma is None:
                min_sigma = _MIN_FIELD_SIGMA_RATIO * astrometry.compute_max_dispersions(
                    astrometry.compute_median_and_sigma()[0]
                )
            field = fit_field_kinematics(astrometry, bins, weights, min_sigma)
            log_density += field.compute_log_density(self.astrometry, self.magnitude_bins)
        return log_density


@dataclass(frozen=True)
class Candidate:
    """A candidate cluster.

    Attributes
    ----------
    weights : (n_stars,)
        Each star's membership probability.
    log_density_ratios : (n_stars,)
        ln(density in the cluster / density in the field).
    log_likelihood_ratio : float
        Of the mixture, over the field alone.
    spatial_log_likelihood_ratio : float
        The part of it that a cluster spread uniformly on the sky would lose.
    """

    king: KingProfile | None
    kinematics: ClusterKinematics | None
    weights: FloatArray
    log_density_ratios: FloatArray
    log_likelihood_ratio: float = 0.0
    spatial_log_likelihood_ratio: float = 0.0

    @property
    def priors(self) -> FloatArray:
        """`weights` without their dependence on magnitude, which the isochrone's luminosity function supplies."""
        return expit(self.log_density_ratios + logit(self.weights.mean().clip(1e-6, MAX_PROBABILITY)))

    def maximize_likelihood(self, data: MembershipData, log_field: FloatArray, is_bound: bool = True) -> Candidate:
        """Iterate from this candidate to convergence, with the field's log-density fixed at `log_field`."""
        if len(log_field) <= 2 * _MAX_ITERATED_STARS:
            return self._iterate_steps(data, log_field, is_bound)[0]
        candidate = self
        for _ in range(_SUBSAMPLE_ROUNDS):
            subsample, rows = data.draw_subsample(candidate.weights)
            candidate = replace(candidate, weights=candidate.weights[rows])
            candidate, fractions = candidate._iterate_steps(subsample, log_field[rows], is_bound)
            log_contrast, log_ratios = candidate._compute_log_ratios(data, log_field)
            weights = expit(log_ratios + logit(fractions)[data.magnitude_bins])
            candidate = replace(candidate, weights=weights, log_density_ratios=log_ratios)
        return candidate._add_statistics(data, fractions, log_contrast)

    def _iterate_steps(
        self, data: MembershipData, log_field: FloatArray, is_bound: bool
    ) -> tuple[Candidate, FloatArray]:
        """Return the converged candidate, and the member fraction in each magnitude bin."""
        candidate, bins, total = self, data.magnitude_bins, -np.inf
        star_counts = np.bincount(bins, np.broadcast_to(data.multiplicities, len(bins)), MAGNITUDE_BIN_COUNT)
        for _ in range(_MAX_ITERATIONS):
            king, kinematics, weights = candidate.king, candidate.kinematics, candidate.weights
            active = np.flatnonzero(weights > 1e-4 * weights.max())
            counts = (weights * data.multiplicities)[active]
            if king and data.positions is not None and data.footprint:
                king = king.update_parameters(data.positions[active], counts, data.footprint)
            if kinematics and data.astrometry:
                kinematics = kinematics.update_parameters(data.astrometry[active], counts, is_bound)
            candidate = replace(candidate, king=king, kinematics=kinematics)
            log_contrast, log_ratios = candidate._compute_log_ratios(data, log_field)
            for _ in range(3):
                member_counts = np.bincount(bins, weights * data.multiplicities, MAGNITUDE_BIN_COUNT)
                member_counts += _BIN_PSEUDOCOUNT * member_counts.sum() / star_counts.sum()
                fractions = (member_counts / (star_counts + _BIN_PSEUDOCOUNT)).clip(1e-6, MAX_PROBABILITY)
                weights = expit(log_ratios + logit(fractions)[bins])
            candidate = replace(candidate, weights=weights, log_density_ratios=log_ratios)
            total, previous = _sum_log_ratios(data, fractions, log_ratios), total
            if abs(total - previous) < 0.02 + 1e-4 * abs(total):
                break
        return candidate._add_statistics(data, fractions, log_contrast), fractions

    def _compute_log_ratios(self, data: MembershipData, log_field: FloatArray) -> tuple[FloatArray | float, FloatArray]:
        """Return the cluster's spatial log-contrast at each star, and `log_density_ratios`."""
        log_contrast: FloatArray | float = 0.0
        if self.king and data.positions is not None:
            log_contrast = np.log(self.king.compute_contrast(data.positions))
        log_ratios = log_contrast - log_field
        if self.kinematics and data.astrometry:
            log_ratios += self.kinematics.compute_log_density(data.astrometry)
        return log_contrast, log_ratios

    def _add_statistics(
        self, data: MembershipData, fractions: FloatArray, log_contrast: FloatArray | float
    ) -> Candidate:
        total = _sum_log_ratios(data, fractions, self.log_density_ratios)
        spatial = total - max(_sum_log_ratios(data, fractions, self.log_density_ratios - log_contrast), 0)
        return replace(self, log_likelihood_ratio=total, spatial_log_likelihood_ratio=spatial)


def _sum_log_ratios(data: MembershipData, member_fractions: FloatArray, log_ratios: FloatArray) -> float:
    bins = data.magnitude_bins
    terms = np.logaddexp(np.log1p(-member_fractions)[bins], np.log(member_fractions)[bins] + log_ratios)
    return float((terms * data.multiplicities).sum())


def fit_member_list(data: MembershipData) -> Candidate:
    """Fit a list in which most stars are members, whatever their dispersion, and the field is far wider."""
    assert data.astrometry
    median, sigma = data.astrometry.compute_median_and_sigma()
    weights = np.full(len(data.magnitude_bins), 0.9)
    candidate = Candidate(None, ClusterKinematics(median, sigma, sigma), weights, 0 * weights)
    for _ in range(2):
        log_field = data.compute_log_field_density(1 - candidate.weights, _MIN_LIST_FIELD_SIGMA_RATIO * sigma)
        candidate = candidate.maximize_likelihood(data, log_field, is_bound=False)
    return candidate


def find_candidates(data: MembershipData) -> list[Candidate]:
    """Fit from the footprint's centre, where a cone search has its target, and from each density peak."""
    log_field, footprint = data.compute_log_field_density(np.ones(len(data.magnitude_bins))), data.footprint
    if data.positions is None or not footprint:
        return [_fit_candidate(data, None, np.ones(len(log_field)), log_field)]
    central = [(footprint.centre, fraction * footprint.radius) for fraction in _CENTRAL_CORE_RADII]
    return _fit_from_peaks(data, central + find_density_peaks(data.positions, footprint), log_field)


def find_residual_candidate(data: MembershipData, target: Candidate) -> Candidate:
    """Fit one more cluster, from the highest peak of the stars that `target` leaves, against the field and `target`."""
    assert data.positions is not None and data.footprint
    log_ratios, fraction = target.log_density_ratios, target.weights.mean().clip(1e-6, MAX_PROBABILITY)
    log_field = target._compute_log_ratios(data, np.zeros(len(log_ratios)))[1] - log_ratios
    log_mixture = log_field + np.logaddexp(np.log1p(-fraction), np.log(fraction) + log_ratios)
    peak = find_highest_peak(data.positions, 1 - target.weights, data.footprint)
    return _fit_from_peaks(data, [peak], log_mixture, 1 - target.weights)[0]


def _fit_from_peaks(
    data: MembershipData, peaks: list[Circle], log_field: FloatArray, field_weights: FloatArray | float = 1.0
) -> list[Candidate]:
    """Fit a candidate from each peak. In a large field, skip a peak whose seed stars are an earlier one's members.

    `field_weights` is each star's probability of belonging to no known cluster.
    """
    assert data.positions is not None
    is_large = len(log_field) > LARGE_FIELD_STARS
    histogram = MotionHistogram.from_astrometry(data.astrometry) if data.astrometry and is_large else None
    candidates: list[Candidate] = []
    for centre, radius in peaks:
        profile, seeds = (1 + compute_squared_radii(data.positions, centre) / radius**2) ** -1.5, None
        if histogram and len(histogram.stars) > len(profile) / 2:
            seeds = histogram.find_concentrated_stars(profile * field_weights)
            seeds = seeds[np.argsort(-profile[seeds])[:_MIN_SEED_STARS]] if len(seeds) else None
        if seeds is None or not any(candidate.weights[seeds].mean() > 0.5 for candidate in candidates):
            king = KingProfile(centre, radius, TYPICAL_CONCENTRATION * radius, 1.0)
            candidates.append(_fit_candidate(data, king, profile, log_field, seeds))
    return candidates


def _fit_candidate(
    data: MembershipData,
    king: KingProfile | None,
    profile: FloatArray,
    log_field: FloatArray,
    seeds: IntArray | None = None,
) -> Candidate:
    """Fit from initial weights that follow `profile`, which is 1 at the trial centre.

    The initial kinematics are the strongest overdensity among the stars `seeds`: by default, some near that centre.
    """
    kinematics, weights = None, 0.5 * profile
    if data.astrometry:
        if seeds is None:
            seeds = np.flatnonzero(
                profile >= min(0.1, np.quantile(profile, max(1 - _MIN_SEED_STARS / len(profile), 0)))
            )
            seeds = seeds[:: len(seeds) // _MAX_SEED_STARS + 1]
        kinematics = find_overdensity(data.astrometry[seeds], log_field[seeds])
        weights = expit(kinematics.compute_log_density(data.astrometry) - log_field + np.log(0.2 * profile))
    return Candidate(king, kinematics, weights, 0 * weights).maximize_likelihood(data, log_field)


def refit_field(candidate: Candidate, data: MembershipData) -> Candidate:
    """Refit with the members removed from the field, which had absorbed some. The detection statistic is kept."""
    statistic = candidate.log_likelihood_ratio
    for _ in range(1 if len(data.magnitude_bins) > LARGE_FIELD_STARS else 2):  # a large field has absorbed few
        candidate = candidate.maximize_likelihood(data, data.compute_log_field_density(1 - candidate.weights))
    return replace(candidate, log_likelihood_ratio=statistic)
