"""Initial members of a cluster in a large field, where they are too few to appear in a random subsample."""

from dataclasses import dataclass

import numpy as np
from scipy.special import kl_div

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.membership.kinematics import PMDEC, PMRA, Astrometry

_CELL_SIZE, _CELLS_PER_SIDE = 0.25, 512  # mas/yr; a block of 2 by 2 cells holds most of a distant cluster


@dataclass(frozen=True)
class MotionHistogram:
    """The `stars` that have a proper motion, and the flat index of each one's cell in `cells`."""

    stars: IntArray
    cells: IntArray

    @classmethod
    def from_astrometry(cls, astrometry: Astrometry) -> MotionHistogram:
        indices = np.floor(astrometry.values[[PMRA, PMDEC]] / _CELL_SIZE) + _CELLS_PER_SIDE // 2
        is_inside = (indices >= 0) & (indices < _CELLS_PER_SIDE) & (astrometry.is_measured[[PMRA, PMDEC]] > 0)
        stars = np.flatnonzero(is_inside.all(axis=0))
        return cls(stars, (indices[0, stars] * _CELLS_PER_SIDE + indices[1, stars]).astype(int))

    def _sum_blocks(self, weights: FloatArray | None) -> FloatArray:
        """Sum `weights` over each block of 2 by 2 cells, indexed by its first cell."""
        sums = np.bincount(self.cells, weights, _CELLS_PER_SIDE**2).astype(float)
        sums = sums[:-1] + sums[1:]
        return sums[:-_CELLS_PER_SIDE] + sums[_CELLS_PER_SIDE:]

    def find_concentrated_stars(self, profile: FloatArray) -> IntArray:
        """Return the stars of the block that is most concentrated where `profile` (n_stars,) is high.

        The score is the Poisson deviance of the block's summed `profile`, so it needs no model of the field's motions.
        """
        weights = profile[self.stars]
        observed, expected = self._sum_blocks(weights), self._sum_blocks(None) * weights.mean()
        block = np.argmax(np.where(observed > expected, kl_div(observed, expected), 0))
        return self.stars[np.isin(self.cells - block, [0, 1, _CELLS_PER_SIDE, _CELLS_PER_SIDE + 1])]
