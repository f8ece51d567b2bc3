"""Estimates of the cluster's structure and motion, from the fitted members. Nothing here affects the isochrone."""

from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.special import logit, ndtri

from clusterfit.arrays import FloatArray, IntArray
from clusterfit.galaxy import compute_galactic_coordinates, compute_space_velocities
from clusterfit.inference.estimates import compute_estimate
from clusterfit.inference.structure.centre import locate_centre
from clusterfit.inference.structure.dynamics import compute_jacobi_radius, compute_relaxation_time
from clusterfit.inference.structure.king_posterior import (
    HALO_LOGIT_PRIOR_SIGMA,
    LOG_CONCENTRATION_PRIOR_SIGMA,
    draw_king_profiles,
)
from clusterfit.inference.structure.radii import draw_half_radii, draw_segregation_ratios
from clusterfit.inference.structure.rings import Rings
from clusterfit.inference.systemic_velocity import draw_systemic_velocities
from clusterfit.membership.footprint import ARCMIN_PER_RADIAN
from clusterfit.membership.kinematics import DIMENSIONS
from clusterfit.membership.result import MembershipResult
from clusterfit.order_statistics import compute_quantiles
from clusterfit.result.summary import Estimate, OneSidedBound

type Side = Literal["upper", "lower"]

_DRAW_COUNT = 400
_NORMAL_QUANTILES = ndtri((np.arange(_DRAW_COUNT) + 0.5) / _DRAW_COUNT)
_MIN_PROBABILITY, _MIN_MEMBERS = 1e-4, 5.0  # for a star to be binned; for any structure to be measured
_MAX_GALACTIC_DISTANCE_PC = 40_000  # a more distant cluster is taken to be in another galaxy
# A radius is a limit if this much of its posterior lies where the catalog cannot measure it:
_MIN_OPEN_PROBABILITY = 0.1
_MAX_TIDAL_RADIUS, _MAX_CORE_RADIUS, _MAX_HALF_RADIUS = 2.0, 1.0, 0.55  # in units of the catalog's radius
_MIN_CORE_MEMBERS = 2.0  # or inside the radius of this many members


def estimate_structure_and_motion(
    membership: MembershipResult,
    properties: dict[str, FloatArray],
    draws: dict[str, FloatArray],
    total_draws: dict[str, FloatArray],
    cluster_masses: FloatArray,
    mean_system_masses: FloatArray,
    rng: np.random.Generator,
) -> dict[str, Estimate]:
    """Estimate those quantities of `STRUCTURE_LABELS` that the catalog's columns allow.

    Parameters
    ----------
    properties : dict of str to (n_stars,)
        The fitted stars' properties, after classification.
    draws, total_draws : dict of str to ndarray
        The posterior, without and with systematic errors.
    cluster_masses, mean_system_masses : ndarray
        Draws of the whole cluster's mass and of its mean mass per system, in solar masses. They broadcast together.
    """
    distances = np.array([_select_draws(source["distance_pc"]) for source in (draws, total_draws)])
    estimates = _estimate_mean_astrometry(membership)
    position, sizes, sides = _measure_distribution(membership, properties, rng)
    estimates |= position
    if (velocities := draw_systemic_velocities(membership, properties, _DRAW_COUNT, rng)) is not None:
        estimates |= _estimate_velocities(velocities, distances, estimates, rng)
    for name, values in sizes.items():
        scales = {"": 1.0}
        if membership.projection and name.endswith("_radius"):
            scales = {"_pc": distances / ARCMIN_PER_RADIAN, "_arcmin": 1.0}
        fraction = _compute_prior_fraction(name, values)
        estimates |= {
            name + unit: _summarize_draws(values * s, sides.get(name), fraction) for unit, s in scales.items()
        }
    if "ra" in position:
        order = rng.permutation(_DRAW_COUNT)
        mass, mean_mass = (_select_draws(v)[order] for v in np.broadcast_arrays(cluster_masses, mean_system_masses))
        radii = sizes["half_mass_radius"] / ARCMIN_PER_RADIAN * distances
        times = compute_relaxation_time(mass, mean_mass, radii)
        estimates["relaxation_time_myr"] = _summarize_draws(times, sides["half_mass_radius"])
        if distances.mean() < _MAX_GALACTIC_DISTANCE_PC:
            galactic = compute_galactic_coordinates(
                [position["ra"].median], [position["dec"].median], distances.ravel()
            )
            galactocentric = np.hypot(galactic["R_GC"], galactic["Z"]).reshape(distances.shape)
            estimates["jacobi_radius_pc"] = _summarize_draws(compute_jacobi_radius(mass, galactocentric))
    return estimates


def update_structure_summary(structure: dict[str, float], estimates: dict[str, Estimate]) -> dict[str, float]:
    """Return a summary's `structure`, with the membership stage's centre and King radii replaced by `estimates`."""
    errors = {f"{name}_error": estimates[name].err for name in ("ra", "dec") if name in estimates}
    return structure | {name: estimates[name].median for name in structure if name in estimates} | errors


def _select_draws(values: FloatArray) -> FloatArray:
    return values.ravel()[np.linspace(0, values.size - 1, _DRAW_COUNT).round().astype(int)]


def _summarize_draws(values: FloatArray, side: Side | None = None, prior_fraction: float = 0.0) -> Estimate:
    """Summarize `values`: (n_draws,), or (2, n_draws) without and with systematic errors."""
    rows = np.atleast_2d(values)
    estimate = compute_estimate(rows[0], rows[1] if len(rows) > 1 else None, prior_fraction)
    if side is None:
        return estimate
    bound = float(compute_quantiles(rows[-1], 0.95 if side == "upper" else 0.05))
    return replace(estimate, limit=OneSidedBound(side, bound))


def _summarize_normal(mean: float, error: float, total_error: float) -> Estimate:
    return _summarize_draws(mean + np.outer([error, total_error], _NORMAL_QUANTILES))


def _compute_prior_fraction(name: str, values: FloatArray) -> float:
    """Return the fraction of precision that the King profile's prior supplies. Other quantities have flat priors."""
    if name == "halo_fraction":
        return float(min(logit(values).std() / HALO_LOGIT_PRIOR_SIGMA, 1) ** 2)
    is_king_radius = name in ("core_radius", "tidal_radius")
    return float(min(np.log(values).std() / LOG_CONCENTRATION_PRIOR_SIGMA, 1) ** 2) if is_king_radius else 0.0


def _estimate_velocities(
    velocities: FloatArray, distances: FloatArray, estimates: dict[str, Estimate], rng: np.random.Generator
) -> dict[str, Estimate]:
    """Summarize the radial `velocities` (2, n_draws), with U, V and W if `estimates` has the position and motion."""
    components = {"radial_velocity": velocities}
    if {"ra", "pmra", "pmdec"} <= estimates.keys():
        pmra, pmdec = (
            motion.median + np.outer([motion.err, motion.err_total], rng.permutation(_NORMAL_QUANTILES))
            for motion in (estimates["pmra"], estimates["pmdec"])
        )
        centre = estimates["ra"].median, estimates["dec"].median
        components |= zip("UVW", compute_space_velocities(*centre, distances, pmra, pmdec, velocities), strict=True)
    return {name: _summarize_draws(values) for name, values in components.items()}


def _estimate_mean_astrometry(membership: MembershipResult) -> dict[str, Estimate]:
    structure, kinematics = membership.structure, membership.candidate and membership.candidate.kinematics
    return {
        name: _summarize_normal(structure[name], kinematics.mean_error[axis], structure[f"{name}_error"])
        for axis, name in enumerate(dimension.name for dimension in DIMENSIONS)
        if kinematics and name in structure
    }


def _measure_distribution(
    membership: MembershipResult, properties: dict[str, FloatArray], rng: np.random.Generator
) -> tuple[dict[str, Estimate], dict[str, FloatArray], dict[str, Side | None]]:
    """Return the centre on the sky; draws of the radii and ratios; and the side on which each radius is a limit."""
    if membership.positions is None:
        return {}, {}, {}
    p_member, p_uniform = properties["p_member"], None
    if membership.candidate and membership.candidate.king and not membership.has_catalog_priors:
        contrasts = membership.candidate.king.compute_contrast(membership.positions)
        p_uniform = (p_member / (p_member + (1 - p_member) * contrasts)).clip(max=1 - _MIN_PROBABILITY)
    is_candidate = (p_member if p_uniform is None else p_uniform) > _MIN_PROBABILITY
    stars = np.flatnonzero(is_candidate & np.isfinite(membership.positions @ np.ones(2)))
    positions, p_member = membership.positions[stars], p_member[stars]
    if p_member.sum() < _MIN_MEMBERS:
        return {}, {}, {}
    p_uniform = None if p_uniform is None else p_uniform[stars]
    centre, centre_errors = locate_centre(positions, p_member)
    rings = Rings.from_stars(positions, p_member, p_uniform, centre, membership.footprint)
    # Without kinematics, a uniform halo cannot be told from field stars near the isochrone.
    has_halo = p_uniform is None or membership.has_kinematics
    king = draw_king_profiles(rings, p_member, p_uniform, has_halo, _DRAW_COUNT, rng)
    masses = _compute_system_masses(properties, stars, membership.sample.magnitudes[stars])
    sizes = {
        "half_number_radius": draw_half_radii(rings, p_member, 1.0, king.member_factors, _DRAW_COUNT, rng),
        "half_mass_radius": draw_half_radii(rings, p_member, masses, king.member_factors, _DRAW_COUNT, rng),
        "core_radius": king.core_radii,
        "tidal_radius": king.tidal_radii,
    }
    ratios = draw_segregation_ratios(rings, p_member, masses, king.member_factors, _DRAW_COUNT, rng)
    optional = {"halo_fraction": king.halo_fractions if has_halo else None, "mass_segregation_ratio": ratios}
    sizes |= {name: values for name, values in optional.items() if values is not None}
    position = {}
    if membership.projection:
        (ra, dec), (east, north) = membership.projection.deproject_position(centre), centre_errors / 60
        east /= np.cos(np.radians(dec))
        position = {"ra": _summarize_normal(ra, east, east), "dec": _summarize_normal(dec, north, north)}
    return position, sizes, _find_limit_sides(sizes, rings, p_member)


def _compute_system_masses(properties: dict[str, FloatArray], stars: IntArray, magnitudes: FloatArray) -> FloatArray:
    """Add each companion's expected mass. A member off the isochrone gets the mass of others of its magnitude."""
    masses = properties["mass"][stars] * (1 + np.nan_to_num((properties["p_binary"] * properties["mass_ratio"])[stars]))
    if not (has_mass := np.isfinite(masses)).any():
        return np.ones(len(stars))
    return np.where(has_mass, masses, np.interp(magnitudes, magnitudes[has_mass], masses[has_mass]))


def _find_limit_sides(sizes: dict[str, FloatArray], rings: Rings, p_member: FloatArray) -> dict[str, Side | None]:
    maxima = {"core_radius": _MAX_CORE_RADIUS, "tidal_radius": _MAX_TIDAL_RADIUS}
    maxima |= dict.fromkeys(("half_number_radius", "half_mass_radius"), _MAX_HALF_RADIUS)
    sides: dict[str, Side | None] = {
        name: "lower" if np.mean(sizes[name] > maximum * rings.catalog_radius) > _MIN_OPEN_PROBABILITY else None
        for name, maximum in maxima.items()
    }
    if p_member @ (rings.radii < compute_quantiles(sizes["core_radius"], _MIN_OPEN_PROBABILITY)) < _MIN_CORE_MEMBERS:
        sides["core_radius"] = sides["core_radius"] or "upper"
    return sides
