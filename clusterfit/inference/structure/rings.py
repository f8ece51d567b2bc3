"""The stars binned by radius and membership probability, so that later stages' cost does not depend on their number."""

from dataclasses import dataclass

import numpy as np

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.membership.footprint import Footprint
from clusterfit.membership.king import compute_squared_radii
from clusterfit.order_statistics import compute_weighted_quantiles

_RING_COUNT, _INNER_EDGE = 36, 0.04  # the innermost ring's radius is in units of the members' median radius
_CLASS_EDGES = np.array([0.003, 0.01, 0.03, 0.08, 0.2, 0.4, 0.65, 0.85, 0.96, 0.995])  # in probability
_FENCE_QUANTILE, _FENCE_FACTOR = 0.98, 2.0  # a list's members beyond this multiple of this quantile are isolated
_SIDE_COUNT, _PROBE_COUNT = 16, 96  # of the polygon that bounds a list, and of the angles at which it is evaluated
_MIN_COVERAGE = 0.01  # of a ring: stars may lie just outside the footprint's pixels
_BOUNDARY_RANK = 4  # the gap from a list's outermost star to this one shows how sharply the list ends


@dataclass(frozen=True)
class Rings:
    """Concentric rings about the centre, each divided into cells by membership probability.

    Attributes
    ----------
    edges : (n_rings + 1,)
    areas : (n_rings,)
        The part of each ring that the catalog covers.
    median_radius : float
        Of the members.
    radii : (n_stars,)
    star_cells : (n_stars,)
        Each star's cell.
    cell_rings, cell_classes : (n_cells,)
        Each cell's ring, which is n_rings beyond the last edge; and its class of probability.
    """

    edges: FloatArray
    areas: FloatArray
    median_radius: float
    radii: FloatArray
    star_cells: IntArray
    cell_rings: IntArray
    cell_classes: IntArray

    @classmethod
    def from_stars(
        cls,
        positions: FloatArray,
        p_member: FloatArray,
        p_uniform: FloatArray | None,
        centre: FloatArray,
        footprint: Footprint | None,
    ) -> Rings:
        """Bin a raw field, which has a `footprint`, or a member list, whose boundary is inferred from `positions`.

        The classes are those of `p_uniform`, as in `draw_king_profiles`. If it is None, there is one class.
        """
        radii = np.sqrt(compute_squared_radii(positions, centre)) + 1e-9
        median, outer = compute_weighted_quantiles(radii, p_member, [0.5, _FENCE_QUANTILE])
        if footprint:
            edge = max(np.sqrt(compute_squared_radii(footprint.get_pixel_centres(), centre).max()), outer)
        else:
            edge = radii[radii <= _FENCE_FACTOR * outer].max() * (1 + 1e-9)
        edges = np.r_[0, np.geomspace(_INNER_EDGE * median, edge, _RING_COUNT)]
        if footprint:
            areas = footprint.compute_ring_areas(centre, edges)
        else:
            boundary = _estimate_boundary(positions[radii < edge] - centre)
            areas = np.pi * np.diff((np.minimum(edges[:, None], boundary) ** 2).mean(axis=1))
        areas = np.maximum(areas, _MIN_COVERAGE * np.pi * np.diff(edges**2))
        class_count, classes = len(_CLASS_EDGES) + 1, 0 if p_uniform is None else _CLASS_EDGES.searchsorted(p_uniform)
        keys = (edges.searchsorted(radii) - 1) * class_count + classes
        is_occupied = np.bincount(keys) > 0
        cells = np.divmod(np.flatnonzero(is_occupied), class_count)
        return cls(edges, areas, float(median), radii, (is_occupied.cumsum() - 1)[keys], *cells)

    @property
    def catalog_radius(self) -> float:
        """The radius of a circle with the covered area."""
        return float(np.sqrt(self.areas.sum() / np.pi))

    def sum_in_cells(self, values: FloatArray) -> FloatArray:
        """Sum the stars' `values` (n_stars,) in each cell."""
        return np.bincount(self.star_cells, values)

    def sum_in_rings(self, cell_values: FloatArray) -> FloatArray:
        """Sum `cell_values` (..., n_cells) to (..., n_rings + 1), where the last is beyond the last edge."""
        return cell_values @ np.eye(_RING_COUNT + 1)[self.cell_rings]


def _estimate_boundary(offsets: FloatArray) -> FloatArray:
    """Return the radii, at `_PROBE_COUNT` angles, of a convex polygon around `offsets` (n_stars, 2).

    Its sides touch a list that a cone or a box has cut, and lie well outside one whose density tapers.
    """
    normals, probes = (2 * np.pi * np.arange(count) / count for count in (_SIDE_COUNT, _PROBE_COUNT))
    projections = np.column_stack([np.cos(normals), np.sin(normals)]) @ offsets.T
    rank = min(_BOUNDARY_RANK, len(offsets))
    distances = 2 * projections.max(axis=1) - np.partition(projections, -rank)[:, -rank]
    return (distances.clip(1e-9) / np.cos(probes[:, None] - normals).clip(1e-9)).min(axis=1)
