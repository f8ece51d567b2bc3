"""The step that adds the evidence of radial velocities to the membership priors."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from clusterfit.arrays import FloatArray
from clusterfit.catalog.catalog import Catalog
from clusterfit.galaxy import KM_S_PER_MAS_YR_KPC, compute_local_basis, compute_unit_vectors
from clusterfit.membership.mixture import MAX_PROBABILITY
from clusterfit.membership.radial_velocity import RadialVelocities, compute_log_density_ratios
from clusterfit.membership.result import MembershipResult, is_parallax_significant

_MIN_MEASURED_MEMBERS = 5.0  # with fewer, a star's own velocity would decide the cluster's
_INITIAL_LIST_FRACTION, _FRACTION_STEPS = 0.9, 20  # of members, in a list with no other priors
_FRACTION_PSEUDOCOUNT = 10.0


def apply_radial_velocities(result: MembershipResult, catalog: Catalog) -> MembershipResult:
    """Store the sample's radial velocities in `result`, and multiply the priors' odds by their density ratios."""
    measurement = catalog.radial_velocity
    if not measurement or not len(stars := np.flatnonzero(np.isfinite(measurement.values[result.sample.rows]))):
        return result
    rows = result.sample.rows[stars]
    values, errors = measurement.values[rows], 0.0 * rows if measurement.errors is None else measurement.errors[rows]
    if catalog.ra is not None and catalog.dec is not None and "ra" in result.structure:
        values = _remove_perspective(values, catalog.ra[rows], catalog.dec[rows], result)
    velocities = RadialVelocities(stars, values, errors, np.zeros(len(stars)))
    priors = np.full(len(result.sample), _INITIAL_LIST_FRACTION) if result.priors is None else result.priors.copy()
    is_used_already = "rv" in catalog.columns.get("membership", "").lower()  # as in WOCS's PRV
    if is_used_already or (result.is_field and result.priors is None) or priors[stars].sum() < _MIN_MEASURED_MEMBERS:
        return replace(result, radial_velocities=velocities)
    log_ratios = compute_log_density_ratios(values, errors, priors[stars])
    if result.priors is None:
        priors[:] = _fit_member_fraction(log_ratios)
    priors[stars] = expit(logit(priors[stars]) + log_ratios)
    return replace(result, priors=priors, radial_velocities=replace(velocities, log_ratios=log_ratios))


def _remove_perspective(values: FloatArray, ra: FloatArray, dec: FloatArray, result: MembershipResult) -> FloatArray:
    """Convert `values` to the cluster's centre, for stars with its space velocity. A star with no position is there."""
    structure = result.structure
    directions = compute_unit_vectors(ra, dec) @ compute_local_basis(structure["ra"], structure["dec"]).T
    east, north, outward = np.where(np.isfinite(directions), directions, [0, 0, 1]).T
    if result.parallax and is_parallax_significant(*result.parallax) and {"pmra", "pmdec"} <= structure.keys():
        motions = east * structure["pmra"] + north * structure["pmdec"]
        values = values - KM_S_PER_MAS_YR_KPC / result.parallax[0] * motions
    return values / outward.clip(0.5)


def _fit_member_fraction(log_ratios: FloatArray) -> float:
    fraction = _INITIAL_LIST_FRACTION
    for _ in range(_FRACTION_STEPS):
        count = expit(logit(fraction) + log_ratios).sum() + _FRACTION_PSEUDOCOUNT * _INITIAL_LIST_FRACTION
        fraction = min(count / (len(log_ratios) + _FRACTION_PSEUDOCOUNT), MAX_PROBABILITY)
    return fraction
