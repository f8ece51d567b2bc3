"""The fraction of a catalog's stars that move together: a comoving group against unrelated motions.

The group has one space velocity and one distance, with a bound cluster's largest dispersions. Unrelated stars have the
catalog's own dispersions, or the thin disc's if those are larger. Both densities include each star's uncertainties.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from clusterfit.arrays import FloatArray
from clusterfit.galaxy import KM_S_PER_MAS_YR_KPC
from clusterfit.membership.kinematics import PARALLAX, PMDEC, PMRA, Astrometry, ClusterKinematics
from clusterfit.order_statistics import compute_median

_MIN_GROUP_FRACTION = 1 / 3  # of a member list's stars; the rest may be contamination
_MIN_LOG_BAYES_FACTOR = 3.0  # odds of 20 to 1
_MIN_FIELD_DISPERSION_RATIO = 5  # over a bound cluster's largest: 10 km/s, as in the youngest stars of the disc
_RADIAL_VELOCITY_SIGMA = 50.0  # km/s, of the prior on the group's
_DEPTH_KPC, _MIN_PARALLAX_ERROR = 0.005, 0.04  # a cluster's typical depth; mas, for underestimated errors
_DEFAULT_PARALLAX = 1.0  # mas; the smallest that is assumed when none is measured
_MAX_STARS, _ITERATIONS = 2000, 3
_FRACTIONS = (np.arange(30) + 0.5) / 30
_MOTION_AXES = [PMRA, PMDEC]


@dataclass(frozen=True)
class Comotion:
    """The log-likelihood of each comoving fraction in `_FRACTIONS`, whose prior is uniform.

    `has_errors` is whether every measured dimension has uncertainties.
    """

    log_likelihoods: FloatArray
    has_errors: bool

    @property
    def fraction(self) -> float:
        """The most probable comoving fraction."""
        return float(_FRACTIONS[self.log_likelihoods.argmax()])

    def compute_log_bayes_factor(self, fraction: float) -> float:
        """Return ln(evidence for a comoving fraction above `fraction` / evidence for one below it)."""
        is_above = fraction < _FRACTIONS
        above, below = (np.logaddexp.reduce(self.log_likelihoods[m]) - np.log(m.sum()) for m in (is_above, ~is_above))
        return float(above - below)

    def is_above(self, fraction: float) -> bool:
        return self.compute_log_bayes_factor(fraction) > _MIN_LOG_BAYES_FACTOR

    @property
    def has_group(self) -> bool:
        return self.is_above(_MIN_GROUP_FRACTION)

    @property
    def is_unrelated(self) -> bool:
        """Whether the data reject a comoving group. Without uncertainties, any dispersion may be noise."""
        return self.has_errors and self.compute_log_bayes_factor(_MIN_GROUP_FRACTION) < -_MIN_LOG_BAYES_FACTOR


def fit_comotion(astrometry: Astrometry, ra: FloatArray | None, dec: FloatArray | None) -> Comotion:
    """Fit the group and the unrelated stars. `ra` and `dec` (n_stars,), in degrees, give the effects of perspective."""
    stars = np.flatnonzero(astrometry.is_measured.any(axis=0))
    if not len(stars):
        return Comotion(np.zeros(len(_FRACTIONS)), False)
    stars = stars[:: len(stars) // _MAX_STARS + 1]
    astrometry = astrometry[stars]
    median, sigma = astrometry.compute_median_and_sigma()
    mean, noise = _compute_modes_and_noise(astrometry)
    dispersion = _compute_dispersions(astrometry, mean)
    field_dispersion = np.sqrt(np.maximum(sigma**2 - noise, (_MIN_FIELD_DISPERSION_RATIO * dispersion) ** 2))
    log_field = ClusterKinematics(median, field_dispersion, sigma).compute_log_density(astrometry)
    has_errors = bool((noise > 0)[astrometry.is_measured.any(axis=1)].all())

    def compare_with_field(predicted: FloatArray) -> tuple[Comotion, FloatArray]:
        residuals = replace(astrometry, values=astrometry.values - predicted)
        log_ratios = ClusterKinematics(0 * mean, dispersion, sigma).compute_log_density(residuals) - log_field
        return Comotion(np.log1p(_FRACTIONS[:, None] * np.expm1(log_ratios)).sum(axis=1), has_errors), log_ratios

    comotion, log_ratios = compare_with_field(mean[:, None])
    if comotion.fraction == _FRACTIONS[-1]:  # a better mean could not raise it
        return comotion
    if ra is None or dec is None:
        ra = dec = np.zeros(stars[-1] + 1)
    basis = _compute_motion_basis(ra[stars], dec[stars])
    for _ in range(_ITERATIONS):
        comotion, log_ratios = compare_with_field(_predict_astrometry(astrometry, expit(log_ratios), dispersion, basis))
    return comotion


def _compute_modes_and_noise(astrometry: Astrometry) -> tuple[FloatArray, FloatArray]:
    """Return the median of the shortest interval that holds `_MIN_GROUP_FRACTION` of each dimension's values.

    Also return each dimension's median variance.
    """
    modes, noise = np.zeros((2, len(astrometry.values)))
    for axis, is_measured in enumerate(astrometry.is_measured > 0):
        if len(values := np.sort(astrometry.values[axis, is_measured])):
            count = int(_MIN_GROUP_FRACTION * len(values))
            modes[axis] = values[(values[count:] - values[: len(values) - count]).argmin() + count // 2]
            noise[axis] = compute_median(astrometry.variances[axis, is_measured])
    return modes, noise


def _compute_dispersions(astrometry: Astrometry, mean: FloatArray) -> FloatArray:
    """Return the group's dispersions (n_dimensions,)."""
    dispersions = astrometry.compute_max_dispersions(mean)
    if astrometry.is_measured[PARALLAX].any():
        return dispersions
    return np.maximum(dispersions, [d.compute_max_dispersion(_DEFAULT_PARALLAX) for d in astrometry.dimensions])


def _compute_motion_basis(ra: FloatArray, dec: FloatArray) -> FloatArray:
    """Return each star's unit vectors to the east and north, (2, n_stars, 3).

    Their components point east, north and outward at the stars' centre, which stands in for a missing position.
    """
    is_known = np.isfinite(ra + dec)
    ra, dec = (np.radians(np.where(is_known, angle, 0)) for angle in (ra, dec))
    cos_dec, sin_dec = np.cos(dec), np.sin(dec)
    x, y, z = np.array([cos_dec * np.cos(ra), cos_dec * np.sin(ra), sin_dec]) @ is_known
    centre_dec, offsets = np.arctan2(z, np.hypot(x, y)), ra - np.arctan2(y, x)
    cos_offset, sin_offset, cos_centre, sin_centre = (
        np.cos(offsets),
        np.sin(offsets),
        np.cos(centre_dec),
        np.sin(centre_dec),
    )
    east = cos_offset, sin_offset * sin_centre, -sin_offset * cos_centre
    north = (
        -sin_dec * sin_offset,
        sin_dec * cos_offset * sin_centre + cos_dec * cos_centre,
        cos_dec * sin_centre - sin_dec * cos_offset * cos_centre,
    )
    return np.where(is_known[:, None], np.transpose([east, north], (0, 2, 1)), np.eye(2, 3)[:, None])


def _predict_astrometry(
    astrometry: Astrometry, weights: FloatArray, dispersion: FloatArray, basis: FloatArray
) -> FloatArray:
    """Fit the group to the stars with `weights`, and return the values (n_dimensions, n_stars) that it predicts."""
    values, precision = astrometry.values, astrometry.is_measured / (dispersion[:, None] ** 2 + astrometry.variances)
    weighted = weights * precision
    mean = (weighted * values).sum(axis=1) / (weighted.sum(axis=1) + 1e-30)
    parallax = max(mean[PARALLAX], dispersion[PARALLAX]) if precision[PARALLAX].any() else _DEFAULT_PARALLAX
    # At one velocity, proper motion is proportional to parallax, which is shrunk toward the group's.
    depth = min(dispersion[PARALLAX], _DEPTH_KPC * parallax**2)  # mas
    shrinkage = (
        astrometry.is_measured[PARALLAX]
        * depth**2
        / (depth**2 + astrometry.variances[PARALLAX] + _MIN_PARALLAX_ERROR**2)
    )
    scales = 1 + shrinkage * (values[PARALLAX] - mean[PARALLAX]) / parallax
    design = (basis * scales[:, None]).reshape(-1, 3)
    weighted_design = design.T * weighted[_MOTION_AXES].ravel()
    prior_precision = np.diag([1e-12, 1e-12, (KM_S_PER_MAS_YR_KPC / (_RADIAL_VELOCITY_SIGMA * parallax)) ** 2])
    motion = np.linalg.solve(weighted_design @ design + prior_precision, weighted_design @ values[_MOTION_AXES].ravel())
    predicted = np.repeat(mean[:, None], len(weights), axis=1)
    predicted[_MOTION_AXES] = (design @ motion).reshape(2, -1)
    return predicted
