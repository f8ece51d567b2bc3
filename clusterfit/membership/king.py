"""Spatial densities over a catalog's footprint: the King (1962) profile for the cluster, and a plane for the field."""

from dataclasses import dataclass

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.membership.footprint import Circle, Footprint

TYPICAL_CONCENTRATION = 9  # tidal over core radius: the median of a log-normal prior with a sigma of 0.5
MAX_CORE_RADIUS = 0.6  # this and the next three are in units of the footprint's radius
_CORE_RADII = np.geomspace(0.004, MAX_CORE_RADIUS, 56)
_RING_EDGES = np.r_[0, np.geomspace(0.002, 3, 70)]
_PEAK_SCALES = np.array([0.025, 0.06, 0.15])
_CONCENTRATIONS = np.array([4.0, 6.0, 9.0, 14.0, 22.0])
_HALO_FRACTION = 0.03  # of members, distributed uniformly: tidal tails extend beyond any King radius
_MIN_FIELD_CONTRAST = 0.2  # keeps a steep plane positive


def compute_squared_radii(positions: FloatArray, centre: FloatArray) -> FloatArray:
    """Return the squared distances of `positions` (n_stars, 2). A sum along their short axis would be far slower."""
    return (positions[:, 0] - centre[0]) ** 2 + (positions[:, 1] - centre[1]) ** 2


def compute_king_profile(radius: FloatArray, core: FloatArray | float, tidal: FloatArray | float) -> FloatArray:
    """Return the unnormalized surface density at `radius`, for the `core` and `tidal` radii."""
    return (1 / np.sqrt(1 + (radius / core) ** 2) - (1 + (tidal / core) ** 2) ** -0.5).clip(0) ** 2


def integrate_king_profile(radius: FloatArray, core: FloatArray | float, tidal: FloatArray | float) -> FloatArray:
    """Return the integral of `compute_king_profile` over the disc inside `radius`."""
    x, edge_term = (np.minimum(radius, tidal) / core) ** 2, (1 + (tidal / core) ** 2) ** -0.5
    return np.pi * core**2 * (np.log1p(x) + x * edge_term * (edge_term - 4 / (np.sqrt(1 + x) + 1)))


@dataclass(frozen=True)
class KingProfile:
    """Lengths are in the positions' units, and `normalization` is the profile's mean over the footprint."""

    centre: FloatArray
    core_radius: float
    tidal_radius: float
    normalization: float

    def compute_contrast(self, positions: FloatArray) -> FloatArray:
        """Return the members' density relative to a uniform one."""
        radii = np.sqrt(compute_squared_radii(positions, self.centre))
        return _add_halo(compute_king_profile(radii, self.core_radius, self.tidal_radius) / self.normalization)

    def update_parameters(self, positions: FloatArray, weights: FloatArray, footprint: Footprint) -> KingProfile:
        """Take one mean-shift step of the centre, and find the most probable radii about it on a grid."""
        kernel = weights / (1 + compute_squared_radii(positions, self.centre) / self.core_radius**2)
        centre = (kernel @ positions + 1e-9 * self.centre) / (kernel.sum() + 1e-9)
        edges = _RING_EDGES * footprint.radius
        counts = np.histogram(np.sqrt(compute_squared_radii(positions, centre)), edges, weights=weights)[0]
        cores = np.repeat(_CORE_RADII * footprint.radius, len(_CONCENTRATIONS))
        tidals = cores * np.tile(_CONCENTRATIONS, len(_CORE_RADII))
        profiles = compute_king_profile((edges[1:] + edges[:-1]) / 2, cores[:, None], tidals[:, None])
        areas = footprint.compute_ring_areas(centre, edges)
        means = profiles @ areas / areas.sum() + 1e-12
        log_priors = -2 * np.log(tidals / cores / TYPICAL_CONCENTRATION) ** 2
        best = np.argmax(np.log(_add_halo(profiles / means[:, None])) @ counts + log_priors)
        return KingProfile(centre, float(cores[best]), float(tidals[best]), float(means[best]))


def _add_halo(contrast: FloatArray) -> FloatArray:
    return (1 - _HALO_FRACTION) * contrast + _HALO_FRACTION


def compute_field_contrast(positions: FloatArray, weights: FloatArray, footprint: Footprint) -> FloatArray:
    """Fit a plane to the weighted stars' density, and return it at `positions` relative to a uniform one."""
    pixels = footprint.get_pixel_centres()
    centroid = pixels.mean(axis=0)
    covariance = np.cov(pixels.T) + np.diag(footprint.pixel_size**2)
    gradient = np.linalg.solve(covariance, np.average(positions, axis=0, weights=weights) - centroid)
    return (1 + (positions - centroid) @ gradient).clip(_MIN_FIELD_CONTRAST)


def find_density_peaks(positions: FloatArray, footprint: Footprint) -> list[Circle]:
    """Return the most significant overdensity at each of several smoothing scales."""
    return [peak for _, peak in _score_density_peaks(positions, None, footprint)]


def find_highest_peak(positions: FloatArray, weights: FloatArray, footprint: Footprint) -> Circle:
    """Return the most significant overdensity of the weighted stars at any scale."""
    return max(_score_density_peaks(positions, weights, footprint), key=lambda scored: scored[0])[1]


def _score_density_peaks(
    positions: FloatArray, weights: FloatArray | None, footprint: Footprint
) -> list[tuple[float, Circle]]:
    """Return each scale's highest peak, after a score that is proportional to its signal-to-noise ratio."""
    from scipy.ndimage import gaussian_filter

    is_covered, origin, pixel_size = footprint.is_covered, footprint.origin, footprint.pixel_size
    x, y = ((positions - origin) / pixel_size).astype(int).clip(0, np.subtract(is_covered.shape, 1)).T
    counts = np.bincount(x * is_covered.shape[1] + y, weights, is_covered.size).reshape(is_covered.shape)
    counts, peaks = counts * is_covered.astype(float), []
    for scale in footprint.radius * _PEAK_SCALES:
        observed = gaussian_filter(counts, scale / pixel_size, mode="constant")
        expected = gaussian_filter(is_covered * counts[is_covered].mean(), scale / pixel_size, mode="constant")
        significance = is_covered * (observed - expected) / np.sqrt(expected + 1e-9)
        centre = origin + (np.array(np.unravel_index(significance.argmax(), counts.shape)) + 0.5) * pixel_size
        peaks.append((float(scale * significance.max()), (centre, scale)))
    return peaks
