"""Posterior predictive replicas: stars drawn from a fitted model, with the catalog's errors."""

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.gaussian_mixture import GaussianMixture

_NEIGHBOUR_COUNT = 5  # on each side in magnitude, among which a replica's errors are drawn


def draw_replicas(
    density: GaussianMixture,
    magnitudes: FloatArray,
    errors: FloatArray,
    limits: FloatArray,
    count: int,
    rng: np.random.Generator,
) -> FloatArray:
    """Draw `count` stars from `density`, and return those whose first observable lies between the `limits`.

    `magnitudes` are the real stars' first observable, in ascending order. Each replica takes the `errors`
    (n_stars, n_observables), NaNs included, of a real star of similar magnitude.
    """
    normals = rng.standard_normal((2, count, errors.shape[1]))
    values = density.draw_points(normals[0], rng)
    donors = np.searchsorted(magnitudes, values[:, 0]) + rng.integers(-_NEIGHBOUR_COUNT, _NEIGHBOUR_COUNT, count)
    values += normals[1] * errors[donors.clip(0, len(magnitudes) - 1)]
    return values[(values[:, 0] > limits[0]) & (values[:, 0] < limits[1])]
