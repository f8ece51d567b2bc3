"""Compute the zero point of Gaia's parallaxes, which is the parallax that it measures for a source at infinity.

DR2's zero point is the quasars' median, and its uncertainty their scatter between fields of one degree (Lindegren
et al. 2018). DR3's is the correction of Lindegren et al. 2021. Its residual in a small field is from Vasiliev &
Baumgardt 2021 and Maiz Apellaniz et al. 2021, and DR4's residual is assumed to be no larger. Each input of the
correction that must be imputed adds an uncertainty: the shift that this causes in the means of real clusters.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.catalog import gaia
from clusterfit.catalog.catalog import Catalog, ParallaxZeroPoint
from clusterfit.catalog.columns.mapping import MappedTable
from clusterfit.photometry.bands import BANDS

_DR2_ZERO_POINT_MAS, _DR2_ERROR_MAS = -0.029, 0.043
_DR4_UNCORRECTED_ERROR_MAS = 0.02  # without tentative_parallax_bias: as large as DR3's mean zero point
_RESIDUAL_ERROR_MAS = 0.010
_IMPUTATION_ERRORS_MAS = {"solution": 0.001, "colour": 0.003, "latitude": 0.007, "magnitude": 0.003}
_DEFAULT_G, _DEFAULT_BP_RP, _DEFAULT_G_MINUS_INFRARED = 15.0, 1.1, 1.7  # mag; typical of a cluster's stars
_G_WAVELENGTH_UM = 0.62
_MAX_BIAS_MAS = 1.0  # a larger value is a fill value
# The ranges (mag, 1/um, 1/um) in which DR3's correction is calibrated, and to which its inputs are clipped
_G_RANGE, _WAVENUMBER_RANGE, _PSEUDOCOLOUR_RANGE = (6.001, 20.999), (1.101, 1.899), (1.241, 1.719)
_ECLIPTIC_POLE_RAD = np.radians([270.0, 66.5607])  # ra, dec


def compute_parallax_zero_point(
    table: MappedTable, rows: IntArray, catalog: Catalog, notes: list[str]
) -> ParallaxZeroPoint | None:
    """Return the zero point of `catalog`, which holds the `rows` of `table`, or None if it has no parallaxes."""
    if catalog.parallax is None:
        return None
    if table.releases.parallax == 2:
        return ParallaxZeroPoint(np.full(len(rows), _DR2_ZERO_POINT_MAS), _DR2_ERROR_MAS, "lindegren2018")
    keys = "parallax_bias", "wavenumber", "pseudocolour", "ecliptic_latitude"
    solution = {key: values[rows] for key, values in table.solution.items()}
    bias, wavenumber, pseudocolour, latitude = (solution.get(key, np.full(len(rows), np.nan)) for key in keys)
    if table.releases.parallax == 4:
        return _build_dr4_zero_point(bias, notes)
    # A star has either a wavenumber or a pseudocolour, which gives its solution type.
    is_five_parameter, is_six_parameter = wavenumber > 0, (pseudocolour > 0) & ~(wavenumber > 0)
    photometry = {gaia.strip_release(name): measurement.values for name, measurement in catalog.photometry.items()}
    g, colour = gaia.estimate_magnitude("G", photometry, len(rows)), gaia.compute_bp_rp(photometry, len(rows))
    if catalog.ra is not None and catalog.dec is not None:
        latitude = _compute_ecliptic_latitude(catalog.ra, catalog.dec)
    estimated_wavenumber = _estimate_wavenumber(np.nan_to_num(colour, nan=_DEFAULT_BP_RP))
    values = _load_dr3_correction().get_zpt(
        np.clip(_impute_g(g, photometry), *_G_RANGE),
        np.clip(np.where(is_five_parameter, wavenumber, estimated_wavenumber), *_WAVENUMBER_RANGE),
        np.clip(pseudocolour, *_PSEUDOCOLOUR_RANGE),
        np.nan_to_num(latitude),
        np.where(is_six_parameter, gaia.SIX_PARAMETERS, gaia.FIVE_PARAMETERS),
    )
    lacks_solution, has_parallax = ~(is_five_parameter | is_six_parameter), np.isfinite(catalog.parallax.values)
    is_imputed = {
        "solution": lacks_solution,
        "colour": lacks_solution & np.isnan(colour),
        "latitude": np.isnan(latitude),
        "magnitude": np.isnan(g),
    }
    errors = (_IMPUTATION_ERRORS_MAS[name] * mask[has_parallax].mean() for name, mask in is_imputed.items())
    return ParallaxZeroPoint(values, math.hypot(_RESIDUAL_ERROR_MAS, *errors), "lindegren2021")


def _build_dr4_zero_point(bias: FloatArray, notes: list[str]) -> ParallaxZeroPoint:
    """Use `bias`, the column tentative_parallax_bias. A row that lacks it takes the median of the others."""
    if (is_valid := np.abs(bias) < _MAX_BIAS_MAS).any():
        values = np.where(is_valid, bias, np.median(bias[is_valid]))
        return ParallaxZeroPoint(values, _RESIDUAL_ERROR_MAS, "tentative_parallax_bias")
    notes.append(
        "This Gaia DR4 table lacks tentative_parallax_bias, so its parallax zero point is taken as "
        f"0 +/- {_DR4_UNCORRECTED_ERROR_MAS} mas. Add that column to the query for a more precise distance."
    )
    return ParallaxZeroPoint(np.zeros(len(bias)), _DR4_UNCORRECTED_ERROR_MAS, "none")


@cache
def _load_dr3_correction() -> Any:
    from zero_point import zpt

    zpt.load_tables()
    return zpt


def _impute_g(g: FloatArray, photometry: dict[str, FloatArray]) -> FloatArray:
    """Fill the gaps in `g` from the nearest band. The zero point changes by only about 0.005 mas per magnitude."""
    for name in sorted(photometry.keys() & BANDS, key=lambda b: (abs(BANDS[b].wavelength_um - _G_WAVELENGTH_UM), b)):
        g = np.where(np.isnan(g), photometry[name] + _DEFAULT_G_MINUS_INFRARED * BANDS[name].is_infrared, g)
    return np.nan_to_num(g, nan=_DEFAULT_G)


def _estimate_wavenumber(bp_rp: FloatArray) -> FloatArray:
    """Return the effective wavenumber, in 1/um (Lindegren et al. 2021, A&A 649, A2)."""
    return 1.76 - 1.61 / np.pi * np.arctan(0.531 * bp_rp)


def _compute_ecliptic_latitude(ra: FloatArray, dec: FloatArray) -> FloatArray:
    """Return the latitude in degrees. Importing astropy.coordinates would take longer than reading a catalog."""
    ra, dec, (pole_ra, pole_dec) = np.radians(ra), np.radians(dec), _ECLIPTIC_POLE_RAD
    sine = np.sin(dec) * np.sin(pole_dec) + np.cos(dec) * np.cos(pole_dec) * np.cos(ra - pole_ra)
    return np.degrees(np.arcsin(np.clip(sine, -1, 1)))
