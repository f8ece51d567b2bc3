"""The search for the posterior's modes.

A coarse stage fits a few parameters from many starts, with long segments and a subsample of the stars. Only its best
points are optimized in the whole model.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.inference.initialization import MAX_DEGENERATE_FEATURES, generate_starting_points
from clusterfit.inference.targets import TargetFactory
from clusterfit.model.model import Model
from clusterfit.result.summary import MAIN_PARAMETERS
from clusterfit.sampling.optimization import (
    FROM_ANYWHERE,
    FROM_NEARBY,
    Mode,
    Schedule,
    find_maxima,
    select_modes,
    stack_points,
)
from clusterfit.sampling.target import Target
from clusterfit.sampling.warmup import MAX_MODES

# The others adjust a fit, but do not decide which stars it passes through.
_COARSE_PARAMETERS = (
    *MAIN_PARAMETERS,
    *("scatter", "colour_scatter", "av_spread", "faint_noise", "outlier_fraction", "field_fraction"),
    *("mass_slope", "fade"),
)
_COARSE_SCHEDULE = Schedule(iteration_count=5, precision_iterations=())
_MAX_COARSE_COUNT, _MAX_COARSE_DEFICIT = 16, 38.0  # of the points that the coarse stage passes on; in log-probability
# A stage uses a subsample in which a star has up to this weight, if the stars' mean weight is below a fraction of it.
_COARSE_STAR_WEIGHT, _STAR_WEIGHT, _MAX_WEIGHT_FRACTION = 1.0, 0.7, 0.6
_MIN_MULTIMODAL_LOGAGE = 8.9  # an older turn-off's hook can match at several metallicities
_MAX_MULTIMODAL_MH_SIGMA = 0.04  # dex; so can a sequence that is sharp enough to give so small an error
_METALLICITY_OFFSETS = np.array([-1.6, -1.1, -0.6, -0.3, -0.15, 0.15, 0.3])  # dex from the best mode
_BACKGROUND_SMOOTHING = 0.1  # mag in each band
_READAPTATION_NEIGHBOURHOODS = 2  # the priors are adapted again if the best point moves by more than this many


def search_modes(
    model: Model, targets: TargetFactory, rng: np.random.Generator, previous: Model | None = None
) -> tuple[Model, list[Mode]]:
    """Return the model with its best point and with priors adapted to that point, and the modes.

    The best point of a `previous` model is one more starting point.
    """
    points = _search_coarsely(model, targets, rng, previous)
    adapted = model.adapt_to_point(points[0])
    subsampled = _subsample_stars(adapted, _STAR_WEIGHT)
    target = targets.build_target(subsampled)
    # With no parallax, or with many colours, the coarse stage can end far from any mode.
    schedule = FROM_NEARBY if model.parallax and not _is_multicolour(model) else FROM_ANYWHERE
    maxima = find_maxima(target, points.clip(target.lower, target.upper), schedule)
    if len(starts := _shift_metallicity(adapted, target, maxima[0])):
        starts = _find_coarse_maxima(adapted, target, starts, [model.space.names.index("mh")])
        maxima = find_maxima(target, np.vstack([stack_points(maxima), starts]), FROM_NEARBY)
    maxima = sorted(maxima, key=lambda maximum: -maximum.log_mass)[:MAX_MODES]
    has_moved = (np.abs(maxima[0].point - points[0]) > _READAPTATION_NEIGHBOURHOODS * target.neighbourhood).any()
    if has_moved or subsampled is not adapted:
        adapted = model.adapt_to_point(maxima[0].point) if has_moved else adapted
        target = targets.build_target(adapted)
        maxima = find_maxima(target, stack_points(maxima).clip(target.lower, target.upper), schedule)
    modes = select_modes(target, maxima)
    return adapted.with_best_point(max(modes, key=lambda mode: mode.log_prob).point), modes


def _search_coarsely(
    model: Model, targets: TargetFactory, rng: np.random.Generator, previous: Model | None
) -> FloatArray:
    """Return points (n_points, n_free) near the posterior's maxima, from the highest."""
    subsampled, names = _subsample_stars(model, _COARSE_STAR_WEIGHT), model.space.names
    axis = next((names.index(name) for name in ("logage", "distance_modulus", "av") if name in names), 0)
    # Were it free from the start, the field fraction would reach 1 before the isochrone had reached the stars.
    fixed_indices = [axis, *(index for index, name in enumerate(names) if name == "field_fraction")]
    variants = [subsampled, _smooth_background(subsampled)] if _is_multicolour(model) else [subsampled]
    coarse_targets = [targets.build_target(variant, is_coarse=True) for variant in variants]
    groups = [
        _find_coarse_maxima(model, target, generate_starting_points(subsampled, target, axis, rng), fixed_indices)
        for target in coarse_targets
    ]
    if previous:
        values = dict(zip([*model.names, *previous.names], [*model.start, *previous.start], strict=True))
        groups.append(np.clip([[values[name] for name in model.names]], model.lower, model.upper))
    points = np.vstack(groups)
    return points[np.argsort(-coarse_targets[0].log_prob(points))]


def _find_coarse_maxima(model: Model, target: Target, starts: FloatArray, fixed_indices: Sequence[int]) -> FloatArray:
    """Maximize in the coarse parameters, which are all in which `starts` differ, and return the highest points."""
    indices = [
        index
        for index, name in enumerate(model.space.names)
        if name in _COARSE_PARAMETERS
        or index in fixed_indices
        or (_is_multicolour(model) and name.startswith(("rv", "offset_")))
    ]
    restricted, fixed = (
        target.restrict_coordinates(indices, starts[0]),
        [indices.index(index) for index in fixed_indices],
    )
    maxima = find_maxima(restricted, starts[:, indices], _COARSE_SCHEDULE, fixed)
    # Otherwise only the sequence's shape separates distance from A_V, and the coarse values are a poor ranking.
    if model.parallax or _is_multicolour(model):
        min_log_prob = maxima[0].log_prob - _MAX_COARSE_DEFICIT
        maxima = [maximum for maximum in maxima[:_MAX_COARSE_COUNT] if maximum.log_prob > min_log_prob]
    points = np.tile(starts[0], (len(maxima), 1))
    points[:, indices] = stack_points(maxima)
    return points


def _is_multicolour(model: Model) -> bool:
    return bool(model.features.values.shape[1] > MAX_DEGENERATE_FEATURES)


def _subsample_stars(model: Model, weight: float) -> Model:
    return model.subsample_stars(weight) if model.components.weights.mean() < _MAX_WEIGHT_FRACTION * weight else model


def _smooth_background(model: Model) -> Model:
    """Broaden the field and outliers, which in many colours fit so well that a wrong isochrone has no gradient."""
    covariance, components = model.features.build_covariance(0, 0, _BACKGROUND_SMOOTHING), model.components
    outliers, field = (
        replace(g, covariances=g.covariances + covariance) for g in (components.outliers, components.field)
    )
    return replace(model, components=replace(components, outliers=outliers, field=field))


def _shift_metallicity(model: Model, target: Target, best: Mode) -> FloatArray:
    """Return starts along the `best` mode's degeneracy with [M/H], since all the first starts have one metallicity."""
    names = model.space.names
    if "mh" not in names:
        return np.empty((0, len(names)))
    axis, covariance = names.index("mh"), np.linalg.inv(best.precision)
    is_narrow = covariance[axis, axis] < _MAX_MULTIMODAL_MH_SIGMA**2
    if not is_narrow and model.convert_point(best.point)["logage"] < _MIN_MULTIMODAL_LOGAGE:
        return np.empty((0, len(names)))
    # The chains reach offsets within about 2.5 sigma by themselves.
    offsets = _METALLICITY_OFFSETS[6 * covariance[axis, axis] < _METALLICITY_OFFSETS**2]
    starts = best.point + np.outer(offsets, covariance[axis] / covariance[axis, axis] * np.isin(names, MAIN_PARAMETERS))
    starts = starts[(starts[:, axis] > target.lower[axis] - 0.2) & (starts[:, axis] < target.upper[axis] + 0.1)]
    return starts.clip(target.lower, target.upper)
