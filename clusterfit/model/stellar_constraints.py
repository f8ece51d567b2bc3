"""Stars with a measured mass, radius or temperature, in the form that the likelihood compares with the isochrone."""

from dataclasses import dataclass

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.errors import InputError
from clusterfit.grids.grid import Grid
from clusterfit.preprocess.features import Features
from clusterfit.preprocess.stars import StarSample

# The models' fractional errors in mass, radius and temperature. Seismic masses and the radii of active dwarfs are each
# off by a few percent, and temperature scales by about 100 K.
SYSTEMATIC_ERRORS = np.array([0.02, 0.03, 0.02])
_SOLAR_TEFF, _SOLAR_LOG_G = 5772.0, 4.438  # IAU 2015 B3


@dataclass(frozen=True, eq=False)
class ConstraintData:
    """The constrained stars. Those with photometry come first; the rest are companions, or were excluded from the fit.

    Attributes
    ----------
    log_values, variances : (n_stars, 3)
        Of ln mass, radius and temperature, with NaN where not measured.
    features : (n_stars_with_photometry, n_features)
    covariances : (n_stars_with_photometry, n_features, n_features)
    """

    log_values: FloatArray
    variances: FloatArray
    features: FloatArray
    covariances: FloatArray


def prepare_constraints(sample: StarSample, features: Features) -> ConstraintData:
    """Match the catalog's stellar constraints with the fitted stars."""
    if (constraints := sample.constraints) is None:
        return ConstraintData(np.empty((0, 3)), np.empty((0, 3)), features.values[:0], features.covariances[:0])
    is_fitted, is_measured = np.isin(constraints.rows, sample.rows), np.isfinite(constraints.values)
    for star in np.flatnonzero(~is_fitted & ~(is_measured[:, 0] & is_measured[:, 1:].any(axis=1))):
        reason = sample.exclusion_reasons[constraints.rows[star]]
        raise InputError(
            f"{constraints.source}: star {constraints.ids[star]} is left out of the fit ({reason}). "
            "Without its photometry it needs a mass, and a radius or a teff."
        )
    indices = (constraints.rows[:, None] == sample.rows).argmax(axis=1)[is_fitted]
    order = np.argsort(~is_fitted, kind="stable")
    variances = (constraints.errors / constraints.values)[order] ** 2 + SYSTEMATIC_ERRORS**2
    return ConstraintData(
        np.log(constraints.values[order]), variances, features.values[indices], features.covariances[indices]
    )


def compute_log_properties(log_teff: FloatArray, log_l: FloatArray, log_g: FloatArray) -> FloatArray:
    """Return ln of the present mass, the radius (both solar) and the temperature (K), (n_stars, 3)."""
    log_radius = log_l / 2 - 2 * (log_teff - np.log10(_SOLAR_TEFF))
    return np.log(10) * np.column_stack([log_g - _SOLAR_LOG_G + 2 * log_radius, log_radius, log_teff])


def compute_grid_log_properties(grid: Grid) -> FloatArray:
    return compute_log_properties(*(grid.points[name].to_numpy() for name in ("log_teff", "log_l", "log_g")))
