"""The mixture of members on the isochrone, members off it (outliers) and field stars."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.kernel.deferred import import_lazily, mark_jitable
from clusterfit.kernel.simd import WIDTH
from clusterfit.model.label import make_subscripted_label
from clusterfit.model.parameters import Parameter, make_parameter, make_scale_parameter
from clusterfit.model.term import PriorContext, Record, Term

simd = import_lazily("clusterfit.kernel.simd.lanes")

OUTLIER_FRACTION = make_scale_parameter(
    "outlier_fraction", make_subscripted_label("Members off the isochrone", "f", "out"), 0.0, 0.5, 0.026, 0.07
)
# Where it is not fitted, one half leaves each star's prior membership probability unchanged.
FIELD_FRACTION = replace(
    make_parameter("field_fraction", make_subscripted_label("Field stars", "f", "field"), 0, 1), inactive_value=0.5
)
_FIXED_OUTLIER_FRACTION = 0.005  # with photometry alone, outliers cannot be distinguished from field stars
MIN_DENSITY = 1e-14  # in a batch's scale; the floor for a star that no component explains, which then has no gradient
# The rows of `star_table` (5, n_stars): the membership prior at even odds; that times the outlier density; its
# complement times the field density; the likelihood weight; and 1 if the star lacks a colour that a candidate cut needs
PRIOR_ROW, OUTLIER_ROW, FIELD_ROW, WEIGHT_ROW, UNCUT_ROW = range(5)


def _configure_parameters(context: PriorContext) -> list[Parameter]:
    outliers = OUTLIER_FRACTION.fix_if(not context.components.has_membership_priors, _FIXED_OUTLIER_FRACTION)
    return [outliers, FIELD_FRACTION] if context.components.fits_field_fraction else [outliers]


@mark_jitable
def _compute_member_scales(parameters: Record, star_table: FloatArray, star: int, normalizations: FloatArray) -> Any:
    """Return the factor on the isochrone density of `WIDTH` stars.

    A star that lacks a colour may lie beyond the candidate cuts, so its density is normalized without them.
    """
    field, outliers = np.float64(parameters.field_fraction), np.float64(parameters.outlier_fraction)
    count = star_table.shape[1]
    scale = max((1 - field) * (1 - outliers) / normalizations[-1], 1e-12)
    is_uncut = simd.load_lanes(star_table, UNCUT_ROW * count + star)
    uncut_factor = simd.select_below(is_uncut, 0.5, 1.0, normalizations[-1] / normalizations[0])
    return scale * (simd.load_lanes(star_table, PRIOR_ROW * count + star) * uncut_factor)


@mark_jitable
def fill_background(
    parameters: Record, star_table: FloatArray, normalizations: FloatArray, background: FloatArray
) -> None:
    """Fill `background` with each star's outlier and field density, in the units of its isochrone density."""
    field, outliers = np.float64(parameters.field_fraction), np.float64(parameters.outlier_fraction)
    count = star_table.shape[1]
    for star in range(0, count, WIDTH):
        density = (1 - field) * outliers * simd.load_lanes(star_table, OUTLIER_ROW * count + star)
        density += field * simd.load_lanes(star_table, FIELD_ROW * count + star) + MIN_DENSITY
        simd.store_lanes(
            background, star, density / _compute_member_scales(parameters, star_table, star, normalizations)
        )


@mark_jitable
def add_star_likelihoods(
    log_likelihood: float,
    parameters: Record,
    data: Any,
    selection: Any,
    density: FloatArray,
    background: FloatArray,
    pointwise: FloatArray,
    gradient: Record,
) -> float:
    """Return `log_likelihood` plus the stars' weighted terms, and store each in `pointwise` unless that is empty.

    The derivatives in the two fractions and in the selection's normalizations are a by-product, and are added too.
    """
    star_table, normalizations = data.star_table, selection.normalizations
    field, outliers = np.float64(parameters.field_fraction), np.float64(parameters.outlier_fraction)
    count = star_table.shape[1]
    member_total = uncut_total = outlier_total = field_total = simd.broadcast_scalar(0.0)
    for star in range(0, count, WIDTH):
        weight = simd.load_lanes(star_table, WEIGHT_ROW * count + star)
        scale = _compute_member_scales(parameters, star_table, star, normalizations)
        mixture = scale * (simd.load_lanes(density, star) + simd.load_lanes(background, star))
        log_mixture, upstream = simd.log(mixture), weight / mixture
        log_likelihood += simd.reduce_sum(weight * log_mixture)
        responsibility = upstream * scale * simd.load_lanes(density, star)
        member_total += responsibility
        uncut_total += responsibility * simd.load_lanes(star_table, UNCUT_ROW * count + star)
        outlier_total += upstream * simd.load_lanes(star_table, OUTLIER_ROW * count + star)
        field_total += upstream * simd.load_lanes(star_table, FIELD_ROW * count + star)
        if len(pointwise):
            simd.store_lanes(pointwise, star, log_mixture)
    members, outlier_sum = simd.reduce_sum(member_total), simd.reduce_sum(outlier_total)
    gradient.outlier_fraction += (1 - field) * outlier_sum - members / (1 - outliers)
    gradient.field_fraction += (
        simd.reduce_sum(field_total) - outliers * outlier_sum - members / (1 - field + 1e-9)
    ) + data.certain_field_weight / (field + 1e-9)
    selection.gradient[-1] -= simd.reduce_sum(member_total - uncut_total) / normalizations[-1]
    selection.gradient[0] -= simd.reduce_sum(uncut_total) / normalizations[0]
    return log_likelihood + data.certain_field_weight * math.log(max(field, MIN_DENSITY))


TERM = Term(parameters=(OUTLIER_FRACTION, FIELD_FRACTION), configure=_configure_parameters)
