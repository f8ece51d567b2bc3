"""The target distribution, as the optimizer and the sampler see it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from clusterfit.arrays import FloatArray

LogProb = Callable[[FloatArray], FloatArray]  # points (n_points, n_dim) -> (n_points,)

_HESSIAN_STEP = 0.1  # of finite differences, in conditional standard deviations
_INITIAL_HESSIAN_STEP, _MAX_HESSIAN_STEP = 0.01, 0.05  # in units of `Target.scales`
_GRADIENT_STEP = 1e-7  # of finite differences, as a fraction of the range between the bounds


@dataclass(frozen=True)
class Target:
    """A log-probability with bounds. Its gradient affects only the proposals, so it may be approximate.

    Attributes
    ----------
    log_prob : callable
        Maps points (n_points, n_dim) to log-probabilities (n_points,), which are -inf outside the bounds.
    value_and_gradient : callable
        Maps points to their log-probabilities, and their gradients (n_points, n_dim).
    lower, upper : ndarray, shape (n_dim,)
        The bounds.
    scales : ndarray, shape (n_dim,)
        The largest possible width of the distribution in each coordinate, such as the prior's.
    leading_indices : sequence of int
        The coordinates that distinguish the modes, and whose successive draws are to be anticorrelated. A transport
        map tabulates them in this order, and resolves the first, which should be the least smooth, best.
    nonlinear_indices : sequence of int
        Any others that are not nearly Gaussian given the rest, such as scales and coordinates near a bound.
    pointwise_terms : callable, optional
        For a sum over independent data, maps points to each datum's term, (n_points, n_data).
    neighbourhood : ndarray of shape (n_dim,), or float
        The optimizer assumes that a point this close in every coordinate to a higher one is in the same basin.
    """

    log_prob: LogProb
    value_and_gradient: Callable[[FloatArray], tuple[FloatArray, FloatArray]]
    lower: FloatArray
    upper: FloatArray
    scales: FloatArray
    leading_indices: Sequence[int]
    nonlinear_indices: Sequence[int] = ()
    pointwise_terms: Callable[[FloatArray], FloatArray] | None = None
    neighbourhood: FloatArray | float = 0.0

    @classmethod
    def from_log_prob(cls, log_prob: LogProb, lower: FloatArray, upper: FloatArray) -> Target:
        """Build a target with a finite-difference gradient. `log_prob` is called only within the bounds."""
        bounded = partial(_evaluate_within_bounds, log_prob, lower, upper)
        value_and_gradient = partial(_compute_finite_differences, bounded, lower, upper)
        return cls(bounded, value_and_gradient, lower, upper, upper - lower, range(len(lower)))

    def restrict_coordinates(self, indices: Sequence[int], point: FloatArray) -> Target:
        """Return the target in the coordinates `indices`, with the others fixed as in `point` (n_dim,)."""
        axes, pointwise_terms = np.array(indices), self.pointwise_terms

        def embed_points(points: FloatArray) -> FloatArray:
            embedded = np.tile(point, (len(points), 1))
            embedded[:, axes] = points
            return embedded

        def compute_value_and_gradient(points: FloatArray) -> tuple[FloatArray, FloatArray]:
            values, gradients = self.value_and_gradient(embed_points(points))
            return values, gradients[:, axes]

        return Target(
            lambda points: self.log_prob(embed_points(points)),
            compute_value_and_gradient,
            self.lower[axes],
            self.upper[axes],
            self.scales[axes],
            range(len(axes)),
            pointwise_terms=pointwise_terms and (lambda points: pointwise_terms(embed_points(points))),
            neighbourhood=np.broadcast_to(self.neighbourhood, point.shape)[axes],
        )

    def approximate_precisions(self, points: FloatArray, previous: FloatArray | None = None) -> FloatArray:
        """Approximate the negative Hessian of the log-probability by a positive definite matrix, at each point.

        With `pointwise_terms`, it is the sum of the outer products of the terms' gradients (Berndt et al. 1974).
        Otherwise it is the finite-difference Hessian with absolute eigenvalues. Both are regularized by `scales`.

        Parameters
        ----------
        points : ndarray, shape (n_points, n_dim)
        previous : ndarray of shape (n_points, n_dim, n_dim), optional
            Earlier approximations, which set the finite-difference steps.

        Returns
        -------
        ndarray, shape (n_points, n_dim, n_dim)
        """
        (count, n_dim), steps = points.shape, _INITIAL_HESSIAN_STEP * self.scales
        if previous is not None:
            conditional_sigmas = previous.diagonal(axis1=1, axis2=2) ** -0.5
            steps = np.minimum(_HESSIAN_STEP * conditional_sigmas, _MAX_HESSIAN_STEP * self.scales)
        steps = np.where(points + steps > self.upper, -steps, steps)[:, None]
        stencils = (points[:, None] + steps * np.eye(n_dim + 1, n_dim, -1)).reshape(-1, n_dim)
        if self.pointwise_terms:
            terms = self.pointwise_terms(stencils).reshape(count, n_dim + 1, -1)
            differences = (terms[:, 1:] - terms[:, :1]).astype(float)
            scaled_precisions = differences @ differences.mT
        else:
            gradients = self.value_and_gradient(stencils)[1].reshape(count, n_dim + 1, -1)
            differences = (gradients[:, 1:] - gradients[:, :1]) * steps
            eigenvalues, eigenvectors = np.linalg.eigh((differences + differences.mT) / 2)
            scaled_precisions = (eigenvectors * np.abs(eigenvalues)[:, None]) @ eigenvectors.mT
        return scaled_precisions / (steps.mT * steps) + np.diag(self.scales**-2.0)


def _evaluate_within_bounds(log_prob: LogProb, lower: FloatArray, upper: FloatArray, points: FloatArray) -> FloatArray:
    """Evaluate `log_prob`, giving -inf outside the bounds and in place of NaN."""
    is_inside = ((points >= lower) & (points <= upper)).all(axis=1)
    values = np.full(len(points), -np.inf)
    if is_inside.any():
        values[is_inside] = log_prob(points[is_inside])
    return np.fmax(values, -np.inf)


def _compute_finite_differences(
    log_prob: LogProb, lower: FloatArray, upper: FloatArray, points: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Compute the values, and one-sided differences towards the midpoint of the bounds. Non-finite ones become 0."""
    point_count, n_dim = points.shape
    steps = _GRADIENT_STEP * (upper - lower) * np.where(points > (lower + upper) / 2, -1, 1)
    stencils = points[:, None] + steps[:, None] * np.eye(n_dim + 1, n_dim, -1)
    values = log_prob(stencils.reshape(-1, n_dim)).reshape(point_count, n_dim + 1)
    with np.errstate(invalid="ignore"):
        return values[:, 0], np.nan_to_num((values[:, 1:] - values[:, :1]) / steps, posinf=0, neginf=0)
