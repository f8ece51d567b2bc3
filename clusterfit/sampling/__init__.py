"""Metropolis-Hastings sampling, mode finding and convergence diagnostics, for any bounded log-probability.

Throughout, pi is the target density, x the current point, y the proposed point, q(y | x) the proposal density, and
n_dim the number of dimensions. A constant with no source is empirical.

The stopping rule's constants are defined here so that `--help` can show them without importing numpy.
"""

MAX_RHAT = 1.01  # Vehtari et al. 2021
MIN_ESS = 400  # Vehtari et al. 2021: 100 for each of four chains
MAX_STEPS = 6000  # per chain
