"""Each member's own log age, normal about the cluster's, which stretches a cell along its derivative in log age.

The derivative is at a fixed evolutionary phase. At a turn-off of 0.1 to 2 Gyr the spread also represents rotation.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.grids.grid import Grid
from clusterfit.kernel.deferred import mark_jitable
from clusterfit.model.label import make_subscripted_label
from clusterfit.model.parameters import ConditionalScale, make_scale_parameter
from clusterfit.model.term import Record, Stage, Term

# Star formation lasts a few Myr, so the spread in log age is this many times larger in the youngest clusters than
# in old ones, with half of the increase at this log age. The values follow the fits of 125 Gaia lists.
_MAX_SCALE, _MIDPOINT_LOGAGE, _SCALE_EXPONENT = 4.5, 7.05, 6


@mark_jitable
def compute_age_scale(logage: Any) -> Any:
    """Return the typical spread at `logage`, over that of an old cluster."""
    return 1 + (_MAX_SCALE - 1) / (1 + ((logage - 6) / (_MIDPOINT_LOGAGE - 6)) ** _SCALE_EXPONENT)


_LABEL = make_subscripted_label("Spread in log age", r"\sigma", "age", "dex")
# The default prior's bound keeps the spread within 0.4 dex, beyond which a linear stretch is no isochrone's shape.
AGE_SPREAD = replace(
    make_scale_parameter("age_spread", _LABEL, 0.0, 0.09, 0.025, 0.08),
    bounds=(0.0, 0.5),
    scale=ConditionalScale("logage", compute_age_scale),
)
_MAX_RATES = np.array([6.0, 2.5])  # mag/dex; larger ones arise where a phase appears or disappears


def compute_age_rates(grid: Grid, magnitudes: FloatArray, colour_response: FloatArray) -> FloatArray:
    """Return the derivatives in log age (n_points, 2) of the first band's magnitude and of the colour, in mag/dex.

    `magnitudes` are (n_points, n_bands), and `colour_response` (n_bands,) is each band's change per unit of colour.
    """
    if len(grid.logage) == 1:
        return np.zeros((len(magnitudes), 2))
    colours = (magnitudes - magnitudes[:, :1]) @ colour_response / max(colour_response @ colour_response, 1e-9)
    logages = np.repeat(np.tile(grid.logage, len(grid.mh)), np.diff(grid.starts))
    younger, older = grid.paths[:, 0::2].ravel(), grid.paths[:, 1::2].ravel()

    def sum_differences(values: FloatArray) -> FloatArray:
        differences = values[older] - values[younger]
        return np.bincount(younger, differences, len(values)) + np.bincount(older, differences, len(values))

    rates = np.column_stack([sum_differences(magnitudes[:, 0]), sum_differences(colours)])
    rates /= sum_differences(logages)[:, None]
    return rates / np.abs(rates / _MAX_RATES).max(axis=1, keepdims=True).clip(1)


@mark_jitable
def _apply_scale(parameters: Record, constants: Record) -> None:
    if constants.is_age_spread_scaled:
        parameters.age_spread *= compute_age_scale(parameters.logage)


@mark_jitable
def _backpropagate_scale(parameters: Record, constants: Record, gradient: Record) -> None:
    if constants.is_age_spread_scaled:
        scale = compute_age_scale(parameters.logage)
        derivative = -_SCALE_EXPONENT * (scale - 1) * (_MAX_SCALE - scale) / (_MAX_SCALE - 1)
        derivative /= max(parameters.logage - 6, 1e-3)
        gradient.logage += gradient.age_spread * parameters.age_spread * derivative / scale
        gradient.age_spread *= scale


@mark_jitable
def _add_variances(parameters: Record, constants: Record, segment: Record) -> None:
    magnitude, colour = parameters.age_spread * segment.magnitude_rate, parameters.age_spread * segment.colour_rate
    segment.achromatic_variance += magnitude**2
    segment.colour_variance += colour**2
    segment.magnitude_colour_covariance += magnitude * colour


@mark_jitable
def _backpropagate_variances(
    parameters: Record, constants: Record, segment: Record, segment_gradient: Record, gradient: Record
) -> None:
    spread, d_covariance = parameters.age_spread, segment_gradient.magnitude_colour_covariance
    magnitude, colour = spread * segment.magnitude_rate, spread * segment.colour_rate
    d_magnitude = 2 * magnitude * segment_gradient.achromatic_variance + colour * d_covariance
    d_colour = 2 * colour * segment_gradient.colour_variance + magnitude * d_covariance
    gradient.age_spread += d_magnitude * segment.magnitude_rate + d_colour * segment.colour_rate
    segment_gradient.magnitude_rate += d_magnitude * spread
    segment_gradient.colour_rate += d_colour * spread


TERM = Term(
    parameters=(AGE_SPREAD,),
    constants=("is_age_spread_scaled",),
    scaling=Stage(_apply_scale, _backpropagate_scale),
    segment=Stage(_add_variances, _backpropagate_variances),
)
