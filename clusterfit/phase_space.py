"""The positions and motions of simulated stars. A constant with no source is an arbitrary but plausible value."""

import numpy as np
import pandas as pd

from clusterfit.arrays import BoolArray, FloatArray
from clusterfit.catalog import gaia
from clusterfit.catalog.reading import read_catalog
from clusterfit.galaxy import KM_S_PER_MAS_YR_KPC

_CENTRE_RA_DEG, _CENTRE_DEC_DEG = 92.0, 24.0
_CLUSTER_VELOCITY_KM_S, _CLUSTER_DISPERSION_KM_S, _FIELD_DISPERSION_KM_S = (9.0, -12.0), 0.5, 30
_DR4_PARALLAX_BIAS_MAS = -0.01  # similar in size to DR3's
_RADIUS_NODE_COUNT = 4000  # these tabulate the King profile
# Radial velocities imitate Gaia DR3's: the faintest star with one, and the uncertainty there and at the bright end
_VELOCITY_FAINT_LIMIT_MAG, _MAX_VELOCITY_ERROR_KM_S, _MIN_VELOCITY_ERROR_KM_S = 15.0, 7.0, 0.15
_HOT_TEFF, _HOT_ERROR_FACTOR = 8000, 4
_ZERO_POINT_ERROR_KM_S, _HOT_ZERO_POINT_ERROR_KM_S = 0.3, 4.0
_LOG_PERIOD_MEAN, _LOG_PERIOD_SIGMA = 5.0, 2.3  # log10(days), as for solar-type binaries
_SOLAR_ORBIT_KM_S = 213.0  # the relative velocity in an orbit of one day about one solar mass


def draw_positions(
    is_member: BoolArray, radius_arcmin: float, king_radii: tuple[float, float] | None, rng: np.random.Generator
) -> dict[str, FloatArray]:
    """Draw `ra` and `dec` in degrees, within a cone. Field stars are uniform.

    Members follow a King profile with the core and tidal `king_radii` in arcmin. Without those, they follow a Plummer
    profile whose scale is 0.2 times `radius_arcmin`, so the cone encloses 25/26 of it.
    """
    quantile = rng.random(len(is_member))
    enclosed = quantile * 25 / 26
    member_radius = 0.2 * np.sqrt(enclosed / (1 - enclosed))
    if king_radii:
        core, tidal = np.divide(king_radii, radius_arcmin)
        nodes = min(tidal, 1) * np.linspace(0, 1, _RADIUS_NODE_COUNT) ** 2
        midpoints = (nodes[1:] + nodes[:-1]) / 2
        cdf = np.r_[0, ((1 / np.hypot(core, midpoints) - 1 / np.hypot(core, tidal)) ** 2 * np.diff(nodes**2)).cumsum()]
        member_radius = np.interp(quantile, cdf / cdf[-1], nodes)
    radius = radius_arcmin / 60 * np.where(is_member, member_radius, np.sqrt(quantile))
    angle = rng.uniform(0, 2 * np.pi, len(is_member))
    dec = _CENTRE_DEC_DEG + radius * np.sin(angle)
    return {"ra": _CENTRE_RA_DEG + radius * np.cos(angle) / np.cos(np.radians(dec)), "dec": dec}


def draw_radial_velocities(
    catalog: pd.DataFrame, band: str, systemic_velocity: float, rng: np.random.Generator
) -> dict[str, FloatArray]:
    """Draw single-epoch velocities in km/s for the stars that are bright in `band`, with binaries on circular orbits.

    All stars share one draw of the zero point's error, and hot stars another.
    """
    count, is_member, magnitudes = len(catalog), catalog["true_member"].to_numpy(), catalog[band].to_numpy()
    systemic = np.full(count, systemic_velocity, float)
    if "ra" in catalog:  # the tangential velocity has a radial component away from the centre
        east = (catalog["ra"] - _CENTRE_RA_DEG) * np.cos(np.radians(catalog["dec"]))
        systemic += _CLUSTER_VELOCITY_KM_S @ np.radians([east, catalog["dec"] - _CENTRE_DEC_DEG])
    velocities = rng.normal(systemic * is_member, np.where(is_member, _CLUSTER_DISPERSION_KM_S, _FIELD_DISPERSION_KM_S))
    mass, ratio = catalog["true_mass"].to_numpy(), catalog["true_mass_ratio"].to_numpy()
    periods = 10 ** rng.normal(_LOG_PERIOD_MEAN, _LOG_PERIOD_SIGMA, count).clip(0)
    speeds = _SOLAR_ORBIT_KM_S * np.cbrt(mass * (1 + ratio) / periods) * ratio / (1 + ratio)
    velocities += speeds * rng.uniform(-1, 1, count)  # the projection of an isotropic direction
    is_hot = 10 ** catalog["true_log_teff"].to_numpy() > _HOT_TEFF
    noise = _MAX_VELOCITY_ERROR_KM_S * 10 ** (0.25 * (magnitudes - _VELOCITY_FAINT_LIMIT_MAG))
    errors = np.hypot(_MIN_VELOCITY_ERROR_KM_S, noise) * np.where(is_hot, _HOT_ERROR_FACTOR, 1)
    errors[magnitudes > _VELOCITY_FAINT_LIMIT_MAG] = np.nan
    velocities += rng.normal(0, _ZERO_POINT_ERROR_KM_S) + is_hot * rng.normal(0, _HOT_ZERO_POINT_ERROR_KM_S)
    return {"radial_velocity": velocities + errors * rng.standard_normal(count), "radial_velocity_error": errors}


def add_astrometry(catalog: pd.DataFrame, band: str, rng: np.random.Generator) -> pd.DataFrame:
    """Add Gaia's parallaxes and proper motions, with uncertainties that follow the magnitudes in `band`.

    The parallaxes include the zero point that reading subtracts, and one common draw of its uncertainty.
    """
    g, release = catalog[band].to_numpy(), gaia.get_release(band) or gaia.DEFAULT_RELEASE
    is_member, parallax = catalog["true_member"].to_numpy()[:, None], 1000 / catalog["true_distance"].to_numpy()
    dispersion = np.where(is_member, _CLUSTER_DISPERSION_KM_S, _FIELD_DISPERSION_KM_S)
    velocity = np.where(is_member, _CLUSTER_VELOCITY_KM_S, 0) + dispersion * rng.standard_normal((len(g), 2))
    (pmra, pmdec), zero_point_deviate = velocity.T * parallax / KM_S_PER_MAS_YR_KPC, rng.standard_normal()
    columns: dict[str, FloatArray] = {}
    for name, true_values in {"parallax": parallax, "pmra": pmra, "pmdec": pmdec}.items():
        errors = gaia.get_error_ratio(name, release) * gaia.estimate_parallax_error(g, release)
        columns |= {name: rng.normal(true_values, errors), f"{name}_error": errors}
    if release == 4:
        columns["tentative_parallax_bias"] = np.full(len(g), _DR4_PARALLAX_BIAS_MAS)
    catalog = catalog.assign(**columns)
    zero_point = read_catalog(catalog.filter(regex="^(?!true_|id$)")).parallax_zero_point
    assert zero_point is not None
    return catalog.assign(parallax=columns["parallax"] + zero_point.values + zero_point_deviate * zero_point.error)
