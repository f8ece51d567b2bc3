"""Kinematic densities in any number of dimensions: a Student t for the cluster, and Gaussians for the field."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.galaxy import KM_S_PER_MAS_YR_KPC
from clusterfit.order_statistics import compute_median

MAGNITUDE_BIN_COUNT = 5
MAG_PER_LN_DISTANCE = 5 / np.log(10)
_DEGREES_OF_FREEDOM = 6  # of the members' density: binaries and blends corrupt more astrometry than its errors imply
_MAX_VELOCITY_DISPERSION = 2  # km/s: above that of any bound open cluster
_MAX_RELATIVE_DEPTH = 0.1  # of the distance, which only the nearest clusters reach
_TYPICAL_MOTION_PER_PARALLAX = 4  # 1/yr, about 20 km/s; estimates a parallax that is missing or negative
_MIN_RELATIVE_DISPERSION = 0.1  # of the maximum, so that a few stars cannot collapse the cluster's density
_MIN_RESOLVED_PARALLAX = 4.0  # mas; in a more distant cluster the parallaxes' dispersion is mostly underestimated error
_MAX_FIELD_STARS, _STARS_PER_FIELD_COMPONENT, _FIELD_ITERATIONS = 4000, 150, 15
# In a large field, a small misfit per star outweighs a cluster, so the fit takes more stars and iterations.
LARGE_FIELD_STARS, _MAX_LARGE_FIELD_STARS, _LARGE_FIELD_ITERATIONS = 50_000, 8000, 60
_STARS_PER_CHUNK = 2000  # keeps the intermediate arrays in the processor's cache
_MAX_SEEDS = 300  # the best-measured stars that are tried as the cluster's mean


@dataclass(frozen=True)
class Dimension:
    """One kinematic observable.

    Attributes
    ----------
    name : str
        The attribute of `Catalog` that holds it, and its key in a result's `structure`.
    group : str
        The quantity of which it is a component. A group's dimensions are tested together.
    systematic_error : float
        The error that neighbouring stars share, which averaging does not reduce.
    compute_max_dispersion : callable
        Maps a cluster's parallax (mas) to the largest dispersion of a bound cluster's members.
    seed_angle : tuple of float
        The step and offset, in radians, that spread the field's initial means. No two dimensions have the same.
    """

    name: str
    group: str
    systematic_error: float
    compute_max_dispersion: Callable[[float], float]
    seed_angle: tuple[float, float]


def _compute_parallax_dispersion(parallax: float) -> float:
    return float(np.hypot(0.04, _MAX_RELATIVE_DEPTH * parallax))  # the floor, mas, is for underestimated errors


def _compute_motion_dispersion(parallax: float) -> float:
    return float(np.hypot(0.12, _MAX_VELOCITY_DISPERSION * parallax / KM_S_PER_MAS_YR_KPC))  # likewise, mas/yr


# The systematic errors are Gaia's, in mas and mas/yr (Vasiliev & Baumgardt 2021). Append a new dimension.
DIMENSIONS = (
    Dimension("parallax", "parallax", 0.010, _compute_parallax_dispersion, (1.3, 0)),
    Dimension("pmra", "proper motion", 0.025, _compute_motion_dispersion, (2.4, 0)),
    Dimension("pmdec", "proper motion", 0.025, _compute_motion_dispersion, (2.4, np.pi / 2)),
)
PARALLAX, PMRA, PMDEC = range(3)


@dataclass(frozen=True)
class Astrometry:
    """The stars' kinematic data, as arrays (n_dimensions, n_stars). Where `is_measured` is 0, so are the others."""

    values: FloatArray
    variances: FloatArray
    is_measured: FloatArray
    dimensions: tuple[Dimension, ...] = DIMENSIONS

    def __getitem__(self, stars: IntArray) -> Astrometry:
        values, variances, is_measured = (
            a.take(stars, axis=1) for a in (self.values, self.variances, self.is_measured)
        )
        return Astrometry(values, variances, is_measured, self.dimensions)

    @property
    def groups(self) -> dict[str, list[int]]:
        """The indices of the dimensions in each group."""
        names = [dimension.group for dimension in self.dimensions]
        return {group: [index for index, name in enumerate(names) if name == group] for group in names}

    def compute_median_and_sigma(self) -> tuple[FloatArray, FloatArray]:
        """Return each dimension's median, and its standard deviation from the median absolute deviation."""
        rows = [
            row[mask > 0] if mask.any() else np.zeros(1)
            for row, mask in zip(self.values, self.is_measured, strict=True)
        ]
        median = np.array([compute_median(row) for row in rows])
        deviations = [compute_median(np.abs(row - centre)) for row, centre in zip(rows, median, strict=True)]
        return median, 1.4826 * np.array(deviations) + 1e-3

    def compute_max_dispersions(self, mean: FloatArray) -> FloatArray:
        """Return the largest dispersions (n_dimensions,) of a bound cluster with this `mean`."""
        parallax = max(mean[PARALLAX], 0) or np.hypot(mean[PMRA], mean[PMDEC]) / _TYPICAL_MOTION_PER_PARALLAX
        return np.array([dimension.compute_max_dispersion(parallax) for dimension in self.dimensions])


def _update_moments(
    astrometry: Astrometry, weights: FloatArray, variances: FloatArray, tail_weights: FloatArray | float = 1.0
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the means, their precisions and the intrinsic variances after one maximization step.

    `weights` is (..., 1, n_stars), and `variances`, the current intrinsic ones, is (..., n_dimensions).
    """
    precision = astrometry.is_measured / (variances[..., None] + astrometry.variances)
    weighted = weights * precision
    mean_precision = (weighted * tail_weights).sum(axis=-1) + 1e-12
    mean = (weighted * tail_weights * astrometry.values).sum(axis=-1) / mean_precision
    excess = tail_weights * (astrometry.values - mean[..., None]) ** 2 - astrometry.variances
    weighted *= precision
    return mean, mean_precision, (weighted * excess).sum(axis=-1) / (weighted.sum(axis=-1) + 1e-12)


@dataclass(frozen=True)
class ClusterKinematics:
    """A Student t with a diagonal scale: its `mean`, the intrinsic `dispersion`, and the `mean_error`."""

    mean: FloatArray
    dispersion: FloatArray
    mean_error: FloatArray

    def _compute_chi2(self, astrometry: Astrometry) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return each star's chi-square, its number of measured dimensions, and its variances."""
        variances = self.dispersion[:, None] ** 2 + astrometry.variances
        chi2 = (astrometry.is_measured * (astrometry.values - self.mean[:, None]) ** 2 / variances).sum(axis=0)
        return chi2, astrometry.is_measured.sum(axis=0), variances

    def compute_log_density(self, astrometry: Astrometry) -> FloatArray:
        (chi2, counts, variances), nu = self._compute_chi2(astrometry), _DEGREES_OF_FREEDOM
        log_normalizations = gammaln((nu + np.arange(len(self.mean) + 1)) / 2) - gammaln(nu / 2)
        log_volume = (astrometry.is_measured * np.log(nu * np.pi * variances)).sum(axis=0)
        return log_normalizations[counts.astype(int)] - log_volume / 2 - (nu + counts) / 2 * np.log1p(chi2 / nu)

    def update_parameters(self, astrometry: Astrometry, weights: FloatArray, is_bound: bool) -> ClusterKinematics:
        """Take one expectation-maximization step. If `is_bound`, the dispersion cannot exceed a bound cluster's."""
        chi2, counts, _ = self._compute_chi2(astrometry)
        tail_weights = (_DEGREES_OF_FREEDOM + counts) / (_DEGREES_OF_FREEDOM + chi2)
        mean, precision, variance = _update_moments(astrometry, weights, self.dispersion**2, tail_weights)
        maximum = astrometry.compute_max_dispersions(mean)
        dispersion = np.sqrt(variance.clip(0)).clip(_MIN_RELATIVE_DISPERSION * maximum, maximum if is_bound else np.inf)
        return ClusterKinematics(mean, dispersion, precision**-0.5)


@dataclass(frozen=True)
class FieldKinematics:
    """Diagonal Gaussians whose weights depend on magnitude, since faint field stars are more distant and slower.

    The first is instead a Student t2. Its tails exceed the cluster's, so an extreme star neither becomes a member nor
    widens the other components.

    `weights` is (n_components, n_magnitude_bins); `means` and `variances` are (n_components, n_dimensions).
    """

    weights: FloatArray
    means: FloatArray
    variances: FloatArray

    def _compute_components(self, astrometry: Astrometry, bins: IntArray) -> FloatArray:
        chi2, inverse_volume = np.zeros((len(self.means), len(bins))), np.ones((len(self.means), len(bins)))
        for axis, is_measured in enumerate(astrometry.is_measured):
            precision = is_measured / (self.variances[:, axis, None] + astrometry.variances[axis])
            chi2 += (astrometry.values[axis] - self.means[:, axis, None]) ** 2 * precision
            inverse_volume *= precision / (2 * np.pi) + (1 - is_measured)
        densities, exponents = np.exp(-0.5 * chi2.clip(max=200)), 1 + astrometry.is_measured.sum(axis=0) / 2
        densities[0] = np.exp(gammaln(exponents) - exponents * np.log1p(chi2[0] / 2))
        return self.weights.take(bins, axis=1) * np.sqrt(inverse_volume) * densities

    def compute_log_density(self, astrometry: Astrometry, bins: IntArray) -> FloatArray:
        chunks = np.array_split(np.arange(len(bins)), len(bins) // _STARS_PER_CHUNK + 1)
        return np.log(np.concatenate([self._compute_components(astrometry[c], bins[c]).sum(axis=0) for c in chunks]))


def fit_field_kinematics(
    astrometry: Astrometry, bins: IntArray, weights: FloatArray, min_sigma: FloatArray
) -> FieldKinematics:
    """Fit by expectation-maximization. `min_sigma` (n_dimensions,) keeps a component from converging on the cluster."""
    is_large = len(bins) > LARGE_FIELD_STARS
    subset = np.arange(0, len(bins), len(bins) // (_MAX_LARGE_FIELD_STARS if is_large else _MAX_FIELD_STARS) + 1)
    astrometry, bins, weights = astrometry[subset], bins[subset], weights[subset]
    median, sigma = astrometry.compute_median_and_sigma()
    count = int(np.clip(weights.sum() / _STARS_PER_FIELD_COMPONENT, 2, 9))
    sigmas = np.maximum(np.geomspace(6, 0.4, count)[:, None] * sigma, min_sigma)
    steps, offsets = np.transpose([dimension.seed_angle for dimension in astrometry.dimensions])
    means = median + 0.5 * np.cos(np.arange(count)[:, None] * steps + offsets) * sigma
    field = FieldKinematics(np.full((count, MAGNITUDE_BIN_COUNT), 1 / count), means, sigmas**2)
    is_in_bin = bins[:, None] == np.arange(MAGNITUDE_BIN_COUNT)
    for _ in range(_LARGE_FIELD_ITERATIONS if is_large else _FIELD_ITERATIONS):
        responsibilities = field._compute_components(astrometry, bins)
        responsibilities *= weights / responsibilities.sum(axis=0)
        means, _, variances = _update_moments(astrometry, responsibilities[:, None], field.variances)
        # The widest component is fixed, so that it covers the outliers.
        means[0], variances[0] = median, sigmas[0] ** 2
        counts = responsibilities @ is_in_bin + 0.5
        field = FieldKinematics(counts / counts.sum(axis=0), means, np.maximum(variances, min_sigma**2))
    return field


def find_overdensity(astrometry: Astrometry, log_field: FloatArray) -> ClusterKinematics:
    """Centre a cluster on the star where it would most raise the likelihood, with a tenth of the stars as members."""
    median = astrometry.compute_median_and_sigma()[0]
    dispersion = 0.6 * astrometry.compute_max_dispersions(median)
    seeds = np.argsort(-astrometry.is_measured.sum(axis=0) + np.tanh(astrometry.variances.sum(axis=0)))[:_MAX_SEEDS]
    initial = ClusterKinematics(median, dispersion, dispersion)

    def compute_score(cluster: ClusterKinematics) -> float:
        return np.logaddexp(np.log(0.9), np.log(0.1) + cluster.compute_log_density(astrometry) - log_field).sum()

    means = astrometry.values.T[seeds]
    trials = (replace(initial, mean=m, dispersion=0.6 * astrometry.compute_max_dispersions(m)) for m in means)
    return max(trials, key=compute_score)


def compute_modulus_offsets(
    astrometry: Astrometry, cluster: ClusterKinematics, width: float
) -> tuple[FloatArray, FloatArray]:
    """Return each star's distance modulus minus the cluster's, given its parallax, and that offset's variance.

    The cluster's depth is its `width` on the sky (mag) or, if it is nearby, the dispersion of its parallaxes.
    """
    centre, parallaxes = max(cluster.mean[PARALLAX], 1e-3), astrometry.values[PARALLAX]
    mag_per_mas = MAG_PER_LN_DISTANCE / centre
    depth = max(width, mag_per_mas * cluster.dispersion[PARALLAX] * (centre > _MIN_RESOLVED_PARALLAX))
    offsets = 5 * np.log10(centre / parallaxes.clip(1e-3 * centre))
    noise = mag_per_mas**2 * astrometry.variances[PARALLAX]
    # A parallax far outside the cluster is spurious or a field star's, and is ignored.
    is_valid = (astrometry.is_measured[PARALLAX] > 0) & (noise > 0) & (np.abs(offsets) < 6 * depth + 3 * np.sqrt(noise))
    shrinkage = is_valid * depth**2 / (depth**2 + noise + 1e-12)
    return shrinkage * offsets, (1 - shrinkage) * depth**2
