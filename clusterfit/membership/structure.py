"""The cluster's centre, radii, mean kinematics and depth."""

from dataclasses import replace

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.catalog.catalog import ParallaxZeroPoint
from clusterfit.membership.footprint import ARCMIN_PER_RADIAN, SkyProjection
from clusterfit.membership.kinematics import MAG_PER_LN_DISTANCE, PARALLAX, Astrometry, compute_modulus_offsets
from clusterfit.membership.result import MembershipResult

_MIN_MEASURED_MEMBERS = 3  # for a mean in one dimension
_MAX_DEPTH = 0.3  # mag; a wider list traces tidal tails, which are not as deep as they are long


def measure_structure(
    result: MembershipResult,
    projection: SkyProjection | None,
    positions: FloatArray | None,
    astrometry: Astrometry | None,
    zero_point: ParallaxZeroPoint,
) -> MembershipResult:
    """Add the structure and the modulus offsets to `result`. The other arguments cover every row of the catalog."""
    candidate, rows = result.candidate, result.sample.rows
    structure, parallax, depth = dict(result.structure), None, 0.0
    if candidate and result.is_field:
        structure["detection_gain"] = candidate.log_likelihood_ratio
    if candidate and (king := candidate.king) and result.is_detected:
        unit = "_arcmin" if projection else ""
        structure |= {f"core_radius{unit}": king.core_radius, f"tidal_radius{unit}": king.tidal_radius}
        if projection:
            structure["ra"], structure["dec"] = projection.deproject_position(king.centre)
    if candidate and (cluster := candidate.kinematics) and astrometry and result.is_detected:
        is_measured = astrometry[rows].is_measured @ candidate.weights >= _MIN_MEASURED_MEMBERS
        for axis in sorted(np.flatnonzero(is_measured), key=lambda axis: axis == PARALLAX):
            name, floor = astrometry.dimensions[axis].name, astrometry.dimensions[axis].systematic_error
            error = np.hypot(cluster.mean_error[axis], zero_point.error if axis == PARALLAX else floor)
            structure |= {name: cluster.mean[axis], f"{name}_error": error}
        if is_measured[PARALLAX]:
            parallax = float(structure["parallax"]), float(structure["parallax_error"])
            structure["parallax_zero_point"] = np.average(zero_point.values[rows], weights=candidate.weights)
    if positions is not None:
        positions = positions[rows]
        weights = np.isfinite(positions).all(axis=1) * (1.0 if result.priors is None else result.priors)
        if projection and weights.any():
            low, median, high = np.quantile(
                np.nan_to_num(positions), [0.16, 0.5, 0.84], axis=0, weights=weights, method="inverted_cdf"
            )
            # A cluster is about as deep as it is wide.
            depth = min(MAG_PER_LN_DISTANCE * (high - low).mean() / 2 / ARCMIN_PER_RADIAN, _MAX_DEPTH)
            if "ra" not in structure:
                structure["ra"], structure["dec"] = projection.deproject_position(median)
    offsets, variances = np.zeros(len(rows)), np.full(len(rows), depth**2)
    if parallax and astrometry and candidate and candidate.kinematics:
        offsets, variances = compute_modulus_offsets(astrometry[rows], candidate.kinematics, depth)
    return replace(
        result,
        parallax=parallax,
        parallax_zero_point_source=zero_point.source if parallax else None,
        modulus_offsets=offsets,
        modulus_offset_variances=variances,
        positions=positions,
        projection=projection,
        structure={name: float(value) for name, value in structure.items()},
    )
