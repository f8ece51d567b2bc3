"""Gaussian mixtures, for the densities of members, field stars and outliers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from clusterfit.arrays import FloatArray


@dataclass(frozen=True)
class GaussianMixture:
    """A mixture of k Gaussians in d dimensions.

    Attributes
    ----------
    weights : (k,)
    means : (k, d)
    covariances : (k, d, d)
    """

    weights: FloatArray
    means: FloatArray
    covariances: FloatArray

    def __len__(self) -> int:
        return len(self.weights)

    @cached_property
    def cholesky_factors(self) -> FloatArray:
        return np.linalg.cholesky(self.covariances)

    @cached_property
    def log_normalizations(self) -> FloatArray:
        """ln(weight / sqrt(det covariance)), (k, 1)."""
        return (np.log(self.weights) - np.log(np.einsum("kii->ki", self.cholesky_factors)).sum(axis=1))[:, None]

    @cached_property
    def whitening_matrices(self) -> FloatArray:
        return np.linalg.inv(self.cholesky_factors)

    @cached_property
    def _cdf(self) -> FloatArray:
        return self.weights.cumsum()[:-1] / self.weights.sum()

    def whiten_points(self, points: FloatArray) -> FloatArray:
        """Express `points` (n, d) in each component's standardized coordinates, (k, d, n)."""
        return self.whitening_matrices @ (points.T - self.means[:, :, None])

    def _compute_component_log_densities(self, points: FloatArray) -> FloatArray:
        whitened = self.whiten_points(points)
        return self.log_normalizations - 0.5 * (
            np.einsum("kdn,kdn->kn", whitened, whitened) + whitened.shape[1] * np.log(2 * np.pi)
        )

    def compute_log_density(self, points: FloatArray) -> FloatArray:
        return np.logaddexp.reduce(self._compute_component_log_densities(points), axis=0)

    def compute_responsibilities(self, points: FloatArray) -> FloatArray:
        log_density = self._compute_component_log_densities(points)
        density = np.exp(log_density - log_density.max(axis=0))
        return density / density.sum(axis=0)

    def draw_points(self, noise: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Transform standard normal `noise` (n, d) into draws from the mixture."""
        return self.transform_noise(noise, rng.random(len(noise)))

    def transform_noise(self, noise: FloatArray, quantiles: FloatArray) -> FloatArray:
        """Transform standard normal `noise` (n, d) by the components at these `quantiles` (n,) of the weights."""
        components = np.searchsorted(self._cdf, quantiles)
        return self.means.take(components, axis=0) + np.einsum(
            "nij,nj->ni", self.cholesky_factors.take(components, axis=0), noise
        )

    def mix_with(self, other: GaussianMixture, fraction: float) -> GaussianMixture:
        return GaussianMixture(
            np.r_[(1 - fraction) * self.weights, fraction * other.weights],
            np.concatenate([self.means, other.means]),
            np.concatenate([self.covariances, other.covariances]),
        )

    def refit_to_points(
        self, points: FloatArray, counts: FloatArray, steps: int, pseudocount: float, floor: FloatArray
    ) -> GaussianMixture:
        """Run `steps` of expectation-maximization on `points` (n, d), which have the effective `counts` (n,).

        A component's current mean and covariance count as `pseudocount` points, and no covariance falls below `floor`.
        """
        fitted = self
        for _ in range(steps):
            point_weights = fitted.compute_responsibilities(points) * counts
            totals = point_weights.sum(axis=1)
            means = (point_weights @ points + pseudocount * self.means) / (totals + pseudocount)[:, None]
            offsets = points.T - means[:, :, None]
            scatter = (offsets * point_weights[:, None]) @ offsets.transpose(0, 2, 1)
            covariances = (scatter + pseudocount * self.covariances) / (totals + pseudocount)[:, None, None]
            weights = (totals + 0.5) / (totals + 0.5).sum()
            fitted = GaussianMixture(weights, means, _apply_covariance_floor(covariances, floor))
        return fitted


def _apply_covariance_floor(covariances: FloatArray, floor: FloatArray) -> FloatArray:
    root = np.linalg.cholesky(floor)
    whitener = np.linalg.inv(root)
    eigenvalues, eigenvectors = np.linalg.eigh(whitener @ covariances @ whitener.T)
    factor = root @ eigenvectors * np.sqrt(eigenvalues.clip(1))[:, None]
    return factor @ factor.mT
