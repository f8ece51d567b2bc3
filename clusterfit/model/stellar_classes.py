"""The density of a rare class of a fitted cluster's stars, and that of its white dwarfs.

Such stars are too few to constrain the fit, which treats them as outliers. Positioned by the isochrone, they would also
help to confirm a wrong one. So they join the mixture only after the fit.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from clusterfit.arrays import BoolArray, FloatArray
from clusterfit.gaussian_mixture import GaussianMixture
from clusterfit.grids.interpolation import interpolate_columns, stack_bands
from clusterfit.grids.white_dwarfs import compute_cooling_sequence
from clusterfit.model.model import Model

type Columns = dict[str, FloatArray]

SALPETER_SLOPE = 2.35
# Scatter in magnitude, in colour and in each band (mag). It follows from 0.06 solar masses in final mass.
_WHITE_DWARF_SCATTER = (0.1, 0.02, 0.02)
_HOT_TURN_OFF_LOGAGE = 8.0  # this turn-off is as hot as a bright white dwarf, and so has the same extinction
_WHITE_DWARF_PROPERTIES = ("mass", "cooling_age_myr", "teff", "log_g")
_MIN_OBSERVABLE_FRACTION = 1e-4  # of a class, below which the catalog is taken to hold none


@dataclass(frozen=True, eq=False)
class StellarClassModel:
    """A class's `density` in the features, normalized over the catalog's magnitudes.

    `properties` has an element for each Gaussian, and `is_eligible` marks the stars that may belong to the class.
    """

    density: GaussianMixture
    properties: Columns
    is_eligible: BoolArray | bool = True


def build_white_dwarf_model(model: Model, values: Mapping[str, float]) -> StellarClassModel | None:
    """Model white dwarfs along the cluster's cooling sequence."""
    grid, bands = model.grid, model.features.bands
    stars = compute_cooling_sequence(grid, bands, values["mh"], values["logage"])
    if stars.empty or stars[bands[0]].min() + values["distance_modulus"] > model.selection.faint_limit:
        return None
    logage = float(np.clip(_HOT_TURN_OFF_LOGAGE, grid.logage[0], grid.logage[-1]))
    apparent = compute_apparent_isochrone(model, values, logage)
    absolute = interpolate_columns(grid, bands, values["mh"], logage)
    shift = (stack_bands(apparent, bands) - stack_bands(absolute, bands))[apparent["log_teff"].argmax()]
    columns = {name: stars[name].to_numpy() for name in stars}
    knots = (stack_bands(columns, bands) + shift) @ model.features.projection
    counts = -np.diff(columns["initial_mass"] ** (1 - SALPETER_SLOPE))
    properties = {name: (columns[name][1:] + columns[name][:-1]) / 2 for name in _WHITE_DWARF_PROPERTIES}
    means, extents = (knots[1:] + knots[:-1]) / 2, np.diff(knots, axis=0)
    # Differential extinction adds in quadrature. A magnitude of A_V is about half a magnitude of colour.
    sigmas = np.hypot(_WHITE_DWARF_SCATTER, values["av_spread"] * np.array([1, 0.5, 0]))
    covariances = model.features.build_covariance(*sigmas) + extents[:, :, None] * extents[:, None] / 3
    return build_class_model(model, counts, means, covariances, properties)


def compute_apparent_isochrone(model: Model, values: Mapping[str, float], logage: float) -> Columns:
    """Interpolate the isochrone of `logage` at the metallicity, distance and extinction of `values`."""
    foreground = values["distance_modulus"], values["av"], values["rv"]
    return interpolate_columns(model.grid, model.features.bands, values["mh"], logage, *foreground)


def build_class_model(
    model: Model, counts: FloatArray, means: FloatArray, covariances: FloatArray, properties: Columns
) -> StellarClassModel | None:
    """Normalize Gaussians of relative `counts` over the catalog's magnitudes. Return None if those exclude them."""
    limits = np.array([[model.selection.bright_limit], [model.selection.faint_limit]])
    observable = counts @ np.ptp(ndtr((limits - means[:, 0]) / np.sqrt(covariances[:, 0, 0])), axis=0)
    if not observable > _MIN_OBSERVABLE_FRACTION * counts.sum():
        return None
    return StellarClassModel(GaussianMixture(counts / observable, means, covariances), properties)
