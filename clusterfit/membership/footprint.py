"""Projected positions, and the area and limiting magnitude that a catalog covers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clusterfit.arrays import BoolArray, FloatArray
from clusterfit.galaxy import compute_unit_vectors

type Circle = tuple[FloatArray, float]  # a centre and a radius

ARCMIN_PER_RADIAN = 60 * 180 / np.pi
_PIXELS_PER_SIDE, _PROBES_PER_RING = 96, 96
_MIN_HOLE_COUNT = 9  # an empty circle with this expected number of stars has a probability of 1e-4, so is not covered
_STARS_PER_TILE, _MIN_STARS_PER_TILE = 100, 20  # for a local limiting magnitude
_MIN_LIMIT_VARIATION = 0.8  # mag between the shallow and the deep tiles, above which a catalog is cut
_DEPTH_NEIGHBOURS = 12  # faint stars that measure their local density
_LIMIT_MARGIN = 0.4  # mag; a limit in another band removes blue or red stars first


@dataclass(frozen=True)
class SkyProjection:
    """Lambert's equal-area projection, in arcmin. The rows of `basis` point east, north and to the centre."""

    basis: FloatArray

    @classmethod
    def from_coordinates(cls, ra: FloatArray, dec: FloatArray) -> SkyProjection:
        """Centre the projection on the median of `ra` and `dec`, in degrees."""
        centre = np.nanmedian(compute_unit_vectors(ra, dec), axis=0) + 1e-12
        centre /= np.linalg.norm(centre)
        east = np.cross([0, 0, 1], centre)
        east /= np.linalg.norm(east)
        return cls(np.array([east, np.cross(centre, east), centre]))

    def project_positions(self, ra: FloatArray | float, dec: FloatArray | float) -> FloatArray:
        local = compute_unit_vectors(ra, dec) @ self.basis.T
        return local[..., :2] * np.sqrt(2 / (1 + local[..., 2:]).clip(1e-9)) * ARCMIN_PER_RADIAN

    def deproject_position(self, position: FloatArray) -> tuple[float, float]:
        offset = position / ARCMIN_PER_RADIAN
        x, y, z = np.r_[offset * np.sqrt(1 - offset @ offset / 4), 1 - offset @ offset / 2] @ self.basis
        return float(np.degrees(np.arctan2(y, x)) % 360), float(np.degrees(np.arcsin(z)))


def mark_inside_circles(positions: FloatArray, circles: Sequence[Circle]) -> BoolArray:
    is_inside = np.zeros(positions.shape[:-1], bool)
    for centre, radius in circles:
        is_inside |= np.linalg.norm(positions - centre, axis=-1) < radius
    return is_inside


@dataclass(frozen=True)
class Footprint:
    """A pixel mask `is_covered` (n_x, n_y), with its lower left corner at `origin`."""

    origin: FloatArray
    pixel_size: FloatArray
    is_covered: BoolArray

    @classmethod
    def from_positions(cls, positions: FloatArray) -> Footprint:
        """Cover the stars' convex hull, except for regions that are significantly empty."""
        from scipy.spatial import ConvexHull, KDTree

        hull, shape = ConvexHull(positions, qhull_options="QJ"), (_PIXELS_PER_SIDE, _PIXELS_PER_SIDE)
        box = cls(positions.min(axis=0), np.ptp(positions, axis=0) / _PIXELS_PER_SIDE + 1e-9, np.ones(shape, bool))
        pixels = box.get_pixel_centres()
        is_inside = (pixels @ hull.equations[:, :2].T + hull.equations[:, 2] <= 0).all(axis=1)
        gaps = KDTree(positions, balanced_tree=False, compact_nodes=False).query(pixels)[0]
        # The median gap measures the field's density; a rich cluster would bias the mean density.
        max_gap = np.median(gaps[is_inside]) * np.sqrt(_MIN_HOLE_COUNT / np.log(2)) if is_inside.any() else 0
        return cls(box.origin, box.pixel_size, (is_inside & (gaps < max_gap)).reshape(shape))

    def exclude_circles(self, circles: Sequence[Circle]) -> Footprint:
        is_covered = self.is_covered.copy()
        is_covered[self.is_covered] = ~mark_inside_circles(self.get_pixel_centres(), circles)
        return Footprint(self.origin, self.pixel_size, is_covered)

    def restrict_to_stars(self, positions: FloatArray) -> Footprint:
        """Keep the pixels where the stars at `positions` have over half their median density, as inside their edge.

        Enclosed holes are kept too, since a crowded core lacks faint stars.
        """
        from scipy.ndimage import binary_fill_holes
        from scipy.spatial import KDTree

        tree, count = KDTree(positions), min(_DEPTH_NEIGHBOURS, len(positions) - 1)
        typical_distance = np.median(tree.query(positions, [count + 1])[0])  # a star is its own nearest neighbour
        is_covered = self.is_covered.copy()
        is_covered[self.is_covered] = tree.query(self.get_pixel_centres(), [count])[0][:, 0] < 2**0.5 * typical_distance
        return Footprint(self.origin, self.pixel_size, binary_fill_holes(is_covered))

    def mark_covered(self, positions: FloatArray) -> BoolArray:
        """Return whether each of `positions` (..., 2) is in a covered pixel."""
        index = np.floor((positions - self.origin) / self.pixel_size).astype(int).clip(-1, _PIXELS_PER_SIDE) + 1
        return np.pad(self.is_covered, 1)[index[..., 0], index[..., 1]]

    def get_pixel_centres(self) -> FloatArray:
        return self.origin + (np.argwhere(self.is_covered) + 0.5) * self.pixel_size

    @property
    def area(self) -> float:
        return float(self.is_covered.sum() * self.pixel_size.prod())

    @property
    def radius(self) -> float:
        """That of a circle with the same area."""
        return float(np.sqrt(self.area / np.pi))

    @property
    def centre(self) -> FloatArray:
        return self.origin + 0.5 * _PIXELS_PER_SIDE * self.pixel_size

    def compute_ring_areas(self, centre: FloatArray, edges: FloatArray) -> FloatArray:
        """Return the covered area between each pair of radii in `edges`."""
        # Each ring's probes are rotated by the golden ratio, so that pixel edges average out.
        phases = np.arange(len(edges) - 1)[:, None] * 0.618 % 1
        angles = 2 * np.pi * (np.arange(_PROBES_PER_RING) + phases) / _PROBES_PER_RING
        radii = np.sqrt((edges[1:] ** 2 + edges[:-1] ** 2) / 2)[:, None, None]
        probes = centre + radii * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
        return self.mark_covered(probes).mean(axis=1) * np.pi * np.diff(edges**2)


class UnevenDepth(NamedTuple):
    """The completeness limit of a field's shallowest regions, and a magnitude that only its deepest ones reach."""

    common_limit: float
    deep_magnitude: float


def measure_uneven_depth(positions: FloatArray, magnitudes: FloatArray) -> UnevenDepth | None:
    """Return None if the limiting magnitude is uniform. A deeper region would otherwise be detected as a cluster."""
    side = int(np.clip(np.sqrt(len(positions) / _STARS_PER_TILE), 2, 10))
    indices = ((positions - positions.min(axis=0)) / (np.ptp(positions, axis=0) + 1e-9) * side).astype(int) @ [side, 1]
    tiles = [tile for index in range(side * side) if len(tile := magnitudes[indices == index]) >= _MIN_STARS_PER_TILE]
    limits = np.array([np.quantile(tile, 0.9) for tile in tiles])
    if len(tiles) < 4:
        return None
    shallow, deep = np.quantile(limits, [0.15, 0.9])
    if deep - shallow < _MIN_LIMIT_VARIATION:
        return None
    shallow_tiles = [tile for tile, limit in zip(tiles, limits, strict=True) if limit < shallow + 0.3]
    # Counts rise toward faint magnitudes, so they peak just beyond the completeness limit.
    counts, edges = np.histogram(np.concatenate(shallow_tiles), np.arange(shallow - 3, shallow + 1, 0.1))
    peak = edges[np.convolve(counts, np.ones(5), "same").argmax() + 1]
    return UnevenDepth(float(peak - _LIMIT_MARGIN), float(deep))
