"""Fit a transport map's conditional densities to scores, which are the gradients of the log-probability.

Each fit returns the coefficients (n_features, ..., 2) of b and c, and the derivative of the fitted ln q in each
feature, (n_features, n_points). Dividing q out of the target subtracts that from the earlier coordinates' scores.
"""

from typing import NamedTuple

import numpy as np

from clusterfit.arrays import BoolArray, FloatArray
from clusterfit.kernel.jit import compile_cached
from clusterfit.kernel.simd import WIDTH
from clusterfit.kernel.simd import lanes as simd
from clusterfit.sampling.regression import downweight_outliers, solve_ridge
from clusterfit.sampling.transport import differentiate_in_tilts

_BLOCK_OUTLIER_THRESHOLD, _SCORE_OUTLIER_THRESHOLD = 15.0, 24.0  # times the median squared residual, or score
_LINEAR_PENALTY, _LOG_SCALE_PENALTY, _BUMP_PENALTY = 1e-2, 4.0, 0.3  # ridge penalties, in points
_MIN_PRECISION = 0.5  # in units of `Target.scales`
_MAX_LOG_SCALE_SLOPE = 0.4  # per standard deviation of a tabulated coordinate
# A density is fitted out to this margin beyond the points that have this fraction of the largest weight.
_EDGE_MARGIN, _MIN_COVERING_WEIGHT = 0.3, 0.1
# Further out, ln q falls as in a Student t whose initial slope is at least the minimum, and also linearly.
_TAIL_EXPONENT, _MIN_TAIL_SLOPE, _LINEAR_TAIL_SLOPE = 4.0, 0.6, 0.3
_MIN_TAIL_EXPONENT = 1.0  # of a power law, among the outermost points
_MAX_TILTED = 4.0  # standard deviations, beyond which g and h are constant
_MIN_LOG_BUMP = -15.0  # denormal products would be slow


class Design(NamedTuple):
    """The features at the points, (n_features, n_points); and for each, its ridge penalty and whether it enters c."""

    values: FloatArray
    penalties: FloatArray
    is_bounded: BoolArray


class GaussianBlock(NamedTuple):
    """The fit of the Gaussian coordinates, with the points' `weights` reduced where it is poor.

    `basis` (n_gaussian, n_gaussian) maps the new, conditionally independent coordinates to the given ones.
    """

    basis: FloatArray
    coefficients: FloatArray
    feature_gradients: FloatArray
    weights: FloatArray


def fit_gaussian_block(v: FloatArray, scores: FloatArray, design: Design, weights: FloatArray) -> GaussianBlock:
    """Fit the coordinates `v` (n_gaussian, n_points), which are in units of `Target.scales`.

    In those units the precision's eigenvectors separate what the data constrain from what only the prior does, so one
    scale along each follows most of the precision's dependence on the features.
    """
    features, sigmas = design.values, v.std(axis=1, keepdims=True)
    penalties = np.r_[np.full(len(v), _LINEAR_PENALTY), design.penalties]
    hessian = solve_ridge(np.vstack([v / sigmas, features]), scores, weights, penalties)[: len(v)] / sigmas
    eigenvalues, eigenvectors = np.linalg.eigh((hessian + hessian.T) / -2)
    roots = np.sqrt(eigenvalues.clip(_MIN_PRECISION))
    v, scores = (eigenvectors * roots).T @ v, (eigenvectors / roots).T @ scores

    # At unit variance, v + score is the conditional mean.
    coefficients = np.zeros((len(features), len(v), 2), np.float32)
    coefficients[..., 0] = solve_ridge(features, v + scores, weights, design.penalties)
    offsets = v - coefficients[..., 0].T @ features
    residuals = scores + offsets
    weights = downweight_outliers((residuals**2).mean(axis=0), weights, _BLOCK_OUTLIER_THRESHOLD)

    # The score is -offset exp(-2 c), so to first order the residual is 2 c offset.
    bounded = features[design.is_bounded]
    products = (bounded[:, None] * bounded).reshape(-1, len(weights))
    grams = ((4 * weights * offsets**2) @ products.T).reshape(len(v), len(bounded), -1)
    moments = (2 * weights * offsets * residuals) @ bounded.T
    solution = np.linalg.solve(grams + _LOG_SCALE_PENALTY * np.eye(len(bounded)), moments[..., None])[..., 0]
    coefficients[design.is_bounded, :, 1] = solution.T.clip(-_MAX_LOG_SCALE_SLOPE, _MAX_LOG_SCALE_SLOPE)
    gradients = coefficients[..., 0] @ -scores + coefficients[..., 1] @ (-offsets * scores - 1)
    return GaussianBlock(eigenvectors / roots, coefficients, gradients, weights)


@compile_cached
def evaluate_bumps(v: FloatArray, centres: FloatArray, widths: FloatArray) -> FloatArray:
    """Return Gaussian basis functions of unit height, (n_centres, n_points)."""
    bumps = np.zeros((len(centres), len(v) + WIDTH), np.float32)
    for row in range(len(centres)):
        for index in range(len(v)):
            bumps[row, index] = max(-0.5 * ((v[index] - centres[row]) / widths[row]) ** 2, _MIN_LOG_BUMP)
        for offset in range(row * bumps.shape[1], row * bumps.shape[1] + len(v), WIDTH):
            simd.store_lanes(bumps, offset, simd.exp(simd.load_lanes(bumps, offset)))
    return bumps[:, : len(v)]


def fit_tabulated_density(
    v: FloatArray,
    scores: FloatArray,
    design: Design,
    weights: FloatArray,
    nodes: FloatArray,
    knots: FloatArray,
    widths: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Fit one coordinate `v` (n_points,), whose score is modelled as f'(v) + b + c v.

    f' is a sum of Gaussians with these `knots` and `widths`. Returns f, g and h at the `nodes`, (3, n_nodes), then the
    coefficients and the derivatives in the features.
    """
    (features, penalties, is_bounded), covered = design, v[weights > _MIN_COVERING_WEIGHT * weights.max()]
    edges = float(covered.min()) - _EDGE_MARGIN, float(covered.max()) + _EDGE_MARGIN
    clipped = np.minimum(np.maximum(v, max(edges[0], -_MAX_TILTED)), min(edges[1], _MAX_TILTED))
    rows = np.concatenate([features, features[is_bounded] * v, evaluate_bumps(v, knots, widths)])
    rows[: -len(knots), clipped != v] = 0
    fractions = weights / weights.sum()
    solution = solve_ridge(
        rows,
        scores,
        downweight_outliers((scores - scores @ fractions) ** 2, weights, _SCORE_OUTLIER_THRESHOLD),
        np.concatenate([penalties, penalties[is_bounded], [_BUMP_PENALTY] * len(knots)]),
    )
    coefficients, amplitudes = np.zeros((len(features), 2), np.float32), solution[-len(knots) :]
    coefficients[:, 0], coefficients[is_bounded, 1] = solution[: len(features)], solution[len(features) : -len(knots)]
    tilts = coefficients.T @ features
    inner = np.minimum(np.maximum((nodes[1:] + nodes[:-1]) / 2, edges[0]), edges[1]).astype(np.float32)
    derivatives = amplitudes @ evaluate_bumps(inner, knots, widths)
    tables = _tabulate_log_density(nodes, derivatives, tilts @ fractions, edges, (float(knots[1]), float(knots[-2])))
    return tables, coefficients, coefficients @ differentiate_in_tilts(nodes, tables, tilts, clipped)


@compile_cached
def _tabulate_log_density(
    nodes: FloatArray,
    derivatives: FloatArray,
    mean_tilt: FloatArray,
    edges: tuple[float, float],
    core: tuple[float, float],
) -> FloatArray:
    """Return f, g and h at the `nodes`, given the fitted f' between them. `edges` are the points' range.

    Outside the `core`, sparse points let the `derivatives` sum to a spurious peak. There the density must fall.
    """
    tables, typical, peak = np.empty((3, len(nodes)), np.float32), np.zeros(len(nodes)), 0.0
    for node in range(1, len(nodes)):
        v = (nodes[node] + nodes[node - 1]) / 2
        inner = min(max(v, edges[0]), edges[1])
        derivative = derivatives[node - 1] + (mean_tilt[0] + mean_tilt[1] * inner) * (abs(inner) < _MAX_TILTED)
        if not core[0] <= v <= core[1]:
            side = 1.0 if v > core[1] else -1.0
            rate = max(-side * derivative, _MIN_TAIL_EXPONENT / (1 + abs(v)))
            if v != inner:
                rate = 1 / (1 / max(rate, _MIN_TAIL_SLOPE) + abs(v - inner) / _TAIL_EXPONENT) + _LINEAR_TAIL_SLOPE
            derivative = -side * rate
        typical[node] = typical[node - 1] + derivative * (nodes[node] - nodes[node - 1])
        peak = max(peak, typical[node])
    for node in range(len(nodes)):
        # f is what the mean tilt lacks of the typical conditional density.
        g = min(max(nodes[node], edges[0], -_MAX_TILTED), edges[1], _MAX_TILTED)
        tables[0, node] = typical[node] - peak - mean_tilt[0] * g - mean_tilt[1] * g * g / 2
        tables[1, node], tables[2, node] = g, g * g / 2
    return tables
