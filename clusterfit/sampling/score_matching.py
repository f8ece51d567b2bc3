"""Fit a transport map to the target's gradients, in closed form.

The gradient of ln pi in the last coordinate is that of its conditional density, which a regression fits. Dividing that
density out of pi leaves the gradients of the earlier coordinates' marginal density, and so on to the first. The points
need only lie near the target's mass. They need not be draws from it, so rejected proposals count too.
"""

from typing import NamedTuple

import numpy as np

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.kernel.simd.lanes import pad_to_lanes
from clusterfit.order_statistics import compute_median, compute_weighted_quantiles
from clusterfit.sampling.conditionals import Design, evaluate_bumps, fit_gaussian_block, fit_tabulated_density
from clusterfit.sampling.map_features import KNOT_PROBABILITIES, build_features, select_products
from clusterfit.sampling.regression import downweight_outliers, solve_ridge
from clusterfit.sampling.target import Target
from clusterfit.sampling.transport import NODE_COUNT, TransportMap, compute_log_density, mix_maps, transport_latents

# Lengths are in standard deviations of the points.
_NODE_SCALE, _MAX_INNER_NODE = 2.5, 30.0  # nodes are evenly spaced within the first, and logarithmically beyond
_MIN_KNOT_WIDTH, _MIN_FINE_KNOT_WIDTH = 0.1, 0.03
_FINE_PROBABILITIES = np.array([2, 10, 30, 70, 140, 240, 360, 500, 640, 760, 860, 930, 970, 990, 998]) / 1000
# A coordinate is replaced by its residual from the earlier ones if that is narrower, unless it is near a bound.
_MAX_RESIDUAL_WIDTH, _MIN_BOUND_DISTANCE = 0.9, 3.5
_DAMPING_PSEUDOCOUNT = 18.0  # points; a Gaussian factor of this weight keeps the map near the points
# For each attempt: a precision that is added to that factor's, and a factor on the nonlinear features' penalties
_ATTEMPTS = (0.0, 1.0), (0.1, 10.0), (1.0, 100.0)
_CHECK_DRAW_COUNT, _MAX_MEDIAN_OFFSET = 15, 2.8
_MAX_CORRECTION = 5.0  # a high ratio may only mean that the other coordinates' densities are poor there
_OUTLIER_THRESHOLD = 6.0  # times the median squared score of the Gaussian coordinates
_VALUE_ITERATIONS, _VALUE_PENALTY, _MIN_VALUE_WEIGHT, _LOG_RATIO_RANGE = 3, 0.2, 0.2, (-30, 10)


class Evaluations(NamedTuple):
    """The target at `points` (n_points, n_dim)."""

    points: FloatArray
    log_probs: FloatArray
    gradients: FloatArray


def fit_transport_map(target: Target, evaluations: Evaluations, weights: FloatArray) -> TransportMap:
    """Fit a map to `evaluations` with `weights` (n_points,) of up to 1. Its tails are not yet widened.

    The fitted density can have a spurious peak where several coordinates are extreme and there is no point. If its
    draws lie there, the fit is repeated with stronger regularization.
    """
    latents = np.random.default_rng(0).standard_normal((_CHECK_DRAW_COUNT, len(target.lower)))
    for added_damping, penalty_factor in _ATTEMPTS:
        damping = added_damping + _DAMPING_PSEUDOCOUNT / weights.sum()
        fitted = _fit_map(target, evaluations, weights, damping, penalty_factor)
        draws = transport_latents(mix_maps([fitted], np.ones(1)), np.zeros(len(latents), np.intp), latents)[0]
        v = fitted.inverse_basis[: len(fitted.nodes)] @ (draws - fitted.mean).T
        if np.abs(compute_median(v)).max() < _MAX_MEDIAN_OFFSET:
            break
    return fitted


def _fit_map(
    target: Target, evaluations: Evaluations, weights: FloatArray, damping: float, penalty_factor: float
) -> TransportMap:
    """Fit the target times a Gaussian about the points, whose precision is `damping` in standard deviations."""
    mean = weights @ evaluations.points / weights.sum()
    offsets, weights = evaluations.points - mean, weights.astype(np.float32)
    basis, limits = _build_basis(
        target, offsets, weights, mean, _order_tabulated(target, evaluations, offsets, weights)
    )
    v, scores = (np.linalg.inv(basis) @ offsets.T).astype(np.float32), (evaluations.gradients @ basis).T
    scores, count = np.ascontiguousarray(scores, np.float32), limits.shape[1]
    scores[:count] -= damping * v[:count]

    knots = np.array([compute_weighted_quantiles(row, weights, KNOT_PROBABILITIES) for row in v[:count]])
    widths = np.gradient(knots, axis=1).clip(_MIN_KNOT_WIDTH)
    fine_knots = compute_weighted_quantiles(v[0], weights, _FINE_PROBABILITIES)
    nodes = _compute_nodes(limits, fine_knots)
    robust_weights = downweight_outliers((scores[count:] ** 2).sum(axis=0), weights, _OUTLIER_THRESHOLD)
    features = build_features(knots, widths, select_products(v, scores, robust_weights, count))
    (values, derivatives), partners = features.evaluate_functions(v), features.partners
    factors = np.where(partners[:, None] < 0, 1, v[partners])
    design = Design(values * factors, features.compute_penalties(weights.sum() / penalty_factor), features.is_bounded)
    derivatives *= factors

    coefficients, feature_gradients = np.zeros((len(partners), len(v), 2), np.float32), np.zeros_like(values)
    if count < len(v):
        rotation, coefficients[:, count:], feature_gradients, robust_weights = fit_gaussian_block(
            v[count:], scores[count:], design, robust_weights
        )
        basis[:, count:] = basis[:, count:] @ rotation
    densities, ends = np.empty((count, 3, NODE_COUNT), np.float32), features.owners.searchsorted(range(count), "right")
    for j in reversed(range(count)):
        start = ends[j - 1] if j else 1
        own, is_partner = slice(start, ends[j]), partners == j
        scores[j] -= (feature_gradients[own] * derivatives[own]).sum(axis=0)
        scores[j] -= (feature_gradients[is_partner] * values[is_partner]).sum(axis=0)
        earlier = Design(*(array[:start] for array in design))
        densities[j], coefficients[:start, j], change = fit_tabulated_density(
            v[j], scores[j], earlier, robust_weights, nodes[j], knots[j], widths[j]
        )
        feature_gradients[:start] += change

    fitted = TransportMap(
        -np.linalg.slogdet(basis)[1],
        mean,
        basis,
        np.linalg.inv(basis),
        nodes,
        densities,
        features.evaluate_functions(nodes)[0],
        partners,
        ends,
        pad_to_lanes(coefficients.reshape(len(partners), -1)),
        np.tile([0.0, 1.0], (count, 1)),
    )
    densities[0, 0] += _fit_first_marginal(fitted, evaluations, weights, v[0], fine_knots)
    return fitted


def _order_tabulated(target: Target, evaluations: Evaluations, offsets: FloatArray, weights: FloatArray) -> IntArray:
    """Return the leading indices, then the nonlinear ones from the most strongly coupled to the others."""
    coupling = (weights @ np.abs(offsets)) * (weights @ np.abs(evaluations.gradients))
    return np.array([*target.leading_indices, *sorted(target.nonlinear_indices, key=lambda index: -coupling[index])])


def _build_basis(
    target: Target, offsets: FloatArray, weights: FloatArray, mean: FloatArray, indices: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Return B, whose first columns standardize the coordinates `indices`, and their range in v, (2, n_tabulated)."""
    offsets, bounds = offsets[:, indices], (np.array([target.lower, target.upper]) - mean)[:, indices]
    covariance = (offsets.T * weights) @ offsets / weights.sum()
    sigmas = np.sqrt(np.diag(covariance)) + 1e-12 * target.scales[indices]
    factor = np.linalg.cholesky(covariance / np.outer(sigmas, sigmas) + 1e-12 * np.eye(len(sigmas)))
    is_shifted = (np.diag(factor) < _MAX_RESIDUAL_WIDTH) & (np.abs(bounds).min(axis=0) > _MIN_BOUND_DISTANCE * sigmas)
    whitening = np.where(is_shifted[:, None], np.linalg.inv(factor), np.eye(len(sigmas))) / sigmas
    basis = np.diag(target.scales)[:, [*indices, *(index for index in range(len(mean)) if index not in indices)]]
    basis[indices, : len(indices)] = np.linalg.inv(whitening)
    return basis, np.sort(whitening * bounds[:, None], axis=0).sum(axis=2)


def _compute_nodes(limits: FloatArray, fine_knots: FloatArray) -> FloatArray:
    """Return nodes (n_tabulated, NODE_COUNT) that span the `limits`. A third of the first's follow its points."""
    first, last = np.arcsinh(limits.clip(-_MAX_INNER_NODE, _MAX_INNER_NODE) / _NODE_SCALE)
    nodes = np.ascontiguousarray(_NODE_SCALE * np.sinh(np.linspace(first, last, NODE_COUNT).T))
    ranks = np.arange(NODE_COUNT) + np.interp(nodes[0], fine_knots, np.linspace(0, NODE_COUNT / 2, len(fine_knots)))
    nodes[0] = np.interp(np.linspace(ranks[0], ranks[-1], NODE_COUNT), ranks, nodes[0])
    nodes[:, [0, -1]] = limits.T
    return nodes


def _fit_first_marginal(
    fitted: TransportMap, evaluations: Evaluations, weights: FloatArray, v: FloatArray, knots: FloatArray
) -> FloatArray:
    """Return a correction to the first coordinate's log-density at its nodes, from a Huber regression of ln(pi / q).

    Gradients alone would miss a steep wall, and the relative heights of two peaks.
    """
    widths = np.gradient(knots).clip(_MIN_FINE_KNOT_WIDTH)
    log_ratios = evaluations.log_probs - compute_log_density(mix_maps([fitted], np.ones(1)), evaluations.points)
    log_ratios = (log_ratios - compute_weighted_quantiles(log_ratios, weights, 0.5)).clip(*_LOG_RATIO_RANGE)
    design = np.vstack([np.ones_like(v), evaluate_bumps(v.clip(knots[0], knots[-1]), knots, widths)])
    penalties, residuals = np.r_[0, np.full(len(knots), _VALUE_PENALTY)], log_ratios / 3
    for _ in range(_VALUE_ITERATIONS):
        solution = solve_ridge(design, log_ratios, weights.clip(_MIN_VALUE_WEIGHT) / np.hypot(1, residuals), penalties)
        residuals = log_ratios - solution @ design
    correction = solution[1:] @ evaluate_bumps(fitted.nodes[0].clip(knots[0], knots[-1]), knots, widths)
    return np.minimum(correction + solution[0], _MAX_CORRECTION)
