"""Multi-start quasi-Newton optimization within bounds, to find a distribution's modes and their precision matrices."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clusterfit.arrays import BoolArray, FloatArray
from clusterfit.sampling.target import Target

_CANDIDATE_COUNT, _STARTS_PER_AXIS = 1024, 6  # of the global search
_STEP_GROWTH, _STEP_SHRINKAGE = 3, 0.08  # factors on the step's scale after a line search succeeds or fails
_PROGRESS_WINDOW, _MIN_PROGRESS = 3, 0.25  # iterations, and the rise in log-probability over them to continue
_PROGRESS_EXTRAPOLATION = 8  # a start is pruned if this many times its recent progress would not make it significant
_MAX_LOG_MASS_DEFICIT = 12.0  # below the best mode, for a significant one; pruning allows twice this in log-probability
_MIN_MODE_DISTANCE_SQUARED = 9.0  # Mahalanobis; closer maxima are one mode
_ACTIVE_SET_ITERATIONS, _MAX_BOUND_FRACTION = 3, 0.9  # a Newton step covers at most this fraction of the way to a bound
_POWELL_DAMPING = 0.8  # the standard value: an update keeps at least 0.2 of the curvature along the step


@dataclass(frozen=True)
class Schedule:
    """How much the optimizer spends on each start.

    Attributes
    ----------
    iteration_count : int
        The maximum.
    precision_iterations : tuple of int
        Before which the precision is recomputed. BFGS updates it otherwise.
    step_factors : tuple of float
        The multiples of the scaled Newton step that the line search tries.
    """

    iteration_count: int = 45
    precision_iterations: tuple[int, ...] = (3, 9, 20)
    step_factors: tuple[float, ...] = (2.5, 1.0, 0.25)


FROM_ANYWHERE, FROM_NEARBY = Schedule(), Schedule(45, (9, 20), (1.0, 0.3))


@dataclass(frozen=True)
class Mode:
    """A local maximum of the target, with its Gaussian approximation.

    Attributes
    ----------
    point : ndarray, shape (n_dim,)
    log_prob : float
        The log-probability at `point`.
    precision : ndarray, shape (n_dim, n_dim)
        The inverse of the covariance.
    """

    point: FloatArray
    log_prob: float
    precision: FloatArray

    @property
    def log_mass(self) -> float:
        """The Laplace approximation of the mode's log probability mass, up to a constant."""
        return float(self.log_prob - 0.5 * np.linalg.slogdet(self.precision)[1])

    def compute_distance_squared(self, point: FloatArray) -> float:
        """Compute the squared Mahalanobis distance to `point`."""
        return float((point - self.point) @ self.precision @ (point - self.point))


def draw_quasirandom_points(count: int, n_dim: int, rng: np.random.Generator) -> FloatArray:
    """Draw a randomly shifted low-discrepancy set (count, n_dim) in the unit cube, by Roberts's additive recurrence.

    scipy.stats.qmc would suffice, but importing it takes as long as a fit.
    """
    ratio = 2.0
    for _ in range(30):  # converges to the generalized golden ratio
        ratio = (1 + ratio) ** (1 / (n_dim + 1))
    strides = ratio ** -np.arange(1.0, n_dim + 1)
    return (rng.random(n_dim) + np.arange(count)[:, None] * strides) % 1


def select_best_per_slice(points: FloatArray, values: FloatArray, axis: int, slice_count: int) -> FloatArray:
    """Select well-separated starting points for the optimizer.

    Parameters
    ----------
    points : ndarray, shape (n_points, n_dim)
    values : ndarray, shape (n_points,)
        The log-probability of each point.
    axis : int
        The coordinate along which the points are split into slices of equal count.
    slice_count : int

    Returns
    -------
    ndarray, shape (slice_count, n_dim)
        The point with the highest value in each slice.
    """
    groups = np.array_split(np.argsort(points[:, axis], kind="stable"), slice_count)
    return points[[group[values[group].argmax()] for group in groups]]


def draw_global_starts(target: Target, rng: np.random.Generator) -> FloatArray:
    """Draw quasirandom candidates within the bounds, and select the best in each slice of each axis."""
    n_dim = len(target.lower)
    points = target.lower + draw_quasirandom_points(_CANDIDATE_COUNT, n_dim, rng) * (target.upper - target.lower)
    values = target.log_prob(points)
    return np.concatenate([select_best_per_slice(points, values, axis, _STARTS_PER_AXIS) for axis in range(n_dim)])


def find_modes(target: Target, starts: FloatArray) -> list[Mode]:
    """Maximize the target from all `starts` (n_starts, n_dim), and return the distinct, significant modes.

    They are in order of decreasing `log_mass`. It is a ValueError if the log-probability is not finite at any start.
    """
    return select_modes(target, find_maxima(target, starts))


def find_maxima(
    target: Target, starts: FloatArray, schedule: Schedule = FROM_ANYWHERE, fixed_indices: Sequence[int] = ()
) -> list[Mode]:
    """Maximize the target from all starts at once, and return the distinct maxima from the highest.

    Parameters
    ----------
    target : Target
    starts : ndarray, shape (n_starts, n_dim)
        Duplicates, and starts with no finite log-probability, are dropped.
    schedule : Schedule
    fixed_indices : sequence of int
        Indices of coordinates that keep their starting values.

    Returns
    -------
    list of Mode
        Their precisions are the optimizer's running estimates.

    Raises
    ------
    ValueError
        If the log-probability is not finite at any start.
    """
    points = starts[~np.tril((starts[:, None] == starts).all(axis=2), -1).any(axis=1)]
    values, gradients = target.value_and_gradient(points)
    if not (is_finite := np.isfinite(values)).any():
        raise ValueError("The log-probability is not finite at any starting point.")
    points, values, gradients = points[is_finite], values[is_finite], gradients[is_finite]
    precisions, history, step_scales = target.approximate_precisions(points), [values.copy()], np.ones(len(points))
    is_active, is_retained = np.ones((2, len(points)), bool)
    is_free, factors = ~np.isin(np.arange(points.shape[1]), fixed_indices), np.array(schedule.step_factors)
    for iteration in range(schedule.iteration_count):
        active = np.flatnonzero(is_active)
        if iteration in schedule.precision_iterations:
            precisions[active] = target.approximate_precisions(points[active], precisions[active])
        newton_steps = _solve_newton_steps(target, points[active], gradients[active], precisions[active], is_free)
        scales, steps = step_scales[active], step_scales[active, None] * newton_steps
        trials = (points[active, None] + factors[:, None] * steps[:, None]).clip(target.lower, target.upper)
        trial_values = target.log_prob(trials.reshape(-1, points.shape[1])).reshape(len(active), -1)
        improved = trial_values.max(axis=1) > values[active]
        step_scales[active] = np.where(improved, np.minimum(_STEP_GROWTH * scales, 1), _STEP_SHRINKAGE * scales)
        moved, ends = active[improved], trials[improved, trial_values[improved].argmax(axis=1)]
        values[moved], end_gradients = target.value_and_gradient(ends)
        precisions[moved] = _update_bfgs(precisions[moved], ends - points[moved], gradients[moved] - end_gradients)
        points[moved], gradients[moved] = ends, end_gradients
        history.append(values.copy())
        if len(history) <= _PROGRESS_WINDOW:
            continue
        progress = values - history[-1 - _PROGRESS_WINDOW]
        is_retained &= values + _PROGRESS_EXTRAPOLATION * progress > values.max() - 2 * _MAX_LOG_MASS_DEFICIT
        is_near = (np.abs(points[:, None] - points) < target.neighbourhood).all(axis=2)
        is_retained &= ~(is_near & is_retained & (values > values[:, None])).any(axis=1)
        is_active &= is_retained & (progress > _MIN_PROGRESS)
        if not is_active.any():
            break
    maxima: list[Mode] = []
    for index in np.argsort(-values):
        point = points[index]
        if is_retained[index] and all(m.compute_distance_squared(point) > _MIN_MODE_DISTANCE_SQUARED for m in maxima):
            maxima.append(Mode(point, float(values[index]), precisions[index]))
    return maxima


def select_modes(target: Target, maxima: Sequence[Mode]) -> list[Mode]:
    """Recompute each maximum's value and precision, and return the significant ones by decreasing `log_mass`."""
    points = stack_points(maxima).clip(target.lower, target.upper)
    precisions = target.approximate_precisions(points, np.array([maximum.precision for maximum in maxima]))
    modes = list(map(Mode, points, target.log_prob(points).tolist(), precisions, strict=True))
    modes.sort(key=lambda mode: -mode.log_mass)
    return [mode for mode in modes if mode.log_mass > modes[0].log_mass - _MAX_LOG_MASS_DEFICIT]


def stack_points(modes: Sequence[Mode]) -> FloatArray:
    return np.array([mode.point for mode in modes])


def _solve_newton_steps(
    target: Target, points: FloatArray, gradients: FloatArray, precisions: FloatArray, is_free: BoolArray
) -> FloatArray:
    """Solve for Newton steps with an active set: fix the coordinates that would cross a bound, and solve again."""
    steps, identity = np.zeros_like(points), np.eye(points.shape[1])
    is_free = is_free & ~((points <= target.lower) & (gradients < 0)) & ~((points >= target.upper) & (gradients > 0))
    for _ in range(_ACTIVE_SET_ITERATIONS):
        system = np.where(is_free[:, :, None], precisions, identity)
        solution = np.linalg.solve(system, np.where(is_free, gradients, steps)[..., None])[..., 0]
        steps = solution.clip(*(_MAX_BOUND_FRACTION * (bound - points) for bound in (target.lower, target.upper)))
        is_clipped = is_free & (steps != solution)
        if not is_clipped.any():
            break
        is_free &= ~is_clipped
    return steps


def _update_bfgs(precisions: FloatArray, steps: FloatArray, gradient_decreases: FloatArray) -> FloatArray:
    """Apply the BFGS update, with Powell's damping to keep `precisions` (n_starts, n_dim, n_dim) positive definite.

    In the usual notation, B is a precision, s a step, and y the decrease in the gradient over it.
    """
    y, bs = gradient_decreases, np.einsum("nij,nj->ni", precisions, steps)
    sbs, sy = (np.einsum("ni,ni->n", steps, vectors)[:, None] + 1e-30 for vectors in (bs, y))
    damping = _POWELL_DAMPING * sbs / np.maximum(sbs - sy, _POWELL_DAMPING * sbs)
    y, sy = damping * y + (1 - damping) * bs, damping * sy + (1 - damping) * sbs
    return precisions + y[:, :, None] * (y / sy)[:, None] - bs[:, :, None] * (bs / sbs)[:, None]
