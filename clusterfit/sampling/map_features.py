"""The features of a transport map: functions of its tabulated coordinates v, which are in standard deviations."""

from dataclasses import dataclass

import numpy as np

from clusterfit.arrays import BoolArray, FloatArray, IntArray
from clusterfit.sampling.regression import solve_ridge

# The probabilities of the quantiles at which a coordinate's basis functions are centred
KNOT_PROBABILITIES = np.array([0.002, 0.025, 0.1, 0.27, 0.5, 0.73, 0.9, 0.975, 0.998])
# The knots that have a hinge: for the first coordinate, for the next few, and for the rest
_FIRST_HINGES, _EARLY_HINGES, _LATE_HINGES, _EARLY_COUNT = (1, 2, 4, 6, 7), (2, 6), (4,), 6
_PRODUCT_COUNT = 22
_SATURATION_SQUARED = 6.0  # of a bounded feature
_CONSTANT, _LINEAR, _BOUNDED, _HINGE = range(4)
# Ridge penalties, in points. A nonlinear feature's grows where there are fewer points than the last.
_CONSTANT_PENALTY, _LINEAR_PENALTY, _NONLINEAR_PENALTY, _AMPLE_POINT_COUNT = 1e-6, 1e-2, 2.0, 2500
_SCREENING_PENALTY = 0.1


@dataclass(frozen=True)
class MapFeatures:
    """Features in the order of their coordinates, after a constant one. Each array is (n_features,).

    Attributes
    ----------
    owners, partners
        The coordinate of the feature's function, and an earlier one that multiplies it. -1 is none.
    kinds
        A bounded function saturates, and a hinge is a smoothed absolute value.
    centres, widths
        Of a hinge.
    """

    owners: IntArray
    partners: IntArray
    kinds: IntArray
    centres: FloatArray
    widths: FloatArray

    @property
    def is_bounded(self) -> BoolArray:
        """Which features may enter a log scale, which must not diverge in the tails."""
        return ((self.kinds == _CONSTANT) | (self.kinds == _BOUNDED)) & (self.partners < 0)

    def compute_penalties(self, point_count: float) -> FloatArray:
        penalties = np.full(len(self.kinds), _NONLINEAR_PENALTY * max(_AMPLE_POINT_COUNT / point_count, 1))
        penalties[self.kinds == _LINEAR] = _LINEAR_PENALTY
        penalties[0] = _CONSTANT_PENALTY
        return penalties

    def evaluate_functions(self, v: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the functions' values and derivatives (n_features, n_points), without their partners."""
        values = v[self.owners]
        derivatives, is_bounded, is_hinge = np.ones_like(values), self.kinds == _BOUNDED, self.kinds == _HINGE
        values[0], derivatives[0] = 1, 0
        damping = 1 / np.sqrt(1 + values[is_bounded] ** 2 / _SATURATION_SQUARED)
        values[is_bounded] *= damping
        derivatives[is_bounded] = damping * damping * damping
        offsets = values[is_hinge] - self.centres[is_hinge, None]
        values[is_hinge] = hinges = np.sqrt(offsets**2 + self.widths[is_hinge, None] ** 2)
        derivatives[is_hinge] = offsets / hinges
        return values, derivatives


def build_features(knots: FloatArray, widths: FloatArray, products: IntArray) -> MapFeatures:
    """List the features for `knots` and their `widths` (n_tabulated, n_knots), and `products` (n_products, 2)."""
    rows, pairs = [(-1, -1, _CONSTANT, 0)], products.tolist()
    for j in range(len(knots)):
        hinges = _FIRST_HINGES if j == 0 else _EARLY_HINGES if j < _EARLY_COUNT else _LATE_HINGES
        rows += [(j, -1, _LINEAR, 0), (j, -1, _BOUNDED, 0), *((j, -1, _HINGE, knot) for knot in hinges)]
        rows += [(j, partner, _BOUNDED, 0) for owner, partner in pairs if owner == j]
    owners, partners, kinds, indices = np.ascontiguousarray(np.transpose(rows))
    return MapFeatures(owners, partners, kinds, knots[owners, indices], widths[owners, indices])


def select_products(v: FloatArray, scores: FloatArray, weights: FloatArray, tabulated_count: int) -> IntArray:
    """Return the pairs of tabulated coordinates whose products best explain what an additive model of `scores` leaves.

    `v` and its `scores` are (n_dim, n_points). Each pair has its later coordinate first.
    """
    design = np.vstack([np.ones_like(v[0]), v / v.std(axis=1, keepdims=True), np.abs(v[:tabulated_count])])
    residuals = scores - solve_ridge(design, scores, weights, np.full(len(design), _SCREENING_PENALTY)).T @ design
    # Between a score's own scale and its residual's, so that neither a nearly exact nor a noisy score dominates
    scales = ((residuals**2 @ weights) * (scores**2 @ weights) + 1e-30) ** 0.25
    later, earlier = np.tril_indices(tabulated_count, -1)
    products = v[later] * v[earlier]
    products -= (products @ weights / weights.sum())[:, None]
    gains = (((residuals / scales[:, None] * weights) @ products.T) ** 2).sum(axis=0) / (products**2 @ weights)
    return np.column_stack([later, earlier])[np.argsort(-gains)[:_PRODUCT_COUNT]]
