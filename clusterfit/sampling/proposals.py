"""The random-walk proposal, with which the tutorial starts. Fits use `moves`."""

from dataclasses import dataclass

import numpy as np

from clusterfit.arrays import FloatArray


@dataclass(frozen=True)
class RandomWalk:
    """A Gaussian random-walk proposal: y = x + L z, with z ~ N(0, I).

    It is symmetric, so its log proposal ratio is 0.

    Parameters
    ----------
    cholesky_factors : ndarray, shape (n_chains, n_dim, n_dim) or (1, n_dim, n_dim)
        L, the Cholesky factor of the steps' covariance, for each chain or for all.
    """

    cholesky_factors: FloatArray

    def propose(self, points: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Propose a point for each chain.

        Parameters
        ----------
        points : ndarray, shape (n_chains, n_dim)
            The current points, x.
        rng : numpy.random.Generator
            The source of z.

        Returns
        -------
        ndarray, shape (n_chains, n_dim)
            The proposed points, y.
        """
        return points + (self.cholesky_factors @ rng.standard_normal((*points.shape, 1)))[..., 0]
