"""The mass function of `terms.mass_function`, for arrays. Its logarithm is linear in its two parameters."""

import numpy as np

from clusterfit.arrays import FloatArray


def compute_mass_terms(masses: FloatArray) -> FloatArray:
    """Return the terms (2, n) of the mass function: ln(m dN/dm) = -(slope - 1, turnover) @ terms."""
    log_masses = np.log(masses)
    return np.array([log_masses, np.minimum(log_masses, 0) ** 2])
