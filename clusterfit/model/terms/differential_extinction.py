"""Each member's own A_V about the cluster's median, which moves and stretches a cell along its extinction vector.

The distribution is skewed to the red, about as an exponential is. Single stars have a narrow core and a wide tail, each
in its own lane. Binaries have one Gaussian, since their tail is degenerate with the mass ratio.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from clusterfit.arrays import FloatArray
from clusterfit.kernel.deferred import import_lazily, mark_jitable
from clusterfit.kernel.simd import WIDTH
from clusterfit.model.label import make_subscripted_label
from clusterfit.model.parameters import ConditionalScale, Parameter, make_scale_parameter
from clusterfit.model.term import PriorContext, Record, Stage, Term

simd = import_lazily("clusterfit.kernel.simd.lanes")

TAIL_FRACTION = 0.4  # of the single stars
# For the core, the binaries and the tail: the mean's and the sigma's coefficients of the spread, then of the blue scale
_COEFFICIENTS = np.array([[0, 0, -0.28, 0.45], [0, 0, 0.25, 0.72], [0.95, 0.475, 0, 0.575]], np.float32)
_LANE_COEFFICIENTS = np.ascontiguousarray(_COEFFICIENTS.repeat([1, WIDTH - 2, 1], axis=0).T)
# The blue scale is the spread, limited so that every Gaussian is two sigma above zero extinction.
_AV_PER_BLUE_SCALE, _AV_FLOOR = 1.2, 0.02  # the floor, in mag, keeps it differentiable at zero
# The typical spread's growth per magnitude, relative to that at A_V = 1: the trend of 125 Gaia lists
_SCALE_PER_AV = 0.55


@mark_jitable
def compute_av_scale(av: Any) -> Any:
    """Return the typical spread at `av`, over that at A_V = 1."""
    return 1 + _SCALE_PER_AV * (av - 1)


_LABEL = make_subscripted_label("Differential extinction", r"\sigma", "ext", "mag")
AV_SPREAD = replace(
    make_scale_parameter("av_spread", _LABEL, 0.0, 1.5, 0.16, 0.13),
    bounds=(0.0, 3.0),
    scale=ConditionalScale("av", compute_av_scale),
)


def _configure_parameters(context: PriorContext) -> list[Parameter]:
    """The sampled spread is what remains after the extinction map, and the reported one includes the map."""
    return [replace(AV_SPREAD, quadrature_offset=context.mapped_av_spread)]


@mark_jitable
def _apply_scale(parameters: Record, constants: Record) -> None:
    if constants.is_av_spread_scaled:
        parameters.av_spread *= compute_av_scale(parameters.av)


@mark_jitable
def _backpropagate_scale(parameters: Record, constants: Record, gradient: Record) -> None:
    if constants.is_av_spread_scaled:
        scale = compute_av_scale(parameters.av)
        gradient.av += gradient.av_spread * parameters.av_spread * _SCALE_PER_AV / scale
        gradient.av_spread *= scale


@mark_jitable
def _compute_blue_scale(av: float, spread: float) -> float:
    return spread / math.sqrt(1 + (_AV_PER_BLUE_SCALE * spread / (av + _AV_FLOOR)) ** 2)


def compute_av_moments(av: float, spread: float) -> tuple[FloatArray, FloatArray]:
    """Return each lane's mean A_V minus the median, and its standard deviation: both (WIDTH,), in mag."""
    offsets, sigmas = spread * _LANE_COEFFICIENTS[:2] + _compute_blue_scale(av, spread) * _LANE_COEFFICIENTS[2:]
    return offsets, sigmas


@mark_jitable
def compute_av_lanes(parameters: Record) -> tuple[Any, Any]:
    """Return `compute_av_moments` as SIMD vectors."""
    spread, blue_scale = parameters.av_spread, _compute_blue_scale(parameters.av, parameters.av_spread)
    table = _LANE_COEFFICIENTS
    offsets = spread * simd.load_lanes(table, 0) + blue_scale * simd.load_lanes(table, 2 * WIDTH)
    return offsets, spread * simd.load_lanes(table, WIDTH) + blue_scale * simd.load_lanes(table, 3 * WIDTH)


@mark_jitable
def backpropagate_av_lanes(parameters: Record, d_offsets: Any, d_sigmas: Any, gradient: Record) -> None:
    table, ratio = _LANE_COEFFICIENTS, parameters.av_spread / (parameters.av + _AV_FLOOR)
    d_spread = simd.reduce_sum(d_offsets * simd.load_lanes(table, 0) + d_sigmas * simd.load_lanes(table, WIDTH))
    d_blue = d_offsets * simd.load_lanes(table, 2 * WIDTH) + d_sigmas * simd.load_lanes(table, 3 * WIDTH)
    d_unlimited = simd.reduce_sum(d_blue) / (1 + (_AV_PER_BLUE_SCALE * ratio) ** 2) ** 1.5
    gradient.av_spread += d_spread + d_unlimited
    gradient.av += d_unlimited * _AV_PER_BLUE_SCALE**2 * ratio**3


TERM = Term(
    parameters=(AV_SPREAD,),
    configure=_configure_parameters,
    constants=("is_av_spread_scaled",),
    scaling=Stage(_apply_scale, _backpropagate_scale),
)
