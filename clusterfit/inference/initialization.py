"""Starting points for the search, which need no guess from the user."""

from functools import lru_cache

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.grids.grid import Grid
from clusterfit.grids.interpolation import interpolate_columns, stack_bands
from clusterfit.model.model import Model
from clusterfit.model.terms.distance import convert_distance_to_modulus
from clusterfit.order_statistics import compute_weighted_quantiles
from clusterfit.sampling.optimization import draw_quasirandom_points, select_best_per_slice
from clusterfit.sampling.target import Target

MAX_DEGENERATE_FEATURES = 3  # a magnitude and two colours. More features constrain the extinction law.
_AGE_COUNT, _DISTANCE_COUNT, _TRIALS_PER_AGE = 14, 9, 12  # with no parallax, the trials are repeated at each distance
_AGE_QUANTILES = ((np.arange(_AGE_COUNT) + 0.5) / _AGE_COUNT) ** 0.8  # denser at old ages, where modes are narrower
_RV_QUANTILES = np.array([0.5, 0.02, 0.98])
_GLOBULAR_MH, _GLOBULAR_LOGAGE = -1.4, 9.8
_ANCHOR_QUANTILES = ((0.2, 0.5), (0.02, 0.2), (0.5, 0.9))  # ranges of the members, from the brightest
_ABSOLUTE_MAGNITUDE_RANGE = np.array([14, -2])  # of a catalog's median star: from late dwarfs to B stars
_AV_JITTER = 0.4  # mag, full width
# Broad initial scales (mag, and a fraction) widen the basins of attraction.
_INITIAL_SCALES = {"scatter": 0.025, "colour_scatter": 0.04, "av_spread": 0.2, "outlier_fraction": 0.1}


def generate_starting_points(model: Model, target: Target, axis: int, rng: np.random.Generator) -> FloatArray:
    """Return the best trial in each slice of `axis`, usually age; and in each of distance, if there is no parallax."""
    space, ages = model.space, np.full(_AGE_COUNT, model.space.fixed.get("logage", 0.0))
    if "logage" in space.names:
        youngest, oldest = space["logage"].density.compute_quantiles(np.array([1e-3, 1 - 1e-3]))
        ages = youngest + (oldest - youngest) * _AGE_QUANTILES
    points = _generate_trials(model, target, ages, None, rng)
    log_probs = target.log_prob(points)
    starts, slicing = [select_best_per_slice(points, log_probs, axis, _AGE_COUNT)], (axis, 1)
    if not model.parallax and "distance_modulus" in space.names:
        slicing = (space.names.index("distance_modulus"), 2 * _DISTANCE_COUNT)
        starts.append(select_best_per_slice(points, log_probs, *slicing))
    # No optimization from a solar isochrone reaches a globular cluster's.
    if "mh" in space.names and target.lower[space.names.index("mh")] < _GLOBULAR_MH and ages[-1] > _GLOBULAR_LOGAGE:
        points = _generate_trials(model, target, np.full(3, ages[-1]), _GLOBULAR_MH, rng)
        starts.append(select_best_per_slice(points, target.log_prob(points), *slicing))
    return np.vstack(starts)


def _generate_trials(
    model: Model, target: Target, ages: FloatArray, mh: float | None, rng: np.random.Generator
) -> FloatArray:
    """Give each trial a distance, and the extinction at which its isochrone passes through an anchor.

    That reduces the search from four dimensions to two.
    """
    space = model.space
    components = model.components
    per_age = _TRIALS_PER_AGE * (1 if model.parallax else _DISTANCE_COUNT)
    points = np.tile(space.prior_median, (len(ages) * per_age, 1))
    columns, indices = dict(zip(space.names, points.T, strict=True)), np.arange(len(points))
    columns |= {name: np.full(len(points), value) for name, value in space.fixed.items()}
    for name in set(_INITIAL_SCALES) & set(space.names):
        columns[name][:] = np.sqrt(_INITIAL_SCALES[name])
    if "field_fraction" in space.names:
        member_count = (0.9 if components.has_membership_priors else 0.6) * components.expected_member_weights.sum()
        columns["field_fraction"][:] = 1 - member_count / components.weights.sum()
    uniforms = draw_quasirandom_points(len(points), 2, rng)
    columns["logage"][:] = ages.repeat(per_age)
    if mh is not None:
        columns["mh"][:] = mh
    if "distance_modulus" in space.names:
        columns["distance_modulus"][:] = _compute_trial_moduli(model, uniforms[:, 0])
    if "rv" in space.names and model.features.values.shape[1] > MAX_DEGENERATE_FEATURES:
        values = space["rv"].density.compute_quantiles(_RV_QUANTILES)
        columns["rv"][:] = values[indices // len(_ANCHOR_QUANTILES) % len(values)]
    if "av" in space.names:
        anchors = _compute_anchors(model)[indices % per_age % len(_ANCHOR_QUANTILES)]
        moduli = columns["distance_modulus"]
        for logage, rv in set(zip(columns["logage"], columns["rv"], strict=True)):
            rows = (columns["logage"] == logage) & (columns["rv"] == rv)
            columns["av"][rows] = _solve_extinction(model, columns["mh"][0], logage, rv, moduli[rows], anchors[rows])
        columns["av"] += _AV_JITTER * (uniforms[:, 1] - 0.5)
    return points.clip(target.lower + 1e-3 * target.scales, target.upper - 1e-3 * target.scales)


def _compute_trial_moduli(model: Model, uniforms: FloatArray) -> FloatArray:
    """Map `uniforms` to within 2 sigma of the parallax or, without one, to every plausible distance."""
    if model.parallax:
        parallax, error = model.parallax
        return convert_distance_to_modulus(1000 / (max(parallax, 2 * error) + 4 * error * (uniforms - 0.5)).clip(0.01))
    bounds = model.space["distance_modulus"].density.compute_quantiles(np.array([1e-4, 1 - 1e-4]))
    low, high = np.clip(
        np.median(model.features.values[model.features.has_main_colour, 0]) - _ABSOLUTE_MAGNITUDE_RANGE, *bounds
    )
    return low + uniforms * (high - low)


def _compute_anchors(model: Model) -> FloatArray:
    """Return the members' median magnitude and main colour in each range, (n_anchors, 2)."""
    features, order = model.features, np.argsort(model.features.values[:, 0])
    order = order[features.has_main_colour[order]]
    points = np.column_stack([features.values[:, 0], features.imputed @ features.main_colour])[order]
    priors = model.components.membership_priors[order]
    ranges = [
        slice(first, last + 1)
        for first, last in np.searchsorted(np.cumsum(priors), priors.sum() * np.array(_ANCHOR_QUANTILES))
    ]
    return np.array(
        [[compute_weighted_quantiles(column[r], priors[r] ** 2 + 1e-30, 0.5) for column in points.T] for r in ranges]
    )


def _solve_extinction(
    model: Model, mh: float, logage: float, rv: float, moduli: FloatArray, anchors: FloatArray
) -> FloatArray:
    """Return, for each of `moduli`, the A_V at which the isochrone passes through its anchor."""
    features = model.features
    to_cmd = np.column_stack([features.projection[:, 0], features.projection @ features.main_colour])
    arrays = _compute_isochrone_and_reddening(model.grid, tuple(features.bands), round(mh, 1), logage, round(rv, 1))
    curve, reddening = (array @ to_cmd for array in arrays)
    # Move each point of the isochrone along the reddening vector to the anchor's colour...
    av = (anchors[:, 1:] - curve[:, 1]) / reddening[1]
    implied_moduli = anchors[:, :1] - curve[:, 0] - av * reddening[0]
    # ...and select the least massive star that matches the trial's distance with a plausible A_V.
    costs = np.abs(implied_moduli - moduli[:, None]).clip(0.05) + 1e-3 * np.arange(len(curve)) + 99 * (av < -0.3)
    return av[np.arange(len(av)), costs.argmin(axis=1)]


@lru_cache(maxsize=128)  # every fit of a survey starts from the same few isochrones
def _compute_isochrone_and_reddening(
    grid: Grid, bands: tuple[str, ...], mh: float, logage: float, rv: float
) -> tuple[FloatArray, FloatArray]:
    """Return an isochrone (n_points, n_bands), and its median change per magnitude of A_V."""
    mh = float(np.clip(mh, grid.mh[0], grid.mh[-1]))
    curve, reddened = (
        stack_bands(interpolate_columns(grid, bands, mh, logage, av=av, rv=rv), bands) for av in (0.0, 1.0)
    )
    return curve, np.median(reddened - curve, axis=0)
