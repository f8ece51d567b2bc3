"""Radial velocities: the posterior of the systemic velocity, and each star's evidence of membership.

They are not one of the kinematic `DIMENSIONS`: few stars have one, and an orbit displaces it without displacing the
astrometry. Every velocity is in km/s.
"""

from dataclasses import dataclass

import numpy as np

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.order_statistics import compute_weighted_quantiles

# A member's residual is a mixture of normals. The first is for single stars and wide binaries. The others add orbital
# motion, and scale the catalog's uncertainty, which is too small for rotating and double-lined stars.
_WEIGHTS = np.array([0.72, 0.18, 0.08, 0.02])
_ERROR_FACTORS = np.array([1.0, 1.5, 2.0, 3.0])
_ORBITAL_SIGMAS = np.array([0.0, 3.0, 12.0, 35.0])
# The single stars' dispersion has a log-normal prior. Its long tail is for catalogs that give no uncertainties.
_DISPERSIONS = np.array([0.25, 0.5, 1.0, 2.0, 4.0, 8.0])
_TYPICAL_DISPERSION, _LOG_DISPERSION_SIGMA = 0.8, 1.0
_FIELD_SIGMA, _FIELD_PSEUDOCOUNT = 30.0, 5.0  # the disc's dispersion, and the number of field stars that it is worth
_MAX_FITTED_STARS, _MAX_TRIAL_STARS = 200, 20  # with more of the best-measured stars, the zero point would dominate
_GRID_HALF_WIDTH, _GRID_SIZE = 150.0, 61


@dataclass(frozen=True)
class RadialVelocities:
    """The velocities of those of a sample's stars that have one.

    Attributes
    ----------
    stars : (n,)
        Indices into the sample.
    values, errors : (n,)
        The values are those that a star would have at the cluster's centre. An error is 0 if the catalog has none.
    log_ratios : (n,)
        What each velocity added to the logit of its star's membership prior.
    """

    stars: IntArray
    values: FloatArray
    errors: FloatArray
    log_ratios: FloatArray


@dataclass(frozen=True)
class VelocityPosterior:
    """The systemic velocity's `cdf` on a `grid`, and the most probable `dispersion` of single members."""

    grid: FloatArray
    cdf: FloatArray
    dispersion: float

    def compute_quantiles(self, probabilities: FloatArray) -> FloatArray:
        return np.interp(probabilities, self.cdf, self.grid)


def fit_systemic_velocity(values: FloatArray, errors: FloatArray, priors: FloatArray) -> VelocityPosterior:
    """Marginalize each star's membership and binarity. `priors` (n,) must not depend on the `values`."""
    field_terms = (1 - priors) * _compute_field_density(values, priors) + 1e-30
    precisions = priors / (errors**2 + _TYPICAL_DISPERSION**2)
    stars = np.argsort(-precisions * priors)[:_MAX_FITTED_STARS]
    values, errors, priors, field_terms = (array[stars] for array in (values, errors, priors, field_terms))

    def compute_log_likelihoods(velocities: FloatArray, dispersions: FloatArray) -> FloatArray:
        densities = _compute_member_density(values - velocities[:, None], errors, dispersions[:, None, None])
        return np.log(priors * densities + field_terms).sum(axis=-1)

    trials = np.r_[values[:_MAX_TRIAL_STARS], compute_weighted_quantiles(values, precisions[stars], [0.5])]
    best = trials[compute_log_likelihoods(trials, np.array([_TYPICAL_DISPERSION])).argmax()]
    # The grid is dense near the best trial, and includes the others, which may be other modes.
    width = 2 * precisions[stars].sum() ** -0.5
    offsets = width * np.sinh(np.linspace(-1, 1, _GRID_SIZE) * np.arcsinh(_GRID_HALF_WIDTH / width))
    grid = np.unique(np.r_[best + offsets, trials])
    log_priors = -0.5 * (np.log(_DISPERSIONS / _TYPICAL_DISPERSION) / _LOG_DISPERSION_SIGMA) ** 2
    log_posterior = compute_log_likelihoods(grid, _DISPERSIONS) + log_priors[:, None]
    density = np.exp(log_posterior - log_posterior.max())
    masses = (density[:, 1:] + density[:, :-1]) * np.diff(grid)
    cdf = np.r_[0, masses.sum(axis=0).cumsum()]
    return VelocityPosterior(grid, cdf / cdf[-1], float(_DISPERSIONS[masses.sum(axis=1).argmax()]))


def compute_log_density_ratios(values: FloatArray, errors: FloatArray, priors: FloatArray) -> FloatArray:
    """Return ln(density in the cluster / density in the field) of each star's velocity."""
    posterior = fit_systemic_velocity(values, errors, priors)
    low, median, high = posterior.compute_quantiles(np.array([0.16, 0.5, 0.84]))
    density = _compute_member_density(values - median, errors, np.hypot(posterior.dispersion, (high - low) / 2))
    return np.log(density / _compute_field_density(values, priors, errors))


def _compute_member_density(residuals: FloatArray, errors: FloatArray, dispersion: FloatArray) -> FloatArray:
    squares, density = (residuals**2).astype(np.float32), 0.0
    for weight, factor, orbital_sigma in zip(_WEIGHTS, _ERROR_FACTORS, _ORBITAL_SIGMAS, strict=True):
        variances = (dispersion**2 + (factor * errors) ** 2 + orbital_sigma**2).astype(np.float32)
        density += np.float32(weight) / np.sqrt(2 * np.pi * variances) * np.exp((squares / (-2 * variances)).clip(-30))
    return np.asarray(density)


def _compute_field_density(values: FloatArray, priors: FloatArray, errors: FloatArray | float = 0.0) -> FloatArray:
    """Fit a Student t with 4 degrees of freedom. With few field stars, it is the disc's, centred on the catalog."""
    weights = 1 - priors + _FIELD_PSEUDOCOUNT / len(values)
    centre = compute_weighted_quantiles(values, weights, 0.5)
    sigma = 1.35 * compute_weighted_quantiles(np.abs(values - centre), weights, 0.5)  # the t's scale, from its MAD
    variances = max(sigma, _FIELD_SIGMA) ** 2 + errors**2
    return 0.375 / np.sqrt(variances) * (1 + (values - centre) ** 2 / (4 * variances)) ** -2.5
